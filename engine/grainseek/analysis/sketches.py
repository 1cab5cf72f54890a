"""Where a picture is light and dark, small enough to keep for a whole collection."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from grainseek.analysis.differences import LUMA, brought_to, detail, rms, scaled
from grainseek.images import Appearance, appearance

SIDE = 16  # pixels
type Sketches = NDArray[np.float16]

_FREQUENCIES = 5
_REACH = 0.9  # between layouts; unrelated ones lie 1.4 apart
_SHADE, _TINT, _LIGHT = 1.5, 6, 6  # levels of 255
_EVEN = np.full((4 * SIDE) ** 2, (4 * SIDE) ** -2, np.float32)
_SHRINK = scaled(np.eye(4 * SIDE, dtype=np.float32), 4 * SIDE, SIDE)  # as a matrix
_FOURTEEN_BITS = 72  # levels of 255, with room for what resampling overshoots
_CORRELATION = 0.75


def sketch(path: str) -> tuple[Sketches, Sketches, bool]:
    """The picture on white, less its mean; its mean color; and whether the file is complete.

    The color is NaN where the file's white is only a guess.
    """
    seen = appearance(path, (4 * SIDE, 4 * SIDE))
    pixels, known = seen.on(255).astype(np.float32), seen.white_known
    if may_be_stretched(seen):  # rounding has left it few levels
        finer = appearance(path, (4 * SIDE, 4 * SIDE), guess_white=True)
        pixels, known = brought_to(finer.on(255).astype(np.float32), pixels), False
    gray, tone = _SHRINK @ (pixels @ LUMA) @ _SHRINK.T, _EVEN @ pixels.reshape(-1, 3)
    tone += 0 if known else np.nan
    return (gray - gray.mean()).astype(np.float16), tone.astype(np.float16), seen.complete


def may_be_stretched(seen: Appearance) -> bool:
    """Whether a deep file uses so little of its scale that an export would be given another."""
    return seen.white_assumed and bool(np.ptp(seen.pixels) <= _FOURTEEN_BITS)


def tones_differ(a: Sketches, b: Sketches) -> bool:
    gaps = (a - b).tolist()
    return bool(max(gaps) - min(gaps) > _TINT or abs(sum(gaps)) > 3 * _LIGHT)


def alike_pairs(sketches: Sketches, each: int) -> Iterator[tuple[int, int]]:
    """Each sketch with its few nearest, by their lowest spatial frequencies."""
    angles = np.outer(np.arange(_FREQUENCIES), np.arange(SIDE) + 0.5) * np.pi / SIDE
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
    """Rules out most pairs without opening a file. A deep file's white may be only a guess."""
    first, second = a.astype(np.float32), b.astype(np.float32)
    if rms(first - second) <= _SHADE:
        return True
    first, second = detail(first), detail(second)
    return bool(np.vdot(first, second) > _CORRELATION * first.size * rms(first) * rms(second))
