"""What inspection measures in each tile: plain averages and extremes, with no fit.

A signature is made to forgive what a defect changes, such as one dark line among many grains.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grainseek.images import Picture
from grainseek.methods.luma import luma
from grainseek.runtime.arrays import Floats, Ids
from grainseek.runtime.memory import reuse_freed_memory
from grainseek.transforms.jets import opponents
from grainseek.transforms.scattering import Scattering
from grainseek_jit import kernel

SIDES = (32, 64)  # of tiles, which overlap by half

_SCATTERING = Scattering(depth=2)
_CELL = 8  # pixels from one of its samples to the next
_LAYER_1, _SUBBANDS = 16, len(_SCATTERING.paths) - 1
# In gray levels of an image whose level is 128, the responses that are mostly noise.
_FAINT = np.where(np.arange(_SUBBANDS) < _LAYER_1, 0.3, 0.06).astype(np.float32)


class Group(NamedTuple):
    """A run of traits that are of one kind."""

    width: int
    weight: float
    slack: float
    """A deviation that always counts as normal, however alike the good tiles are."""


GROUPS = (
    Group(_SUBBANDS, 1.0, 0.001),  # pattern: each subband over the geometric mean of all
    Group(4, 0.15, 0.01),  # contrast: the log of layer 1 at each scale
    Group(3, 0.3, 0.3),  # tone: the mean, the lightest and the darkest luma
    Group(6, 0.3, 0.3),  # color: the same of the two chromas
    Group(1, 0.1, 0.1),  # exposure: the log of the image's level, by which the rest is divided
)


@dataclass(frozen=True, eq=False)
class Tiling:
    """An image's tiles of one size."""

    points: Floats
    boxes: Ids
    """In the original's pixels."""


def tilings(picture: Picture, octaves: int) -> list[Tiling]:
    """For each of the `SIDES`, of the picture, then of its half, and so on."""
    reuse_freed_memory()
    found, pixels = [], picture.pixels
    left, top, width, height = picture.box
    for octave in range(octaves):
        pixels = _halved(pixels) if octave else pixels
        cells, level = _cells(pixels)
        for side in SIDES:
            ys, xs = (_starts(count, side // _CELL) for count in cells.shape[:2])
            windows = _pool(cells, ys, xs, side // _CELL, _SUBBANDS + 3)
            x, w = _spans(xs, side, pixels.shape[1], width)
            y, h = _spans(ys, side, pixels.shape[0], height)
            boxes = np.stack(np.broadcast_arrays(left + x, top + y[:, None], w, h), axis=2)
            found.append(Tiling(_traits(windows, level), boxes.reshape(-1, 4)))
    return found


def _cells(pixels: Floats) -> tuple[Floats, float]:
    """(rows, columns, numbers): the subbands, then the mean, the greatest and the negated least of
    luma and the chromas. Also the image's level, a trimmed mean of its luma."""
    planes = luma(pixels[None])
    subbands = _SCATTERING(planes).values[0, 1:]
    colors = _extremes(opponents(pixels[None], planes).values[0, :3], _CELL // 2)
    cells = np.empty((*subbands.shape[1:], _SUBBANDS + 9), np.float32)
    cells[..., :_SUBBANDS], cells[..., _SUBBANDS:] = subbands.transpose(1, 2, 0), colors
    lumas = np.sort(colors[..., 0], axis=None)
    trim = len(lumas) // 10  # so that a defect does not move it
    return cells, max(float(lumas[trim : len(lumas) - trim].mean()), 1.0)


def _traits(windows: Floats, level: float) -> Floats:
    """The numbers of `GROUPS`, from cells that are pooled over each tile."""
    windows = windows.reshape(-1, windows.shape[2]) * np.float32(128 / level)
    subbands, colors = np.abs(windows[:, :_SUBBANDS]) + _FAINT, windows[:, _SUBBANDS:]
    pattern = subbands / np.exp(np.log(subbands).mean(axis=1, keepdims=True))
    contrast = np.log(subbands[:, :_LAYER_1].reshape(-1, 4, 4).mean(axis=2))
    exposure = np.full((len(windows), 1), np.log(level), np.float32)
    return np.hstack([pattern, contrast, colors[:, [0, 3, 6, 1, 4, 7, 2, 5, 8]], exposure])


def _halved(pixels: Floats) -> Floats:
    even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2].astype(np.float32)
    pairs = even[::2] + even[1::2]
    return (pairs[:, ::2] + pairs[:, 1::2]) * np.float32(0.25)


def _starts(count: int, side: int) -> Ids:
    """The last tile is pushed in, to meet the edge."""
    last = max(0, count - side)
    return np.array([*range(0, last, side // 2), last])


def _spans(starts: Ids, side: int, length: int, original: int) -> tuple[Ids, int]:
    """Where tiles start along one side of the original, and how long they are."""
    extent = round(min(side, length) * original / length)
    scaled = np.rint(starts * _CELL * original / length).astype(np.int64)
    return np.minimum(scaled, original - extent), extent


@kernel
def _extremes(planes: Floats, side: int) -> Floats:
    """(rows, columns, 3 x planes): each square's means, greatest values and negated least."""
    count, height, width = planes.shape
    out = np.empty((-(-height // side), -(-width // side), 3 * count), np.float32)
    for plane in range(count):
        for row in range(out.shape[0]):
            for column in range(out.shape[1]):
                total, high, low = np.float32(0), np.float32(-np.inf), np.float32(np.inf)
                for y in range(row * side, (row + 1) * side):
                    for x in range(column * side, (column + 1) * side):
                        value = planes[plane, min(y, height - 1), min(x, width - 1)]
                        total, high, low = total + value, max(high, value), min(low, value)
                to = out[row, column]
                to[plane], to[count + plane], to[2 * count + plane] = total / side**2, high, -low
    return out


@kernel
def _pool(cells: Floats, ys: Ids, xs: Ids, side: int, means: int) -> Floats:
    """Over each square of cells, the mean of the first numbers and the greatest of the others.

    A cell's numbers lie together, so that the innermost loop is long enough for vectors.
    """
    height, width, count = cells.shape
    out = np.zeros((len(ys), len(xs), count), np.float32)
    share = np.float32(1 / (min(side, height) * min(side, width)))
    for row in range(len(ys)):
        for column in range(len(xs)):
            to = out[row, column]
            to[means:] = -np.inf
            for y in range(ys[row], min(ys[row] + side, height)):
                for x in range(xs[column], min(xs[column] + side, width)):
                    cell = cells[y, x]
                    for i in range(means):
                        to[i] += cell[i] * share
                    for i in range(means, count):
                        to[i] = max(to[i], cell[i])
    return out
