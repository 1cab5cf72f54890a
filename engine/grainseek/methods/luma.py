"""Gray conversion, and the papers' normalization to zero mean and unit variance.

The transforms are linear up to a modulus, so normalization can wait until the fit. That lets
overlapping tiles share one transform and still be normalized each by its own pixels.
"""

import math

import numpy as np

from grainseek.methods.base import Pixels
from grainseek.runtime.arrays import Floats
from grainseek.runtime.simd import ahead, full, load_some, pointer, total
from grainseek.transforms.maps import Maps
from grainseek_jit import brief, kernel

# In gray levels. Below this an image is not stretched, or a blank wall's noise would pass for sand.
LEAST_DEVIATION = 2.0


def luma(pixels: Pixels) -> Floats:
    """ITU-R BT.601 luma, (n, height, width), not rounded."""
    if pixels.ndim == 3:
        return pixels.astype(np.float32, copy=False)
    out = np.empty(pixels.shape[:3], np.float32)
    _luma(pixels.reshape(-1), out.reshape(-1))
    return out


@kernel
def _luma(rgb: Pixels, out: Floats) -> None:
    for i in range(len(out)):
        r, g, b = np.float32(rgb[3 * i]), np.float32(rgb[3 * i + 1]), np.float32(rgb[3 * i + 2])
        out[i] = g + np.float32(0.299) * (r - g) + np.float32(0.114) * (b - g)  # exact on gray


def pixel_map(planes: Floats) -> Maps:
    """The pixels themselves as a map, from whose samples a fit takes its `moments`."""
    return Maps(planes[:, None], (1, 1))


@brief
def moments(pixels: Floats) -> Floats:
    """(n, 2): the mean and the floored deviation of each image's (n, 1, count) pixels."""
    images, _, count = pixels.shape
    out = np.empty((images, 2), np.float32)
    for n in range(images):
        row, origin = ahead(pointer(pixels), n * count), full(pixels[n, 0, 0], 16)
        first = second = 0.0
        for start in range(0, count, 1024):  # short float32 sums, added up in float64
            s1 = s2 = full(0.0, 16)
            for i in range(start, min(start + 1024, count), 16):
                x = load_some(row, i, count - i, origin) - origin
                s1 += x
                s2 += x * x
            first += total(s1) / count
            second += total(s2) / count
        out[n, 0] = pixels[n, 0, 0] + first
        out[n, 1] = math.sqrt(max(second - first * first, LEAST_DEVIATION**2))
    return out
