"""Choosing how hard to search, by trying it against exact distances."""

from dataclasses import dataclass, replace

import numpy as np

from grainseek.metadata.filters import Allowed
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats, Ids
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import in_order
from grainseek.search.scan import best, scan
from grainseek.search.shortlist.lookup import DOUBT, Lookup
from grainseek.search.shortlist.model import Among, Effort, Mark, Shortlist
from grainseek_store.shortlist import one_thread
from grainseek_store.snapshot import Snapshot

K = 10
# A small index gets less of both, or calibrating it would take as long as building it.
_QUERIES = 200, 600
_TRUTH = 8_000  # rows that get an exact distance in finding a query's true neighbors
_OWN_CELLS = 2
_SHORTEST = 150  # a shorter list saves next to no time
_MARGIN = 0.25  # the share of the allowed misses that is kept back for the trial's own error


@dataclass(frozen=True, eq=False)
class _Trial:
    """An indexed row as a query from elsewhere: its image and its nearest cells are hidden."""

    signature: Floats
    hidden: Ids
    bar: float
    """The distance of the true k-th neighbor."""
    needs: Effort
    """What it takes to reach all the true neighbors."""


def calibrate(
    shortlist: Shortlist, snapshot: Snapshot, method: Method, target: float, progress: Progress
) -> Shortlist:
    """The least effort that reaches the recall target. The shortlist has no tail."""
    every = shortlist.index.nlist
    held = np.flatnonzero(shortlist.cells < every)
    if snapshot.alive is not None:
        held = held[shortlist.twins.stand_in(snapshot.alive)[held]]
    cells = shortlist.cells[held]
    ends = np.cumsum(np.bincount(cells, minlength=every))
    members = np.split(held[np.argsort(cells, kind="stable")], ends[:-1])
    count = min(int(np.clip(len(held) // 50, *_QUERIES)), len(held))
    ids = np.random.default_rng(0).choice(held, count, replace=False)
    trials: list[_Trial] = []
    for trial in in_order(lambda row: _trial(shortlist, snapshot, method, members, row), ids):
        trials += [trial] if trial else []
        progress("calibrating the shortlist", len(trials), len(ids))

    # Start where most queries need no widening, and try harder until few enough hits are missed.
    needs = np.array([(t.needs.probes, t.needs.length) for t in trials] or [(every, K)]) / DOUBT
    rarely = min(0.5, 15 * (1 - target))
    probes, length = np.quantile(needs[:, 0], 0.5), np.quantile(needs[:, 1], 1 - rarely)
    reach = float(np.quantile([t.bar for t in trials] or [0], 0.9)) or np.inf
    lookup = Lookup(shortlist, method)
    while True:
        effort = Effort(max(round(probes), 4), max(round(length), _SHORTEST), reach)
        recall = _recall(lookup, snapshot, trials, effort, (1 - _MARGIN) * (1 - target))
        if recall is not None:  # at the latest when the effort is such that searches scan
            return replace(shortlist, calibrated=Mark.of(snapshot), effort=effort, recall=recall)
        probes, length = 1.15 * probes, 1.2 * length


def _trial(
    shortlist: Shortlist, snapshot: Snapshot, method: Method, members: list[Ids], row: int
) -> _Trial | None:
    query, every = snapshot.signatures(np.array([row])), shortlist.index.nlist
    point = shortlist.space.points(method, query)
    own = _own_rows(snapshot, row)
    wide = slice(_OWN_CELLS, max(every // 4, 256))  # far more than a search probes
    count = min(_TRUTH, max(shortlist.index.ntotal // 5, 1000))
    with one_thread():
        (near,), (cells,) = shortlist.nearest_cells(point, every)
        (ids,) = shortlist.nearest_codes(point, near[None, wide], cells[None, wide], count, Among())
    ids = ids[~np.isin(ids, own) & (snapshot.alive is None or snapshot.alive[ids])]
    if len(ids) < K:
        return None
    ranks, distances = best(np.arange(len(ids)), scan(snapshot, method, query, ids), K)
    probes = np.argsort(cells)[shortlist.cells[ids[ranks]]].max() + 1 - _OWN_CELLS
    hidden = np.concatenate([own, *(members[cell] for cell in cells[:_OWN_CELLS])])
    return _Trial(query, hidden, float(distances[-1]), Effort(probes, int(ranks.max()) + 1))


def _own_rows(snapshot: Snapshot, row: int) -> Ids:
    """The rows of the same image; of a huge image, those around this one."""
    reach = min(500, snapshot.counts.live_rows // 20)
    image = int(snapshot.places(np.array([row]))[0, 0])
    around = np.arange(max(image, row - reach), min(row + reach, snapshot.counts.rows))
    return around.compress(snapshot.places(around)[:, 0] == image)


def _recall(
    lookup: Lookup, snapshot: Snapshot, trials: list[_Trial], effort: Effort, allowance: float
) -> float | None:
    """The recall at an effort, or None as soon as too many neighbors have been missed.

    Trials that miss move to the front, so that the next effort fails early if it fails.
    """
    misses, asked = 0, K * max(len(trials), 1)
    alive = np.ones(snapshot.counts.rows, np.bool_) if snapshot.alive is None else snapshot.alive
    for i, trial in enumerate(trials.copy()):
        mask = alive.copy()
        mask[trial.hidden] = False
        allowed = Allowed(mask, snapshot.counts.live_rows - len(trial.hidden), False)
        (found,) = lookup.nearest(snapshot, [trial.signature], allowed, K, effort)
        if found and (missed := int(np.count_nonzero(found[1] > trial.bar))):
            misses += missed
            trials.insert(0, trials.pop(i))
        if misses > allowance * asked:
            return None
    return round(1 - misses / asked, 4)
