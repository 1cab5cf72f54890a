"""Smoothed planes and their first two derivatives, all sampled at every second pixel.

Each filter runs down the columns into a line whose ends are mirrored, then along that line.
Coarser scales spread the same taps further apart, so that every map shares one grid.
"""

from typing import Any

import numpy as np

from grainseek.runtime.arrays import Floats
from grainseek.runtime.simd import ahead, evens, full, load, load_some, pointer, store, store_some
from grainseek.transforms.maps import Maps
from grainseek_jit import inline, kernel

SCALES = 4
_REACH = 2  # what is not valid has been filled by mirroring, so little edge is left to feel
_SPARE = 64  # floats around a line, for its mirrored ends and for a last vector


def jets(planes: Floats) -> Maps:
    """21 maps of (n, height, width) planes: five at each scale, then the smoothed plane.

    The five are the slopes along x and y, the Laplacian, and the two parts of the Hessian that
    turn with the image (xx - yy, 2 xy). The scales' deviations are about 0.7, 1.7, 3.6 and 7 px.
    """
    out = _halved(planes, 5 * SCALES + 1)
    _jets(np.ascontiguousarray(planes), out)
    return Maps(out, (2, 2), _REACH)


def opponents(pixels: Any, lumas: Floats) -> Maps:
    """Luma, blue less luma and red less luma, smoothed; then the finest detail of those three."""
    out = _halved(lumas, 6)
    colors = pixels.reshape(len(pixels), -1) if pixels.ndim == 4 else None
    _opponents(colors, np.ascontiguousarray(lumas), out)
    return Maps(out, (2, 2), _REACH)


def _halved(planes: Floats, bands: int) -> Floats:
    n, height, width = planes.shape
    return np.empty((n, bands, (height + 1) // 2, (width + 1) // 2), np.float32)


@inline
def _some(plane: Any, height: int, width: int, y: int, x: int) -> Any:
    """16 pixels of row y, mirrored at the top and bottom."""
    y = -1 - y if y < 0 else min(y, 2 * height - 1 - y)
    return load_some(plane, y * width + x, width - x, full(0.0, 16))


@inline
def _every(step: int, line: Any, start: int) -> Any:
    first = load(line, start, 16)
    return first if step == 1 else evens(first, load(line, start + 16, 16))


@inline
def _mirror_ends(line: Any, width: int, halo: int) -> None:
    for x in range(halo):
        line[-1 - x], line[width + x] = line[x], line[width - 1 - x]


@inline
def _blur(plane: Any, height: int, width: int, gap: int, step: int, line: Any, out: Any) -> None:
    """The binomial filter 1 4 6 4 1, with taps `gap` apart, at every `step`-th pixel."""
    columns = (width + step - 1) // step
    for y in range(0, height, step):
        for x in range(0, width, 16):
            p, q = (
                _some(plane, height, width, y - 2 * gap, x),
                _some(plane, height, width, y - gap, x),
            )
            s, t = (
                _some(plane, height, width, y + gap, x),
                _some(plane, height, width, y + 2 * gap, x),
            )
            store(line, x, p + t + (q + s) * 4 + _some(plane, height, width, y, x) * 6)
        _mirror_ends(line, width, 2 * gap)
        for x in range(0, columns, 16):
            at = x * step
            far = _every(step, line, at - 2 * gap) + _every(step, line, at + 2 * gap)
            near = _every(step, line, at - gap) + _every(step, line, at + gap)
            blurred = (far + near * 4 + _every(step, line, at) * 6) * (1 / 256)
            store_some(out, y // step * columns + x, columns - x, blurred)


@inline
def _derivatives(
    plane: Any, height: int, width: int, gap: int, step: int, line: Any, out: Any
) -> None:
    """Five 3x3 stencils, shaped to respond alike in every direction and about equally strongly."""
    columns = (width + step - 1) // step
    size = (height + step - 1) // step * columns
    sums, mids, rises = line, ahead(line, width + _SPARE), ahead(line, 2 * (width + _SPARE))
    for y in range(0, height, step):
        for x in range(0, width, 16):
            up, down = (
                _some(plane, height, width, y - gap, x),
                _some(plane, height, width, y + gap, x),
            )
            store(sums, x, up + down)
            store(mids, x, _some(plane, height, width, y, x))
            store(rises, x, down - up)
        for one in (sums, mids, rises):
            _mirror_ends(one, width, gap)
        for x in range(0, columns, 16):
            at, to = x * step, y // step * columns + x
            s0, s1, s2 = _three(step, sums, at, gap)
            m0, m1, m2 = _three(step, mids, at, gap)
            r0, r1, r2 = _three(step, rises, at, gap)
            dx, dy = (
                (s2 - s0) * (3 / 16) + (m2 - m0) * (10 / 16),
                (r0 + r2) * (3 / 16) + r1 * (10 / 16),
            )
            laplacian = ((s1 + m0 + m2) * 4 + s0 + s2 - m1 * 20) * (1 / 8)
            plus, cross = (m0 + m2 - s1) * 0.75, (r2 - r0) * 0.45
            for band, value in enumerate((dx, dy, laplacian, plus, cross)):
                store_some(out, band * size + to, columns - x, value)


@inline
def _three(step: int, line: Any, at: int, gap: int) -> Any:
    return _every(step, line, at - gap), _every(step, line, at), _every(step, line, at + gap)


@kernel
def _jets(planes: Floats, out: Floats) -> None:
    (images, height, width), (_, _, rows, columns) = planes.shape, out.shape
    lines = np.zeros(3 * (width + _SPARE) + _SPARE, np.float32)
    coarser, line = np.empty((2, rows, columns), np.float32), pointer(lines[_SPARE:])
    for n in range(images):
        plane = pointer(out[n, 5 * SCALES])
        _derivatives(pointer(planes[n]), height, width, 1, 2, line, pointer(out[n]))
        _blur(pointer(planes[n]), height, width, 1, 2, line, plane)
        for scale in range(1, SCALES):
            gap = 1 << (scale - 1)
            _derivatives(plane, rows, columns, gap, 1, line, pointer(out[n, 5 * scale]))
            if scale + 1 < SCALES:
                _blur(plane, rows, columns, gap, 1, line, pointer(coarser[scale % 2]))
                plane = pointer(coarser[scale % 2])
    lines[0] = coarser[0, 0, 0] = 0  # a last use, so that the memory outlives the pointers into it


@kernel
def _opponents(colors: Any, lumas: Floats, out: Floats) -> None:
    """`colors` is each image's flat RGB, or None for gray ones."""
    (images, height, width), (_, _, rows, columns) = lumas.shape, out.shape
    lines, chromas = (
        np.zeros(width + 2 * _SPARE, np.float32),
        np.zeros((2, height * width), np.float32),
    )
    line, blues, reds = pointer(lines[_SPARE:]), chromas[0], chromas[1]
    for n in range(images):
        luma = pointer(lumas[n])
        if colors is not None:
            rgb = colors[n]
            for i in range(height * width):
                blues[i] = np.float32(rgb[3 * i + 2]) - luma[i]
                reds[i] = np.float32(rgb[3 * i]) - luma[i]
        for band, plane in enumerate((luma, pointer(blues), pointer(reds))):
            smooth, detail = pointer(out[n, band]), pointer(out[n, 3 + band])
            _blur(plane, height, width, 1, 2, line, smooth)
            _blur(smooth, rows, columns, 1, 1, line, detail)
            for i in range(rows * columns):
                detail[i] = smooth[i] - detail[i]
    lines[0] = chromas[0, 0] = 0  # as in _jets
