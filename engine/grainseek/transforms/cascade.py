"""The scattering kernel: separable filters, computed only at the samples that are kept.

Memory layout. A row of pixels is cut into 8 strips, one a SIMD lane: vector i of a row holds
column i of every strip. Neighbors along a row are then neighboring vectors, so both filter
passes use whole aligned vectors at any subsampling, on a single image, with no transposes. What
lies past the end of a strip is the next lane's start, one shuffle away. Rows are padded to 64
pixels so that each strip halves three times. Borders are mirrored.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Floats
from grainseek.runtime.simd import (
    ahead,
    full,
    lane,
    load,
    pointer,
    slide_down,
    slide_up,
    sqrt,
    store,
)
from grainseek.transforms.morlet import POOL_RADII, WAVELET_RADII, pool_taps, wavelet_taps
from grainseek_jit import inline, kernel

WAVELETS, POOLS = wavelet_taps(), pool_taps()
HALO = max(WAVELET_RADII)


@inline
def _mirror(i: int, size: int) -> int:
    i %= 2 * size
    return i if i < size else 2 * size - 1 - i


@inline
def _pitch(width: int) -> int:
    """Floats from one row to the next: an odd number of cache lines, to spread over the sets."""
    return 16 * ((width + 1) // 2 | 1)


@inline
def _extend_rows(plane: Any, height: int, width: int, halo: int) -> None:
    pitch = _pitch(width)
    for t in range(halo):
        for i in range(0, pitch, 16):
            store(plane, (-1 - t) * pitch + i, load(plane, t * pitch + i, 16))
            store(plane, (height + t) * pitch + i, load(plane, (height - 1 - t) * pitch + i, 16))


@inline
def _extend_line(line: Any, width: int, halo: int, count: int) -> None:
    """Continue each strip into its neighbors, in `count` lines interleaved vector by vector."""
    for t in range(halo):
        for n in range(count):
            near = load(line, 8 * (t * count + n), 8)
            far = load(line, 8 * ((width - 1 - t) * count + n), 8)
            store(line, 8 * ((-1 - t) * count + n), slide_up(near, far))
            store(line, 8 * ((width + t) * count + n), slide_down(near, far))


@inline
def _wavelets(
    source: Any, height: int, width: int, octaves: int, line: Any, out: Any, gap: int
) -> None:
    """|psi * source| at 0, 45, 90 and 135 degrees, into four planes that lie `gap` apart."""
    radius, taps = WAVELET_RADII[octaves], ahead(pointer(WAVELETS), octaves * (HALO + 1) * 6)
    pitch, out_pitch = _pitch(width), _pitch(width >> octaves)
    for y in range(height >> octaves):
        for i in range(width):
            at = ahead(source, (y << octaves) * pitch + 8 * i)
            center = load(at, 0, 8)
            g, c, cd = center * taps[0], center * taps[1], center * taps[3]
            s = sd = full(-0.0, 8)
            for t in range(1, radius + 1):
                below, above = load(at, t * pitch, 8), load(at, -t * pitch, 8)
                even, odd = below + above, below - above
                g += even * taps[6 * t]
                c += even * taps[6 * t + 1]
                s += odd * taps[6 * t + 2]
                cd += even * taps[6 * t + 3]
                sd += odd * taps[6 * t + 4]
            store(line, 40 * i, g)
            store(line, 40 * i + 8, c)
            store(line, 40 * i + 16, s)
            store(line, 40 * i + 24, cd)
            store(line, 40 * i + 32, sd)
        _extend_line(line, width, radius, 5)
        for i in range(width >> octaves):
            # Each name is the vertical filter, then the horizontal one. Capitals are diagonal.
            at = ahead(line, 40 * (i << octaves))
            gg, gc = load(at, 0, 8) * taps[0], load(at, 0, 8) * taps[1]
            cg, sg = load(at, 8, 8) * taps[0], load(at, 16, 8) * taps[0]
            CC, SC = load(at, 24, 8) * taps[3], load(at, 32, 8) * taps[3]
            gs = CS = SS = full(-0.0, 8)
            for t in range(1, radius + 1):
                right, left = ahead(at, 40 * t), ahead(at, -40 * t)
                a, b = load(right, 0, 8), load(left, 0, 8)
                gg += (a + b) * taps[6 * t]
                gc += (a + b) * taps[6 * t + 1]
                gs += (a - b) * taps[6 * t + 2]
                cg += (load(right, 8, 8) + load(left, 8, 8)) * taps[6 * t]
                sg += (load(right, 16, 8) + load(left, 16, 8)) * taps[6 * t]
                a, b = load(right, 24, 8), load(left, 24, 8)
                CC += (a + b) * taps[6 * t + 3]
                CS += (a - b) * taps[6 * t + 4]
                a, b = load(right, 32, 8), load(left, 32, 8)
                SC += (a + b) * taps[6 * t + 3]
                SS += (a - b) * taps[6 * t + 4]
            CC -= gg * taps[5]
            to = y * out_pitch + 8 * i
            store(out, to, sqrt(gc * gc + gs * gs))
            store(out, to + gap, sqrt((CC - SS) * (CC - SS) + (SC + CS) * (SC + CS)))
            store(out, to + 2 * gap, sqrt(cg * cg + sg * sg))
            store(out, to + 3 * gap, sqrt((CC + SS) * (CC + SS) + (SC - CS) * (SC - CS)))


@inline
def _pool(
    source: Any, width: int, octaves: int, line: Any, out: Any, rows: int, columns: int
) -> None:
    """phi * source, subsampled, into an ordinary (rows, columns) map."""
    radius, taps = POOL_RADII[octaves], ahead(pointer(POOLS), octaves * POOLS.shape[1])
    pitch, strip = _pitch(width), width >> octaves
    for y in range(rows):
        for i in range(0, width, 2):
            at = ahead(source, (y << octaves) * pitch + 8 * i)
            pair = load(at, 0, 16) * taps[0]
            for t in range(1, radius + 1):
                pair += (load(at, t * pitch, 16) + load(at, -t * pitch, 16)) * taps[t]
            store(line, 8 * i, pair)
        _extend_line(line, width, radius, 1)
        for i in range(strip):
            at = ahead(line, 8 * (i << octaves))
            value = load(at, 0, 8) * taps[0]
            for t in range(1, radius + 1):
                value += (load(at, 8 * t, 8) + load(at, -8 * t, 8)) * taps[t]
            # Columns past the last spill into the next row, which is written later.
            for n in range(8):
                out[y * columns + n * strip + i] = lane(value, n)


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
    tall, wide = (height + 7) // 8 * 8, (width + 63) // 64 * 8

    # Four planes a depth, each with its halo. Depth d is never finer than level d - 1.
    starts, gaps = np.empty(4, np.int64), np.empty(4, np.int64)
    end = 40 * (wide + 2 * HALO + 2)
    for depth in range(4):
        level = max(depth - 1, 0)
        starts[depth] = end + HALO * _pitch(wide >> level)
        gaps[depth] = ((tall >> level) + 2 * HALO + 1) * _pitch(wide >> level)
        end += gaps[depth] * (4 if depth else 1)
    memory = np.empty(end + (tall + 1) * 8 * wide + 16, np.float32)
    base = pointer((memory.ctypes.data + 63) // 64 * 64)
    line, pooled = ahead(base, 40 * HALO), ahead(base, end)
    order = np.empty(8 * wide, np.uint32)
    for i in range(8 * wide):
        order[i] = _mirror(i % 8 * wide + i // 8, width)

    for n in range(len(images)):
        for y in range(tall):
            row = ahead(pointer(images), (n * height + _mirror(y, height)) * width)
            to = ahead(base, starts[0] + y * _pitch(wide))
            for i in range(8 * wide):
                to[i] = row[order[i]]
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
                _extend_rows(plane, h, w, WAVELET_RADII[3 - level])
                if pooling - level == 0:
                    _pool(plane, w, 0, line, pooled, rows, columns)
                elif pooling - level == 1:
                    _pool(plane, w, 1, line, pooled, rows, columns)
                elif pooling - level == 2:
                    _pool(plane, w, 2, line, pooled, rows, columns)
                else:
                    _pool(plane, w, 3, line, pooled, rows, columns)
                to = ahead(pointer(outs[out, 0]), (n * bands + band) * rows * columns)
                for i in range(rows * columns):
                    to[i] = pooled[i]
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
