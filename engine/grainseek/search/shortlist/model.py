"""A trained shortlist, and how it is saved."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats, Ids
from grainseek.search.shortlist.cells import Cells, limit_of
from grainseek.search.shortlist.probing import Effort
from grainseek.search.shortlist.space import Space
from grainseek.search.shortlist.twins import Twins
from grainseek_store import shortlist as shortlist_file
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Generation

_VERSION = 3  # of the embeddings and of what is saved; a file of another is trained afresh

LEEWAY = 2  # how many times as far codes reach as a row may lie from a cell that it belongs to


class Mark(NamedTuple):
    """A moment in a generation's history."""

    rows: int
    live_rows: int
    last_row: int
    """A hash of the newest signature, which tells this history from a restored backup's."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> Mark:
        counts = snapshot.counts
        return cls(counts.rows, counts.live_rows, _hash_before(snapshot, counts.rows))

    def changes_until(self, snapshot: Snapshot) -> tuple[int, int]:
        """How many rows have been added since, and how many removed."""
        added = snapshot.counts.rows - self.rows
        return added, self.live_rows + added - snapshot.counts.live_rows

    def precedes(self, snapshot: Snapshot) -> bool:
        in_order = min(self.changes_until(snapshot)) >= 0
        return in_order and _hash_before(snapshot, self.rows) == self.last_row


def _hash_before(snapshot: Snapshot, rows: int) -> int:
    return xxh3_64_intdigest(snapshot.signatures(np.array([rows - 1])).tobytes())


def is_vague(method: Method, signatures: Floats) -> NDArray[np.bool_]:
    """Which signatures lack an optional block, such as a brightness."""
    return np.asarray((signatures[:, method.metric.flags] < 1).any(axis=1))


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Never changed once it is searched, so that threads need no lock."""

    space: Space
    index: Any
    """FAISS's inverted file: cells, and in each its rows' offsets at a byte an axis."""
    spreads: Floats
    """(cells, axes): the variance of those offsets."""
    twins: Twins
    vague: bool
    """Whether any row `is_vague`. Codes are then compared without the optional axes."""
    covered: Mark
    """Rows from here on, the tail, are not in `index`."""
    trained: Mark
    calibrated: Mark
    effort: Effort
    recall: float
    """As measured at that effort, and so is the usual `work` of a search."""
    work: float

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.index, self.spreads)

    def filed(self, points: Floats) -> tuple[Ids, NDArray[np.bool_]]:
        """Each point's nearest cell, and whether it lies near enough to belong there."""
        with shortlist_file.one_thread():
            squares, cells = self.index.quantizer.search(points, 1)
        return cells[:, 0], squares[:, 0] <= (limit_of(self.index) / LEEWAY) ** 2


_FACTS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("covered", "trained", "calibrated"), Mark._make),
    "vague": bool,
    "effort": Effort._make,
    "recall": float,
    "work": float,
}
"""The fields that are saved as JSON, and how to read each."""


def save(generation: Generation, shortlist: Shortlist) -> None:
    facts = {name: getattr(shortlist, name) for name in _FACTS}
    arrays = {
        **shortlist.space._asdict(),
        "spreads": shortlist.spreads,
        "twin_ids": shortlist.twins.ids,
        "twin_hashes": shortlist.twins.hashes,
        "facts": np.array(json.dumps({**facts, "version": _VERSION})),
    }
    shortlist_file.write(generation, arrays, shortlist.index)


def load(generation: Generation) -> Shortlist | None:
    if (found := shortlist_file.read(generation)) is None:
        return None
    arrays, index = found
    facts = json.loads(arrays["facts"].item())
    if facts["version"] != _VERSION:
        return None
    return Shortlist(
        Space(*(arrays[name] for name in Space._fields)),
        index,
        arrays["spreads"],
        Twins(arrays["twin_ids"], arrays["twin_hashes"]),
        **{name: kind(facts[name]) for name, kind in _FACTS.items()},
    )
