"""Finding an information bar by its look: an even ground with text, under a straight edge."""

from collections.abc import Callable

import numpy as np

from grainseek.images.picture import Array

type Rows = Callable[[int, int], Array]  # from a top row and a count, to (count, W, bands)

_SMALLEST = (400, 200)  # of a micrograph that only its look shows to be one
_LARGEST = 25_000_000
_LAST_ROWS = 4  # of the image may show below a bar
_ABOVE = 8  # rows over a bar that must be a photograph's
_EVEN, _EDGE, _INK = 5, 12, 96  # differences, in levels of 255


def has_micrograph_size(width: int, height: int) -> bool:
    return width >= _SMALLEST[0] and height >= _SMALLEST[1] and width * height <= _LARGEST


def may_have_bar(rows: Rows, width: int, height: int) -> bool:
    """From a reduced copy: whether some row near the bottom is even, and unlike those above it."""
    far = height // 50 + 3
    count = min(height, min(height, width) // 4 + far)
    foot = _foot(rows, width, height, count)
    even = (_from_median(foot[far:]) <= _EVEN).mean(axis=1) > 0.6
    for distance in (2, far):  # a line of text lies near, but not also far
        above = foot[far - distance : -distance]
        even &= (np.abs(foot[far:] - above) > _EVEN).mean(axis=1) > 0.4
    return bool(even.any())


def unmarked_bar(rows: Rows, width: int, height: int) -> int:
    """The rows that a bar takes in a gray image. One row near the bottom rules out most."""
    row = rows(height - _LAST_ROWS - 1, 1)[0, :: width // 128]
    if row.dtype.kind != "u" or not _is_gray(row):
        return 0
    ordered, quarter = np.sort(row[:, 0]), len(row) // 4
    low, middle, high = map(int, ordered[[quarter, 2 * quarter, -quarter]])
    if min(middle - low, high - middle) > (_EVEN if row.itemsize == 1 else 0):
        return 0
    return plain_bar(rows, width, height, False) if _is_gray(rows(height // 2, 1)[0]) else 0


def plain_bar(rows: Rows, width: int, height: int, expected: bool = True) -> int:
    """The rows that a bar takes. One that is not `expected` must lie under a photograph."""
    count = min(height, width) // 4
    foot = _foot(rows, width, height, count)
    apart = _from_median(foot)
    even, inked = (apart <= _EVEN).mean(axis=1), (apart > _INK).mean(axis=1) > 0.01
    abrupt = (np.abs(np.diff(foot, axis=0, prepend=foot[:1])) > _EDGE).mean(axis=1) > 0.5
    for top in np.flatnonzero((abrupt & (even > 0.9))[_ABOVE : -2 * _LAST_ROWS]) + _ABOVE:
        grainy = (apart[top - _ABOVE : top] == 0).mean(axis=1).max() < 0.5
        plain = np.mean(even[top:-_LAST_ROWS] > 0.5) > 0.8
        if plain and inked[top:-_LAST_ROWS].sum() >= 5 and (expected or grainy):
            return int(count - top)
    return 0


def _foot(rows: Rows, width: int, height: int, count: int) -> Array:
    """Some 200 columns of the last rows, from 0 to 255."""
    foot = rows(height - count, count)[:, :: max(1, width // 200), 0].astype(np.float32)
    return np.asarray(foot * (255 / max(255.0, float(foot.max()))))


def _from_median(foot: Array) -> Array:
    return np.asarray(np.abs(foot - np.sort(foot, axis=1)[:, foot.shape[1] // 2, None]))


def _is_gray(row: Array) -> bool:
    return row[:, 0].tobytes() == row[:, -1].tobytes()
