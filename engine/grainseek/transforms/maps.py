"""Subband maps, and the samples that a fit takes from them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Floats
from grainseek_jit import kernel

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Maps:
    """Subbands that share one sampling grid.

    `values` is (images, bands, rows, columns). Sample (i, j) lies at pixel
    (i * step[0], j * step[1]), and feels an edge up to `reach` pixels away.
    """

    values: Floats
    step: tuple[int, int]
    reach: int = 0

    def window(self, x: int, y: int, width: int, height: int) -> Maps:
        """The samples that lie in a box of pixels."""
        down, across = self.step
        rows = slice(-(-y // down), -(-(y + height) // down))
        columns = slice(-(-x // across), -(-(x + width) // across))
        return Maps(self.values[:, :, rows, columns], self.step, self.reach)

    def samples(self, valid: Mask | None = None) -> Floats:
        """(images, bands, count), without the samples on or near pixels that are not `valid`."""
        flat = self.values.reshape(*self.values.shape[:2], -1)
        if valid is None:
            return np.ascontiguousarray(flat)
        chosen = _clear(np.ascontiguousarray(valid), self.values.shape[2:], self.step, self.reach)
        return flat.take(chosen, axis=2)


@kernel
def _clear(
    valid: Mask, shape: tuple[int, ...], step: tuple[int, int], reach: int
) -> NDArray[np.int64]:
    """The flat positions of the samples with only valid pixels within `reach`."""
    (height, width), (rows, columns) = valid.shape, shape
    inside, clear = np.empty(rows * columns, np.int64), np.empty(rows * columns, np.int64)
    insides = clears = 0
    upright = np.empty(width, np.bool_)  # by pixel column: valid all through this row's reach
    for i in range(rows):
        y = min(i * step[0], height - 1)
        upright[:] = True
        for near in range(max(y - reach, 0), min(y + reach + 1, height)):
            line = valid[near]
            for x in range(width):
                upright[x] &= line[x]
        for j in range(columns):
            x, whole = min(j * step[1], width - 1), True
            for near in range(max(x - reach, 0), min(x + reach + 1, width)):
                whole &= upright[near]
            inside[insides] = clear[clears] = i * columns + j
            insides += valid[y, x]
            clears += whole
    # A narrow shape is all edge: better its edge response than too few samples.
    chosen = clear[:clears] if 3 * clears >= insides else inside[:insides]
    return chosen if len(chosen) >= 4 else np.arange(rows * columns)
