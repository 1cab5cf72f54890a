"""One field's values for all live images, as arrays, with the way back to each exact value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek_store import columns
from grainseek_store.measures import Exact, Kind, composed, measure, value_text
from grainseek_store.records import id_bytes, token
from grainseek_store.snapshot import Snapshot

type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Column:
    snapshot: Snapshot
    field: str
    entries: NDArray[np.void]

    def of_kinds(self, kinds: frozenset[Kind] | set[Kind]) -> Mask:
        wanted = np.array([kind in kinds for kind in Kind], np.bool_)
        return wanted.take(self.entries["kind"])

    def items(self, first: int) -> Iterator[Any]:
        """All that one image has in this field."""
        for field, value in self.snapshot.record(first).meta.items():
            if composed(field) == self.field:
                yield from columns.items_of(value)

    def value(self, at: int | np.integer) -> Any:
        """An entry's value, from its image's record."""
        first, _, wanted, _, kind = self.entries[at].tolist()
        return next(
            item
            for item in self.items(first)
            if token(value_text(item)) == wanted and measure(item)[0] == kind
        )

    def exactly(self, places: NDArray[np.intp]) -> tuple[list[tuple[Exact, Any]], NDArray[np.intp]]:
        """Some entries' distinct (number, value) pairs, and which is each entry's."""
        some = self.entries[places]
        tokens = some["token"] ^ some["number"].view(np.uint64)  # two sheets may differ on 1.250
        _, firsts, which = np.unique(tokens, return_index=True, return_inverse=True)
        return [(measure(value)[1] or 0, value) for value in map(self.value, places[firsts])], which


def first_holders(snapshot: Snapshot, entry: np.dtype[np.void]) -> Iterator[tuple[bytes, int]]:
    """The name of each metadata column that a live image is in, and one such image."""
    cursor = snapshot.txn.cursor(snapshot.database.handles[1]["columns"])
    name = columns.FILES_COLUMN
    while cursor.set_range(name + id_bytes(2**64 - 1)):
        name = bytes(cursor.key())[:8]
        for _, chunk in snapshot.table("columns", name):
            firsts = np.frombuffer(chunk, entry)["first"]
            if len(live := firsts if snapshot.alive is None else firsts[snapshot.alive[firsts]]):
                yield name, int(live[0])
                break
