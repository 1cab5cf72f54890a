"""Subband maps, and the samples that a fit takes from them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Floats
from grainseek.runtime.simd import ahead, full, load_some, pointer, store_some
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
        values = np.ascontiguousarray(self.values)
        if valid is not None:
            mask, grid = np.ascontiguousarray(valid).view(np.uint8), values.shape[2:]
            runs, count = _clear(mask, grid, self.step, self.reach)
            if 3 * count < np.count_nonzero(valid[:: self.step[0], :: self.step[1]]):
                # A narrow shape is all edge: better its edge response than too few samples.
                runs, count = _clear(mask, grid, self.step, 0)
            if count >= 4:
                out = np.empty((*values.shape[:2], count), np.float32)
                _copy_runs(values.astype(np.float32, copy=False), runs, out)
                return out
        return values.reshape(*values.shape[:2], -1)


@kernel
def _clear(
    valid: NDArray[np.uint8], grid: tuple[int, ...], step: tuple[int, int], reach: int
) -> tuple[NDArray[np.int64], int]:
    """The samples with only valid pixels within `reach`: each run's flat start and its length,
    and how many that makes."""
    (height, width), (rows, columns) = valid.shape, grid
    runs, found, count = np.empty((rows * columns, 2), np.int64), 0, 0
    upright = np.zeros(width + 1, np.uint8)  # by pixel column: valid all through this row's reach
    for i in range(rows):
        y = min(i * step[0], height - 1)
        upright[:width] = 1
        for near in range(max(y - reach, 0), min(y + reach + 1, height)):
            line = valid[near]
            for x in range(width):
                upright[x] &= line[x]
        start = 0
        for end in range(width + 1):
            if upright[end]:
                continue
            if end > start:
                first = (start + reach + step[1] - 1) // step[1] if start else 0
                last = (end - reach + step[1] - 1) // step[1] if end < width else columns
                length = min(last, columns) - first
                if length > 0:
                    runs[found, 0], runs[found, 1] = i * columns + first, length
                    found, count = found + 1, count + length
            start = end + 1
    return runs[:found], count


@kernel
def _copy_runs(values: Floats, runs: NDArray[np.int64], out: Floats) -> None:
    images, bands, rows, columns = values.shape
    to, zero = pointer(out), full(0.0, 16)
    for band in range(images * bands):
        for run in range(len(runs)):
            source, length = (
                ahead(pointer(values), band * rows * columns + runs[run, 0]),
                runs[run, 1],
            )
            for i in range(0, length, 16):
                store_some(to, i, length - i, load_some(source, i, length - i, zero))
            to = ahead(to, length)
