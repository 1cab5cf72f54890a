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
        planes = luma(pixels[None])
        subbands = _SCATTERING(planes).values[0, 1:]
        means, peaks = _tones(opponents(pixels[None], planes).values[0, :3])
        level = _level(means[0])
        for side in SIDES:
            cells = side // _CELL
            ys, xs = (_starts(count, cells) for count in subbands.shape[1:])
            tones = _pool(means, ys, xs, cells, False), _pool(peaks, ys, xs, cells, True)
            points = _traits(_pool(subbands, ys, xs, cells, False), np.concatenate(tones), level)
            x, w = _spans(xs, side, pixels.shape[1], width)
            y, h = _spans(ys, side, pixels.shape[0], height)
            boxes = np.stack(np.broadcast_arrays(left + x, top + y[:, None], w, h), axis=2)
            found.append(Tiling(points, boxes.reshape(-1, 4)))
    return found


def _tones(colors: Floats) -> tuple[Floats, Floats]:
    """For each cell, the means of luma and the chromas; then their greatest and negated least."""
    side = _CELL // 2  # these planes have every second pixel
    ys, xs = (np.arange(0, count, side) for count in colors.shape[1:])
    peaks = [_pool(planes, ys, xs, side, True) for planes in (colors, -colors)]
    return _pool(colors, ys, xs, side, False), np.concatenate(peaks)


def _level(lumas: Floats) -> float:
    """A trimmed mean, so that a defect does not move it."""
    ordered, trim = np.sort(lumas, axis=None), lumas.size // 10
    return max(float(ordered[trim : lumas.size - trim].mean()), 1.0)


def _traits(subbands: Floats, tones: Floats, level: float) -> Floats:
    """A row a tile, with the numbers of `GROUPS`."""
    gain = np.float32(128 / level)
    subbands = np.abs(subbands.reshape(_SUBBANDS, -1)) * gain + _FAINT[:, None]
    pattern = subbands * np.exp(-np.log(subbands).mean(axis=0))
    contrast = np.log(subbands[:_LAYER_1].reshape(4, 4, -1).mean(axis=1))
    by_band = tones.reshape(3, 3, -1).transpose(1, 0, 2).reshape(9, -1) * gain
    exposure = np.full_like(contrast[:1], np.log(level))
    return np.concatenate([pattern, contrast, by_band, exposure]).T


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
def _pool(planes: Floats, ys: Ids, xs: Ids, side: int, greatest: bool) -> Floats:
    """Each square's mean or greatest value. A square is cut off where the planes end.

    Whole rows are pooled first, since they lie together in memory and fill vectors.
    """
    count, height, width = planes.shape
    out, line = np.empty((count, len(ys), len(xs)), np.float32), np.empty(width, np.float32)
    for plane in range(count):
        for row in range(len(ys)):
            top, bottom = ys[row], min(ys[row] + side, height)
            for x in range(width):
                line[x] = planes[plane, top, x]
            for y in range(top + 1, bottom):
                values = planes[plane, y]
                for x in range(width):
                    line[x] = max(line[x], values[x]) if greatest else line[x] + values[x]
            for column in range(len(xs)):
                left, right = xs[column], min(xs[column] + side, width)
                value = line[np.uint64(left)]
                for x in range(left + 1, right):
                    other = line[np.uint64(x)]
                    value = max(value, other) if greatest else value + other
                area = np.float32(1 if greatest else (bottom - top) * (right - left))
                out[plane, row, column] = value / area
    return out
