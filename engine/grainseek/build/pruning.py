"""Forgetting the files that are gone, at the user's request."""

import os
from collections import defaultdict
from dataclasses import replace

import numpy as np

from grainseek.build.paths import inode_of, is_within
from grainseek.build.roots import Scope
from grainseek_store.columns import FILES_COLUMN
from grainseek_store.records import Record, Shelved
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Store

_WAITING_ROW = "sheet:"


def forget_gone(store: Store, scope: Scope) -> None:
    """Forget the scope's shelved images, but for spoiled files that are still there."""

    def is_gone(shelved: Shelved) -> bool:
        key = shelved.record.key
        covered = not scope.elsewhere or is_within(key, *scope.covered)
        return covered and not (shelved.waiting and inode_of(key) is not None)

    with store.generation.snapshot() as snapshot, store.write() as writer:
        gone = [*filter(is_gone, snapshot.shelved())]
        for shelved in gone:
            writer.forget(shelved)
        described = [shelved.record for shelved in gone if shelved.record.meta]
        for heir, original in _heirs(snapshot, described):
            writer.update(heir, replace(heir, meta=original.meta))
        for name, _ in () if scope.elsewhere else snapshot.notes(_WAITING_ROW):
            writer.drop_note(name)


def _heirs(snapshot: Snapshot, gone: list[Record]) -> list[tuple[Record, Record]]:
    """Each undescribed copy that outlives its original, as after a move with a sync halfway.

    The two must be each other's only match by their bytes, or else by those and their names.
    """
    files = snapshot.column(FILES_COLUMN)
    contents = np.array([record.file.content for record in gone if record.file], np.uint64)
    copies = map(snapshot.record, files["first"][np.isin(files["content"], contents)].tolist())
    alike: dict[object, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
    for side, records in enumerate((copies, gone)):
        for record in records:
            if record.file:
                for name in (None, os.path.basename(record.key)):
                    alike[record.file.content, name][side].append(record)
    pairs = [(a[0], b[0]) for a, b in alike.values() if len(a) == len(b) == 1 and not a[0].meta]
    return [*{heir.first: (heir, original) for heir, original in pairs}.values()]
