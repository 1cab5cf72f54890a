"""No distribution: plain features, a Euclidean distance apart."""

import math
from typing import Any

import numpy as np

from grainseek.families.block import Block, distance_routine, embedding_routine
from grainseek.runtime.simd import ahead, full, load_some, prefetch, total
from grainseek_jit import inline


def features(width: int) -> Block:
    """A method's only block: the root is taken inside it, so its embedding keeps order alone."""
    return Block(width, width, _add_distances, scaled, np.ones(1, np.float32), rooted=True)


@inline
def squares(width: int, query: Any, rows: Any, j: int, count: int, offset: int) -> Any:
    """The sum of squared differences from `query` to row j."""
    zero = sums = full(0.0, 16)
    row, coming = ahead(rows[j], offset), ahead(rows[min(j + 6, count - 1)], offset)
    for i in range(0, width, 16):
        prefetch(coming, i)
        d = load_some(query, i, width - i, zero) - load_some(row, i, width - i, zero)
        sums += d * d
    return total(sums)


@distance_routine
def _add_distances(
    weights: Any, width: int, query: Any, rows: Any, count: int, offset: int, out: Any
) -> None:
    for j in range(count):
        out[j] += weights[0] * math.sqrt(squares(width, query, rows, j, count, offset))


@embedding_routine
def scaled(weights: Any, width: int, parameters: Any, reference: Any, out: Any) -> None:
    root = math.sqrt(weights[0])
    for i in range(width):
        out[i] = parameters[i] * root
