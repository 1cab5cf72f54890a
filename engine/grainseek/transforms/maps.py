"""Subband maps, and the samples that a fit takes from them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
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

    def window(self, x: int, y: int, width: int, height: int) -> "Maps":
        """The samples that lie in a box of pixels."""
        down, across = self.step
        rows = slice(-(-y // down), -(-(y + height) // down))
        columns = slice(-(-x // across), -(-(x + width) // across))
        return Maps(self.values[:, :, rows, columns], self.step, self.reach)

    def samples(self, valid: Mask | None = None) -> Floats:
        """(images, bands, count), without the samples on or near pixels that are not `valid`."""
        chosen = self.values if valid is None else self.values[:, :, self._clear(valid)]
        return np.ascontiguousarray(chosen).reshape(*self.values.shape[:2], -1)

    def _clear(self, valid: Mask) -> Mask:
        rows, columns = (
            np.minimum(np.arange(count) * step, size - 1)
            for count, step, size in zip(self.values.shape[2:], self.step, valid.shape, strict=True)
        )
        inside: Mask = valid[rows][:, columns]
        if self.reach:
            from scipy.ndimage import minimum_filter

            clear: Mask = minimum_filter(valid, 2 * self.reach + 1)[rows][:, columns]
            # A narrow shape is all edge: better its edge response than too few samples.
            if 3 * np.count_nonzero(clear) >= np.count_nonzero(inside):
                inside = clear
        return inside if np.count_nonzero(inside) >= 4 else np.ones_like(inside)
