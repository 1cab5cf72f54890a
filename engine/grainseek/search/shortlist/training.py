"""Training a shortlist, and adding rows to one."""

from dataclasses import replace

import numpy as np
lazy import faiss

from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats, Ids
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import batched, in_order
from grainseek.search.shortlist.model import Effort, Mark, Shortlist
from grainseek.search.shortlist.space import learn_space
from grainseek.search.shortlist.twins import Twins, hashes_of
from grainseek_store.shortlist import one_thread
from grainseek_store.snapshot import Snapshot

_STEP = 8192
_SAMPLE = 10_000  # rows for the space and for the codes
_ROWS_A_CELL = 40  # for k-means
_LEAST = 1000  # distinct rows to train on


def _distinct(snapshot: Snapshot, twins: Twins, start: int) -> tuple[Twins, Ids]:
    ids = snapshot.live(start)
    hashes = in_order(lambda some: hashes_of(snapshot.signatures(some)), batched(ids, _STEP))
    return twins.joined_by(ids, np.concatenate([twins.hashes[:0], *hashes]))


def train(snapshot: Snapshot, method: Method, progress: Progress) -> Shortlist:
    """A shortlist of all live rows, not yet calibrated. The same rows give the same shortlist."""

    progress("training the shortlist", 0, None)
    twins, ids = _distinct(snapshot, Twins(), 0)
    # Samples grow with the index, so that training stays a small part of building it.
    rng, cells = np.random.default_rng(0), max(1, min(int(2 * len(ids) ** 0.5), len(ids) // 40))
    count = max(_SAMPLE, _ROWS_A_CELL * cells)
    sample = rng.choice(ids, max(min(count, len(ids)), _LEAST), replace=len(ids) < _LEAST)
    some = sample[: np.clip(len(ids) // 4, 2 * _LEAST, _SAMPLE)]
    space = learn_space(method, snapshot.signatures(some), rng)
    points = np.concatenate(
        [space.points(method, snapshot.signatures(s)) for s in batched(sample, _STEP)]
    )

    size = points.shape[1]
    index = faiss.index_factory(size, f"IVF{cells},PQ{size}x4fsr")
    for clustering, rounds in ((index.cp, 8), (index.pq.cp, 10)):
        clustering.niter, clustering.min_points_per_centroid = rounds, 1  # or it prints warnings
    index.pq.cp.max_points_per_centroid = int(np.clip(len(ids) // 160, 64, 256))
    with one_thread():
        index.train(points)
    mark = Mark.of(snapshot)
    shortlist = Shortlist(space, index, twins, mark, mark, mark, Effort(cells, 0), 0.0)
    _add(shortlist, snapshot, method, ids, progress)
    return shortlist


def extend(own: Shortlist, snapshot: Snapshot, method: Method, progress: Progress) -> Shortlist:
    """Take the tail into a shortlist that nobody is searching."""
    twins, ids = _distinct(snapshot, own.twins, own.covered.rows)
    _add(own, snapshot, method, ids, progress)
    return replace(own, twins=twins, covered=Mark.of(snapshot))


def _add(own: Shortlist, snapshot: Snapshot, method: Method, ids: Ids, progress: Progress) -> None:
    def embed(some: Ids) -> tuple[Floats, Ids]:
        return own.space.points(method, snapshot.signatures(some)), some

    done = 0
    for points, some in in_order(embed, batched(ids, _STEP)):
        with one_thread():
            own.index.add_with_ids(points, some)
        progress("filling the shortlist", done := done + len(some), len(ids))
