"""Turned, zoomed and mirrored copies of a picture, for trying a query in several poses."""

import math
from dataclasses import replace

import numpy as np

from grainseek.errors import UsageError
from grainseek.images.geometry.fill import mirror_fill
from grainseek.images.geometry.resample import plan, resize
from grainseek.images.picture import MIN_SIDE, Array, Mask, Picture
from grainseek_jit import kernel

_LOBES = 4  # of the Lanczos window
_PHASES = 128
_LONGEST = 4  # times its width; a longer strip, set at a slant, would be nearly all corners


def _lanczos_table() -> Array:
    """Row p holds the taps that shift a signal by p / _PHASES of a pixel."""
    offsets = np.arange(1 - _LOBES, _LOBES + 1) - np.arange(_PHASES)[:, None] / _PHASES
    taps = np.sinc(offsets) * np.sinc(offsets / _LOBES)
    return np.asarray(taps / taps.sum(axis=1, keepdims=True), np.float32)


_TAPS = _lanczos_table()


def warp(picture: Picture, angle: float = 0, zoom: float = 1, mirror: bool = False) -> Picture:
    """Mirror left to right, zoom, then turn counterclockwise by `angle` degrees.

    The canvas grows to hold the whole turned picture, and its corners are invalid. Zooming stops
    where the short side reaches MIN_SIDE.
    """
    if not math.isfinite(angle):
        raise UsageError(f"angle {angle}: give a number of degrees")
    if zoom != 1:
        picture = resize(picture, plan((0, 0, picture.width, picture.height), zoom, None)[1])
    quarters = round(angle / 90)
    rest = math.radians(angle - 90 * quarters)
    if mirror or quarters % 4:

        def turned(array: Array) -> Array:
            return np.ascontiguousarray(np.rot90(array[:, ::-1] if mirror else array, quarters))

        valid = None if picture.valid is None else turned(picture.valid)
        picture = replace(picture, pixels=turned(picture.pixels), valid=valid)
    return _turn(picture, rest) if abs(rest) > 1e-9 else picture


def _turn(picture: Picture, angle: float) -> Picture:
    """Turn by up to 45 degrees, as three shears (Paeth).

    A shear shifts each line as a whole, so one long filter serves the line and runs in SIMD.
    """
    w, h = (
        min(n, _LONGEST * min(picture.width, picture.height)) for n in picture.pixels.shape[1::-1]
    )
    part = picture.cut((picture.width - w) // 2, (picture.height - h) // 2, w, h)
    pixels = part.pixels
    if part.valid is not None and part.valid.any():
        pixels = mirror_fill(pixels, part.valid)
    cos, sin, slant = math.cos(angle), math.sin(angle), math.tan(angle / 2)
    width = max(MIN_SIDE, round(w * cos + h * abs(sin)))
    height = max(MIN_SIDE, round(h * cos + w * abs(sin)))
    between = w + 2 * (math.ceil(h * abs(slant) / 2) + _LOBES)

    planes = np.ascontiguousarray(np.atleast_3d(pixels).transpose(2, 0, 1), np.float32)
    for slope, length in ((slant, between), (-sin, height), (slant, width)):
        sheared = np.empty((len(planes), length, planes.shape[1]), np.float32)
        line = np.empty((2, length + 2 * _LOBES), np.float32)
        _shear(planes, slope, _TAPS, line, sheared)
        planes = sheared
    np.clip(planes, 0, 255, out=planes)
    valid = _turned_mask(part, (height, width), cos, sin)
    result = np.empty((height, width, len(planes)), np.float32)
    for band, plane in enumerate(planes):
        np.multiply(plane.T, valid, out=result[..., band])
    result = result.reshape((height, width, *pixels.shape[2:]))
    return Picture(result, valid, picture.white_known, picture.box)


def _turned_mask(source: Picture, shape: tuple[int, int], cos: float, sin: float) -> Mask:
    """Whether the nearest source pixel exists and is valid."""
    y, x = (np.arange(n, dtype=np.float32) - (n - 1) / 2 for n in shape)
    u = (x * cos + source.width / 2) - y[:, None] * sin
    v = (x * sin + source.height / 2) + y[:, None] * cos
    valid: Mask = (u >= 0) & (u < source.width) & (v >= 0) & (v < source.height)
    if source.valid is not None:
        nearest = v.astype(np.intp) * source.width + u.astype(np.intp)
        valid &= source.valid.take(nearest, mode="clip")
    return valid


@kernel
def _shear(planes: Array, slope: float, taps: Array, line: Array, out: Array) -> None:
    """Shift each row by `slope` times its distance from the middle, repeating its end pixels.

    Rows are written as columns of `out`, so that the next shear runs along memory too.
    """
    bands, rows, width = planes.shape
    length = out.shape[1]
    padded, sums = line[0], line[1]
    for y in range(rows):
        start = (width - length) / 2 - slope * (y - (rows - 1) / 2)
        steps = math.floor(start * _PHASES + 0.5)
        first, weights = steps // _PHASES + 1 - _LOBES, taps[steps % _PHASES]
        for band in range(bands):
            row = planes[band, y]
            for x in range(length + 2 * _LOBES):
                at = first + x
                padded[x] = row[np.uint64(0 if at < 0 else at if at < width else width - 1)]
            for x in range(length):
                total = np.float32(0)
                for k in range(2 * _LOBES):
                    total += weights[k] * padded[x + k]
                sums[x] = total
            for x in range(length):
                out[band, x, y] = sums[x]
