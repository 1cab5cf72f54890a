"""Re-order a shortlist by its members' mutual neighborhoods."""

import numpy as np
from numpy.typing import NDArray

from grainseek.families.block import Floats

NEIGHBORS = 10
SPREAD = 0.95


def shortlist_length(k: int) -> int:
    """How many of the nearest rows `refine` should see in order to return the best k."""
    return max(100, min(4 * k, k + 400))


def refine(to_query: Floats, between: Floats) -> NDArray[np.intp]:
    """The shortlist's new order, from its (n,) distances to the query and (n, n) to each other."""
    n = len(to_query)
    if n < 3:
        return np.argsort(to_query, kind="stable")
    near = np.zeros((n, n), bool)
    np.put_along_axis(near, np.argsort(between, axis=1)[:, : NEIGHBORS + 1], True, axis=1)
    links = (near & near.T) / np.sqrt(np.outer(*2 * [np.maximum((near & near.T).sum(axis=1), 1)]))
    start = 1 / (1 + np.argsort(np.argsort(to_query))) ** 2
    return np.argsort(-np.linalg.solve(np.eye(n) - SPREAD * links, start), kind="stable")
