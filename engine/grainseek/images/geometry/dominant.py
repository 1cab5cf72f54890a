"""The dominant surface of a photo that also shows a table, a hand, a label or a backdrop."""

from dataclasses import replace

import numpy as np

from grainseek.images.geometry.cells import cell_side, judged
from grainseek.images.geometry.masks import reached, stretched
from grainseek.images.geometry.surfaces import filled, surface
from grainseek.images.picture import MIN_SIDE, Array, Mask, Picture, mask_or_none
from grainseek_jit import brief

_SMALLEST = 80  # pixels a side; the cells of a smaller picture say too little
_SURE = 2.5  # log odds
_LEAST_CLUTTER, _LEAST_STAGING, _LEAST_LEFT = 0.012, 0.04, 0.1  # shares of the cells
_SOLID = 0.65  # the share of its box that one piece fills


def dominant(picture: Picture) -> Picture | None:
    """The picture cut and masked to its dominant surface; None if that is all of it."""
    if min(picture.width, picture.height) < _SMALLEST:
        return None
    shown, _ = judged(picture.pixels)
    if np.count_nonzero(shown < -_SURE) < _LEAST_CLUTTER * shown.size:
        return None
    return _part(picture, shown > 0)


def unstaged(picture: Picture) -> Picture:
    """The one piece amid a drop shadow, a shaded backdrop or a caption; or else its `surface`.

    An indexed image has no second chance, so this goes only by what is plainly staging. What
    lies within the piece stays, since it may be what makes the image an outlier.
    """
    if (
        picture.valid is None
        and min(picture.width, picture.height) >= _SMALLEST
        and _has_smooth_side(np.atleast_3d(picture.pixels))
    ):
        shown, staging = judged(picture.pixels)
        if np.count_nonzero((staging > 0) & (shown < -_SURE)) >= _LEAST_STAGING * shown.size:
            part = _part(picture, ~reached((shown < 0) | (staging > 0)))
            if part and (part.valid is None or part.valid.mean() > _SOLID):
                return filled(part)
    return surface(picture)


def _part(picture: Picture, cells: Mask) -> Picture | None:
    side = cell_side(picture.pixels)
    if np.count_nonzero(cells) < _LEAST_LEFT * cells.size:
        return None
    rows, columns = _bulk(cells.sum(axis=1)), _bulk(cells.sum(axis=0))
    x, y = columns.start * side, rows.start * side
    w = (picture.width if columns.stop == cells.shape[1] else columns.stop * side) - x
    h = (picture.height if rows.stop == cells.shape[0] else rows.stop * side) - y
    if min(w, h) <= MIN_SIDE:
        return None
    part = picture.cut(x, y, w, h)
    valid = stretched(cells[rows, columns], (w, h), (1 / side, 1 / side))
    if part.valid is not None:
        valid &= part.valid
    return replace(part, valid=mask_or_none(valid)) if valid.any() else None


def _bulk(counts: Array) -> slice:
    """From the first to the last line that holds a fair share of the fullest one's cells."""
    lines = np.flatnonzero(4 * counts > counts.max())
    return slice(int(lines[0]), int(lines[-1]) + 1)


@brief
def _has_smooth_side(pixels: Array) -> bool:
    """Whether pixels change far less from one to the next along some side than in the middle."""
    height, width, bands = pixels.shape
    steps = np.zeros(6, np.float32)
    for line in range(3):
        y, x, band = (height - 1) * line // 2, (width - 1) * line // 2, bands // 2
        for i in range(width - 1):
            steps[line] += abs(np.float32(pixels[y, i, band]) - pixels[y, i + 1, band]) / width
        for i in range(height - 1):
            steps[3 + line] += abs(np.float32(pixels[i, x, band]) - pixels[i + 1, x, band]) / height
    return bool(min(steps[0], steps[2], steps[3], steps[5]) < 0.12 * (steps[1] + steps[4]))
