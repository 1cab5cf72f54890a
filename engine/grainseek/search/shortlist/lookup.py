"""Searching through a shortlist: probe cells, rank their rows exactly, and widen while in doubt."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek.families.block import Floats
from grainseek.methods.base import Method
from grainseek.search.filters import Allowed
from grainseek.search.scan import best, scan
from grainseek.search.shortlist.model import Effort, Shortlist
from grainseek_store.rows import Ids
from grainseek_store.snapshot import Snapshot

# Costs, in exact distances of a straight scan.
_ROUND = 600
_CANDIDATE = 2
_CODE = 1 / 20

_DOUBT = 0.4  # a hit from further down the shortlist than this suggests more beyond its end
_PLACED_AT_ONCE = 20_000


def cost(shortlist: Shortlist, effort: Effort) -> float:
    """About how many rows a scan covers in the time of one round of search."""
    codes = effort.probes * shortlist.index.ntotal / shortlist.index.nlist
    return float(_ROUND + _CANDIDATE * effort.length + _CODE * codes)


@dataclass(frozen=True, eq=False)
class _View:
    """The allowed rows, as the shortlist sees them."""

    bits: NDArray[np.uint8] | None
    shares: NDArray[np.float64] | None
    """By cell: how much of it is allowed."""


class Lookup:
    """A shortlist, and the cells of the rows that have been added since it was saved."""

    def __init__(self, shortlist: Shortlist, method: Method) -> None:
        self.shortlist, self._method = shortlist, method
        self._tail = np.empty(0, np.int64)

    def place_tail(self, snapshot: Snapshot) -> Ids:
        """The cells of the tail's rows. A very long tail is placed over several searches."""
        shortlist, tail, rows = self.shortlist, self._tail, snapshot.counts.rows
        if (start := shortlist.covered.rows + len(tail)) < rows:
            parts = [tail]
            for first in range(start, min(rows, start + _PLACED_AT_ONCE), 1000):
                ids = np.arange(first, min(rows, first + 1000))
                points = shortlist.space.points(self._method, snapshot.signatures(ids))
                parts.append(shortlist.nearest_cells(points, 1)[1][:, 0])
            tail = self._tail = np.concatenate(parts)
        return tail[: rows - shortlist.covered.rows]

    def nearest(
        self,
        snapshot: Snapshot,
        query: Floats,
        allowed: Allowed,
        n: int,
        effort: Effort | None = None,
    ) -> tuple[Ids, Floats] | None:
        """The n nearest allowed rows, or None if scanning them all is the cheaper way."""
        shortlist, method, effort = self.shortlist, self._method, effort or self.shortlist.effort
        probes, length = (
            effort.probes * max(n / 10, 1) ** 0.35,
            effort.length * max(n / 10, 1) ** 0.6,
        )
        length = max(length, 4 * n)
        if _CANDIDATE * length + _ROUND > allowed.rows:
            return None
        view, points = self._view(allowed), shortlist.space.points(method, query)
        found: dict[int, tuple[Ids, Floats, int]] = {}
        doubtful = list(range(len(query)))
        while doubtful:
            for i in doubtful:
                near, cells = self._cells(points[i : i + 1], probes, view)
                if cost(shortlist, Effort(len(cells), int(length))) > allowed.rows:
                    return None
                ids = shortlist.nearest_codes(points[i], near, cells, int(length), view.bits)
                rows = np.concatenate([ids, self._tail_in(snapshot, cells, allowed)])
                found[i] = rows, scan(snapshot, method, query[i : i + 1], rows), len(ids)
            ids, distances = self._merge(snapshot, query, found, n)
            ids, distances = best(*shortlist.twins.expand(ids, distances, allowed.mask, n), n)
            bar = distances[-1] if len(ids) == n else np.inf
            doubtful = [i for i in doubtful if len(ids) < n or _in_doubt(*found[i][1:], bar)]
            probes, length = 2 * probes, 3 * length
        return ids, distances

    def _merge(
        self, snapshot: Snapshot, query: Floats, found: dict[int, tuple[Ids, Floats, int]], n: int
    ) -> tuple[Ids, Floats]:
        tops = [best(ids, distances, n) for ids, distances, _ in found.values()]
        if len(tops) == 1:
            return tops[0]
        ids, _ = best(*map(np.concatenate, zip(*tops, strict=True)), n * len(tops))
        ids = ids[np.sort(np.unique(ids, return_index=True)[1])[: 2 * n]]
        return best(ids, scan(snapshot, self._method, query, ids), n)

    def _cells(self, point: Floats, probes: float, view: _View) -> tuple[Floats, Ids]:
        """The nearest cells, until their allowed parts add up to `probes` whole ones."""
        every, shares = self.shortlist.index.nlist, view.shares
        count = min(every, int(probes if shares is None else 4 * probes))
        while True:
            (near,), (cells,) = self.shortlist.nearest_cells(point, count)
            if shares is None:
                return near, cells
            enough = np.searchsorted(np.cumsum(shares[cells]), probes)
            if enough < count or count == every:
                keep = np.flatnonzero(shares[cells[: enough + 1]])
                return near[keep], cells[keep]
            count = every

    def _view(self, allowed: Allowed) -> _View:
        if allowed.mask is None:
            return _View(None, None)
        known: dict[Any, _View] = allowed.cache
        if self not in known:
            shortlist = self.shortlist
            sizes, mask = shortlist.sizes, shortlist.twins.stand_in(allowed.mask)
            covered = mask[: shortlist.covered.rows]
            mostly = 2 * allowed.rows > len(covered)  # count whichever side is smaller
            counted = np.flatnonzero(~covered if mostly else covered)
            counts = np.bincount(shortlist.cells[counted], minlength=len(sizes) + 1)[:-1]
            # Never quite 0 where the tail has rows, so that such a cell is still probed.
            shares = (sizes - counts if mostly else counts) / np.maximum(sizes, 1)
            shares[self._tail] += 1e-9
            known[self] = _View(np.packbits(covered, bitorder="little"), shares)
        return known[self]

    def _tail_in(self, snapshot: Snapshot, cells: Ids, allowed: Allowed) -> Ids:
        """The allowed rows outside the FAISS index that lie in these cells, or in none yet."""
        first, rows = self.shortlist.covered.rows, snapshot.counts.rows
        if first == rows:
            return np.empty(0, np.int64)
        tail = self._tail[: rows - first]
        probed, chosen = np.zeros(self.shortlist.index.nlist, np.bool_), np.ones(rows - first, bool)
        probed[cells] = True
        chosen[: len(tail)] = probed[tail]
        return first + np.flatnonzero(
            chosen if allowed.mask is None else chosen & allowed.mask[first:]
        )


def _in_doubt(distances: Floats, listed: int, bar: float) -> bool:
    late = distances[int(_DOUBT * listed) : listed]
    return bool(len(late) and late.min() < bar)
