"""Reduce a picture to the surface that it shows."""

from dataclasses import replace
from typing import Any

import numpy as np

from grainseek.images.geometry.fill import mirror_fill
from grainseek.images.geometry.margins import margins
from grainseek.images.picture import MIN_SIDE, Mask, Picture

_FEWEST = 256  # valid pixels that must be left
_ROUNDS = 4  # a frame around a backdrop, a corner of another color, and so on


def surface(picture: Picture) -> Picture:
    """Mark uniform margins and backdrops invalid, crop to what is valid, and fill what is not.

    An ordinary texture is returned as it is.
    """
    if picture.valid is not None:
        picture = _trimmed(picture, picture.valid)
    for _ in range(_ROUNDS):
        outside = margins(picture.pixels)
        if outside is None:
            break
        valid = ~outside if picture.valid is None else picture.valid & ~outside
        if np.count_nonzero(valid) < _FEWEST:
            break
        picture = _trimmed(picture, valid)
    return picture


def _trimmed(picture: Picture, valid: Mask) -> Picture:
    """Crop to what is valid, though not below MIN_SIDE, and fill the rest."""
    if not valid.any():
        return picture
    (y, h), (x, w) = _span(valid.any(axis=1)), _span(valid.any(axis=0))
    return filled(replace(picture, valid=valid).cut(x, y, w, h))


def filled(picture: Picture) -> Picture:
    """With no edge where its valid pixels end."""
    if picture.valid is None or not picture.valid.any():
        return picture
    return replace(picture, pixels=mirror_fill(picture.pixels, picture.valid))


def _span(used: Any) -> tuple[int, int]:
    """The start and length of the lines in use, widened to MIN_SIDE."""
    lines = np.flatnonzero(used)
    first, length = int(lines[0]), int(lines[-1] - lines[0]) + 1
    wide = min(max(length, MIN_SIDE), len(used))
    return min(max(0, first - (wide - length) // 2), len(used) - wide), wide
