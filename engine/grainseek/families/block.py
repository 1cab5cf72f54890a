"""What a method needs from a family of distributions, and a signature's blocks taken together.

A family's routines are reached by address. So a distance is one call, with one release of the
GIL, however many blocks it has; and only the families in use are compiled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from grainseek.runtime.arrays import Addresses, Floats
from grainseek.runtime.simd import POINTER, ahead, call, pointer, pointers
from grainseek_jit import Routine, inline, kernel, routine

# A divergence's exponential term stops growing at e**CAP, so that sums stay finite in float32.
CAP = 60.0

_RUN = 256  # rows: few enough to stay in cache from one block, or query, to the next

distance_routine = routine(
    types.void(
        POINTER, types.intp, POINTER, types.CPointer(POINTER), types.intp, types.intp, POINTER
    )
)
"""`(weights, width, query, rows, count, offset, out)`: add to out[j] the block's distance from
`query` to the numbers that start `offset` into rows[j]."""

embedding_routine = routine(types.void(POINTER, types.intp, POINTER, POINTER, POINTER))
"""`(weights, width, parameters, reference, out)`: write a point, so that squared distances follow
the block's, most closely around the parameters `reference`. It may spill 16 numbers past it."""


@dataclass(frozen=True, eq=False)
class Block:
    """A run of a signature's numbers: the parameters of some distributions of one family.

    Any finite numbers are valid parameters, so signatures can be averaged and perturbed.
    """

    width: int
    dimensions: int
    """Of its embedding."""
    add_distances: Routine
    embed: Routine
    weights: Floats
    """Contiguous, since the routines get only their address."""
    optional: bool = False
    """Whether its last parameter says if the rest is known (1), or counts for nothing (0)."""
    rooted: bool = False
    """Whether its distance is the root of the squared distance in its embedding."""


class Metric:
    """The sum of some blocks' distances. They start a signature, which may go on after them."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self.width = sum(block.width for block in blocks)
        self.dimensions = sum(block.dimensions for block in blocks)
        self.rooted = any(block.rooted for block in blocks)
        ends = accumulate(block.width for block in blocks)
        self.flags = [end - 1 for end, block in zip(ends, blocks, strict=True) if block.optional]
        """The columns that say whether an optional block is known."""

    @property
    def optional(self) -> NDArray[np.bool_]:
        """By dimension of the embedding."""
        return np.concatenate([np.full(b.dimensions, b.optional) for b in self._blocks])

    def _table(self, routines: Sequence[Routine]) -> Addresses:
        rows = zip(routines, self._blocks, strict=True)
        return np.array([(r(), b.weights.ctypes.data, b.width, b.dimensions) for r, b in rows])

    @cached_property
    def distance_table(self) -> Addresses:
        return self._table([block.add_distances for block in self._blocks])

    @cached_property
    def embedding_table(self) -> Addresses:
        return self._table([block.embed for block in self._blocks])

    def distances(self, queries: Floats, rows: Addresses, least: bool = False) -> Floats:
        """(queries, rows); or with `least`, (1, rows): each row's least over the queries.

        Rows are given by address, so that a search reads them where LMDB has mapped them.
        """
        out = np.empty((1 if least else len(queries), len(rows)), np.float32)
        _distances(self.distance_table, np.ascontiguousarray(queries, np.float32), rows, out)
        return out

    def embed(self, signatures: Floats, reference: Floats) -> Floats:
        """Points whose squared distances follow `distances`, most closely around `reference`."""
        return embed(self.embedding_table, np.ascontiguousarray(signatures, np.float32), reference)


@inline
def _sum_blocks(
    table: Addresses, query: Any, rows: Addresses, first: int, end: int, out: Any
) -> None:
    some, count, offset = pointers(rows.ctypes.data + 8 * first), end - first, 0
    for j in range(count):
        out[j] = 0
    for b in range(len(table)):
        weights, width = pointer(table[b, 1]), table[b, 2]
        call(table[b, 0], (weights, width, ahead(query, offset), some, count, offset, out))
        offset += width


@kernel
def _distances(table: Addresses, queries: Floats, rows: Addresses, out: Floats) -> None:
    """Queries past the last line of `out` lower that line."""
    sums = np.empty(_RUN, np.float32)
    for first in range(0, len(rows), _RUN):
        end = min(first + _RUN, len(rows))
        for q in range(len(queries)):
            query = ahead(pointer(queries), q * queries.shape[1])
            _sum_blocks(table, query, rows, first, end, pointer(sums))
            to = ahead(pointer(out), min(q, len(out) - 1) * len(rows) + first)
            for j in range(end - first):
                to[j] = sums[j] if q < len(out) else min(sums[j], to[j])


@kernel
def least_within(
    table: Addresses, queries: Floats, penalties: Floats, rows: Addresses, bar: float
) -> Floats:
    """Each row's least distance to the queries, each times its penalty; infinity if past `bar`.

    No block's distance is negative, so a row drops out as soon as its sum has passed the bar, or
    what another query has given it. Most never reach the dear blocks, which come last.
    """
    least, sums = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    which, left = np.empty_like(rows), np.empty_like(rows)
    for j in range(len(rows)):
        least[j] = np.inf
    for q in range(len(queries)):
        query, count, offset = ahead(pointer(queries), q * queries.shape[1]), len(rows), 0
        for j in range(count):
            which[j], left[j], sums[j] = j, rows[j], 0
        for b in range(len(table)):
            weights, width, some = pointer(table[b, 1]), table[b, 2], pointers(left.ctypes.data)
            given = weights, width, ahead(query, offset), some, count, offset, pointer(sums)
            call(table[b, 0], given)
            kept, offset = 0, offset + width
            for j in range(count):
                if sums[j] * penalties[q] <= min(bar, least[which[j]]):
                    which[kept], left[kept], sums[kept] = which[j], left[j], sums[j]
                    kept += 1
            count = kept
            if not count:
                break
        for j in range(count):
            least[which[j]] = sums[j] * penalties[q]
    return least


@kernel
def embed(table: Addresses, signatures: Floats, reference: Floats) -> Floats:
    dimensions = 0
    for b in range(len(table)):
        dimensions += table[b, 3]
    memory = np.empty(len(signatures) * dimensions + 16, np.float32)
    to = pointer(memory)
    for n in range(len(signatures)):
        row, usual = ahead(pointer(signatures), n * signatures.shape[1]), pointer(reference)
        for b in range(len(table)):
            width = table[b, 2]
            call(table[b, 0], (pointer(table[b, 1]), width, row, usual, to))
            row, usual, to = ahead(row, width), ahead(usual, width), ahead(to, table[b, 3])
    return memory[:-16].reshape(len(signatures), dimensions)
