"""The scattering kernel: separable filters, computed only at the samples that are kept.

Memory layout. An image is cut into blocks, 8 across and one a SIMD lane: vector (y, i) holds pixel
(y, i) of each. Neighboring pixels are then neighboring vectors, so both filter passes use whole
aligned vectors at any subsampling, on a single image, with no transposes. What lies past the edge
of a block is in another lane, one shuffle away. Images are padded to multiples of 64 x 16 pixels,
so that each block halves three times. Borders are mirrored.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Floats
from grainseek.runtime.simd import (
    LANES,
    ahead,
    full,
    lane,
    load,
    pointer,
    slide_down,
    slide_up,
    sqrt,
    store,
    store_some,
)
from grainseek.transforms.morlet import POOL_RADII, WAVELET_RADII, pool_taps, wavelet_taps
from grainseek_jit import inline, kernel

WAVELETS, POOLS = wavelet_taps(), pool_taps()
HALO = max(WAVELET_RADII)
_STACKED = LANES // 8  # blocks from top to bottom
_FIVE = 5 * LANES  # floats a pixel in a line, which holds five vertical filters


@inline
def _mirror(i: int, size: int) -> int:
    i %= 2 * size
    return i if i < size else 2 * size - 1 - i


@inline
def _pitch(width: int) -> int:
    """Floats from one row to the next: an odd number of cache lines, to spread over the sets."""
    return 16 * ((LANES * width + 15) // 16 | 1)


@inline
def _extend_rows(plane: Any, height: int, width: int, halo: int) -> None:
    """Continue each block into the one above or below it."""
    pitch = _pitch(width)
    for t in range(halo):
        for i in range(0, LANES * width, LANES):
            near = load(plane, t * pitch + i, LANES)
            far = load(plane, (height - 1 - t) * pitch + i, LANES)
            store(plane, (-1 - t) * pitch + i, slide_up(near, far, 8, LANES))
            store(plane, (height + t) * pitch + i, slide_down(near, far, 8, LANES))


@inline
def _extend_line(line: Any, width: int, halo: int, count: int) -> None:
    """Continue each block into those beside it, in `count` lines interleaved vector by vector."""
    for t in range(halo):
        for n in range(count):
            near = load(line, LANES * (t * count + n), LANES)
            far = load(line, LANES * ((width - 1 - t) * count + n), LANES)
            store(line, LANES * ((-1 - t) * count + n), slide_up(near, far, 1, 8))
            store(line, LANES * ((width + t) * count + n), slide_down(near, far, 1, 8))


@inline
def _wavelets(
    source: Any, height: int, width: int, octaves: int, line: Any, out: Any, gap: int
) -> None:
    """|psi * source| at 0, 45, 90 and 135 degrees, into four planes that lie `gap` apart."""
    radius, taps = WAVELET_RADII[octaves], ahead(pointer(WAVELETS), octaves * (HALO + 1) * 6)
    pitch, out_pitch = _pitch(width), _pitch(width >> octaves)
    for y in range(height >> octaves):
        for i in range(width):
            at = ahead(source, (y << octaves) * pitch + LANES * i)
            center = load(at, 0, LANES)
            g, c, cd = center * taps[0], center * taps[1], center * taps[3]
            s = sd = full(-0.0, LANES)
            for t in range(1, radius + 1):
                below, above = load(at, t * pitch, LANES), load(at, -t * pitch, LANES)
                even, odd = below + above, below - above
                g += even * taps[6 * t]
                c += even * taps[6 * t + 1]
                s += odd * taps[6 * t + 2]
                cd += even * taps[6 * t + 3]
                sd += odd * taps[6 * t + 4]
            store(line, _FIVE * i, g)
            store(line, _FIVE * i + LANES, c)
            store(line, _FIVE * i + 2 * LANES, s)
            store(line, _FIVE * i + 3 * LANES, cd)
            store(line, _FIVE * i + 4 * LANES, sd)
        _extend_line(line, width, radius, 5)
        for i in range(width >> octaves):
            # Each name is the vertical filter, then the horizontal one. Capitals are diagonal.
            at = ahead(line, _FIVE * (i << octaves))
            gg, gc = load(at, 0, LANES) * taps[0], load(at, 0, LANES) * taps[1]
            cg, sg = load(at, LANES, LANES) * taps[0], load(at, 2 * LANES, LANES) * taps[0]
            CC, SC = load(at, 3 * LANES, LANES) * taps[3], load(at, 4 * LANES, LANES) * taps[3]
            gs = CS = SS = full(-0.0, LANES)
            for t in range(1, radius + 1):
                right, left = ahead(at, _FIVE * t), ahead(at, -_FIVE * t)
                a, b = load(right, 0, LANES), load(left, 0, LANES)
                gg += (a + b) * taps[6 * t]
                gc += (a + b) * taps[6 * t + 1]
                gs += (a - b) * taps[6 * t + 2]
                cg += (load(right, LANES, LANES) + load(left, LANES, LANES)) * taps[6 * t]
                sg += (load(right, 2 * LANES, LANES) + load(left, 2 * LANES, LANES)) * taps[6 * t]
                a, b = load(right, 3 * LANES, LANES), load(left, 3 * LANES, LANES)
                CC += (a + b) * taps[6 * t + 3]
                CS += (a - b) * taps[6 * t + 4]
                a, b = load(right, 4 * LANES, LANES), load(left, 4 * LANES, LANES)
                SC += (a + b) * taps[6 * t + 3]
                SS += (a - b) * taps[6 * t + 4]
            CC -= gg * taps[5]
            to = y * out_pitch + LANES * i
            store(out, to, sqrt(gc * gc + gs * gs))
            store(out, to + gap, sqrt((CC - SS) * (CC - SS) + (SC + CS) * (SC + CS)))
            store(out, to + 2 * gap, sqrt(cg * cg + sg * sg))
            store(out, to + 3 * gap, sqrt((CC + SS) * (CC + SS) + (SC - CS) * (SC - CS)))


@inline
def _pool(source: Any, height: int, width: int, octaves: int, line: Any, out: Any) -> None:
    """phi * source, subsampled, into an ordinary map of the padded image."""
    radius, taps = POOL_RADII[octaves], ahead(pointer(POOLS), octaves * POOLS.shape[1])
    pitch, rows, columns = _pitch(width), height >> octaves, width >> octaves
    for y in range(rows):
        for i in range(width):
            at = ahead(source, (y << octaves) * pitch + LANES * i)
            value = load(at, 0, LANES) * taps[0]
            for t in range(1, radius + 1):
                value += (load(at, t * pitch, LANES) + load(at, -t * pitch, LANES)) * taps[t]
            store(line, LANES * i, value)
        _extend_line(line, width, radius, 1)
        for i in range(columns):
            at = ahead(line, LANES * (i << octaves))
            value = load(at, 0, LANES) * taps[0]
            for t in range(1, radius + 1):
                value += (load(at, LANES * t, LANES) + load(at, -LANES * t, LANES)) * taps[t]
            for n in range(LANES):
                out[(8 * (n // 8 * rows + y) + n % 8) * columns + i] = lane(value, n)


@kernel
def cascade(images: Floats, steps: NDArray[np.int64], outs: NDArray[np.int64]) -> None:
    """Scatter (n, height, width) `images` into (n, bands, rows, columns) arrays.

    `outs` has a line for each array: its address, bands, rows, columns, and octaves of pooling.
    `steps` walks the tree of paths depth first. Each is (depth, orientation, level, octaves, out,
    band): take that orientation's plane at that depth, sampled every 2**level pixels, and filter
    it with the wavelets that many octaves coarser or, if `octaves` is -1, pool it into that band
    of that array. A plane is pooled before it is filtered.
    """
    _, height, width = images.shape
    tall, wide = (height + 15) // 16 * 16 // _STACKED, (width + 63) // 64 * 8  # of a block

    # Four planes a depth, each with its halo. Depth d is never finer than level d - 1.
    starts, gaps = np.empty(4, np.int64), np.empty(4, np.int64)
    end = _FIVE * (wide + 2 * HALO)
    for depth in range(4):
        level = max(depth - 1, 0)
        halo = WAVELET_RADII[3 - level]
        starts[depth] = end + halo * _pitch(wide >> level)
        gaps[depth] = ((tall >> level) + 2 * halo + 1) * _pitch(wide >> level)
        end += gaps[depth] * (4 if depth else 1)
    memory = np.empty(end + LANES * tall * wide + 32, np.float32)
    base = pointer((memory.ctypes.data + 63) // 64 * 64)
    line, pooled = ahead(base, _FIVE * HALO), ahead(base, end)
    order = np.empty(8 * wide, np.uint32)
    for i in range(8 * wide):
        order[i] = _mirror(i % 8 * wide + i // 8, width)

    for n in range(len(images)):
        for y in range(_STACKED * tall):
            row = ahead(pointer(images), (n * height + _mirror(y, height)) * width)
            to = ahead(base, starts[0] + y % tall * _pitch(wide) + y // tall * 8)
            for i in range(wide):
                for strip in range(8):
                    to[LANES * i + strip] = row[order[8 * i + strip]]
        for step in range(len(steps)):
            depth, orientation, level = steps[step, 0], steps[step, 1], steps[step, 2]
            octaves, out, band = steps[step, 3], steps[step, 4], steps[step, 5]
            plane = ahead(base, starts[depth] + orientation * gaps[depth])
            h, w = tall >> level, wide >> level
            # Each branch passes a constant, so that its loops over the taps unroll.
            if octaves < 0:
                bands, rows, columns, pooling = (
                    outs[out, 1],
                    outs[out, 2],
                    outs[out, 3],
                    outs[out, 4],
                )
                if out == 0:  # the first array pools every plane, before any other
                    _extend_rows(plane, h, w, WAVELET_RADII[3 - level])
                if pooling - level == 0:
                    _pool(plane, h, w, 0, line, pooled)
                elif pooling - level == 1:
                    _pool(plane, h, w, 1, line, pooled)
                elif pooling - level == 2:
                    _pool(plane, h, w, 2, line, pooled)
                else:
                    _pool(plane, h, w, 3, line, pooled)
                to = ahead(pointer(outs[out, 0]), (n * bands + band) * rows * columns)
                for y in range(rows):
                    for i in range(0, columns, 16):
                        some = load(pooled, y * (8 * wide >> pooling) + i, 16)
                        store_some(to, y * columns + i, columns - i, some)
                continue
            to, gap = ahead(base, starts[depth + 1]), gaps[depth + 1]
            if octaves == 0:
                _wavelets(plane, h, w, 0, line, to, gap)
            elif octaves == 1:
                _wavelets(plane, h, w, 1, line, to, gap)
            elif octaves == 2:
                _wavelets(plane, h, w, 2, line, to, gap)
            else:
                _wavelets(plane, h, w, 3, line, to, gap)
    memory[0] = 0  # a last use, so that the memory outlives the pointers into it
