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
from grainseek.search.shortlist.model import Effort, Shortlist
from grainseek_store.rows import Ids
from grainseek_store.snapshot import Snapshot

# A hit from further than this along the cells, or along the list, suggests more beyond the end.
DOUBT = 0.5

# Costs, in exact `nwst` distances of a straight scan.
_CALL, _CELL, _CODE, _CANDIDATE = 600, 10, 1 / 40, 2

_AHEAD = 1.25  # how far a widening overshoots, so that it is mostly the last
_MOST_EXTRA = 8
_PLACED_AT_ONCE = 20_000


def cost(shortlist: Shortlist, effort: Effort) -> float:
    """About how many rows a scan covers in the time of a search that does not widen."""
    cell = _CELL + _CODE * shortlist.index.ntotal / shortlist.index.nlist
    # An exact distance takes time about in proportion to its embedding's width.
    cheapness = min(max(226 / len(shortlist.space.center), 0.5), 2.5)
    return float(cheapness * (_CALL + cell * effort.probes) + _CANDIDATE * effort.length)


@dataclass(frozen=True, eq=False)
class _View:
    """The allowed rows, as the shortlist sees them."""

    bits: NDArray[np.uint8] | None = None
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
        self._tail = np.empty(0, np.int64)

    def place_tail(self, snapshot: Snapshot) -> None:
        """Find the cells of the tail's rows. A very long tail takes several searches."""
        shortlist, parts, rows = self.shortlist, [self._tail], snapshot.counts.rows
        if (start := shortlist.covered.rows + len(parts[0])) < rows:
            for first in range(start, min(rows, start + _PLACED_AT_ONCE), 1000):
                ids = np.arange(first, min(rows, first + 1000))
                points = shortlist.space.points(self._method, snapshot.signatures(ids))
                parts.append(shortlist.nearest_cells(points, 1)[1][:, 0])
            self._tail = np.concatenate(parts)

    def nearest(
        self, snapshot: Snapshot, query: Floats, allowed: Allowed, n: int, effort: Effort
    ) -> tuple[Ids, Floats] | None:
        """The n nearest allowed rows, or None if scanning them all is the cheaper way."""
        shortlist, method, many = self.shortlist, self._method, max(n / 10, 1)
        first = Effort(int(effort.probes * many**0.4), max(int(effort.length * many**0.6), 4 * n))
        budget = float(allowed.rows * len(query))
        if cost(shortlist, first) > allowed.rows:
            return None
        view, points = self._view(allowed), shortlist.space.points(method, query)
        found: dict[int, _Found] = {}
        efforts = dict.fromkeys(range(len(query)), first)
        while efforts:
            for i, now in efforts.items():
                near, cells, more = self._cells(points[i : i + 1], now.probes, view)
                if (budget := budget - cost(shortlist, Effort(len(cells), now.length))) < 0:
                    return None
                ids = shortlist.nearest_codes(points[i], near, cells, now.length, view.bits)
                rows = self._with_tail(ids, snapshot, cells, allowed)
                distances = scan(snapshot, method, query[i : i + 1], rows)
                found[i] = _Found(rows, distances, len(ids), cells, more)
            ids, distances = self._merge(snapshot, query, list(found.values()), n)
            ids, distances = shortlist.twins.expand(ids, distances, allowed.mask, n)
            bar = float(distances[-1]) if len(ids) == n else math.inf
            # A query that is far from everything gets more effort, whatever its hits look like.
            extra = min(_MOST_EXTRA, bar / effort.reach)
            least = Effort(int(first.probes * extra**0.7), int(first.length * extra))
            wider = {i: self._wider(now, found[i], bar, least) for i, now in efforts.items()}
            efforts = {i: then for i, then in wider.items() if then}
        return ids, distances

    def _wider(self, now: Effort, found: _Found, bar: float, least: Effort) -> Effort | None:
        """The effort that would put the hits so far beyond doubt, unless this one has."""
        probes, length = least.probes, least.length
        hits = np.flatnonzero(found.distances[: found.listed] <= bar)
        if bar == math.inf:  # too few rows so far
            probes, length = 2 * now.probes, 2 * now.length
        elif len(hits):
            cells = found.cells.tolist()
            outmost = max(map(cells.index, self.shortlist.cells[found.ids[hits]].tolist()))
            probes = max(probes, int(now.probes * outmost / len(cells) / DOUBT))
            length = max(length, int(hits[-1] / DOUBT))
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
        ids = ids[np.sort(np.unique(ids, return_index=True)[1])[: 2 * n]]
        return best(ids, scan(snapshot, self._method, query, ids), n)

    def _cells(self, point: Floats, probes: int, view: _View) -> tuple[Floats, Ids, bool]:
        """The nearest cells, until their allowed parts add up to `probes` whole ones."""
        every, shares = self.shortlist.index.nlist, view.shares
        count = min(every, probes if shares is None else 3 * probes)
        while True:
            (near,), (cells,) = self.shortlist.nearest_cells(point, count)
            if shares is None:
                return near, cells, count < every
            enough = int(np.searchsorted(np.cumsum(shares[cells]), probes - 0.01))
            if enough < count or count == every:
                keep = np.flatnonzero(shares[cells[: enough + 1]])
                return near[keep], cells[keep], enough + 1 < every
            count = every

    def _view(self, allowed: Allowed) -> _View:
        if allowed.mask is None:
            return _View()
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
            known[key] = _View(np.packbits(covered, bitorder="little"), shares)
        return known[key]

    def _with_tail(self, ids: Ids, snapshot: Snapshot, cells: Ids, allowed: Allowed) -> Ids:
        """Add the allowed rows outside FAISS that lie in these cells, or in none yet."""
        first, rows = self.shortlist.covered.rows, snapshot.counts.rows
        if first == rows:
            return ids
        probed, tail = np.zeros(self.shortlist.index.nlist, np.bool_), self._tail[: rows - first]
        probed[cells] = True
        chosen = np.ones(rows - first, np.bool_)
        chosen[: len(tail)] = probed[tail]
        if allowed.mask is not None:
            chosen &= allowed.mask[first:]
        return np.concatenate([ids, first + np.flatnonzero(chosen)])
