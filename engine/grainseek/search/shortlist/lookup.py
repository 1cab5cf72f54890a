"""Searching through a shortlist: probe cells, rank their rows exactly, and widen while in doubt."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from grainseek.metadata.filters import Allowed
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats
from grainseek.search.scan import Rows, best, scan
from grainseek.search.shortlist.model import Effort, Shortlist
from grainseek.search.shortlist.probing import Candidates, Cells, Prober
from grainseek_store.shortlist import one_thread
from grainseek_store.snapshot import Snapshot

# A hit from further than this along the cells, or along the list, suggests more beyond the end.
DOUBT = 0.5

# Costs, in exact `nwst` distances of a straight scan.
_CALL, _CELL, _CODE, _CANDIDATE = 600, 10, 1 / 40, 2

_AHEAD = 1.25  # how far a widening overshoots, so that it is mostly the last
_MOST_EXTRA = 8
_GLANCE = 8  # cells


def cost(shortlist: Shortlist, probes: int, length: int) -> float:
    """About how many rows a scan covers in the time of a search that does not widen."""
    cell = _CELL + _CODE * shortlist.cell_size
    # An exact distance takes time about in proportion to its embedding's width.
    cheapness = min(max(226 / len(shortlist.space.center), 0.5), 2.5)
    return cheapness * (_CALL + cell * probes) + _CANDIDATE * length


class Lookup:
    def __init__(self, shortlist: Shortlist, method: Method) -> None:
        self.shortlist, self._method, self.prober = shortlist, method, Prober(shortlist, method)

    def nearest(
        self,
        snapshot: Snapshot,
        queries: Sequence[Floats],
        allowed: Allowed,
        n: int,
        effort: Effort,
    ) -> list[Rows | None]:
        """Each query's n nearest allowed rows, or None where scanning them all is cheaper."""
        many = max(n / 10, 1)
        probes, length = int(effort.probes * many**0.4), max(int(effort.length * many**0.6), 4 * n)
        if cost(self.shortlist, probes, length) > allowed.rows:
            return [None] * len(queries)
        signatures = np.concatenate(queries) if len(queries) > 1 else queries[0]
        first = Effort(probes, length, effort.reach)
        points = self.shortlist.space.points(self._method, signatures)
        with one_thread():
            cells = self.prober.cells(points, allowed, probes)
            if allowed.mask is not None and self._cost(cells, length) > allowed.rows * len(cells):
                return [None] * len(queries)
            found = self.prober.rows(snapshot, signatures, points, cells, allowed, length)
            ends = zip(queries, accumulate(map(len, queries)), strict=True)
            owns = ((query, slice(end - len(query), end)) for query, end in ends)
            return [
                self._settle(snapshot, query, points[own], found[own], allowed, n, first)
                for query, own in owns
            ]

    def glance(self, snapshot: Snapshot, rows: Floats, allowed: Allowed, n: int) -> list[Rows]:
        """Up to n allowed rows from the few cells nearest each signature, with no set recall."""
        points = self.shortlist.space.points(self._method, rows)
        with one_thread():
            cells = self.prober.cells(points, allowed, _GLANCE)
            found = self.prober.rows(snapshot, rows, points, cells, allowed, 4 * n)
        twins = self.shortlist.twins
        return [twins.expand(*best(own.ids, own.distances, n), allowed.mask, n) for own in found]

    def _cost(self, cells: Sequence[Cells], length: int) -> float:
        return sum([cost(self.shortlist, len(own.ids), length) for own in cells])

    def _settle(
        self,
        snapshot: Snapshot,
        query: Floats,
        points: Floats,
        found: list[Candidates],
        allowed: Allowed,
        n: int,
        first: Effort,
    ) -> Rows | None:
        """From one query's first round, widen for each signature whose rows leave doubt."""
        efforts, spent = dict.fromkeys(range(len(query)), first), 0.0
        while True:
            ids, distances = self._merge(snapshot, query, found, n)
            ids, distances = self.shortlist.twins.expand(ids, distances, allowed.mask, n)
            bar = float(distances[-1]) if len(ids) == n else math.inf
            # A query that is far from everything gets more effort, whatever its hits look like.
            extra = min(_MOST_EXTRA, bar / first.reach)
            least = Effort(int(first.probes * extra**0.7), int(first.length * extra))
            efforts = {
                i: then
                for i, now in efforts.items()
                if (then := self._wider(now, found[i], bar, least))
            }
            if not efforts:
                return ids, distances
            spent = spent or self._cost([own.cells for own in found], first.length)
            for i, (probes, length, _) in efforts.items():
                one = query[i : i + 1], points[i : i + 1]
                cells = self.prober.cells(one[1], allowed, probes)
                if (spent := spent + self._cost(cells, length)) > allowed.rows * len(query):
                    return None
                (found[i],) = self.prober.rows(snapshot, *one, cells, allowed, length)

    def _wider(self, now: Effort, found: Candidates, bar: float, least: Effort) -> Effort | None:
        """The effort that would put the hits so far beyond doubt, unless this one has."""
        probes, length = least.probes, least.length
        if bar == math.inf:  # too few rows so far
            probes, length = 2 * now.probes, 2 * now.length
        else:
            cell, row = self.prober.outmost(found, bar)
            probes = max(probes, int(now.probes * cell / DOUBT))
            length = max(length, int(row / DOUBT))
        more_cells = probes > now.probes and found.cells.more
        if not (more_cells or length > now.length == found.listed):
            return None
        return Effort(max(int(probes * _AHEAD), now.probes), max(int(length * _AHEAD), now.length))

    def _merge(self, snapshot: Snapshot, query: Floats, found: list[Candidates], n: int) -> Rows:
        if len(found) == 1:
            return best(found[0].ids, found[0].distances, n)
        ids = np.concatenate([some.ids for some in found])
        ids, _ = best(ids, np.concatenate([some.distances for some in found]), n * len(found))
        # A row may have been found several times, and not yet by the signature nearest to it.
        ids = np.array([*dict.fromkeys(ids.tolist())][: 2 * n], np.int64)
        return best(ids, scan(snapshot, self._method, query, ids), n)
