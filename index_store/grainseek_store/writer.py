"""Changing an index, inside one LMDB transaction."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grainseek_store import columns, rows
from grainseek_store.database import Database
from grainseek_store.errors import DamagedError, StoreError
from grainseek_store.records import (
    SHELF,
    File,
    Meta,
    Record,
    Shelved,
    id_bytes,
    key_bytes,
    key_hash,
    note_key,
    pack_note,
    shelf_name,
    token,
    unpack_shelved,
)
from grainseek_store.snapshot import find_record, read_revisions, read_shelf
from grainseek_store.state import Counts

MOST_ROWS = 2**32 - 1


class Entry(NamedTuple):
    """An image to add, which takes the next `rows` of the signatures given with it."""

    key: str
    rows: int
    meta: Meta
    file: File | None = None
    revision: int = 1

    @classmethod
    def of(cls, record: Record) -> Entry:
        return cls(record.key, record.count, record.meta, record.file, record.revision)


class Writer:
    """All that is done through one writer is committed together, or not at all."""

    def __init__(self, database: Database, txn: Any, width: int) -> None:
        self._database, self._txn, self._width = database, txn, width
        self._tables = database.handles[1]
        counts = Counts(**json.loads(database.get_header(txn, "counts")))
        self._rows, self._live, self._images = counts.rows, counts.live_rows, counts.images
        self._removals = counts.removals
        self._revisions = read_revisions(database, txn, counts.images)
        self._removed: list[tuple[int, int]] = []
        # By chunk, then by image: the column entries that replace that image's stored ones.
        self._entries: dict[bytes, dict[int, list[Any]]] = defaultdict(dict)
        self._folders: set[str] = set()

    def find(self, key: str) -> Record | None:
        return find_record(self._database, self._txn, key)

    def add(self, entries: Sequence[Entry], signatures: NDArray[np.float32], boxes: Any) -> None:
        """Add images, replacing those with the same keys. `boxes` is (rows, 4) or None."""
        first, firsts = self._rows, []
        for key, count, meta, file, revision in entries:
            self._images += 1
            self._link(Record(key, first, count, meta, file, revision), new=True)
            firsts.append(first)
            first += count
        self._append(signatures, np.repeat(firsts, [entry.rows for entry in entries]), boxes)

    def can_extend(self, record: Record) -> bool:
        """An image's rows are consecutive, so only the newest image can take more."""
        return record.first + record.count == self._rows

    def extend(
        self, record: Record, signatures: NDArray[np.float32], boxes: Any, file: File | None
    ) -> Record:
        if not self.can_extend(record):
            raise StoreError(f"{record.key}: only the newest image can take more rows")
        self._append(signatures, np.full(len(signatures), record.first), boxes)
        longer = replace(record, count=record.count + len(signatures), file=file)
        self.update(record, longer)
        return longer

    def update(self, old: Record, new: Record) -> None:
        """Give an image's rows another key, metadata or file. An image with that key goes."""
        self.update_all([(old, new)])

    def update_all(self, pairs: Sequence[tuple[Record, Record]]) -> None:
        """`update` for several images, which may take each other's keys."""
        for old, _ in pairs:
            self._revisions[old.revision] -= 1
            for chunk, _entry in columns.entries(old):
                self._entries[chunk][old.first] = []
            self._txn.delete(key_hash(old.key), db=self._tables["keys"])
        for _, new in pairs:
            self._link(new, new=False)

    def shelve(self, record: Record, waiting: bool = False) -> None:
        """Remove an image but remember it."""
        self.remove(record)
        self.remember(Shelved(record, waiting))

    def remember(self, shelved: Shelved) -> None:
        """Put an image on the shelf, at no cost to the metadata of those that are there."""
        record = shelved.record
        if shelved.waiting:
            self.stop_waiting(record.key)
        elif same := self._unshelve(shelved.name):
            shelved = Shelved(replace(record, meta=same.meta | record.meta), waiting=False)
        self._put("header", shelved.name, shelved.pack())

    def stop_waiting(self, key: str) -> None:
        """Another image takes this key, so one that waited there must come back by its bytes."""
        if record := self._unshelve(shelf_name(key)):
            self.remember(Shelved(record, waiting=False))

    def shelved(self, key: str) -> list[Shelved]:
        return [*read_shelf(self._database, self._txn, key)]

    def forget(self, shelved: Shelved) -> None:
        self._unshelve(shelved.name)

    def _unshelve(self, name: bytes) -> Record | None:
        if (value := self._txn.pop(name, db=self._tables["header"])) is None:
            return None
        return unpack_shelved(name, self._database.unseal(name, value, "a shelved record")).record

    def earlier(self, keys: Sequence[str]) -> dict[str, Record]:
        """The records that images about to be added succeed: live, or waiting, with 0 rows."""
        keyed = {key_hash(key): key for key in keys}
        live = self._txn.cursor(self._tables["keys"]).getmulti(list(keyed))
        found = [self.find(keyed.pop(name)) for name, _ in live]
        waiting = self._txn.cursor(self._tables["header"]).getmulti([SHELF + h for h in keyed])
        found += [replace(r, count=0) for name, _ in waiting if (r := self._unshelve(name))]
        return {record.key: record for record in found if record}

    def put_note(self, name: str, payload: bytes) -> None:
        """Keep some bytes under a name, through compaction, merging and publishing."""
        self._put("header", note_key(name), pack_note(name, payload))

    def drop_note(self, name: str) -> None:
        self._txn.delete(note_key(name), db=self._tables["header"])

    def set_roots(self, roots: Sequence[str]) -> None:
        self._database.put_header(self._txn, "roots", roots)

    def remove(self, record: Record) -> None:
        self._txn.delete(key_hash(record.key), db=self._tables["keys"])
        self._txn.delete(id_bytes(record.first), db=self._tables["records"])
        self._removed.append((record.first, record.count))
        self._images -= 1
        self._revisions[record.revision] -= 1
        self._live -= record.count

    def _link(self, record: Record, new: bool) -> None:
        txn, first, name = self._txn, id_bytes(record.first), key_hash(record.key)
        while not txn.put(name, first, overwrite=False, db=self._tables["keys"]):
            self.remove(self.find(record.key) or record)
        value = self._database.seal(first, record.pack())
        if not txn.put(first, value, append=new, db=self._tables["records"]):
            raise DamagedError(self._database.path.parent, "its records are out of order")
        self._revisions[record.revision] += 1
        if record.file:
            self._folders.add(columns.folder_of(record.key))
        for chunk, entry in columns.entries(record):
            self._entries[chunk].setdefault(record.first, []).append(entry)

    def _append(self, signatures: NDArray[np.float32], owners: Any, boxes: Any) -> None:
        if self._rows + len(signatures) > MOST_ROWS:
            raise StoreError(f"an index holds {MOST_ROWS:,} signatures at most; start another")
        per_block, done = rows.rows_per_block(self._width), 0
        while done < len(signatures):
            block, used = divmod(self._rows, per_block)
            part = slice(done, done + per_block - used)
            some_boxes = None if boxes is None else boxes[part]
            words = rows.pack(self._rows, signatures[part], owners[part], some_boxes)
            key, table = id_bytes(block), self._tables["blocks"]
            start = self._txn.get(key, db=table) if used else b""
            self._txn.put(key, start + words.tobytes(), db=table)
            done += len(words)
            self._rows += len(words)
            self._live += len(words)

    def finish(self) -> None:
        """Write what was held back so that each chunk is written once."""
        for chunk, images in self._entries.items():
            dtype = columns.dtype_of(chunk)
            entries = np.array([entry for some in images.values() for entry in some], dtype)
            if (stored := self._txn.get(chunk, db=self._tables["columns"])) is not None:
                old = np.frombuffer(self._database.unseal(chunk, stored, "a column"), dtype)
                entries = np.concatenate([old[~np.isin(old["first"], list(images))], entries])
            self._put("columns", chunk, entries.tobytes())
        for folder in self._folders:
            self._put("folders", id_bytes(token(folder)), key_bytes(folder))
        if self._removed:
            self._put("removed", id_bytes(self._removals), np.array(self._removed, "<u4").tobytes())
            self._removals += 1
        counts = Counts(self._rows, self._live, self._images, self._removals)
        self._database.put_header(self._txn, "counts", asdict(counts))
        self._database.put_header(self._txn, "revisions", sorted((+self._revisions).items()))

    def _put(self, table: str, key: bytes, payload: bytes) -> None:
        self._txn.put(key, self._database.seal(key, payload), db=self._tables[table])
