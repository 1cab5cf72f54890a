"""What a method needs from a family of distributions, and a signature's blocks taken together.

A family's routines are reached by address. So a distance is one call, with one release of the
GIL, however many blocks it has; and only the families in use are compiled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import types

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


class Metric:
    """The sum of some blocks' distances. They start a signature, which may go on after them."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self.width = sum(block.width for block in blocks)
        self.dimensions = sum(block.dimensions for block in blocks)

    def _table(self, routines: Sequence[Routine]) -> Addresses:
        rows = zip(routines, self._blocks, strict=True)
        return np.array([(r(), b.weights.ctypes.data, b.width, b.dimensions) for r, b in rows])

    @cached_property
    def _distance_table(self) -> Addresses:
        return self._table([block.add_distances for block in self._blocks])

    @cached_property
    def _embedding_table(self) -> Addresses:
        return self._table([block.embed for block in self._blocks])

    def distances(self, queries: Floats, rows: Addresses, least: bool = False) -> Floats:
        """(queries, rows); or with `least`, (1, rows): each row's least over the queries.

        Rows are given by address, so that a search reads them where LMDB has mapped them.
        """
        out = np.empty((1 if least else len(queries), len(rows)), np.float32)
        _distances(self._distance_table, np.ascontiguousarray(queries, np.float32), rows, out)
        return out

    def distances_apart(self, queries: Floats, rows: Addresses, ends: Addresses) -> Floats:
        """Each row's distance to one query: query i has the rows from ends[i - 1] to ends[i]."""
        out = np.empty(len(rows), np.float32)
        _apart(self._distance_table, np.ascontiguousarray(queries, np.float32), rows, ends, out)
        return out

    def embed(self, signatures: Floats, reference: Floats) -> Floats:
        """Points whose squared distances follow `distances`, most closely around `reference`."""
        memory = np.empty(len(signatures) * self.dimensions + 16, np.float32)
        _embed(
            self._embedding_table, np.ascontiguousarray(signatures, np.float32), reference, memory
        )
        return memory[:-16].reshape(-1, self.dimensions)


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
def _apart(
    table: Addresses, queries: Floats, rows: Addresses, ends: Addresses, out: Floats
) -> None:
    for q in range(len(queries)):
        query = ahead(pointer(queries), q * queries.shape[1])
        for first in range(ends[q - 1] if q else 0, ends[q], _RUN):
            end = min(first + _RUN, ends[q])
            _sum_blocks(table, query, rows, first, end, ahead(pointer(out), first))


@kernel
def _embed(table: Addresses, signatures: Floats, reference: Floats, out: Floats) -> None:
    to = pointer(out)
    for n in range(len(signatures)):
        row, usual = ahead(pointer(signatures), n * signatures.shape[1]), pointer(reference)
        for b in range(len(table)):
            width = table[b, 2]
            call(table[b, 0], (pointer(table[b, 1]), width, row, usual, to))
            row, usual, to = ahead(row, width), ahead(usual, width), ahead(to, table[b, 3])
