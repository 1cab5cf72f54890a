"""The images, or tiles, that are least like any other."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek.errors import UsageError
from grainseek.images import Box
from grainseek.index import Index
from grainseek.metadata import filters
from grainseek.metadata.conditions import Filter, Under, Where
from grainseek.runtime.arrays import Floats, Ids
from grainseek.runtime.progress import Progress, silent
from grainseek.runtime.threads import batched, in_order
from grainseek.search.options import Hit, Options
from grainseek.search.scan import Rows
from grainseek.search.searcher import Query, Searcher
from grainseek_store.snapshot import Snapshot

_BATCH = 32  # rows a job
_AROUND = 24  # rows a search
_SAMPLE = 500  # rows that give the median
_UNSEEN, _GLANCED, _SEARCHED = range(3)


@dataclass(frozen=True)
class Outlier:
    key: str
    distance: float
    """The mean of the exact distances to `nearest`."""
    ratio: float
    """That distance, over the median for a sample of the images or tiles."""
    box: Box | None
    meta: dict[str, Any]
    nearest: tuple[Hit, ...]


@dataclass(frozen=True, eq=False)
class _Around:
    """What a search from one row tells."""

    nearest: Ids
    """Those that share no pixel with it."""
    distances: Floats
    bounds: Rows
    """See `_bounds`, for the rows that it found."""

    @property
    def mean(self) -> float:
        """Negative if there is nothing to compare with."""
        return float(self.distances.mean()) if len(self.distances) else -1.0


def outliers(
    index: Index,
    k: int = 10,
    *,
    neighbors: int = 3,
    under: Under | None = None,
    where: Where | None = None,
    progress: Progress = silent,
) -> list[Outlier]:
    """The k rows that are farthest from their `neighbors` nearest others, farthest first.

    Tiles that overlap are not each other's neighbors, and only the worst of them is reported.
    `under` and `where` choose both the candidates and what they are compared with.
    """
    if min(k, neighbors) < 1:
        raise UsageError(f"k {k}, neighbors {neighbors}: give at least 1 of each")
    searcher = index.searcher
    options = Options(max(_AROUND, neighbors + 1), under, where, group_by="none")

    def look(rows: Ids, exact: bool = False) -> list[_Around]:
        with searcher.generation.snapshot() as own:
            asked = replace(options, exact=exact)
            return [_around(searcher, own, row, neighbors, asked) for row in rows.tolist()]

    def glance(rows: Ids) -> list[Rows]:
        with searcher.generation.snapshot() as own:
            if not (lookup := searcher.keeper.lookup(own, searcher.method)):
                return []
            allowed = filters.allowed(own, Filter.of(under, where))
            near = lookup.glance(own, own.signatures(rows), allowed, options.k)
            return [_bounds(searcher, own, ids, neighbors) for ids, _ in near]

    def tighten(ids: Ids, found: Floats) -> None:
        known = ids < len(bounds)  # others were added meanwhile
        np.minimum.at(bounds, ids[known], found[known])

    def glance_at_many(rows: Ids) -> None:
        for some in chain.from_iterable(in_order(glance, batched(rows, _BATCH))):
            tighten(*some)
        seen[rows] = _GLANCED

    def look_at_many(rows: Ids) -> list[float]:
        means = []
        for around in chain.from_iterable(in_order(look, batched(rows, _BATCH))):
            tighten(*around.bounds)
            means.append(around.mean)
        bounds[rows], seen[rows] = np.minimum(bounds[rows], means), _SEARCHED
        return means

    # Any few rows give an upper bound on a row's distance to its nearest. So a glance bounds all
    # that it finds, and most rows are never searched from. A row that still leads after a glance,
    # its own search and an exact scan is the true leader.
    with searcher.generation.snapshot() as snapshot:
        ids = np.random.default_rng(0).permutation(
            filters.allowed(snapshot, Filter.of(under, where)).ids()
        )
        bounds = np.full(snapshot.counts.rows, np.inf)
        seen = np.full(len(bounds), _UNSEEN, np.int8)
    typical = float(np.median([mean for mean in look_at_many(ids[:_SAMPLE]) if mean > 0] or [1]))
    scanned: dict[int, _Around] = {}
    found: list[Outlier] = []
    while len(ids) and len(found) < k:
        row = int(ids[bounds[ids].argmax()])
        if seen[row] != _SEARCHED:
            waiting = ids[seen[ids] == seen[row]]
            wave = max(4 * _BATCH, len(waiting) // 100)
            step = glance_at_many if seen[row] == _UNSEEN else look_at_many
            step(waiting[np.argsort(-bounds[waiting], kind="stable")[:wave]])
            progress("finding neighbors", int(np.count_nonzero(seen != _UNSEEN)), None)
        elif row not in scanned:
            (scanned[row],) = look(np.array([row]), exact=True)
            bounds[row] = scanned[row].mean
        elif bounds[row] < 0:
            break
        else:
            with searcher.generation.snapshot() as snapshot:
                live = ids if snapshot.alive is None else ids[snapshot.alive[ids]]
                if row in live:
                    found.append(_outlier(searcher, snapshot, row, scanned[row], typical))
                    live = np.setdiff1d(live, _overlapped(snapshot, row), assume_unique=True)
                ids = live
    return found


def _around(
    searcher: Searcher, snapshot: Snapshot, row: int, neighbors: int, options: Options
) -> _Around:
    own = np.array([row])
    query, place = Query(snapshot.signatures(own)), snapshot.places(own)
    while True:
        ids, distances = searcher.rank(snapshot, query, options)
        places = snapshot.places(ids)
        others = np.flatnonzero((ids != row) & ~_overlapping(place, places)[0])[:neighbors]
        if len(ids) < options.k or len(others) == neighbors:
            break
        options = replace(options, k=4 * options.k)
    bounds = _bounds(searcher, snapshot, ids[: max(_AROUND, neighbors + 1)], neighbors)
    return _Around(ids[others], distances[others], bounds)


def _bounds(searcher: Searcher, snapshot: Snapshot, ids: Ids, neighbors: int) -> Rows:
    """The rows, and each one's mean distance to the nearest few of them: infinite if too few."""
    places = snapshot.places(ids)
    between = searcher.method.metric.distances(snapshot.signatures(ids), snapshot.addresses(ids))
    between[_overlapping(places, places)] = np.inf
    np.fill_diagonal(between, np.inf)
    return ids, np.sort(between, axis=1)[:, :neighbors].sum(axis=1) / np.float32(neighbors)


def _outlier(
    searcher: Searcher, snapshot: Snapshot, row: int, around: _Around, typical: float
) -> Outlier:
    own = np.array([row])
    query = Query(snapshot.signatures(own))
    (hit,) = searcher.hits(snapshot, query, own, np.zeros(1, np.float32))
    live = slice(None) if snapshot.alive is None else snapshot.alive[around.nearest]
    nearest = searcher.hits(snapshot, query, around.nearest[live], around.distances[live])
    return Outlier(hit.key, around.mean, around.mean / typical, hit.box, hit.meta, tuple(nearest))


def _overlapped(snapshot: Snapshot, row: int) -> Ids:
    """The row, and those of its image that share a pixel with it."""
    place = snapshot.places(np.array([row]))
    record = snapshot.record(int(place[0, 0]))
    ids = np.arange(record.first, record.first + record.count)
    return ids.compress((ids == row) | _overlapping(place, snapshot.places(ids))[0])


def _overlapping(a: NDArray[np.uint32], b: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Which of the places `a` meet which of `b`. A place is (image, x, y, w, h)."""
    meets: NDArray[np.bool_] = a[:, None, 0] == b[:, 0]
    for at in (1, 2):
        meets &= a[:, None, at] < b[:, at] + b[:, at + 2]
        meets &= b[:, at] < a[:, None, at] + a[:, None, at + 2]
    return meets
