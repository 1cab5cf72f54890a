"""Searching through a shortlist: probe cells, rank their rows exactly, and widen while in doubt."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grainseek.families.block import Floats
from grainseek.methods.base import Method
from grainseek.search.filters import Allowed
from grainseek.search.scan import best, scan
from grainseek.search.shortlist.model import Among, Effort, Shortlist
from grainseek_store.jit import kernel
from grainseek_store.rows import Ids
from grainseek_store.shortlist import one_thread
from grainseek_store.snapshot import Snapshot

# A hit from further than this along the cells, or along the list, suggests more beyond the end.
DOUBT = 0.5

# Costs, in exact `nwst` distances of a straight scan.
_CALL, _CELL, _CODE, _CANDIDATE = 600, 10, 1 / 40, 2

_AHEAD = 1.25  # how far a widening overshoots, so that it is mostly the last
_MOST_EXTRA = 8
_PLACED_AT_ONCE = 20_000
_NO_MASK = np.empty(0, np.bool_)


def cost(shortlist: Shortlist, probes: int, length: int) -> float:
    """About how many rows a scan covers in the time of a search that does not widen."""
    cell = _CELL + _CODE * shortlist.cell_size
    # An exact distance takes time about in proportion to its embedding's width.
    cheapness = min(max(226 / len(shortlist.space.center), 0.5), 2.5)
    return cheapness * (_CALL + cell * probes) + _CANDIDATE * length


@dataclass(frozen=True, eq=False)
class _View:
    """The allowed rows, as the shortlist sees them."""

    among: Among
    shares: NDArray[np.float64] | None = None
    """By cell: how much of it is allowed."""


class _Found(NamedTuple):
    """One round of search for one of a query's signatures."""

    ids: Ids
    """FAISS's rows in its order, then the tail's."""
    distances: Floats
    listed: int
    """How many of them FAISS gave."""
    cells: Ids
    more: bool
    """Whether there are cells beyond."""


class Lookup:
    """A shortlist, and the cells of the rows that have been added since it was saved."""

    def __init__(self, shortlist: Shortlist, method: Method) -> None:
        self.shortlist, self._method = shortlist, method
        self._every, self._tail = int(shortlist.index.nlist), np.empty(0, np.int64)
        self._whole = _View(Among())

    def place_tail(self, snapshot: Snapshot) -> None:
        """Find the cells of the tail's rows. A very long tail takes several searches."""
        shortlist, parts, rows = self.shortlist, [self._tail], snapshot.counts.rows
        if (start := shortlist.covered.rows + len(parts[0])) < rows:
            for first in range(start, min(rows, start + _PLACED_AT_ONCE), 1000):
                ids = np.arange(first, min(rows, first + 1000))
                points = shortlist.space.points(self._method, snapshot.signatures(ids))
                with one_thread():
                    parts.append(shortlist.index.quantizer.assign(points, 1)[:, 0])
            self._tail = np.concatenate(parts)

    def nearest(
        self, snapshot: Snapshot, query: Floats, allowed: Allowed, n: int, effort: Effort
    ) -> tuple[Ids, Floats] | None:
        """The n nearest allowed rows, or None if scanning them all is the cheaper way."""
        shortlist, method, many = self.shortlist, self._method, max(n / 10, 1)
        first = Effort(int(effort.probes * many**0.4), max(int(effort.length * many**0.6), 4 * n))
        budget = float(allowed.rows * len(query))
        if cost(shortlist, first.probes, first.length) > allowed.rows:
            return None
        view, points = self._view(allowed), shortlist.space.points(method, query)
        found: dict[int, _Found] = {}
        efforts = dict.fromkeys(range(len(query)), first)
        while efforts:
            with one_thread():
                for i, (probes, length, _) in efforts.items():
                    near, cells, more = self._cells(point := points[i], probes, view)
                    if (budget := budget - cost(shortlist, len(cells), length)) < 0:
                        return None
                    ids = shortlist.nearest_codes(point, near, cells, length, view.among)
                    rows = self._with_tail(ids, snapshot, cells, allowed)
                    distances = scan(snapshot, method, query[i : i + 1], rows)
                    found[i] = _Found(rows, distances, len(ids), cells, more)
            ids, distances = self._merge(snapshot, query, list(found.values()), n)
            ids, distances = shortlist.twins.expand(ids, distances, allowed.mask, n)
            bar = float(distances[-1]) if len(ids) == n else math.inf
            # A query that is far from everything gets more effort, whatever its hits look like.
            extra = min(_MOST_EXTRA, bar / effort.reach)
            least = Effort(int(first.probes * extra**0.7), int(first.length * extra))
            efforts = {
                i: then
                for i, now in efforts.items()
                if (then := self._wider(now, found[i], bar, least))
            }
        return ids, distances

    def _wider(self, now: Effort, found: _Found, bar: float, least: Effort) -> Effort | None:
        """The effort that would put the hits so far beyond doubt, unless this one has."""
        probes, length = least.probes, least.length
        if bar == math.inf:  # too few rows so far
            probes, length = 2 * now.probes, 2 * now.length
        else:
            cell, row = _outmost(*found[:4], self.shortlist.cells, bar)
            probes = max(probes, int(now.probes * cell / DOUBT))
            length = max(length, int(row / DOUBT))
        more_cells = probes > now.probes and found.more
        if not (more_cells or length > now.length == found.listed):
            return None
        return Effort(max(int(probes * _AHEAD), now.probes), max(int(length * _AHEAD), now.length))

    def _merge(
        self, snapshot: Snapshot, query: Floats, found: list[_Found], n: int
    ) -> tuple[Ids, Floats]:
        if len(found) == 1:
            return best(found[0].ids, found[0].distances, n)
        ids = np.concatenate([some.ids for some in found])
        ids, _ = best(ids, np.concatenate([some.distances for some in found]), n * len(found))
        # A row may have been found several times, and not yet by the signature nearest to it.
        ids = np.array([*dict.fromkeys(ids.tolist())][: 2 * n], np.int64)
        return best(ids, scan(snapshot, self._method, query, ids), n)

    def _cells(self, point: Floats, probes: int, view: _View) -> tuple[Floats, Ids, bool]:
        """The nearest cells, until their allowed parts add up to `probes` whole ones."""
        every, shares = self._every, view.shares
        count = min(every, probes if shares is None else 3 * probes)
        while True:
            near, cells = self.shortlist.nearest_cells(point, count)
            if shares is None:
                return near, cells, count < every
            enough = int(np.searchsorted(np.cumsum(shares[cells]), probes - 0.01))
            if enough < count or count == every:
                keep = np.flatnonzero(shares[cells[: enough + 1]])
                return near[keep], cells[keep], enough + 1 < every
            count = every

    def _view(self, allowed: Allowed) -> _View:
        if allowed.mask is None:
            return self._whole
        known: dict[Any, _View] = allowed.cache
        shortlist, placed = self.shortlist, self._tail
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

    def _with_tail(self, ids: Ids, snapshot: Snapshot, cells: Ids, allowed: Allowed) -> Ids:
        """Add the allowed rows outside FAISS that lie in these cells, or in none yet."""
        first, rows = self.shortlist.covered.rows, snapshot.counts.rows
        mask = _NO_MASK if allowed.mask is None else allowed.mask
        out = np.empty(len(ids) + rows - first, np.int64)
        return out[: _join(ids, first, self._tail, cells, self._every, mask, out)]


def warm() -> None:
    """Compile the kernels below."""
    none = np.empty(0, np.int64)
    _join(none, 0, none, none, 1, _NO_MASK, none)
    _outmost(none, np.empty(0, np.float32), 0, none, np.empty(0, np.uint16), 0.0)


@kernel
def _join(
    ids: Ids, first: int, tail: Ids, cells: Ids, every: int, mask: NDArray[np.bool_], out: Ids
) -> int:
    """`Lookup._with_tail`, into `out`, which has room for the whole tail. Returns how many."""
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


@kernel
def _outmost(
    ids: Ids, distances: Floats, listed: int, cells: Ids, cell_of: NDArray[Any], bar: float
) -> tuple[float, int]:
    """How far out FAISS's rows within `bar` lie: as a share of the cells, and along the list."""
    cell = row = 0
    for i in range(listed):
        if distances[i] <= bar:
            row = i
            for j in range(cell + 1, len(cells)):
                if cells[j] == cell_of[ids[i]]:
                    cell = j
    return cell / max(len(cells), 1), row
