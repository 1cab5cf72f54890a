"""Shrinking an image that is mostly unwritten, at the cost of what is written."""

from collections.abc import Callable

import numpy as np

from grainseek.images.geometry.resample import resize
from grainseek.images.picture import Array, Box, Picture, mask_or_none

_LARGE = 25_000_000  # pixels; a smaller box is cheap to read whole
_BAND_PIXELS = 4_000_000


def is_sparse(written: Array, box: Box, size: tuple[int, int] = (1, 1)) -> bool:
    """Whether a box is large, mostly unwritten, and to be shrunk to less than half."""
    area = box[2] * box[3]
    large = area > max(_LARGE, 4 * size[0] * size[1])
    return large and 2 * int(written[:, 2:].prod(axis=1).sum()) < area


def bounds(boxes: Array) -> Box:
    start, end = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    x, y, w, h = map(int, (*start, *end - start))
    return x, y, w, h


def resize_written(
    cut: Callable[[int, int, int, int], Picture], written: Array, box: Box, size: tuple[int, int]
) -> Picture:
    """Add each written piece to the cells, four to a new pixel, that it falls in."""
    left, top, width, height = box
    columns, rows = min(width, 2 * size[0]), min(height, 2 * size[1])
    first = cut(left, top, 1, 1)
    sums = np.zeros((rows, columns, first.pixels[0, 0].size + 1), np.float32)
    for x, y, w, h in written.tolist():
        step = max(1, _BAND_PIXELS // w)
        for start in range(y, y + h, step):
            band = cut(x, start, w, min(step, y + h - start))
            valid = np.ones((band.height, w), bool) if band.valid is None else band.valid
            down, tops = _cells(start - top, band.height, rows / height)
            across, lefts = _cells(x - left, w, columns / width)
            lines = np.add.reduceat(np.dstack([band.pixels, valid]), tops, 0, np.float32)
            sums[np.ix_(down, across)] += np.add.reduceat(lines, lefts, 1)
    count = sums[..., -1:]
    means = np.minimum(sums[..., :-1] / np.maximum(count, 1), 255)
    means = means.reshape(rows, columns, *first.pixels.shape[2:])
    pixels = np.rint(means).astype(np.uint8) if first.pixels.dtype == np.uint8 else means
    return resize(Picture(pixels, mask_or_none(count[..., 0] > 0), first.white_known, box), size)


def _cells(start: int, length: int, scale: float) -> tuple[Array, Array]:
    """The cells that a run of pixels falls in, and the first of its pixels in each."""
    cells = ((np.arange(start, start + length) + 0.5) * scale).astype(np.int64)
    return np.unique(cells, return_index=True)
