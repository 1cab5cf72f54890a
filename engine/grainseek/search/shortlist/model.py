"""A trained shortlist, and how it is saved."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest
lazy import faiss
lazy from faiss import swig_ptr as at

from grainseek.runtime.arrays import Floats, Ids
from grainseek.search.shortlist.space import Space
from grainseek.search.shortlist.twins import Twins
from grainseek_store import shortlist as shortlist_file
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Generation

_VERSION = 2  # of the embeddings and of what is saved; a file of another is trained afresh


class Effort(NamedTuple):
    """How hard a search for 10 hits looks at first."""

    probes: int
    length: int
    reach: float = math.inf
    """The 10th hit's distance up to which that is enough. The embedding fades further out."""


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


class Among(dict[int, Any]):
    """FAISS's options, by the number of cells, for a search of the rows in `mask` or of all."""

    def __init__(self, mask: NDArray[np.bool_] | None = None) -> None:

        self._selector = None
        if mask is not None:
            self._bits = bits = np.packbits(mask, bitorder="little")
            self._selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))

    def __missing__(self, cells: int) -> Any:

        options = faiss.SearchParametersIVF()
        options.nprobe, options.sel = cells, self._selector
        return self.setdefault(cells, options)


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Never changed once it is searched, so that threads need no lock. Search in `one_thread`."""

    space: Space
    index: Any
    """FAISS's inverted file: cells, and in each its rows' offsets at four bits a dimension."""
    twins: Twins
    covered: Mark
    """Rows from here on, the tail, are not in `index`."""
    trained: Mark
    calibrated: Mark
    effort: Effort
    recall: float
    """As measured at that effort."""

    @cached_property
    def cells(self) -> NDArray[np.unsignedinteger]:
        """Each covered row's cell; `index.nlist` for a row that FAISS does not hold."""

        every, lists = self.index.nlist, self.index.invlists
        cells = np.full(self.covered.rows, every, np.min_scalar_type(max(every, 256)))
        for cell in np.flatnonzero(self.sizes).tolist():
            cells[faiss.rev_swig_ptr(lists.get_ids(cell), lists.list_size(cell))] = cell
        return cells

    @cached_property
    def sizes(self) -> Ids:
        return np.array([*map(self.index.invlists.list_size, range(self.index.nlist))])

    @cached_property
    def cell_size(self) -> float:
        return float(self.index.ntotal / self.index.nlist)

    @cached_property
    def _quantizer(self) -> Any:
        return self.index.quantizer

    def nearest_cells(self, points: Floats, count: int) -> tuple[Floats, Ids]:
        """Squared distances and cells, (points, count), nearest first."""

        shape = len(points), count
        near, cells = np.empty(shape, np.float32), np.empty(shape, np.int64)
        self._quantizer.search_c(len(points), at(points), count, at(near), at(cells))
        return near, cells

    def nearest_codes(
        self, points: Floats, near: Floats, cells: Ids, count: int, among: Among
    ) -> list[Ids]:
        """For each point, the rows of its cells that seem nearest, in order."""

        if not cells.size:
            return list(cells)
        shape = len(points), count
        guesses, ids = np.empty(shape, np.float32), np.empty(shape, np.int64)
        given = len(points), at(points), count, at(cells), at(near), at(guesses), at(ids)
        self.index.search_preassigned_c(*given, False, among[cells.shape[1]])
        return [ids[i] if ids[i, -1] >= 0 else ids[i, ids[i] >= 0] for i in range(len(ids))]


def save(generation: Generation, shortlist: Shortlist) -> None:
    facts = {name: getattr(shortlist, name)._asdict() for name in (*_MARKS, "effort")}
    text = json.dumps({**facts, "recall": shortlist.recall, "version": _VERSION})
    twins = {"twin_ids": shortlist.twins.ids, "twin_hashes": shortlist.twins.hashes}
    arrays = {**vars(shortlist.space), **twins, "facts": np.array(text)}
    shortlist_file.write(generation, arrays, shortlist.index)


def load(generation: Generation) -> Shortlist | None:
    if (found := shortlist_file.read(generation)) is None:
        return None
    arrays, index = found
    facts = json.loads(arrays["facts"].item())
    if facts["version"] != _VERSION:
        return None
    return Shortlist(
        Space(arrays["reference"], arrays["center"], arrays["axes"]),
        index,
        Twins(arrays["twin_ids"], arrays["twin_hashes"]),
        effort=Effort(**facts["effort"]),
        recall=facts["recall"],
        **{name: Mark(**facts[name]) for name in _MARKS},
    )


_MARKS = "covered", "trained", "calibrated"
