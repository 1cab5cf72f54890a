"""Whether two files hold one picture, judged on their pixels."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image
lazy from scipy.spatial import KDTree

from grainseek.images import Picture, Reading, read
from grainseek.runtime.arrays import Floats

SKETCH = 16  # pixels a side
Sketches = NDArray[np.float16]

_FINEST = 128  # pixels a side
_GRID = 8  # blocks a side, in each of which a copy has to agree
_FREQUENCIES = 5
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

# The most that resizing and recompressing were seen to leave, with room to spare.
_DETAIL = 0.7  # of the picture's own fine detail; unrelated pictures differ by 1.4
_CLEAR = 0.25  # of it, where the detail alone settles the matter
_LIGHT = 1.2  # levels of 255, over broad areas, where it does not
_LOCAL = 5.0  # times the difference in an ordinary block
_TINT = 5.0  # levels of 255
_SHADE = 1.5  # levels of 255, between sketches
_REACH = 0.9  # between layouts; unrelated ones lie 1.4 apart


def sketch(path: str, reading: Reading) -> Sketches:
    """Where a picture is light and dark, small enough to keep for a whole collection."""
    gray = _scaled(_gray(read(path, reading, area=(16 * SKETCH) ** 2)), SKETCH)
    result: Sketches = (gray - gray.mean()).astype(np.float16)
    return result


def alike_pairs(sketches: Sketches, each: int) -> Iterator[tuple[int, int]]:
    """Each sketch with its few nearest, by their lowest spatial frequencies."""

    angles = np.outer(np.arange(_FREQUENCIES), np.arange(SKETCH) + 0.5) * np.pi / SKETCH
    cosines = np.cos(angles).astype(np.float32)
    # Weighted by frequency, or one gradient of light across every photo would decide.
    low = cosines @ sketches @ cosines.T * np.hypot(*np.indices((_FREQUENCIES,) * 2))
    points = low.reshape(len(low), -1)[:, 1:]
    points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-3)
    # A copy is several times nearer than anything else, so a rough search cannot pass it by.
    _, nearest = KDTree(points).query(points, each + 1, eps=3, distance_upper_bound=_REACH)
    for one, others in enumerate(nearest.tolist()):
        yield from ((one, other) for other in others if other not in (one, len(points)))


def may_be_copy(a: Sketches, b: Sketches) -> bool:
    """Rules out most pairs without opening a file."""
    first, second = a.astype(np.float32), b.astype(np.float32)
    return _rms(first - second) <= _SHADE or _same_detail(first, second)


def is_copy(a: str, b: str, reading: Reading) -> bool:
    """The same fine detail, no place that differs, and the same colors."""
    pictures = [read(path, reading, area=(4 * _FINEST) ** 2) for path in (a, b)]
    # A quarter of the smaller copy's resolution is what any resampler and codec leaves alone.
    least = min(min(picture.width, picture.height) for picture in pictures)
    side = min(max(least // (4 * _GRID) * _GRID, SKETCH), _FINEST)
    first, second = (_scaled(_gray(picture), side) for picture in pictures)
    if not _same_detail(first, second):
        return False
    # A second photo of the very same spot can agree this well too, but not in its light as well.
    if not _same_detail(first, second, _CLEAR) and _rms(_scaled(first - second, 4)) > _LIGHT:
        return False
    squares = np.square(first - second).reshape(_GRID, side // _GRID, _GRID, -1)
    blocks = np.sqrt(np.sort(squares.mean(axis=(1, 3)), axis=None))
    if blocks[-1] > _LOCAL * (blocks[3 * len(blocks) // 4] + 1):
        return False
    return _rms(_colors(pictures[0]) - _colors(pictures[1])) <= _TINT


def _same_detail(a: Floats, b: Floats, share: float = _DETAIL) -> bool:
    return _detail(a - b) <= share * (_detail(a) + _detail(b)) / 2


def _detail(gray: Floats) -> float:
    """The size of the Laplacian, which smooth shading does not reach."""
    around = gray[:-2, 1:-1] + gray[2:, 1:-1] + gray[1:-1, :-2] + gray[1:-1, 2:]
    return _rms(4 * gray[1:-1, 1:-1] - around)


def _gray(picture: Picture) -> Floats:
    pixels = picture.pixels.astype(np.float32)
    return pixels if pixels.ndim == 2 else pixels @ _LUMA


def _colors(picture: Picture) -> Floats:
    bands = np.atleast_3d(picture.pixels).astype(np.float32).transpose(2, 0, 1)
    return np.array([_scaled(band, _GRID) for band in bands])


def _scaled(plane: Floats, side: int) -> Floats:
    return np.asarray(Image.fromarray(plane).resize((side, side), Image.Resampling.BILINEAR))


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.vdot(values, values) / values.size))
