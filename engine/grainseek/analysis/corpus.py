"""Corpora of any size from a few photos: real signatures of their crops, rotations and zooms."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from grainseek.images import MIN_SIDE, Picture, warp
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats

SIDE = 128  # of a crop, where the photo allows
_CROPS = 4  # from each rotated and zoomed patch


def crops(photos: Sequence[Picture], count: int, rng: np.random.Generator) -> Iterator[Picture]:
    """Random crops, from each photo in proportion to its shorter side."""
    sides = np.array([min(photo.width, photo.height) for photo in photos])
    chosen = rng.choice(len(photos), -(-count // _CROPS), p=sides / sides.sum())
    for n, i in enumerate(chosen):
        photo, angle = photos[i], rng.uniform(0, 2 * math.pi)
        slant = abs(math.cos(angle)) + abs(math.sin(angle))
        zoom = max(2 ** rng.uniform(-0.5, 0.7), 1.5 * MIN_SIDE * slant / sides[i])
        cut = min(sides[i], round(1.4 * SIDE * slant / zoom))
        x, y = (int(rng.integers(size - cut + 1)) for size in (photo.width, photo.height))
        patch = warp(photo.cut(x, y, cut, cut), math.degrees(angle), zoom, rng.random() < 0.5)
        room = int(cut * zoom / slant) - 4  # the upright square inside the turned patch
        side = max(MIN_SIDE, min(SIDE, room * 7 // 8 // 8 * 8))
        for _ in range(min(_CROPS, count - n * _CROPS)):
            x, y = (
                (size - room) // 2 + int(rng.integers(room - side + 1))
                for size in (patch.width, patch.height)
            )
            yield patch.cut(x, y, side, side)


def extract(method: Method, photos: Sequence[Picture], count: int, seed: Sequence[int]) -> Floats:
    """The signatures of `count` random crops."""
    return method.describe(crops(photos, count, np.random.default_rng(seed)))


def synthesize(real: Floats, count: int, seed: Sequence[int]) -> Floats:
    """Stand-ins for more signatures than there is time to extract from the same photos.

    Each is a real signature plus a part of the difference between two crops of some other patch,
    so they spread in the directions, and about as far, as further crops would.
    """
    rng = np.random.default_rng(seed)
    pair = rng.integers(len(real) // 2, size=count) * 2
    shift = (real[pair] - real[pair + 1]) * rng.uniform(0.3, 0.8, (count, 1)).astype(np.float32)
    return np.asarray(real[rng.integers(len(real), size=count)] + shift)
