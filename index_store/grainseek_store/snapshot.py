"""Reading one commit."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek_store import columns, rows
from grainseek_store.database import Database
from grainseek_store.errors import DamagedError
from grainseek_store.records import (
    SHELF,
    Meta,
    Record,
    Shelved,
    id_bytes,
    key_hash,
    label,
    note_kind,
    shelf_name,
    token,
    unpack,
    unpack_note,
    unpack_shelved,
)
from grainseek_store.rows import Ids, Words
from grainseek_store.state import State, expand

_KNOWN_LABELS = 10_000  # that are kept for the next search
_NESTED = frozenset({list, dict})


def read_record(database: Database, txn: Any, first: int) -> Record:
    key = id_bytes(first)
    value = txn.get(key, db=database.handles[1]["records"])
    return unpack(first, database.unseal(key, value, "an image's record"))


def find_record(database: Database, txn: Any, key: str) -> Record | None:
    first = txn.get(hashed := key_hash(key), db=database.handles[1]["keys"])
    if first is None:
        return None
    record = read_record(database, txn, int.from_bytes(first, "big"))
    if record.key != key and key_hash(record.key) != hashed:
        raise DamagedError(database.path.parent, "a key leads to another image's record")
    return record


def read_table(
    database: Database, txn: Any, name: str, prefix: bytes
) -> Iterator[tuple[bytes, bytes]]:
    cursor = txn.cursor(database.handles[1][name])
    for view, value in cursor if cursor.set_range(prefix) else ():
        key = bytes(view)
        if not key.startswith(prefix):
            break
        yield key, database.unseal(key, value, f"an entry among its {name}")


def read_shelf(database: Database, txn: Any, key: str | None) -> Iterator[Shelved]:
    prefix = SHELF if key is None else shelf_name(key)
    return (unpack_shelved(*entry) for entry in read_table(database, txn, "header", prefix))


def read_revisions(database: Database, txn: Any, images: int) -> Counter[int]:
    for _, tally in read_table(database, txn, "header", b"revisions"):
        return Counter(dict(json.loads(tally)))
    return Counter({1: images})  # a new index, or one of format 1


def _is_sweep(ids: Ids) -> bool:
    """Whether ids run in order through a stretch of rows, and take a good part of it."""
    return bool(0 < ids[-1] - ids[0] < 4 * len(ids) and (ids[:31] < ids[1:32]).all())


class Snapshot:
    """The index as of one commit. Addresses from it are good until it is closed."""

    def __init__(self, database: Database, txn: Any, state: State, width: int) -> None:
        self.database, self.txn, self.width = database, txn, width
        self.counts, self.alive, self.cache = state.counts, state.alive, state.cache
        self._state = state
        self._per_block = rows.rows_per_block(width)

    def live(self, start: int = 0) -> Ids:
        """The ids of the rows, from `start` on, that have not been removed."""
        if self.alive is None:
            return np.arange(start, self.counts.rows)
        return np.flatnonzero(self.alive[start:]) + start

    @property
    def placement(self) -> tuple[Ids, int, int, NDArray[np.bool_]]:
        """What `rows.locate` needs, for a kernel that finds addresses by itself."""
        return self._state.blocks, self._per_block, self.width + rows.TRAILER, self._state.checked

    def addresses(self, ids: Ids) -> Ids:
        """Where the rows' signatures lie in memory. Ids must be below `counts.rows`."""
        out, state = np.empty(len(ids), np.int64), self._state
        words = self.width + rows.TRAILER
        if len(ids) > 1000 and not state.checked[ids[-1]] and _is_sweep(ids):
            rows.read_ahead(state.blocks[ids[0] // self._per_block : ids[-1] // self._per_block])
        bad = rows.locate(ids, state.blocks, self._per_block, words, state.checked, out)
        if bad >= 0:
            raise DamagedError(self.database.path.parent, f"signature {bad} is altered")
        return out

    def _words(self, ids: Ids, start: int, count: int) -> Words:
        out = np.empty((len(ids), count), np.uint32)
        rows.gather(self.addresses(ids), start, out)
        return out

    def signatures(self, ids: Ids) -> NDArray[np.float32]:
        return self._words(ids, 0, self.width).view(np.float32)

    def places(self, ids: Ids) -> Words:
        """(n, 5): each row's image id, then its box."""
        return self._words(ids, self.width, 5)

    def rows_of(self, records: Sequence[Record]) -> tuple[NDArray[np.float32], Words]:
        """The signatures and the boxes of some images."""
        ids = expand(*np.array([(r.first, r.count) for r in records], int).reshape(-1, 2).T)
        return self.signatures(ids), self.places(ids)[:, 1:]

    def record(self, first: int) -> Record:
        return read_record(self.database, self.txn, first)

    def labels(self, firsts: Sequence[int]) -> list[tuple[str, Meta]]:
        """Some images' keys and metadata, which is the caller's to change."""
        known: dict[int, tuple[str, Meta]] = self.cache.setdefault("labels", {})
        if len(known) > _KNOWN_LABELS:
            known = self.cache["labels"] = {}
        read = self._read_labels([first for first in firsts if first not in known], known)
        return [
            (shared[0], shared[1].copy()) if (shared := known.get(first)) else label(read[first])
            for first in firsts
        ]

    def _read_labels(
        self, firsts: list[int], known: dict[int, tuple[str, Meta]]
    ) -> dict[int, bytes]:
        """Packed records. Those that are short and flat, and so quick to copy, become `known`."""
        if not firsts:
            return {}
        keys, unseal = [*map(id_bytes, firsts)], self.database.unseal
        # py-lmdb lets go of the GIL at every key. Two threads in here would trade it each time.
        with self._state.fetching:
            values = dict(self.txn.cursor(self.database.handles[1]["records"]).getmulti(keys))
        read = {}
        for first, key in zip(firsts, keys, strict=True):
            payload = read[first] = unseal(key, values.get(key), "an image's record")
            if len(payload) < 500:
                found = label(payload)
                if _NESTED.isdisjoint(map(type, found[1].values())):
                    known[first] = found
        return read

    def find(self, key: str) -> Record | None:
        return find_record(self.database, self.txn, key)

    def table(self, name: str, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The checked (key, value) pairs of a table whose keys start with `prefix`."""
        return read_table(self.database, self.txn, name, prefix)

    def records(self) -> Iterator[Record]:
        """Every image, oldest first."""
        for key, payload in self.table("records"):
            yield unpack(int.from_bytes(key, "big"), payload)

    def shelved(self, key: str | None = None) -> Iterator[Shelved]:
        """What `Writer.shelve` set aside: all, or the images that had one key."""
        return read_shelf(self.database, self.txn, key)

    def shelf(self) -> Iterator[Record]:
        """The records of all shelved images."""
        return (shelved.record for shelved in self.shelved())

    def revisions(self) -> Counter[int]:
        """How many images were read by each revision of the reading rules."""
        return read_revisions(self.database, self.txn, self.counts.images)

    def notes(self, prefix: str = "") -> Iterator[tuple[str, bytes]]:
        """The (name, payload) of each note whose name starts with `prefix`, in no set order."""
        notes = (unpack_note(packed) for _, packed in self.table("header", note_kind(prefix)))
        return (note for note in notes if note[0].startswith(prefix))

    def roots(self) -> list[str]:
        """The folders that the index was told to follow."""
        return [root for _, value in self.table("header", b"roots") for root in json.loads(value)]

    def column(self, name: bytes) -> NDArray[np.void]:
        """A column's entries for the images that have not been removed."""
        chunks = b"".join(payload for _, payload in self.table("columns", name))
        entries = np.frombuffer(chunks, columns.dtype_of(name))
        return entries if self.alive is None else entries[self.alive[entries["first"]]]

    def folders(self) -> Iterator[str]:
        """Every folder that directly holds, or once held, an indexed file."""
        for _, payload in self.table("folders"):
            yield payload.decode("utf-8", "surrogateescape")

    def files_under(self, path: str) -> NDArray[np.void]:
        """The files column's entries at any depth below an absolute path."""
        below = os.path.join(path, "")
        tokens = [token(f) for f in self.folders() if f == path or f.startswith(below)]
        files = self.column(columns.FILES_COLUMN)
        return files[np.isin(files["folder"], np.array(tokens, np.uint64))]
