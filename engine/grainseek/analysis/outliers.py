"""The images, or tiles, that are least like any other."""

import heapq
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek.errors import UsageError
from grainseek.families.block import Floats
from grainseek.images import Box
from grainseek.index import Index
from grainseek.progress import Progress, silent
from grainseek.search import filters
from grainseek.search.options import Hit, Options, Under, Where
from grainseek.search.searcher import Query, Searcher
from grainseek.threads import in_order
from grainseek_store.rows import Ids
from grainseek_store.snapshot import Snapshot

_BATCH = 64  # rows a job
_OVERLAPPING = 9  # tiles at half overlap, counting the tile itself


@dataclass(frozen=True)
class Outlier:
    key: str
    distance: float
    """The mean of the exact distances to `nearest`."""
    ratio: float
    """That distance, over the median for all images or tiles."""
    box: Box | None
    meta: dict[str, Any]
    nearest: tuple[Hit, ...]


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
    searcher, options = index.searcher, Options(neighbors, under, where, group_by="none")
    with searcher.generation.snapshot() as snapshot:
        ids = filters.allowed(snapshot, under, where).ids()

    def estimate(rows: Ids) -> list[float]:
        with searcher.generation.snapshot() as own:
            return [_mean(_others(searcher, own, row, options)[1]) for row in rows.tolist()]

    bounds: list[float] = []
    for part in in_order(estimate, (ids[i : i + _BATCH] for i in range(0, len(ids), _BATCH))):
        bounds += part
        progress("finding neighbors", len(bounds), len(ids))
    typical = float(np.median([bound for bound in bounds if bound > 0] or [1]))

    # A shortlist can only overstate a distance. So a row that still leads after an exact scan
    # is the true leader, and few rows are ever scanned.
    queue = [(-bound, row) for bound, row in zip(bounds, ids.tolist(), strict=True) if bound >= 0]
    heapq.heapify(queue)
    scanned: dict[int, tuple[Ids, Floats]] = {}
    found: list[Outlier] = []
    shown = np.empty((0, 5), np.uint32)
    with searcher.generation.snapshot() as snapshot:
        while queue and len(found) < k:
            _, row = heapq.heappop(queue)
            place = snapshot.places(np.array([row]))[0]
            removed = snapshot.alive is not None and not snapshot.alive[row]
            if removed or _overlapping(shown, place).any():
                continue
            if row not in scanned:
                scanned[row] = _others(searcher, snapshot, row, replace(options, exact=True))
                heapq.heappush(queue, (-_mean(scanned[row][1]), row))
            elif (distance := _mean(scanned[row][1])) >= 0:
                query = Query(snapshot.signatures(np.array([row])))
                (own,) = searcher.hits(snapshot, query, np.array([row]), np.zeros(1, np.float32))
                near = tuple(searcher.hits(snapshot, query, *scanned[row]))
                found.append(
                    Outlier(own.key, distance, distance / typical, own.box, own.meta, near)
                )
                shown = np.vstack([shown, place])
    return found


def _others(
    searcher: Searcher, snapshot: Snapshot, row: int, options: Options
) -> tuple[Ids, Floats]:
    """A row's nearest rows that share no pixel with it."""
    own = np.array([row])
    query, place = Query(snapshot.signatures(own)), snapshot.places(own)[0]
    n = options.k + (_OVERLAPPING if place[3] else 1)
    while True:
        ids, distances = searcher.rank(snapshot, query, replace(options, k=n))
        apart = ids != row
        if place[3]:
            apart &= ~_overlapping(snapshot.places(ids), place)
        if len(ids) < n or apart.sum() >= options.k:
            return ids[apart][: options.k], distances[apart][: options.k]
        n *= 4


def _overlapping(places: NDArray[np.uint32], place: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """A place is (image, x, y, w, h)."""
    starts, ends = places[:, 1:3], places[:, 1:3] + places[:, 3:]
    meets = (starts < place[1:3] + place[3:]) & (place[1:3] < ends)
    result: NDArray[np.bool_] = (places[:, 0] == place[0]) & meets.all(axis=1)
    return result


def _mean(distances: Floats) -> float:
    """Negative if there is nothing to compare with."""
    return sum(distances.tolist()) / len(distances) if len(distances) else -1.0
