"""A caller's changes by key, which never turn a synced file into something else."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek.build.entries import same_rows
from grainseek.errors import ConflictError, MissingKeyError
from grainseek.query import checks
from grainseek.query.keys import spellings
from grainseek.runtime.arrays import Floats
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot
from grainseek_store.writer import Entry, Writer


def named(source: Snapshot | Writer, index: object, names: object) -> list[Record]:
    """The records of one key or several. A file's path may be spelled in any way."""
    return [_find(source, name) or _refuse(index, name) for name in checks.texts("key", names)]


def _find(source: Snapshot | Writer, name: str) -> Record | None:
    return source.find(name) or next(filter(None, map(source.find, spellings(name))), None)


def _refuse(index: object, name: str) -> Record:
    raise MissingKeyError(f"{index}: no image has the key {name!r}")


def remove(writer: Writer, index: object, names: Sequence[str]) -> int:
    """A name that no image has may be that of a file which is gone, but remembered."""
    live, gone = {}, {}
    for name in names:
        for key in spellings(name):
            if record := writer.find(key):
                live[key] = record
                break
            if shelved := writer.shelved(key):
                gone[key] = shelved
                break
        else:
            _refuse(index, name)
    for record in live.values():
        writer.remove(record)
    for shelved in gone.values():
        for one in shelved:
            writer.forget(one)
    return len(live) + len(gone)


def add(
    snapshot: Snapshot,
    writer: Writer,
    entries: list[Entry],
    signatures: Floats,
    boxes: NDArray[Any] | None,
) -> None:
    """A file's own rows, put back, change its metadata at most, and only if they bring some."""
    if not snapshot.roots():  # no file was ever synced
        writer.add(entries, signatures, boxes)
        return
    boxes = np.zeros((len(signatures), 4), np.int64) if boxes is None else boxes
    others, is_other, end = [], np.ones(len(signatures), np.bool_), 0
    for entry in entries:
        rows = slice(end, end := end + entry.rows)
        record = snapshot.find(entry.key)
        if record and record.file:
            if not same_rows(snapshot.rows_of([record]), (signatures[rows], boxes[rows])):
                raise ConflictError(
                    f"{entry.key}: the key of a synced file, which has other contents. "
                    "Use another key, or change the file and sync."
                )
            if entry.meta:
                writer.update(record, replace(record, meta=entry.meta))
            is_other[rows] = False
        elif not record and any(gone.record.meta for gone in snapshot.shelved(entry.key)):
            raise ConflictError(
                f"{entry.key}: the key of a synced file that is gone, and whose metadata waits "
                "for it. Use another key, or remove this one first."
            )
        else:
            others.append(entry)
    if others:
        writer.add(others, signatures[is_other], boxes[is_other])
