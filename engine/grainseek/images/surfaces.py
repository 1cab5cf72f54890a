"""Reduce a picture to the surface that it shows."""

from dataclasses import replace

import numpy as np

from grainseek.images.fill import mirror_fill
from grainseek.images.picture import MIN_SIDE, Mask, Picture


def surface(picture: Picture) -> Picture:
    """Crop to the valid pixels, and fill the others by mirroring."""
    return picture if picture.valid is None else _trimmed(picture, picture.valid)


def _trimmed(picture: Picture, valid: Mask) -> Picture:
    """Crop to what is valid, though not below MIN_SIDE, and fill the rest."""
    if not valid.any():
        return picture
    (y, h), (x, w) = _span(valid.any(axis=1)), _span(valid.any(axis=0))
    picture = replace(picture, valid=valid).cut(x, y, w, h)
    if picture.valid is None:
        return picture
    return replace(picture, pixels=mirror_fill(picture.pixels, picture.valid))


def _span(used: Mask) -> tuple[int, int]:
    """The start and length of the lines in use, widened to MIN_SIDE."""
    lines = np.flatnonzero(used)
    first, length = int(lines[0]), int(lines[-1] - lines[0]) + 1
    wide = min(max(length, MIN_SIDE), len(used))
    return min(max(0, first - (wide - length) // 2), len(used) - wide), wide
