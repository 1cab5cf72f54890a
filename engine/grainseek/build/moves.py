"""Recognizing files by their bytes, so that a moved or merely touched file is not recomputed."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64

from grainseek.build.changes import Changes
from grainseek.build.walk import ImageFile
from grainseek.images.decoding.quick import OPEN_FLAGS
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import batched, in_order
from grainseek_store.records import File, Record
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Store
from grainseek_store.writer import Entry

_COMMIT = 5000  # moves


class Known(NamedTuple):
    """An image whose file is no longer as, or where, it was."""

    key: str
    first: int
    content: int
    shelved: bool


class Move(NamedTuple):
    old: Known
    new: ImageFile


def content_of(path: str) -> int:
    """The hash that `File.content` holds."""
    digest = xxh3_64()
    with open(os.open(path, OPEN_FLAGS), "rb", buffering=0) as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.intdigest()


def find_moves(
    snapshot: Snapshot, changes: Changes, workers: int | None, progress: Progress
) -> list[Move]:
    """Only a file with the size of a lost one is read."""
    if not changes.fresh:
        return []
    shelved = [(r, r.file) for r in snapshot.shelf() if r.count and r.file]
    sizes = {*changes.unseen["size"].tolist(), *(file.size for _, file in shelved)}
    suspects = [f for f in changes.fresh if f.size in sizes and not is_foreign(snapshot, f.path)]
    hashed: list[tuple[ImageFile, int]] = []
    for some in in_order(_hash_all, batched(suspects, 16), workers):
        hashed += some
        progress("Looking for moved files", len(hashed), len(suspects))
    contents = np.array([content for _, content in hashed], np.uint64)
    lost = [Known(r.key, r.first, file.content, True) for r, file in shelved]
    for entry in changes.unseen[np.isin(changes.unseen["content"], contents)]:
        key = snapshot.record(int(entry["first"])).key
        if int(entry["folder"]) in changes.folders or not os.path.exists(key):
            lost.append(Known(key, int(entry["first"]), int(entry["content"]), False))
    return list(_paired(lost, hashed))


def is_foreign(snapshot: Snapshot, key: str) -> bool:
    """Whether a key was added from Python, and so is not a sync's to touch."""
    record = snapshot.find(key)
    return record is not None and record.file is None


def _hash_all(files: Sequence[ImageFile]) -> list[tuple[ImageFile, int]]:
    hashed = []
    for file in files:
        try:
            hashed.append((file, content_of(file.path)))
        except OSError:
            continue  # extraction will meet the same fault, and name it
    return hashed


def _paired(lost: list[Known], hashed: list[tuple[ImageFile, int]]) -> Iterator[Move]:
    """Among identical files, those whose paths end alike go together, each with its metadata."""
    for parts in (0, 4, 3, 2, 1, None):

        def ending(path: str, parts: int | None = parts) -> str:
            return "" if parts is None else os.sep.join(path.split(os.sep)[-parts:])

        waiting: dict[tuple[int, str], list[Known]] = defaultdict(list)
        for known in reversed(lost):
            waiting[known.content, ending(known.key)].append(known)
        left = []
        for file, content in hashed:
            if alike := waiting.get((content, ending(file.path))):
                yield Move(alike.pop(), file)
            else:
                left.append((file, content))
        lost, hashed = list(chain.from_iterable(waiting.values())), left


def apply_moves(store: Store, moves: Sequence[Move]) -> set[str]:
    """Re-point the images. Returns the paths that need no more work."""
    with store.generation.snapshot() as snapshot:
        # Files that took each other's names must change in one commit, or one would be dropped.
        taken = {m.new.path for m in moves if m.new.path != m.old.key and snapshot.find(m.new.path)}
    free = [move for move in moves if move.new.path not in taken]
    steps = list(batched(free, _COMMIT))
    steps.append([move for move in moves if move.new.path in taken])
    done = set()
    for step in filter(None, steps):
        with store.generation.snapshot() as snapshot, store.write() as writer:
            pairs, returned = [], []
            for old, new in step:
                record = writer.unshelve(old.key) if old.shelved else snapshot.record(old.first)
                assert record and record.file
                file = File(new.size, new.mtime_ns, old.content, record.file.resume)
                moved: Record = replace(record, key=new.path, file=file)
                if old.shelved:
                    returned.append(moved)
                else:
                    pairs.append((record, moved))
                if not file.resume:
                    done.add(new.path)
            writer.update_all(pairs)
            if returned:
                entries = [Entry(r.key, r.count, r.meta, r.file) for r in returned]
                writer.add(entries, *snapshot.rows_of(returned))
    return done
