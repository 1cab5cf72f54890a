"""RGB to sRGB by tables, for profiles that are three curves and a matrix, as most are."""

import numpy as np

from grainseek.images.picture import Array
from grainseek_jit import kernel

LEVELS = 4 * 255 + 1  # entries of a band's table, so that each 8-bit level has its own
_STEPS = 1 << 14  # of linear light


def encode_light(pixels: Array) -> Array:
    """sRGB's curve, on linear light from 0 to 255."""
    bright = 1.055 * 255 * (pixels / 255) ** (1 / 2.4) - 0.055 * 255
    return np.where(pixels <= 0.0031308 * 255, 12.92 * pixels, np.minimum(bright, 255))


_ENCODED = encode_light(np.linspace(0, 255, _STEPS + 1)).astype(np.float32)


def shaped(pixels: Array, lights: Array) -> Array:
    """(H, W, 3) uint8 or float32 pixels. `lights` is the linear sRGB of each band's levels."""
    out = np.empty(pixels.shape, pixels.dtype)
    encoded = _ENCODED + np.float32(0.5) if pixels.dtype == np.uint8 else _ENCODED
    _shape(np.require(pixels, requirements=("C", "W")).ravel(), lights, encoded, out.ravel())
    return out


@kernel
def _shape(values: Array, lights: Array, encoded: Array, out: Array) -> None:
    """Bands are interleaved, in `values` and in the last axis of `lights`."""
    four, half, steps = np.float32(4), np.float32(0.5), np.float32(_STEPS)
    for at in range(0, len(values), 3):
        r = min(np.uint32(np.float32(values[at]) * four + half), np.uint32(LEVELS - 1))
        g = min(np.uint32(np.float32(values[at + 1]) * four + half), np.uint32(LEVELS - 1))
        b = min(np.uint32(np.float32(values[at + 2]) * four + half), np.uint32(LEVELS - 1))
        for band in range(3):
            light = (lights[0, r, band] + lights[1, g, band] + lights[2, b, band]) * steps
            out[at + band] = encoded[np.uint32(min(max(light, np.float32(0)), steps) + half)]
