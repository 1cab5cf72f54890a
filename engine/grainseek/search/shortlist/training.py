"""Training a shortlist, and adding rows to one."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import faiss
lazy from faiss.contrib.inspect_tools import get_invlist
lazy from faiss.contrib.ivf_tools import add_preassigned

from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats, Ids
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import batched, in_order
from grainseek.search.shortlist.cells import centers_of, limit_of
from grainseek.search.shortlist.model import LEEWAY, Mark, Shortlist, is_vague
from grainseek.search.shortlist.probing import Effort
from grainseek.search.shortlist.space import learn_space
from grainseek.search.shortlist.twins import Twins, hashes_of
from grainseek_store.shortlist import one_thread
from grainseek_store.snapshot import Snapshot

_STEP = 8192
_SAMPLE = 10_000  # rows for the space
_ROWS_A_CELL = 40  # for k-means
_LEAST = 1000  # distinct rows to train on
_STRAYS = 0.03  # the share of the rows that lie too far from their nearest cell to belong there
_FURTHEST = 3.2  # deviations from its cell's center that a row may lie, along any axis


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
    space = learn_space(method, snapshot.signatures(some))
    points = np.concatenate(
        [space.points(method, snapshot.signatures(s)) for s in batched(sample, _STEP)]
    )
    centers, squares, _ = _clusters(points, cells)
    radius = max(float(np.quantile(squares, 1 - _STRAYS)), 1e-12) ** 0.5
    index = _empty_index(centers, LEEWAY * radius)
    mark = Mark.of(snapshot)
    empty = Shortlist(space, index, centers, twins, False, mark, mark, mark, Effort(0.0, 0), 0, 0)
    return _with_rows(empty, snapshot, method, ids, progress)


def extend(own: Shortlist, snapshot: Snapshot, method: Method, progress: Progress) -> Shortlist:
    """Take the tail into a shortlist that nobody is searching."""
    twins, ids = _distinct(snapshot, own.twins, own.covered.rows)
    own = replace(own, twins=twins, covered=Mark.of(snapshot))
    return _with_rows(own, snapshot, method, ids, progress)


def _with_rows(
    own: Shortlist, snapshot: Snapshot, method: Method, ids: Ids, progress: Progress
) -> Shortlist:
    """Rows that are far from every cell get new cells. They are what an unfamiliar query finds."""

    def file(some: Ids) -> tuple[Ids, Floats, Ids, NDArray[np.bool_], bool]:
        points = own.space.points(method, signatures := snapshot.signatures(some))
        return some, points, *own.filed(points), bool(is_vague(method, signatures).any())

    index, vague, strays, done = own.index, own.vague, [(ids[:0], own.spreads[:0])], 0
    for some, points, cells, fits, lacking in in_order(file, batched(ids, _STEP)):
        _add(index, some[fits], points[fits], cells[fits])
        strays.append((some[~fits], points[~fits]))
        vague |= lacking
        progress("filling the shortlist", done := done + len(some), len(ids))
    index = _with_strays(index, *map(np.concatenate, zip(*strays, strict=True)))
    return replace(own, index=index, spreads=_spreads(index), vague=vague)


def _with_strays(index: Any, ids: Ids, points: Floats) -> Any:
    """Those that the codes cannot reach even from their new cell go on to ever smaller ones."""
    for rows_a_cell in (max(index.ntotal // index.nlist // 5, 16), 8, 2, 1):
        if not len(ids):
            break
        count = -(-len(ids) // rows_a_cell)
        count = count if rows_a_cell == 1 else min(count, int(4 * len(ids) ** 0.5))
        centers, _, cells = _clusters(points, count)
        fits = np.abs(points - centers[cells]).max(axis=1) <= limit_of(index)
        fits |= rows_a_cell == 1
        used, cells = np.unique(cells[fits], return_inverse=True)
        old, index = (
            index,
            _empty_index(np.vstack([centers_of(index), centers[used]]), limit_of(index)),
        )
        _copy_rows(old, index)
        _add(index, ids[fits], points[fits], cells + old.nlist)
        ids, points = ids[~fits], points[~fits]
    return index


def _clusters(points: Floats, count: int) -> tuple[Floats, Floats, Ids]:
    """k-means: the centers, then each point's squared distance from its own, and which that is."""
    if count == len(points):
        return points, np.zeros(count, np.float32), np.arange(count)
    limits = {"min_points_per_centroid": 1, "max_points_per_centroid": 2 * _ROWS_A_CELL}
    means = faiss.Kmeans(points.shape[1], count, niter=8, **limits)
    with one_thread():
        means.train(points)
        return means.centroids, *means.assign(points)


def _empty_index(centers: Floats, limit: float) -> Any:
    quantizer, kind = faiss.IndexFlatL2(centers.shape[1]), faiss.ScalarQuantizer.QT_8bit_uniform
    quantizer.add(centers)
    index = faiss.IndexIVFScalarQuantizer(quantizer, quantizer.d, len(centers), kind)
    faiss.copy_array_to_vector(np.array([-limit, 2 * limit], np.float32), index.sq.trained)
    index.is_trained = True
    return index


def _add(index: Any, ids: Ids, points: Floats, cells: Ids) -> None:
    with one_thread():
        add_preassigned(index, points, cells, ids)


def _copy_rows(source: Any, target: Any) -> None:
    lists, target.ntotal = source.invlists, source.ntotal
    for cell in range(source.nlist):
        rows = lists.list_size(cell), lists.get_ids(cell), lists.get_codes(cell)
        target.invlists.add_entries(cell, *rows)


def _spreads(index: Any) -> Floats:
    """Each cell's variance along each axis, raised where a few rows lie far out of the rest."""
    spreads = np.zeros((index.nlist, index.d), np.float32)
    for cell in range(index.nlist):
        if len(steps := get_invlist(index.invlists, cell)[1] - np.float32(127)):
            squares = steps * steps
            spreads[cell] = np.maximum(squares.mean(axis=0), squares.max(axis=0) / _FURTHEST**2)
    return spreads * np.float32(2 * limit_of(index) / 255) ** 2
