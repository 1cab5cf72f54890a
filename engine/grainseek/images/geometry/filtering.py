"""The resampling kernel: one window, stretched over the source and applied along both axes.

Pillow's `resize` gives the same pixels to within rounding, in several times the time.
"""

from typing import Any

import numpy as np

from grainseek.images.picture import Array
from grainseek.runtime.simd import ahead, full, load, pointer, store
from grainseek_jit import inline, kernel

# A window is its values outward from the center, this many to a pixel.
_STEPS = 1024
_X = np.arange(3 * _STEPS) / _STEPS
LANCZOS = (np.sinc(_X) * np.sinc(_X / 3)).astype(np.float32)
BOX = np.ones(_STEPS // 2, np.float32)


def resampled(
    pixels: Array, window: Array, size: tuple[int, int], steps: tuple[float, float]
) -> Array:
    """uint8 or float32 pixels of up to four bands, at (width, height), clipped to 0 to 255.

    Each new pixel covers `steps` old ones, across and down.
    """
    out = np.empty((size[1], size[0], *pixels.shape[2:]), pixels.dtype)
    rows, to = np.ascontiguousarray(pixels).reshape(len(pixels), -1), out.reshape(len(out), -1)
    across = _taps(window, pixels.shape[1], size[0], steps[0])
    down = _taps(window, len(pixels), size[1], steps[1])
    _resample(rows, *across, *down, np.float32(0.5 if pixels.dtype == np.uint8 else 0), to)
    return out


def _taps(window: Array, old: int, new: int, step: float) -> tuple[Array, Array]:
    """For each new pixel, its first old pixel and the weights from there on."""
    count = min(int(2 * max(step, 1) * len(window) / _STEPS) + 1, old)
    starts, weights = np.empty(new, np.int64), np.empty((new, count), np.float32)
    _weigh(window, old, float(step), starts, weights)
    return starts, weights


@kernel
def _weigh(window: Array, old: int, step: float, starts: Array, weights: Array) -> None:
    count, fineness = weights.shape[1], _STEPS / max(step, 1.0)
    for i in range(len(starts)):
        center, mass = (i + 0.5) * step - 0.5, 0.0
        starts[i] = max(min(int(center - len(window) / fineness + 1), old - count), 0)
        for t in range(count):
            at = int(abs(starts[i] + t - center) * fineness + 0.5)
            weights[i, t] = window[at] if at < len(window) else 0
            mass += weights[i, t]
        for t in range(count):
            weights[i, t] /= mass


@inline
def _sum_rows(rows: Array, first: int, weights: Array, line: Any) -> None:
    """Two rows at a time, which halves the passes over the line."""
    row, weight = rows[first], weights[0] * np.float32(len(weights) % 2)
    for x in range(len(row)):
        line[x] = weight * np.float32(row[x])
    for t in range(len(weights) % 2, len(weights), 2):
        row, below, weight, other = rows[first + t], rows[first + t + 1], weights[t], weights[t + 1]
        for x in range(len(row)):
            line[x] += weight * np.float32(row[x]) + other * np.float32(below[x])


@kernel
def _resample(
    rows: Array, lefts: Array, across: Array, tops: Array, down: Array, half: Any, out: Array
) -> None:
    """Rows are summed into a line, then its pixels into another. A vector holds one pixel's bands.

    Its spare lanes spill onto the next pixel, which is written later. Four lines go together, so
    that each weight is loaded once for four sums that do not wait for each other.
    """
    bands, old, new = out.shape[1] // len(lefts), rows.shape[1] + 4, out.shape[1] + 4
    memory = np.zeros(4 * (old + new), np.float32)
    lines, sums = pointer(memory), pointer(memory[4 * old :])
    for y in range(0, len(out), 4):
        count = min(4, len(out) - y)
        for n in range(count):
            _sum_rows(rows, tops[y + n], down[y + n], ahead(lines, n * old))
        for x in range(len(lefts)):
            a = b = c = d = full(0.0, 4)
            for t in range(across.shape[1]):
                at, weight = ahead(lines, (lefts[x] + t) * bands), across[x, t]
                a, b = a + load(at, 0, 4) * weight, b + load(at, old, 4) * weight
                c, d = c + load(at, 2 * old, 4) * weight, d + load(at, 3 * old, 4) * weight
            for n, pixel in enumerate((a, b, c, d)):
                store(sums, n * new + x * bands, pixel)
        for n in range(count):
            to, line = out[y + n], ahead(sums, n * new)
            for x in range(len(to)):
                to[x] = min(max(line[x], np.float32(0)), np.float32(255)) + half
    memory[0] = 0  # a last use, so that the memory outlives the pointers into it
