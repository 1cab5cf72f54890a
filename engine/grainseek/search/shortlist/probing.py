"""One round of search: the cells near some signatures, their best rows, and exact distances.

All the signatures take each long step in one call, and the steps between keep the GIL. Threads
then overlap, where they would otherwise pass the GIL back and forth.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grainseek.metadata.filters import Allowed
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats, Ids
from grainseek.search.shortlist.model import Among, Shortlist
from grainseek_jit import brief
from grainseek_store.shortlist import one_thread
from grainseek_store.snapshot import Snapshot

_PLACED_AT_ONCE = 20_000
_NO_MASK = np.empty(0, np.bool_)


class Cells(NamedTuple):
    """Those to probe for one signature, nearest first."""

    near: Floats
    ids: Ids
    more: bool
    """Whether there are cells beyond."""


class Candidates(NamedTuple):
    """What a round gives for one signature."""

    ids: Ids
    """FAISS's rows in its order, then the tail's."""
    distances: Floats
    listed: int
    """How many of them FAISS gave."""
    cells: Cells


@dataclass(frozen=True, eq=False)
class _View:
    """The allowed rows, as the shortlist sees them."""

    among: Among
    shares: NDArray[np.float64] | None = None
    """By cell: how much of it is allowed."""


class Prober:
    """A shortlist, and the cells of the rows that have been added since it was saved."""

    def __init__(self, shortlist: Shortlist, method: Method) -> None:
        self._shortlist, self._method = shortlist, method
        self._every, self._tail = int(shortlist.index.nlist), np.empty(0, np.int64)
        self._whole = _View(Among())

    def place_tail(self, snapshot: Snapshot) -> None:
        """Find the cells of the tail's rows. A very long tail takes several searches."""
        shortlist, parts, rows = self._shortlist, [self._tail], snapshot.counts.rows
        if (start := shortlist.covered.rows + len(parts[0])) < rows:
            for first in range(start, min(rows, start + _PLACED_AT_ONCE), 1000):
                ids = np.arange(first, min(rows, first + 1000))
                points = shortlist.space.points(self._method, snapshot.signatures(ids))
                with one_thread():
                    parts.append(shortlist.nearest_cells(points, 1)[1][:, 0])
            self._tail = np.concatenate(parts)

    def cells(self, points: Floats, allowed: Allowed, probes: int) -> list[Cells]:
        """For each point the nearest cells, until their allowed parts make `probes` whole ones."""
        every, shares = self._every, self._view(allowed).shares
        count = min(every, probes if shares is None else 3 * probes)
        near, cells = self._shortlist.nearest_cells(points, count)
        if shares is None:
            return [Cells(near[i], cells[i], count < every) for i in range(len(points))]
        if count < every and shares[cells].sum(axis=1).min() < probes:
            near, cells = self._shortlist.nearest_cells(points, every)
        parts = shares[cells]
        ends = (parts.cumsum(axis=1) < probes - 0.01).sum(axis=1) + 1
        kept = ((i, end, parts[i, :end].nonzero()[0]) for i, end in enumerate(ends.tolist()))
        return [Cells(near[i].take(at), cells[i].take(at), end < every) for i, end, at in kept]

    def rows(
        self,
        snapshot: Snapshot,
        signatures: Floats,
        points: Floats,
        cells: list[Cells],
        allowed: Allowed,
        length: int,
    ) -> list[Candidates]:
        """For each signature, the `length` allowed rows in its cells that seem nearest."""
        listed = self._listed(points, cells, length, self._view(allowed).among)
        ids = [self._with_tail(*own, snapshot, allowed) for own in zip(listed, cells, strict=True)]
        ends = [*accumulate(map(len, ids))]
        addresses = snapshot.addresses(np.concatenate(ids) if len(ids) > 1 else ids[0])
        distances = self._method.metric.distances_apart(signatures, addresses, np.array(ends))
        return [
            Candidates(own, distances[end - len(own) : end], len(given), probed)
            for own, end, given, probed in zip(ids, ends, listed, cells, strict=True)
        ]

    def outmost(self, found: Candidates, bar: float) -> tuple[float, int]:
        """How far out FAISS's rows within `bar` lie: a share of the cells, and a place in line."""
        return _outmost(*found[:3], found.cells.ids, self._shortlist.cells, bar)

    def _listed(self, points: Floats, cells: list[Cells], length: int, among: Among) -> list[Ids]:
        if len(cells) == 1:
            near, ids, _ = cells[0]
            return self._shortlist.nearest_codes(points, near[None], ids[None], length, among)
        alike = defaultdict(list)  # FAISS takes points together if they have as many cells
        for i, own in enumerate(cells):
            alike[len(own.ids)].append(i)
        listed: dict[int, Ids] = {}
        for some in alike.values():
            near, ids = (np.array([cells[i][part] for i in some]) for part in (0, 1))
            found = self._shortlist.nearest_codes(points.take(some, 0), near, ids, length, among)
            listed.update(zip(some, found, strict=True))
        return [listed[i] for i in range(len(cells))]

    def _view(self, allowed: Allowed) -> _View:
        if allowed.mask is None:
            return self._whole
        known: dict[Any, _View] = allowed.cache
        shortlist, placed = self._shortlist, self._tail
        if (key := (self, len(placed))) not in known:
            sizes = shortlist.sizes
            covered = shortlist.twins.stand_in(allowed.mask)[: shortlist.covered.rows]
            mostly = 2 * allowed.rows > len(covered)  # count whichever side is smaller
            counted = np.flatnonzero(~covered if mostly else covered)
            counts = np.bincount(shortlist.cells[counted], minlength=len(sizes) + 1)[:-1]
            shares = (sizes - counts if mostly else counts) / np.maximum(sizes, 1)
            tail = allowed.mask[len(covered) :][: len(placed)]
            shares[placed[: len(tail)][tail]] += 1e-9  # or those cells would be passed over
            known[key] = _View(Among(covered), shares)
        return known[key]

    def _with_tail(self, ids: Ids, cells: Cells, snapshot: Snapshot, allowed: Allowed) -> Ids:
        """Add the allowed rows outside FAISS that lie in these cells, or in none yet."""
        first, rows = self._shortlist.covered.rows, snapshot.counts.rows
        if first == rows:
            return ids
        mask = _NO_MASK if allowed.mask is None else allowed.mask
        out = np.empty(len(ids) + rows - first, np.int64)
        return out[: _join(ids, first, self._tail, cells.ids, self._every, mask, out)]


def warm() -> None:
    """Compile the kernels below."""
    none = np.empty(0, np.int64)
    _join(none, 0, none, none, 1, _NO_MASK, none)
    _outmost(none, np.empty(0, np.float32), 0, none, np.empty(0, np.uint16), 0.0)


@brief
def _join(
    ids: Ids, first: int, tail: Ids, cells: Ids, every: int, mask: NDArray[np.bool_], out: Ids
) -> int:
    """`Prober._with_tail`, into `out`, which has room for the whole tail. Returns how many."""
    probed, count = np.empty(every, np.bool_), len(ids)
    for cell in range(every):
        probed[cell] = False
    for cell in cells:
        probed[cell] = True
    for i in range(count):
        out[i] = ids[i]
    for i in range(len(out) - len(ids)):
        if (i >= len(tail) or probed[tail[i]]) and (len(mask) == 0 or mask[first + i]):
            out[count], count = first + i, count + 1
    return count


@brief
def _outmost(
    ids: Ids, distances: Floats, listed: int, cells: Ids, cell_of: NDArray[Any], bar: float
) -> tuple[float, int]:
    cell = row = 0
    for i in range(listed):
        if distances[i] <= bar:
            row = i
            for j in range(cell + 1, len(cells)):
                if cells[j] == cell_of[ids[i]]:
                    cell = j
    return cell / max(len(cells), 1), row
