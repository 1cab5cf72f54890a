"""Re-order a shortlist by its members' mutual neighborhoods.

The members form a graph, in which two are tied more strongly the higher each ranks the other.
The query's nearest are warmed and the heat spreads along the ties.
Only ranks are used, so one setting serves every method.
"""

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Floats
from grainseek_jit import kernel

_NEIGHBORS = 20
_ONE_SIDED = 0.2  # the strength of a tie that is not returned, against 1 for one that is
_KEPT, _STEPS = 0.97, 60  # the share of its heat that a member passes on, and how often


def shortlist_length(k: int) -> int:
    """How many of the nearest rows `refine` should see in order to return the best k."""
    return max(100, min(4 * k, k + 400))


def refine(to_query: Floats, between: Floats) -> NDArray[np.intp]:
    """The shortlist's new order, from its (n,) distances to the query and (n, n) to each other.

    The nearest member stays first, and so do any others that tie with it.
    """
    order = np.argsort(to_query, kind="stable")
    if len(order) < 3:
        return order
    warmth = np.empty(len(order))
    warmth[order] = np.exp(np.arange(len(order)) / -2)
    heat = _spread(_neighbors(np.ascontiguousarray(between, np.float32)), warmth)
    heat[to_query <= to_query[order[0]]] = np.inf
    return order[np.argsort(-heat[order], kind="stable")]


@kernel
def _neighbors(between: Floats) -> NDArray[np.int64]:
    """Each member's nearest others, in order."""
    n = len(between)
    count = min(_NEIGHBORS, n - 1)
    nearest, distances = np.zeros((n, count), np.int64), np.empty(count, np.float32)
    for i in range(n):
        distances[:] = np.inf
        for j in range(n):
            if between[i, j] < distances[-1] and j != i:
                at = count - 1
                while at and distances[at - 1] > between[i, j]:
                    distances[at], nearest[i, at] = distances[at - 1], nearest[i, at - 1]
                    at -= 1
                distances[at], nearest[i, at] = between[i, j], j
    return nearest


@kernel
def _spread(nearest: NDArray[np.int64], warmth: NDArray[np.float64]) -> NDArray[np.float64]:
    """Iterate f = warmth + kept * D**-0.5 W D**-0.5 f, and return D**-0.5 f.

    Members that rank each other a-th and b-th are tied by W = 1 / (a b). A tie is held in the row
    of the member that has it and pulls both ways, so a mutual one is halved.
    """
    n, count = nearest.shape
    ties, degrees = np.empty((n, count)), np.zeros(n)
    for i in range(n):
        for a in range(count):
            j, b = nearest[i, a], 0
            while b < count and nearest[j, b] != i:
                b += 1
            ties[i, a] = (1.0 if b < count else _ONE_SIDED) / (2 * (a + 1) * (b + 1))
            degrees[i] += ties[i, a]
            degrees[j] += ties[i, a]
    roots = np.sqrt(degrees)
    for i in range(n):
        for a in range(count):
            ties[i, a] *= _KEPT / (roots[i] * roots[nearest[i, a]])
    heat = warmth
    for _ in range(_STEPS):
        before, heat = heat, warmth.copy()
        for i in range(n):
            gained = 0.0
            for a in range(count):
                j = np.uint64(nearest[i, a])
                gained += ties[i, a] * before[j]
                heat[j] += ties[i, a] * before[i]
            heat[i] += gained
    return heat / roots
