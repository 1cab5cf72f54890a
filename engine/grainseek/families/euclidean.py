"""No distribution: plain features, a Euclidean distance apart."""

import math
from dataclasses import dataclass

from grainseek.families.block import Addresses, Floats
from grainseek.simd import ahead, full, load_some, pointer, total
from grainseek_store.jit import kernel


@kernel
def _add_distances(width: int, queries: Floats, offset: int, rows: Addresses, out: Floats) -> None:
    zero = full(0.0, 16)
    for q in range(len(queries)):
        query = ahead(pointer(queries), q * queries.shape[1] + offset)
        for j in range(len(rows)):
            row, squares = ahead(pointer(rows[j]), offset), zero
            for i in range(0, width, 16):
                d = load_some(query, i, width - i, zero) - load_some(row, i, width - i, zero)
                squares += d * d
            out[q, j] += math.sqrt(total(squares))


@dataclass(frozen=True)
class Euclidean:
    """A method's only block: the root is taken inside it, so its embedding keeps order alone."""

    width: int

    def add_distances(self, queries: Floats, offset: int, rows: Addresses, out: Floats) -> None:
        _add_distances(self.width, queries, offset, rows, out)

    def embed(self, parameters: Floats, reference: Floats) -> Floats:
        return parameters
