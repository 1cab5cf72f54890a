"""FAISS's inverted file as kernels read it: how near each cell may come, and its rows' distances.

FAISS's own search cannot weigh axes, share a bar between poses, or stop when no cell can help.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray
lazy import faiss

from grainseek.runtime.arrays import Addresses, Floats, Ids
from grainseek.runtime.simd import (
    Vector,
    ahead,
    full,
    greatest,
    intrinsic,
    least,
    load,
    pointer,
    pointers,
    prefetch,
    sqrt,
    store,
)
from grainseek.search.heaps import key_of
from grainseek_jit import inline, kernel
from grainseek_store.rows import words_at

PANEL = 32  # cells side by side, a lane each
_AHEAD = 48  # rows whose codes are on their way from memory
_NEARBY = 8  # a cell within 1/8 of the bar of being a pose's nearest is probed, whatever its shape
_SPARE = 1.2  # a pose joins in a cell up to this far past the bar, which may yet widen


class Cells(NamedTuple):
    centers: Floats
    """(panels, axes, PANEL), as is `spreads`: the variance of the rows' offsets."""
    spreads: Floats
    sizes: Ids
    codes: Addresses
    """Where a cell's offsets from its center lie, row by row at a byte an axis."""
    ids: Addresses
    limit: float
    """The codes 0 to 255 divide the offsets from -limit to limit into 255 steps."""

    @classmethod
    def of(cls, index: Any, spreads: Floats) -> Cells:
        """Good for as long as the index lives and is not changed."""
        lists, every = index.invlists, range(index.nlist)
        sizes = np.array([*map(lists.list_size, every)])
        codes, ids = (
            np.array([int(start(cell) or 0) for cell in every])
            for start in (lists.get_codes, lists.get_ids)
        )
        return cls(_panels(centers_of(index)), _panels(spreads), sizes, codes, ids, limit_of(index))


def centers_of(index: Any) -> Floats:
    return np.asarray(index.quantizer.reconstruct_n(0, index.nlist))


def limit_of(index: Any) -> float:
    return -float(faiss.vector_to_array(index.sq.trained)[0])


def _panels(by_cell: Floats) -> Floats:
    padded = np.pad(by_cell, ((0, -len(by_cell) % PANEL), (0, 0)), "edge")
    return np.ascontiguousarray(padded.reshape(-1, PANEL, by_cell.shape[1]).swapaxes(1, 2))


class Asked(NamedTuple):
    """A query in the shortlist's space, pose by pose."""

    points: Floats
    beyond: Floats
    """The squared distance from the space, which no row can make up."""
    penalties: Floats
    weights: Floats
    """By axis."""


@kernel
def hopes(cells: Cells, asked: Asked, daring: float) -> Floats:
    """(poses, cells): the least distance that a row of the cell can be hoped to have.

    Along the line from the query to a cell's center, take the cell's rows as normal. The hope is
    the point on that line which lies `daring` deviations short of the center.
    """
    panels, size, _ = cells.centers.shape
    poses, zero = len(asked.points), full(0.0, PANEL)
    out = np.empty((poses, panels * PANEL), np.float32)
    apart, nearest = np.empty_like(out), np.empty((poses, PANEL), np.float32)
    for panel in range(panels):
        centers, spreads = pointer(cells.centers[panel]), pointer(cells.spreads[panel])
        for p in range(poses):
            square = variance = zero
            for i in range(size):
                offset = load(centers, i * PANEL, PANEL) - asked.points[p, i]
                weighed = offset * asked.weights[i]
                square += weighed * offset
                variance += weighed * weighed * load(spreads, i * PANEL, PANEL)
            at = (p * panels + panel) * PANEL
            left = greatest(square - sqrt(variance) * daring, 0.0)
            store(pointer(out), at, left * left / (square + 1e-30))
            store(pointer(apart), at, square)
            so_far = load(pointer(nearest), p * PANEL, PANEL) if panel else square
            store(pointer(nearest), p * PANEL, least(square, so_far))
    for p in range(poses):
        first = nearest[p, 0]
        for lane in range(PANEL):
            first = min(first, nearest[p, lane])
        for at in range(p * panels * PANEL, (p + 1) * panels * PANEL, PANEL):
            nearby = (load(pointer(apart), at, PANEL) - first) * _NEARBY
            hope = least(load(pointer(out), at, PANEL), nearby)
            store(pointer(out), at, (hope + asked.beyond[p]) * asked.penalties[p])
    apart[0, 0] = 0  # a last use, so that the memory outlives the pointers into it
    return out


@intrinsic
def _bytes_at(_: Any, start: Any, offset: Any) -> Any:
    """Sixteen bytes, as floats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.add(builder.ptrtoint(args[0], args[1].type), args[1])
        place = builder.inttoptr(address, ir.VectorType(ir.IntType(8), 16).as_pointer())
        return builder.uitofp(builder.load(place, align=1), context.get_value_type(Vector(16)))

    return Vector(16)(start, types.intp), generate


@intrinsic
def _totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sums of the lanes of four vectors. Together they take a third of the steps."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def halved(one: Any, two: Any, run: int, lanes: int) -> Any:
            """Add the second half of each run of lanes to the first."""
            low = [i for i in range(2 * lanes) if i % run < run // 2]
            kind = ir.VectorType(ir.IntType(32), lanes)
            orders = kind(low), kind([i + run // 2 for i in low])
            return builder.fadd(*(builder.shuffle_vector(one, two, order) for order in orders))

        a, b, c, d = args
        sums = halved(halved(a, b, 16, 16), halved(c, d, 16, 16), 8, 16)
        sums = halved(sums, sums, 4, 8)
        return halved(sums, sums, 2, 4)

    return Vector(4)(a, b, c, d), generate


@inline
def _squares(rows: Any, size: int, scale: Any, shift: Any) -> Any:
    """For the codes at four addresses, the sums of (code * scale - shift)**2."""
    one = two = three = four = full(0.0, 16)
    for row in range(_AHEAD, _AHEAD + 4):
        prefetch(rows[row], 0)
        prefetch(rows[row], size // 4 - 1)
    for i in range(0, size, 16):
        times, less = load(scale, i, 16), load(shift, i, 16)
        a, b = _bytes_at(rows[0], i) * times - less, _bytes_at(rows[1], i) * times - less
        c, d = _bytes_at(rows[2], i) * times - less, _bytes_at(rows[3], i) * times - less
        one, two, three, four = one + a * a, two + b * b, three + c * c, four + d * d
    return _totals(one, two, three, four)


@kernel
def measure(
    cells: Cells, cell: int, asked: Asked, hoped: Floats, bar: float, mask: NDArray[Any], keys: Ids
) -> tuple[int, int]:
    """Write a key for each allowed row of a cell, by the poses that have hope in it.

    `keys` has room for all that the cell holds. Returns how many rows, and poses, were taken.
    """
    size, ids, held = len(asked.weights), words_at(cells.ids[cell]), cells.sizes[cell]
    rows, codes, count, poses = np.empty(held + _AHEAD + 4, np.int64), cells.codes[cell], held, 0
    for j in range(held):
        rows[j], keys[j] = codes + j * size, ids[2 * j]  # an id's lower half
    if len(mask):
        count = 0
        for j in range(held):
            rows[count], keys[count] = rows[j], keys[j]
            count += mask[keys[j]]
    if not count:
        return 0, 0
    for j in range(_AHEAD + 4):  # rows are taken in fours
        rows[count + j] = codes
        prefetch(pointer(rows[j]), 0)
    memory, step = np.empty(2 * size + count + 20, np.float32), 2 * cells.limit / 255
    scale = pointer((memory.ctypes.data + 63) // 64 * 64)  # or every load would span two lines
    shift, found = ahead(scale, size), ahead(scale, 2 * size)
    for j in range(count + 4):
        found[j] = np.inf
    center = ahead(pointer(cells.centers), cell // PANEL * size * PANEL + cell % PANEL)
    for p in range(len(hoped)):
        if hoped[p, cell] > _SPARE * bar:
            continue
        for i in range(size):
            root = np.sqrt(asked.weights[i] * asked.penalties[p])
            offset = asked.points[p, i] - center[i * PANEL] + np.float32(cells.limit - step / 2)
            scale[i], shift[i] = root * np.float32(step), root * offset
        beyond, poses = asked.beyond[p] * asked.penalties[p], poses + 1
        for j in range(0, count, 4):
            squares = _squares(pointers(rows.ctypes.data + 8 * j), size, scale, shift)
            store(found, j, least(squares + beyond, load(found, j, 4)))
    for j in range(count):
        keys[j] = key_of(found[j], keys[j])
    memory[0] = rows[0] = 0  # as in `hopes`
    return count, poses
