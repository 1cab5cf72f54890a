"""What a method needs from a family of distributions."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Addresses = NDArray[np.int64]

# A divergence's exponential term stops growing at e**CAP, so that sums stay finite in float32.
CAP = 60.0


class Block(Protocol):
    """A run of a signature's numbers: the parameters of some distributions of one family.

    Any finite numbers are valid parameters, so signatures can be averaged and perturbed.
    """

    @property
    def width(self) -> int:
        """How many numbers the block takes."""

    def add_distances(self, queries: Floats, offset: int, rows: Addresses, out: Floats) -> None:
        """Add to out[i, j] this block's distance from queries[i] to the signature at rows[j].

        The block starts `offset` numbers into each signature. Signatures are given by address
        so that a search reads them where LMDB has mapped them.
        """

    def embed(self, parameters: Floats, reference: Floats) -> Floats:
        """Map (n, width) to points whose squared distance follows the block's distance.

        `reference` (width,) is a typical signature's block, where the match should be best.
        """
