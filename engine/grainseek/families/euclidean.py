"""No distribution: plain features, a Euclidean distance apart."""

import math
from dataclasses import dataclass

from grainseek.families.block import Addresses, Floats
from grainseek.simd import ahead, full, load_some, pointer, prefetch, total
from grainseek_store.jit import kernel


@kernel
def add_squares(
    width: int, root: bool, queries: Floats, offset: int, rows: Addresses, out: Floats
) -> None:
    """Add each sum of squared differences to `out`: its `root`, or else half of it."""
    zero = full(0.0, 16)
    for q in range(len(queries)):
        query = ahead(pointer(queries), q * queries.shape[1] + offset)
        for j in range(len(rows)):
            row, squares = ahead(pointer(rows[j]), offset), zero
            coming = ahead(pointer(rows[min(j + 6, len(rows) - 1)]), offset)
            for i in range(0, width, 16):
                prefetch(coming, i)
                d = load_some(query, i, width - i, zero) - load_some(row, i, width - i, zero)
                squares += d * d
            out[q, j] += math.sqrt(total(squares)) if root else total(squares) / 2


@dataclass(frozen=True)
class Euclidean:
    """A method's only block: the root is taken inside it, so its embedding keeps order alone."""

    width: int

    def add_distances(self, queries: Floats, offset: int, rows: Addresses, out: Floats) -> None:
        add_squares(self.width, True, queries, offset, rows, out)

    def embed(self, parameters: Floats, reference: Floats) -> Floats:
        return parameters
