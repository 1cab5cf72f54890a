"""Giving images their files' new paths and times, so that nothing is computed twice."""

from collections.abc import Sequence
from dataclasses import replace

from grainseek.build.matching import Move
from grainseek.build.report import Report
from grainseek.images import REVISION
from grainseek.runtime.threads import batched
from grainseek_store.records import Record, Shelved
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Store
from grainseek_store.writer import Entry, Writer

_COMMIT = 5000  # moves


def apply_moves(store: Store, moves: Sequence[Move], report: Report) -> set[str]:
    """Returns the paths that need no more work."""
    moves = [move for move in moves if not (move.edited and move.old.key == move.new.path)]
    # Files that took each other's names must change in one commit, or one would be displaced.
    left = {old.key for old, new, _ in moves if old.key != new.path}
    steps = [*batched([move for move in moves if move.new.path not in left], _COMMIT)]
    steps.append([move for move in moves if move.new.path in left])
    done = set()
    for step in filter(None, steps):
        with store.generation.snapshot() as snapshot, store.write() as writer:
            records = _apply(snapshot, writer, step, report)
        for (old, new, edited), record in zip(step, records, strict=True):
            report.moved += bool(record.count and old.key != new.path)
            if record.count and record.revision >= REVISION and not (edited or old.file.resume):
                done.add(new.path)
                report.unchanged += old.key == new.path
                report.returned += old.shelved is not None
    return done


def _apply(
    snapshot: Snapshot, writer: Writer, moves: Sequence[Move], report: Report
) -> list[Record]:
    """Returns each move's record as it now is."""
    moving = {old.first for old, _, _ in moves if not old.shelved}
    for old, _, _ in moves:
        if old.shelved:
            writer.forget(old.shelved)
    records, pairs, returned = [], [], []
    for old, new, edited in moves:
        if old.shelved or old.key != new.path:
            writer.stop_waiting(new.path)
            if (displaced := writer.find(new.path)) and displaced.first not in moving:
                writer.shelve(displaced)
                report.removed += 1
                report.remembered += bool(displaced.meta)
        record = old.shelved.record if old.shelved else snapshot.record(old.first)
        file = old.file if edited else new.facts(old.file.content, old.file.resume)
        records.append(moved := replace(record, key=new.path, file=file))
        if not old.shelved:
            pairs.append((record, moved))
        elif moved.count and not edited:
            returned.append(moved)
        else:
            writer.remember(Shelved(moved, waiting=True))  # until its rows are computed
    writer.update_all(pairs)
    if returned:
        writer.add([*map(Entry.of, returned)], *snapshot.rows_of(returned))
    return records
