"""The dominant surface of a photo that also shows a table, a hand, a label or a backdrop."""

from dataclasses import replace

import numpy as np

from grainseek.images.geometry.cells import cell_side, judged
from grainseek.images.geometry.masks import stretched
from grainseek.images.geometry.surfaces import filled, surface
from grainseek.images.picture import MIN_SIDE, Array, Mask, Picture, mask_or_none, scale_box
from grainseek_jit import brief

_SMALLEST = 80  # pixels a side; the cells of a smaller picture say too little
_SURE, _CLUTTER = 2.0, 2.5  # log odds
_LEAST_CLUTTER, _LEAST_STAGING, _LEAST_LEFT = 0.012, 0.03, 0.1  # shares of the cells


def dominant(picture: Picture) -> Picture | None:
    """The picture cut and masked to its dominant surface; None if that is all of it."""
    if min(picture.width, picture.height) < _SMALLEST:
        return None
    shown, _ = judged(picture.pixels)
    if np.count_nonzero(shown < -_CLUTTER) < _LEAST_CLUTTER * shown.size:
        return None
    return _part(picture, shown > 0)


def unstaged(picture: Picture) -> Picture:
    """Its `surface`, less a drop shadow, a shaded backdrop or a caption.

    An indexed image has no second chance, so this takes only what is plainly staging.
    """
    plain = surface(picture)
    if min(picture.width, picture.height) < _SMALLEST or not _has_smooth_side(
        np.atleast_3d(picture.pixels)
    ):
        return plain
    shown, staging = judged(picture.pixels)
    sure = (staging > _SURE) & (shown < -_SURE)
    if plain is not picture:
        sure &= _covered(plain, picture, *sure.shape)
    if np.count_nonzero(sure) < _LEAST_STAGING * sure.size:
        return plain
    part = _part(picture, (staging < 0) & (shown > -_SURE))
    if part is None or (part.valid is not None and part.valid.mean() < 0.65):
        return plain  # no one piece: the gaps of a tissue, or sky between branches
    return filled(part)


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


def _covered(part: Picture, whole: Picture, rows: int, columns: int) -> Mask:
    """The cells of a picture whose middles lie in a part of it."""
    left, top, width, height = whole.box
    box = part.box[0] - left, part.box[1] - top, part.width, part.height
    x, y, _, _ = scale_box(box, whole.width / width, whole.height / height)
    mask, side = np.zeros((whole.height, whole.width), bool), cell_side(whole.pixels)
    room = mask[y : y + part.height, x : x + part.width]
    room[:] = True if part.valid is None else part.valid[: len(room), : room.shape[1]]
    return mask[side // 2 :: side, side // 2 :: side][:rows, :columns]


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
