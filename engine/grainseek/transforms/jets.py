"""Smoothed planes and their first two derivatives, all sampled at every second pixel.

Each filter runs down the columns into a line whose ends are mirrored, then along that line.
Coarser scales spread the same taps further apart, so that every map shares one grid.
"""

from typing import Any

import numpy as np

from grainseek.runtime.arrays import Floats
from grainseek.transforms.maps import Maps
from grainseek_jit import inline, kernel

SCALES = 4
_REACH = 2  # what is not valid has been filled by mirroring, so little edge is left to feel
_f = np.float32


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
    chromas = np.zeros((2, *lumas.shape), np.float32)
    if pixels.ndim == 4:
        _chromas(pixels.reshape(-1), lumas.reshape(-1), *chromas.reshape(2, -1))
    for band, planes in enumerate((np.ascontiguousarray(lumas), *chromas)):
        _smooth_and_detail(planes, band, out)
    return Maps(out, (2, 2), _REACH)


def _halved(planes: Floats, bands: int) -> Floats:
    n, height, width = planes.shape
    return np.empty((n, bands, (height + 1) // 2, (width + 1) // 2), np.float32)


@inline
def _row(plane: Floats, y: int) -> Floats:
    row: Floats = plane[-1 - y if y < 0 else min(y, 2 * len(plane) - 1 - y)]
    return row


@inline
def _mirror_ends(line: Floats, width: int, halo: int) -> None:
    for x in range(halo):
        line[halo - 1 - x] = line[halo + x]
        line[halo + width + x] = line[halo + width - 1 - x]


@inline
def _blur(plane: Floats, gap: int, step: int, line: Floats, out: Floats) -> None:
    """The binomial filter 1 4 6 4 1, with taps `gap` apart, at every `step`-th pixel."""
    width = plane.shape[1]
    inner, b, c, d, e = (
        line[2 * gap :],
        line[gap:],
        line[2 * gap :],
        line[3 * gap :],
        line[4 * gap :],
    )
    for y in range(len(out)):
        at, row = y * step, out[y]
        p, q, r = _row(plane, at - 2 * gap), _row(plane, at - gap), plane[at]
        s, t = _row(plane, at + gap), _row(plane, at + 2 * gap)
        for x in range(width):
            inner[x] = p[x] + t[x] + _f(4) * (q[x] + s[x]) + _f(6) * r[x]
        _mirror_ends(line, width, 2 * gap)
        for x in range(len(row)):
            i = np.uint64(x * step)
            row[x] = (line[i] + e[i] + _f(4) * (b[i] + d[i]) + _f(6) * c[i]) * _f(1 / 256)


@inline
def _derivatives(plane: Floats, gap: int, step: int, lines: Floats, out: Floats) -> None:
    """Five 3x3 stencils, shaped to respond alike in every direction and about equally strongly."""
    width = plane.shape[1]
    sums, mids, rises = lines[0], lines[1], lines[2]
    s1, m1, r1 = sums[gap:], mids[gap:], rises[gap:]
    s2, m2, r2 = sums[2 * gap :], mids[2 * gap :], rises[2 * gap :]
    for y in range(out.shape[1]):
        up, row, down = _row(plane, y * step - gap), plane[y * step], _row(plane, y * step + gap)
        for x in range(width):
            s1[x], m1[x], r1[x] = up[x] + down[x], row[x], down[x] - up[x]
        for line in range(3):
            _mirror_ends(lines[line], width, gap)
        dx, dy, laplacian, plus, cross = out[0, y], out[1, y], out[2, y], out[3, y], out[4, y]
        # Two loops, so that each has few enough arrays for LLVM to vectorize it.
        for x in range(len(dx)):
            i = np.uint64(x * step)
            sides = mids[i] + m2[i]
            dx[x] = _f(3 / 16) * (s2[i] - sums[i]) + _f(10 / 16) * (m2[i] - mids[i])
            laplacian[x] = (_f(4) * (s1[i] + sides) + sums[i] + s2[i] - _f(20) * m1[i]) * _f(1 / 8)
            plus[x] = _f(0.75) * (sides - s1[i])
        for x in range(len(dx)):
            i = np.uint64(x * step)
            dy[x] = _f(3 / 16) * (rises[i] + r2[i]) + _f(10 / 16) * r1[i]
            cross[x] = _f(0.45) * (r2[i] - rises[i])


@kernel
def _jets(planes: Floats, out: Floats) -> None:
    lines = np.empty((3, planes.shape[2] + 16), np.float32)
    coarser = np.empty((2, out.shape[2], out.shape[3]), np.float32)
    for n in range(len(planes)):
        _derivatives(planes[n], 1, 2, lines, out[n, :5])
        plane = out[n, 5 * SCALES]
        _blur(planes[n], 1, 2, lines[0], plane)
        for scale in range(1, SCALES):
            gap = 1 << (scale - 1)
            _derivatives(plane, gap, 1, lines, out[n, 5 * scale : 5 * scale + 5])
            if scale + 1 < SCALES:
                _blur(plane, gap, 1, lines[0], coarser[scale % 2])
                plane = coarser[scale % 2]


@kernel
def _chromas(rgb: Any, lumas: Floats, blues: Floats, reds: Floats) -> None:
    for i in range(len(lumas)):
        blues[i], reds[i] = _f(rgb[3 * i + 2]) - lumas[i], _f(rgb[3 * i]) - lumas[i]


@kernel
def _smooth_and_detail(planes: Floats, band: int, out: Floats) -> None:
    line = np.empty(planes.shape[2] + 16, np.float32)
    for n in range(len(planes)):
        _blur(planes[n], 1, 2, line, out[n, band])
        _blur(out[n, band], 1, 1, line, out[n, 3 + band])
        smooth, detail = out[n, band].reshape(-1), out[n, 3 + band].reshape(-1)
        for i in range(len(detail)):
            detail[i] = smooth[i] - detail[i]
