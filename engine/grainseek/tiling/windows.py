"""Fitting many windows of one picture, which is transformed only once.

The transform runs strip by strip, because that of a large picture pays for fresh memory each time
and takes twice as long. A window takes its samples from every strip that it crosses.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grainseek.images import Picture
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats
from grainseek.runtime.memory import reuse_freed_memory
from grainseek.runtime.simd import ahead, load, pointer, store
from grainseek.runtime.threads import batched
from grainseek.transforms.maps import Maps
from grainseek_jit import kernel

Corners = NDArray[np.int64]  # (windows, 2): x and y, on the grid of every map

_STRIP_PIXELS = 520_000
_FIT_PIXELS = 8 * 128 * 128  # of the windows fitted in one call, which keeps their samples in cache


class Strip(NamedTuple):
    """The maps of the pixel columns from `left` on, which are good from `start` to `end`."""

    maps: list[Maps]
    left: int
    start: int
    end: int


def fit_windows(
    method: Method, picture: Picture, corners: Corners, width: int, height: int, halo: int
) -> Floats:
    """One signature a corner. `halo` is a multiple of the grid."""
    reuse_freed_memory()
    span = max(256, _STRIP_PIXELS // picture.height // 64 * 64) // halo * halo - 2 * halo
    if picture.width <= span + 2 * halo:
        span = picture.width
    signatures = np.empty((len(corners), method.width), np.float32)
    lefts, rights = corners[:, 0], corners[:, 0] + width
    held: list[Strip] = []
    for start in range(0, picture.width, span):
        end = min(start + span, picture.width)
        if not ((lefts < end) & (start < rights)).any():
            continue
        left = max(0, min(start - halo, (picture.width - 64) // halo * halo))
        maps = method.transform(np.ascontiguousarray(picture.pixels[None, :, left : end + halo]))
        whole = [Maps(np.ascontiguousarray(m.values), m.step) for m in maps]
        held = [*(s for s in held if s.end > start - width), Strip(whole, left, start, end)]
        ready = np.flatnonzero((start < rights) & (rights <= end))
        step = max(1, _FIT_PIXELS // (width * height))
        for some in batched(ready, step):
            samples = [_samples(held, m, corners[some], width, height) for m in range(len(maps))]
            signatures[some] = method.finish(method.fit(samples, picture.white_known))
    return signatures


def _samples(strips: list[Strip], which: int, corners: Corners, width: int, height: int) -> Floats:
    """What `Maps.window` and `Maps.samples` would give for each corner, on the whole picture."""
    last = strips[-1].maps[which]
    down, across = last.step
    shape = len(corners), last.values.shape[1], -(-height // down), -(-width // across)
    out = np.empty(shape, np.float32)
    for maps, left, start, end in strips:
        good = (start - left) // across, -(-(end - left) // across)
        _gather(maps[which].values, corners, left, down, across, *good, out)
    return out.reshape(*shape[:2], -1)


@kernel
def _gather(
    values: Floats,
    corners: Corners,
    left: int,
    down: int,
    across: int,
    start: int,
    end: int,
    out: Floats,
) -> None:
    """Copy what columns `start` to `end` of (1, bands, height, width) `values` hold of each window.

    A window's rows are a cache line or two, too short for NumPy's strided copy to be quick.
    """
    _, bands, height, width = values.shape
    _, _, rows, columns = out.shape
    for n in range(len(corners)):
        x, y = (corners[n, 0] - left) // across, corners[n, 1] // down
        first, last = max(0, start - x), min(columns, end - x)
        if last > first and (y + rows > height or x + last > width):
            raise ValueError("a map does not cover its picture")
        for band in range(bands if last > first else 0):
            for row in range(rows):
                source = ahead(pointer(values), (band * height + y + row) * width + x)
                to = ahead(pointer(out), ((n * bands + band) * rows + row) * columns)
                for i in range(first, last - 7, 8):
                    store(to, i, load(source, i, 8))
                for i in range(last - (last - first) % 8, last):
                    to[i] = source[i]
