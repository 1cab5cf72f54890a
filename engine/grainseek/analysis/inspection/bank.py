"""A sample of good tiles of one size, and how strange any other tile is beside them."""

from collections.abc import Sequence

import numpy as np

from grainseek.analysis.inspection.traits import Group
from grainseek.runtime.arrays import Doubles, Floats, Ids
from grainseek.runtime.simd import ahead, full, if_less, least, load, pointer, store
from grainseek_jit import kernel

AXES = 31  # principal axes that are kept; one more number says how far a tile lies off them
_RUN = 32  # good tiles that are compared at once
_RIDGE = 0.05
_FEW = 8  # traits in a group, up to which they are also decorrelated
_FAR = 1e30


class Bank:
    """`owners` numbers each tile's image, in rising order."""

    def __init__(self, points: Floats, owners: Ids, boxes: Ids, groups: Sequence[Group]) -> None:
        self.owners, self.boxes = owners, boxes
        self._mean = points.mean(axis=0)
        centered = (points - self._mean).astype(np.float64)
        scaling = _scaling(centered, groups) if groups else np.eye(points.shape[1])
        scaled = centered @ scaling
        axes = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1]
        self._axes = (scaling @ axes).astype(np.float32)
        placed = self._placed(points)
        padded = np.pad(placed, [(0, -len(placed) % _RUN), (0, 0)])
        self._runs = padded.reshape(-1, _RUN, placed.shape[1]).transpose(0, 2, 1).copy()
        self._squares = np.full(len(padded), _FAR, np.float32)
        self._squares[: len(placed)] = (placed * placed).sum(axis=1)
        each = (self._nearest(placed[owners == one], one)[0] for one in np.unique(owners).tolist())
        gaps = np.concatenate([*each])
        self._tolerances: Floats = np.sqrt(gaps + max(float(np.median(gaps)), 1e-6))

    def strangeness(self, points: Floats, without: int = -1) -> tuple[Floats, Ids]:
        """For each tile, and its nearest good tile, leaving out those of one image.

        It is their squared distance, over the root of that between the good tile and another
        image. So less is asked where good tiles vary much themselves, as along a rough edge.
        """
        squares, nearest = self._nearest(self._placed(points), without)
        return squares / self._tolerances[nearest], nearest

    def _placed(self, points: Floats) -> Floats:
        turned = (points - self._mean) @ self._axes
        rest = turned[:, AXES:]
        return np.column_stack([turned[:, :AXES], np.sqrt(np.vecdot(rest, rest))])

    def _nearest(self, placed: Floats, without: int) -> tuple[Floats, Ids]:
        squares = self._squares.copy()
        squares[slice(*np.searchsorted(self.owners, [without, without + 1]))] = _FAR
        partial, nearest = _search(np.ascontiguousarray(-2 * placed), self._runs, squares)
        return np.maximum(partial + (placed * placed).sum(axis=1), 0), nearest


def _scaling(centered: Doubles, groups: Sequence[Group]) -> Doubles:
    """The matrix after which each group's variance over the good tiles is about its weight."""
    matrix, start = np.zeros((centered.shape[1],) * 2), 0
    for width, weight, slack in groups:
        own = slice(start, start := start + width)
        block = np.diag(1 / (centered[:, own].std(axis=0) + slack))
        if 1 < width <= _FEW:
            standard = centered[:, own] @ block
            variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
            block = block @ axes / np.sqrt(variances + _RIDGE)
        matrix[own, own] = block * np.sqrt(weight / width)
    return matrix


@kernel
def _search(queries: Floats, runs: Floats, squares: Floats) -> tuple[Floats, Ids]:
    """For each query q, the least of squares[j] + q . tile[j], and its j.

    `runs` is (runs, numbers, 32 tiles). Four queries meet a run at a time, so that eight sums stay
    in registers and each load serves four of them. Each lane keeps its own best, and its place.
    """
    count, width = queries.shape
    padded = np.zeros((-(-count // 4) * 4, width), np.float32)
    padded[:count] = queries
    best = np.full((len(padded), _RUN), np.inf, np.float32)
    places = np.zeros((len(padded), _RUN), np.float32)
    for block in range(0, len(padded), 64):  # of queries, which stay in cache beside a run
        for run in range(len(runs)):
            tiles, here = ahead(pointer(runs), run * width * _RUN), full(np.float32(run), _RUN)
            for q in range(block, min(block + 64, len(padded)), 4):
                a = b = c = d = load(pointer(squares), run * _RUN, _RUN)
                for i in range(width):
                    numbers = load(tiles, i * _RUN, _RUN)
                    a, b = a + numbers * padded[q, i], b + numbers * padded[q + 1, i]
                    c, d = c + numbers * padded[q + 2, i], d + numbers * padded[q + 3, i]
                for n, sums in enumerate((a, b, c, d)):
                    at = (q + n) * _RUN
                    old, place = load(pointer(best), at, _RUN), load(pointer(places), at, _RUN)
                    store(pointer(places), at, if_less(sums, old, here, place))
                    store(pointer(best), at, least(sums, old))
    found, nearest = np.empty(count, np.float32), np.empty(count, np.int64)
    for q in range(count):
        lane = best[q].argmin()
        found[q], nearest[q] = best[q, lane], int(places[q, lane]) * _RUN + lane
    return found, nearest
