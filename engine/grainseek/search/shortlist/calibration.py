"""Choosing how hard to search, by trying it against exact distances."""

from dataclasses import dataclass, replace

import numpy as np

from grainseek.families.block import Floats
from grainseek.methods.base import Method
from grainseek.progress import Progress
from grainseek.search.filters import Allowed
from grainseek.search.scan import best, scan
from grainseek.search.shortlist.lookup import Lookup
from grainseek.search.shortlist.model import Effort, Mark, Shortlist
from grainseek.threads import in_order
from grainseek_store.rows import Ids
from grainseek_store.snapshot import Snapshot

K = 10
_QUERIES = 400
_TRUTH = 8_000  # rows that get an exact distance in finding a query's true neighbors
_OWN_CELLS = 2
_LENGTHS = (40, 60, 90, 135, 200, 300, 450, 680, 1000, 1500, 2300, 3400)

# The shares of the allowed misses that may come from cells not probed, and from all causes.
# The rest is a margin for the calibration's own sampling error.
_CELL_MISSES, _MISSES = 0.3, 0.5


@dataclass(frozen=True, eq=False)
class _Trial:
    """An indexed row as a query from elsewhere: its image and its nearest cells are hidden."""

    signature: Floats
    hidden: Ids
    bar: float
    """The distance of the true k-th neighbor."""
    cell_ranks: Ids
    """How many cells must be probed to reach each true neighbor."""


def calibrate(
    shortlist: Shortlist, snapshot: Snapshot, method: Method, target: float, progress: Progress
) -> Shortlist:
    """The least effort that reaches the recall target. The shortlist has no tail."""
    held = np.flatnonzero(shortlist.cells < shortlist.index.nlist)
    held = held if snapshot.alive is None else held[shortlist.twins.stand_in(snapshot.alive)[held]]
    ids = np.random.default_rng(0).choice(held, min(_QUERIES, len(held)), replace=False)
    members = np.split(held[np.argsort(shortlist.cells[held])], _ends(shortlist, held))
    jobs = zip(snapshot.signatures(ids), _own_rows(snapshot, ids), strict=True)
    trials: list[_Trial] = []
    for trial in in_order(lambda job: _trial(shortlist, snapshot, method, members, *job), jobs):
        trials += [trial] if trial else []
        progress("calibrating the shortlist", len(trials), len(ids))
    done = replace(shortlist, calibrated=Mark.of(snapshot))
    scans = replace(done, effort=Effort(shortlist.index.nlist, snapshot.counts.rows), recall=1.0)
    if not trials:
        return scans

    ranks = np.concatenate([trial.cell_ranks for trial in trials])
    probes = max(4, int(np.quantile(ranks, 1 - _CELL_MISSES * (1 - target), method="higher")))
    lookup = Lookup(shortlist, method)
    for length in _LENGTHS:
        effort = Effort(probes, length)
        recall = _recall(lookup, snapshot, trials, effort, _MISSES * (1 - target))
        if recall is not None:
            return replace(done, effort=effort, recall=round(recall, 4))
    return scans


def _ends(shortlist: Shortlist, held: Ids) -> Ids:
    return np.cumsum(np.bincount(shortlist.cells[held], minlength=shortlist.index.nlist))[:-1]


def _own_rows(snapshot: Snapshot, ids: Ids) -> list[Ids]:
    """The rows of each one's image; of a huge image, the tiles around it."""
    reach = min(500, snapshot.counts.live_rows // 20)
    own = []
    for row, image in zip(ids.tolist(), snapshot.places(ids)[:, 0].tolist(), strict=True):
        around = np.arange(max(image, row - reach), min(row + reach, snapshot.counts.rows))
        many = snapshot.counts.live_rows > snapshot.counts.images
        own.append(around[snapshot.places(around)[:, 0] == image] if many else np.array([row]))
    return own


def _trial(
    shortlist: Shortlist,
    snapshot: Snapshot,
    method: Method,
    members: list[Ids],
    signature: Floats,
    own: Ids,
) -> _Trial | None:
    query, every = signature[None], shortlist.index.nlist
    point = shortlist.space.points(method, query)
    (near,), (cells,) = shortlist.nearest_cells(point, every)
    hidden = np.concatenate([own, *(members[cell] for cell in cells[:_OWN_CELLS])])
    if shortlist.index.ntotal <= 2 * _TRUTH:
        ids = np.concatenate(members)
    else:  # far wider than any search that this calibration can choose
        wide = slice(_OWN_CELLS, max(every // 4, min(every, 256)))
        ids = shortlist.nearest_codes(point[0], near[wide], cells[wide], _TRUTH, None)
        ids = ids if snapshot.alive is None else ids[snapshot.alive[ids]]
    ids = ids[~np.isin(ids, hidden)]
    if len(ids) < K:
        return None
    ids, distances = best(ids, scan(snapshot, method, query, ids), K)
    ranks = np.argsort(cells)[shortlist.cells[ids]] + 1 - _OWN_CELLS
    return _Trial(query, hidden, float(distances[-1]), ranks)


def _recall(
    lookup: Lookup, snapshot: Snapshot, trials: list[_Trial], effort: Effort, allowance: float
) -> float | None:
    """The recall at an effort, or None as soon as too many neighbors have been missed."""
    misses = 0
    for trial in trials:
        mask = (
            np.ones(snapshot.counts.rows, bool) if snapshot.alive is None else snapshot.alive.copy()
        )
        mask[trial.hidden] = False
        allowed = Allowed(mask, snapshot.counts.live_rows - len(trial.hidden), False)
        if found := lookup.nearest(snapshot, trial.signature, allowed, K, effort):
            misses += np.count_nonzero(found[1] > trial.bar)
        if misses > allowance * K * len(trials):
            return None
    return 1 - int(misses) / (K * len(trials))
