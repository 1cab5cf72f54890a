"""Change a picture's size, with no aliasing and no trace of its invalid pixels."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grainseek.errors import UsageError
from grainseek.images.geometry.filtering import BOX, LANCZOS, resampled
from grainseek.images.picture import (
    MAX_PIXELS,
    MIN_SIDE,
    Array,
    Box,
    Picture,
    blanked,
    mask_or_none,
)
from grainseek.runtime.stopping import checkpoint

_BAND_PIXELS = 4_000_000
_LEFT_TO_LANCZOS = 3  # block averaging leaves at least this factor, which hides its aliasing


def plan(box: Box, zoom: float, area: int | None) -> tuple[Box, tuple[int, int]]:
    """The part of a box to keep, and its (width, height) after zooming and shrinking.

    A strip so thin that it passes `area` even at MIN_SIDE across keeps only its middle.
    """
    if not 0 < zoom < math.inf:
        raise UsageError(f"zoom {zoom}: give a positive number")
    if area is not None and area < MIN_SIDE**2:
        raise UsageError(f"area {area}: give at least {MIN_SIDE**2} pixels")
    x, y, w, h = box
    scale = zoom if area is None else min(zoom, math.sqrt(area / (w * h)))
    scale = max(scale, MIN_SIDE / min(w, h))
    short, long = round(min(w, h) * scale), round(max(w, h) * scale)
    if area is None and short * long > MAX_PIXELS:
        raise UsageError(f"{w:,} x {h:,} pixels at zoom {zoom:g} pass the limit of {MAX_PIXELS:,}")
    if area is not None and short * long > area:
        short = max(MIN_SIDE, int(min(w, h) * scale))
        long = min(int(max(w, h) * scale), area // short)
        if short == MIN_SIDE:
            kept = min(max(w, h), round(long * min(w, h) / short))
            box = (x + (w - kept) // 2, y, kept, h) if w > h else (x, y + (h - kept) // 2, w, kept)
    return box, (long, short) if w > h else (short, long)


def resize(picture: Picture, size: tuple[int, int]) -> Picture:
    whole = (0, 0, picture.width, picture.height)
    return picture if size == whole[2:] else resize_part(picture.cut, whole, size)


def resize_part(
    cut: Callable[[int, int, int, int], Picture], box: Box, size: tuple[int, int]
) -> Picture:
    """Resize a box of something that can be cut, holding only a band of it at full size."""
    x, y, w, h = box
    factor = max(1, min(w // size[0], h // size[1]) // _LEFT_TO_LANCZOS)
    if factor == 1:
        picture = cut(*box)
    else:
        rows = max(1, _BAND_PIXELS // (w * factor)) * factor
        bands = (cut(x, y + top, w, min(rows, h - top)) for top in range(0, h, rows))
        picture = _stacked([_averaged(band, factor) for band in bands])
    if size == (w, h):
        return picture
    return _filtered(picture, LANCZOS, size, (w / factor / size[0], h / factor / size[1]))


def _averaged(picture: Picture, factor: int) -> Picture:
    checkpoint()
    size = -(-picture.width // factor), -(-picture.height // factor)
    return _filtered(picture, BOX, size, (factor, factor))


def _stacked(bands: list[Picture]) -> Picture:
    valid = None
    if any(band.valid is not None for band in bands):
        valid = np.vstack(
            [np.ones((b.height, b.width), bool) if b.valid is None else b.valid for b in bands]
        )
    x, y, w, _ = bands[0].box
    box = (x, y, w, sum(band.box[3] for band in bands))
    return Picture(np.concatenate([b.pixels for b in bands]), valid, bands[0].white_known, box)


def _filtered(
    picture: Picture, window: Array, size: tuple[int, int], steps: tuple[float, float]
) -> Picture:
    """Under a mask, each new pixel averages valid pixels only."""
    pixels, valid = picture.pixels, picture.valid
    if valid is None:
        return replace(picture, pixels=resampled(pixels, window, size, steps))
    # Halved, so that the overshoot at the mask's edge is not clipped before it is divided out.
    halves = np.dstack([blanked(pixels, valid), valid]) * np.float32(0.5)
    both = resampled(halves, window, size, steps)
    weight = both[..., -1]
    valid = weight > min(0.25, weight.max() / 2)  # scattered samples still make a picture
    result = blanked(both[..., :-1] / np.where(valid, weight, 1)[..., None], valid)
    np.clip(result, 0, 255, out=result)
    if pixels.dtype == np.uint8:
        result = np.rint(result).astype(np.uint8)
    result = result.reshape(result.shape[:2] + pixels.shape[2:])
    return replace(picture, pixels=result, valid=mask_or_none(valid))
