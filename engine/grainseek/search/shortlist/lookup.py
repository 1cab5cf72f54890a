"""Searching through a shortlist, or saying that a scan would be cheaper."""

import math
from functools import lru_cache, partial

import numpy as np

from grainseek.metadata.filters import Allowed
from grainseek.methods.base import Method
from grainseek.query.view import Query, Rows
from grainseek.runtime.arrays import Floats
from grainseek.search.heaps import vacant
from grainseek.search.scan import in_order, posed
from grainseek.search.shortlist.cells import Cells
from grainseek.search.shortlist.model import Shortlist, is_vague
from grainseek.search.shortlist.probing import CHECK, RANKED, SCANNED, Effort, poses_cost, probe
from grainseek.search.shortlist.tail import Tail
from grainseek_store.snapshot import Snapshot

K = 10  # the hits that an effort is for; a search for fewer finds as many

_PLACED_AT_ONCE = 20_000
_GLANCE = 1.5  # its daring
_NO_MASK = np.empty(0, np.bool_)


class Lookup:
    """A shortlist, and the cells of the rows that have been added since it was saved."""

    def __init__(self, shortlist: Shortlist, method: Method) -> None:
        self.shortlist, self._method = shortlist, method
        self._weights = lru_cache(32)(partial(shortlist.space.weights, method))
        self._placed = np.empty(0, np.int64)

    def nearest(
        self, snapshot: Snapshot, method: Method, query: Query, allowed: Allowed, n: int
    ) -> Rows | None:
        """A query's n nearest allowed rows by a weighted method, or None if a scan is cheaper."""
        (daring, length, reach), wanted = self.shortlist.effort, max(n, K)
        length = max(int(length * (wanted / K) ** 0.6), 3 * wanted)
        live, work = snapshot.counts.live_rows, self.shortlist.work
        passed_over = min(live, work * live / max(allowed.rows, 1)) * (allowed.rows < live)
        if work + CHECK * passed_over + RANKED * length > SCANNED * allowed.rows:
            return None
        budget = SCANNED * allowed.rows * poses_cost(len(query.signatures))
        effort = Effort(daring, length, reach)
        hits, work = self.search(snapshot, method, query, allowed, wanted, effort, budget)
        if work > budget:
            return None
        return hits if n >= K else (hits[0][:n], hits[1][:n])

    def glance(self, snapshot: Snapshot, rows: Floats, allowed: Allowed, n: int) -> list[Rows]:
        """Up to n allowed rows from the few cells nearest each signature, with no set recall."""
        effort, queries = Effort(_GLANCE, 2 * n + 2), (Query(row[None]) for row in rows)
        return [self.search(snapshot, self._method, q, allowed, n, effort)[0] for q in queries]

    def search(
        self,
        snapshot: Snapshot,
        method: Method,
        query: Query,
        allowed: Allowed,
        n: int,
        effort: Effort,
        budget: float = math.inf,
        cells: Cells | None = None,
    ) -> tuple[Rows, float]:
        """The hits and the work. Past the budget, the hits are of no use."""
        shortlist, hits = self.shortlist, vacant(n)
        flags = (query.signatures[:, column].tolist() for column in method.metric.flags)
        vague = shortlist.vague or any(min(own) < 1 for own in flags)
        work, damaged = probe(
            (self._method.metric.embedding_table, method.metric.distance_table),
            posed(query),
            self._weights(method, vague),
            (shortlist.space, cells or shortlist.cells, self.tail(snapshot)),
            snapshot.placement,
            self._mask(allowed),
            effort,
            float(budget),
            hits,
        )
        if damaged >= 0:
            snapshot.addresses(np.array([damaged]))  # raises
        return shortlist.twins.expand(*in_order(hits), allowed.mask, n), work

    def _mask(self, allowed: Allowed) -> np.ndarray:
        if allowed.mask is None:
            return _NO_MASK
        if (mask := allowed.cache.get(twins := self.shortlist.twins)) is None:
            mask = allowed.cache[twins] = twins.stand_in(allowed.mask)
        return mask

    def tail(self, snapshot: Snapshot) -> Tail:
        """A very long one is placed in cells over several searches."""
        tail: Tail
        owner, tail = snapshot.cache.get("tail", (None, None))
        if owner is not self:
            shortlist, placed = self.shortlist, self._placed
            first, rows, every = shortlist.covered.rows, snapshot.counts.rows, shortlist.index.nlist
            if len(ids := np.arange(first + len(placed), rows)[:_PLACED_AT_ONCE]):
                signatures = snapshot.signatures(ids)
                cells, fits = shortlist.filed(shortlist.space.points(self._method, signatures))
                fits &= shortlist.vague | ~is_vague(self._method, signatures)
                placed = self._placed = np.append(placed, np.where(fits, cells, every))
            cells = np.full(rows - first, every)
            cells[: len(placed)] = placed[: len(cells)]
            tail = Tail.of(first, cells, every)
            if len(placed) >= len(cells):
                snapshot.cache["tail"] = self, tail
        return tail
