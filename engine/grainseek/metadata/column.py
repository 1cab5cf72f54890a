"""One field's values for all live images, as arrays, with the way back to each exact value."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek_store import columns
from grainseek_store.measures import Exact, Kind, composed, measure, value_text
from grainseek_store.records import id_bytes, token
from grainseek_store.snapshot import Snapshot

type Mask = NDArray[np.bool_]

_BATCH = 10_000  # records


@dataclass(frozen=True)
class Column:
    snapshot: Snapshot
    name: bytes
    entries: NDArray[np.void]

    @classmethod
    def read(cls, snapshot: Snapshot, name: bytes) -> Column:
        if snapshot.database.format > 1:
            return cls(snapshot, name, snapshot.column(name))
        return cls(snapshot, name, _from_records(snapshot).get(name, np.empty(0, columns.META)))

    def of_kinds(self, kinds: frozenset[Kind] | set[Kind]) -> Mask:
        wanted = np.array([kind in kinds for kind in Kind], np.bool_)
        return wanted.take(self.entries["kind"])

    def value(self, at: int | np.integer) -> Any:
        """An entry's value, from its image's record."""
        first, wanted, kind = self.entries[["first", "token", "kind"]][at].tolist()
        return next(
            item
            for _, value in _fields(self.snapshot, self.name, first)
            for item in columns.items_of(value)
            if token(value_text(item)) == wanted and measure(item)[0] == kind
        )

    def exactly(self, places: NDArray[np.intp]) -> tuple[list[tuple[Exact, Any]], NDArray[np.intp]]:
        """Some entries' distinct (number, value) pairs, and which is each entry's."""
        some = self.entries[places]
        tokens = some["token"] ^ some["number"].view(np.uint64)  # two sheets may differ on 1.250
        _, firsts, which = np.unique(tokens, return_index=True, return_inverse=True)
        return [(measure(value)[1] or 0, value) for value in map(self.value, places[firsts])], which


def field_columns(snapshot: Snapshot) -> Iterator[tuple[str, bytes]]:
    """Each field that a live image has, and its column's name. This reads one record a field."""
    if snapshot.database.format > 1:
        holders = dict(_first_holders(snapshot))
    else:
        holders = {name: int(some["first"][0]) for name, some in _from_records(snapshot).items()}
    for name, first in holders.items():
        yield composed(_fields(snapshot, name, first)[0][0]), name


def _fields(snapshot: Snapshot, name: bytes, first: int) -> list[tuple[str, Any]]:
    meta = snapshot.record(first).meta
    return [pair for pair in meta.items() if columns.meta_column(pair[0]) == name]


def _first_holders(snapshot: Snapshot) -> Iterator[tuple[bytes, int]]:
    cursor = snapshot.txn.cursor(snapshot.database.handles[1]["columns"])
    name = columns.FILES_COLUMN
    while cursor.set_range(name + id_bytes(2**64 - 1)):
        name = bytes(cursor.key())[:8]
        for _, chunk in snapshot.table("columns", name):
            firsts = np.frombuffer(chunk, columns.META)["first"]
            if len(live := firsts if snapshot.alive is None else firsts[snapshot.alive[firsts]]):
                yield name, int(live[0])
                break


def _from_records(snapshot: Snapshot) -> dict[bytes, NDArray[np.void]]:
    """Format 1's columns lack dates and kinds, and it may be read-only, so they are made anew."""
    if (made := snapshot.cache.get("columns")) is None:
        parts = defaultdict(list)
        for records in batched(snapshot.records(), _BATCH, strict=False):
            entries = defaultdict(list)
            for record in records:
                for chunk, entry in columns.entries(record):
                    entries[chunk[:8]].append(entry)
            entries.pop(columns.FILES_COLUMN, None)
            for name, some in entries.items():
                parts[name].append(np.array(some, columns.META))
        made = snapshot.cache["columns"] = {n: np.concatenate(some) for n, some in parts.items()}
    return made
