"""One search through a shortlist, as a single call without the GIL.

Each round takes the rows whose codes seem nearest, from every cell that may hold one, and ranks
them exactly. Rounds double until one changes no hit, and no code is left that seems nearer than
the hits have turned out to be. So a query for which codes are a poor guide gets what it needs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Addresses, Floats, Ids
from grainseek.search.heaps import VACANT, distance_of, id_of, key_of, push, sink, vacant
from grainseek.search.scan import offer
from grainseek.search.shortlist.cells import Asked, Cells, hopes, measure
from grainseek.search.shortlist.space import Space, place
from grainseek.search.shortlist.tail import Tail
from grainseek_jit import brief, inline, kernel
from grainseek_store.rows import locate

# Work is counted in distances to a code. A scan's exact distances are cheaper than scattered ones.
CHECK, SCANNED, RANKED = 1 / 3, 30, 60
_FEWEST_CELLS = 3


class Effort(NamedTuple):
    """How hard a search looks."""

    daring: float
    """How many deviations from its center a cell is hoped to reach."""
    length: int
    """How many rows are ranked exactly, at least."""
    reach: float = 0.0
    """So is every row whose code seems nearer than this many times the last hit."""


@brief
def poses_cost(poses: int) -> float:
    """Of an exact distance, against one pose's. Most poses drop out after the first block."""
    return 1 + (poses - 1) / 8


@kernel
def probe(
    tables: tuple[Addresses, Addresses],
    posed: tuple[Floats, Floats],
    weights: Floats,
    shortlist: tuple[Space, Cells, Tail],
    placement: tuple[Ids, int, int, NDArray[np.bool_]],
    mask: NDArray[np.bool_],
    effort: Effort,
    budget: float,
    hits: Ids,
) -> tuple[float, int]:
    """Fill a heap of hits. Returns the work, and the id of a damaged row or else -1.

    It gives up once the work passes the budget. `mask` is empty if all rows are allowed.
    """
    (embedding, exact), (signatures, penalties), (space, cells, tail) = tables, posed, shortlist
    points, beyond = place(embedding, signatures, space)
    asked = Asked(points, beyond, penalties, weights)
    hoped = hopes(cells, asked, effort.daring)
    queue = _queue(hoped, cells.sizes, tail.starts)
    left, work, dear = len(queue), 2.0 * hoped.size, RANKED * poses_cost(len(points))
    seen, count = np.empty(8192, np.int64), 0  # keys from codes, of the rows not yet ranked
    extra = np.empty(len(tail.ids), np.int64)
    waiting = _allowed_tail(tail, len(cells.sizes), mask, extra)
    portion, ranked = effort.length // 2, 0
    while True:
        chosen = vacant(portion)
        push(chosen, seen[:count])
        while left and work <= budget:
            hope, cell, bar = distance_of(-queue[0]), id_of(-queue[0]), distance_of(chosen[0])
            if hope > bar and len(queue) - left >= _FEWEST_CELLS:
                break
            left -= 1
            sink(queue, left, 0, queue[left])
            if count + cells.sizes[cell] >= len(seen):
                seen = _longer(seen, count, 4 * (count + cells.sizes[cell]))
            rows, poses = measure(cells, cell, asked, hoped, max(bar, hope), mask, seen[count:])
            push(chosen, seen[count : count + rows])
            count, work = count + rows, work + rows * poses + CHECK * (cells.sizes[cell] - rows)
            waiting += _allowed_tail(tail, cell, mask, extra[waiting:])
        ids = _ids_of(chosen)
        work += dear * (len(ids) + waiting)
        if work > budget:
            return work, -1
        damaged, before = _rank(exact, posed, placement, extra[:waiting], hits), hits[0]
        damaged = max(damaged, _rank(exact, posed, placement, ids, hits))
        if damaged >= 0 or len(ids) < portion:
            return work, damaged
        reached = distance_of(chosen[0]) >= effort.reach * distance_of(hits[0])
        if ranked and reached and hits[0] == before:
            return work, -1
        count, waiting = _keep_above(seen[:count], chosen[0]), 0
        portion = ranked = ranked + portion


@kernel
def _queue(hoped: Floats, sizes: Ids, starts: Ids) -> Ids:
    """A heap of the cells that hold rows. Keys are negated, so that the best hope comes first."""
    best, queue, count = hoped[0].copy(), np.empty(len(sizes), np.int64), 0
    for p in range(1, len(hoped)):
        own = hoped[p]
        for cell in range(len(best)):
            best[cell] = min(best[cell], own[cell])
    for cell in range(len(sizes)):
        queue[count] = -key_of(best[cell], cell)
        count += sizes[cell] + starts[cell + 1] > starts[cell]
    for at in range(count // 2 - 1, -1, -1):
        sink(queue, count, at, queue[at])
    return queue[:count]


@kernel
def _rank(
    table: Addresses, posed: tuple[Floats, Floats], placement: Any, ids: Ids, hits: Ids
) -> int:
    blocks, per_block, words, checked = placement
    addresses = np.empty_like(ids)
    damaged = locate(ids, blocks, per_block, words, checked, addresses)
    if damaged < 0:
        offer(table, posed[0], posed[1], addresses, ids, hits)
    return damaged


@inline
def _allowed_tail(tail: Tail, cell: int, mask: NDArray[np.bool_], out: Ids) -> int:
    count = 0
    for at in range(tail.starts[cell], tail.starts[cell + 1]):
        if len(mask) == 0 or mask[tail.ids[at]]:
            out[count], count = tail.ids[at], count + 1
    return count


@inline
def _ids_of(heap: Ids) -> Ids:
    """Leaves first: they are the nearer rows, which lower the bar for the rest."""
    ids, count = np.empty_like(heap), 0
    for key in heap[::-1]:
        ids[count] = id_of(key)
        count += key != VACANT
    return ids[:count]


@inline
def _keep_above(keys: Ids, cutoff: np.int64) -> int:
    count = 0
    for key in keys:
        keys[count] = key
        count += key > cutoff
    return count


@inline
def _longer(keys: Ids, count: int, size: int) -> Ids:
    longer = np.empty(size, np.int64)
    for i in range(count):
        longer[i] = keys[i]
    return longer
