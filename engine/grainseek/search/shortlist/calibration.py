"""Choosing how hard to search, by trying it on queries whose neighbors are known."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from grainseek.metadata import filters
from grainseek.metadata.conditions import Filter
from grainseek.methods.base import Method
from grainseek.query.view import Query
from grainseek.runtime.arrays import Floats
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import in_order
from grainseek.search.shortlist.cells import Cells, centers_of
from grainseek.search.shortlist.lookup import K, Lookup
from grainseek.search.shortlist.model import Mark, Shortlist
from grainseek.search.shortlist.probing import Effort
from grainseek_store.snapshot import Snapshot

# A small index gets fewer, or calibrating it would take as long as building it.
_QUERIES = 100, 300  # of each kind
_UTMOST = Effort(5.5, 2000)  # stands for a full scan, which for each query would take minutes
# Real queries of other kinds, and weighted ones, need this much where the trials do with less.
_LEAST_DARING = 4.0  # with the shortest list; a third less for each doubling of it
_SHORTEST = 32
_OWN_CELLS = 2
_FOREIGN = 0.1  # the share of the cells that an unfamiliar query is not to see
_MARGIN = 0.4  # the share of the allowed misses that is kept back for the trial's own error


@dataclass(frozen=True, eq=False)
class _Trial:
    """An indexed row as a query from elsewhere: the cells nearest to it are hidden."""

    query: Query
    cells: Cells
    bar: float = 0.0
    """The distance of the true k-th neighbor."""


type _Search = Callable[[_Trial, Effort], tuple[Floats, float]]


def calibrate(
    shortlist: Shortlist, snapshot: Snapshot, method: Method, target: float, progress: Progress
) -> Shortlist:
    """The least effort that reaches the recall target, for familiar and for unfamiliar queries.

    The shortlist has no tail.
    """
    lookup, allowed = Lookup(shortlist, method), filters.allowed(snapshot, Filter())
    centers, rng = centers_of(shortlist.index), np.random.default_rng(0)
    longest = int(np.clip(allowed.rows // 20, 500, _UTMOST.length))
    utmost = Effort(_UTMOST.daring, longest, 0.0 if method.metric.rooted else 1.0)

    def search(trial: _Trial, effort: Effort) -> tuple[Floats, float]:
        given = snapshot, method, trial.query, allowed, K, effort
        (_, distances), work = lookup.search(*given, cells=trial.cells)
        return distances, work

    def trial(job: tuple[int, int]) -> _Trial:
        row, hidden = job
        query, sizes = Query(snapshot.signatures(np.array([row]))), shortlist.cells.sizes.copy()
        offsets = centers - shortlist.space.points(method, query.signatures)
        sizes[np.argsort(np.einsum("ij,ij->i", offsets, offsets))[:hidden]] = 0
        own = _Trial(query, shortlist.cells._replace(sizes=sizes))
        return replace(own, bar=float(search(own, utmost)[0].max(initial=0)))

    each = int(np.clip(allowed.rows // 100, *_QUERIES))
    hidden = np.repeat([_OWN_CELLS, int(_FOREIGN * len(centers))], each)
    trials = []
    for made in in_order(trial, zip(rng.choice(allowed.ids(), 2 * each), hidden, strict=True)):
        trials.append(made)
        progress("calibrating the shortlist", len(trials), 2 * each)
    kinds, allowance = (trials[:each], trials[each:]), (1 - _MARGIN) * (1 - target)

    def judged(effort: Effort) -> tuple[float, Effort, float] | None:
        """The usual work at an effort and its recall, if that is enough."""
        worst = 0.0
        for kind in reversed(kinds):
            if (misses := _misses(search, kind, effort, allowance)) is None:
                return None
            worst = max(worst, misses)
        return float(np.median([search(own, effort)[1] for own in kinds[0]])), effort, 1 - worst

    # More daring can make up for a shorter list. Lengthen it for as long as that saves work.
    found, length = None, _SHORTEST
    while length < utmost.length:
        least = _LEAST_DARING - math.log2(length / _SHORTEST) / 3
        efforts = (Effort(least + step / 4, length, utmost.reach) for step in range(4))
        longer = next(filter(None, map(judged, efforts)), None)
        if found and (longer is None or longer > found):
            break
        found, length = longer, length * 3 // 2
    work, effort, recall = found or judged(utmost) or (math.inf, utmost, 1.0)
    mark = Mark.of(snapshot)
    return replace(shortlist, calibrated=mark, effort=effort, recall=round(recall, 4), work=work)


def _misses(search: _Search, trials: list[_Trial], effort: Effort, most: float) -> float | None:
    """The share of the true neighbors that an effort misses, or None as soon as it passes `most`.

    Trials that miss move to the front, so that the next effort fails early if it fails.
    """
    misses, asked = 0, K * len(trials)
    for i, trial in enumerate(trials.copy()):
        if missed := int(np.count_nonzero(search(trial, effort)[0] > trial.bar)):
            misses += missed
            trials.insert(0, trials.pop(i))
        if misses > most * asked:
            return None
    return misses / asked
