"""Kingsbury's dual-tree complex wavelet transform: Antonini's 9/7 filters, then 10-tap Q-shifts.

The two trees are interleaved along each axis, so a subband's 2x2 cell holds one sample of each
of the four separable transforms. Their sums and differences are the oriented complex wavelets.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
lazy import pywt

from grainseek.runtime.arrays import Floats
from grainseek.transforms.maps import Maps
from grainseek.transforms.padding import padded
from grainseek_jit import kernel

LEVELS = 3
ORIENTATIONS = 6

# Kingsbury's `qshift_a` low-pass. Its reverse serves the other tree, half a sample later.
Q_SHIFT = np.array([
    0.0511304052838317, -0.0139753702468888, -0.109836051665971, 0.263839561058938,
    0.766628467793037, 0.563655710127052, 0.000873622695217097, -0.100231219507476,
    -0.00168968127252815, -0.00618188189211644,
])  # fmt: skip

Lines = NDArray[np.intp]


def dtcwt(images: Floats) -> list[Maps]:
    """Each level's six real parts, finest first, then the low-pass at the image's own scale."""
    low, levels = trees(padded(images, 1 << LEVELS, 1 << LEVELS))
    maps = []
    for level, cells in enumerate(levels):
        step = 2 << level
        maps.append(Maps(_real_parts(cells), (step, step), reach=step))
    half = step // 2  # the low-pass keeps all four trees, so its grid is twice as fine
    maps.append(Maps(low[:, None] / np.float32(half), (half, half), reach=step))
    return [m.window(0, 0, images.shape[2], images.shape[1]) for m in maps]


def trees(images: Floats) -> tuple[Floats, list[Floats]]:
    """The last low-pass, and each level's (n, 3, rows, columns) details, trees interleaved."""
    low, levels = images, []
    for level in range(LEVELS):
        n, height, width = low.shape
        across = _filter(np.ascontiguousarray(low.mT), *filter_bank(width, level == 0))
        both = _filter(np.ascontiguousarray(across.mT), *filter_bank(height, level == 0))
        quarters = both.reshape(n, 2, both.shape[1] // 2, 2, -1)
        low = quarters[:, 0, :, 0]
        levels.append(np.stack([quarters[:, i, :, j] for i, j in ((1, 0), (1, 1), (0, 1))], 1))
    return low, levels


def _real_parts(cells: Floats) -> Floats:
    a, d = cells[..., ::2, ::2], cells[..., 1::2, 1::2]
    return np.concatenate([a - d, a + d], axis=1) * np.float32(0.5**0.5)


@lru_cache(64)
def filter_bank(size: int, first: bool) -> tuple[Lines, Floats]:
    """For each output line, low-pass ones first: the input lines that it sums, and their taps."""
    if first:  # not decimated: the even lines are one tree and the odd lines the other
        antonini = pywt.Wavelet("bior4.4")
        pair = np.array([antonini.dec_lo[1:], np.negative(antonini.dec_hi[:-1])]) / np.sqrt(2)
        taps = np.repeat(pair, size, axis=0)
        lines = np.tile(np.arange(size)[:, None] + np.arange(-4, 5), (2, 1))
    else:
        high = Q_SHIFT[::-1] * (-1) ** np.arange(10)
        pairs = np.array([[Q_SHIFT[::-1], Q_SHIFT], [high, high[::-1]]])
        taps = np.tile(pairs, (1, size // 4, 1)).reshape(size, 10)
        tree = np.array([[0, 1], [1, 0]])[:, None, :, None]
        lines = np.arange(0, size, 4)[:, None, None] + tree + 10 - 2 * np.arange(10)
    folded = lines.reshape(taps.shape) % (2 * size)  # mirrored at both ends
    return np.minimum(folded, 2 * size - 1 - folded), taps.astype(np.float32)


@kernel
def _filter(images: Floats, lines: Lines, taps: Floats) -> Floats:
    """Filter down the columns. Whole rows are weighted and added, so the inner loop vectorizes."""
    out = np.zeros((len(images), len(lines), images.shape[2]), np.float32)
    for n in range(len(images)):
        for i in range(len(lines)):
            row = out[n, i]
            for k in range(lines.shape[1]):
                source, tap = images[n, lines[i, k]], taps[i, k]
                for x in range(len(row)):
                    row[x] += tap * source[x]
    return out
