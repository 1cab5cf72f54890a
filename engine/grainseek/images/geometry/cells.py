"""Which cells of a photo show its dominant surface, as a small convolutional network judges.

A picture is cut into about 768 square cells, each summed up in a few numbers. The network's state
is 16 numbers a cell, one vector. Each layer adds a 3 x 3 convolution of the state's positive part,
with its taps `GAPS` cells apart. tools/training/fit_cells.py fits it to made-up scenes.
"""

import math
from functools import cache
from importlib.resources import files

import numpy as np

from grainseek.images.picture import Array
from grainseek.runtime.arrays import Floats
from grainseek.runtime.simd import ahead, greatest, load, pointer, store
from grainseek_jit import inline, kernel

CHANNELS = 16
GAPS = (1, 2, 4, 8, 1, 6, 3, 2, 1)
TRAITS = 8
_CELLS = 768
_PAD = max(GAPS)
_f = np.float32


def cell_side(pixels: Array) -> int:
    return max(3, round(math.sqrt(pixels.shape[0] * pixels.shape[1] / _CELLS)))


def traits(pixels: Array) -> Floats:
    """(rows, columns, 16): each cell's `TRAITS`, then how they differ from the middle's.

    Pixels past the last whole cell are not looked at.
    """
    return _traits(pixels.reshape(len(pixels), -1), pixels.shape[1], cell_side(pixels))


def judged(pixels: Array) -> tuple[Floats, Floats]:
    """For each cell, the log odds that it shows only the dominant surface, and that it shows a
    studio's staging: a smooth backdrop, a shadow on that, or a caption's bar."""
    state = _run(traits(pixels), *_weights())
    return state[..., 0], state[..., 1]


@cache
def _weights() -> tuple[Floats, Floats]:
    with (files(__package__) / "cells.npz").open("rb") as file, np.load(file) as saved:
        return saved["taps"].astype(np.float32), saved["biases"].astype(np.float32)


@inline
def _split_row(row: Array, width: int, lumas: Floats, blues: Floats, reds: Floats) -> None:
    """Write a row's lumas, and add its chromas to those of the rows above."""
    if len(row) == width:
        for x in range(width):
            lumas[x] = row[x]
        return
    for x in range(width):
        r, g, b = _f(row[3 * x]), _f(row[3 * x + 1]), _f(row[3 * x + 2])
        lumas[x] = (r + g + g + b) * _f(0.25)
        blues[x] += b - r
        reds[x] += r + b - g - g


@kernel
def _traits(rows: Array, width: int, side: int) -> Floats:
    """Sums run down each column of pixels, which vectorizes, and only then across a cell."""
    down, across = len(rows) // side, width // side
    out = np.empty((down, across, CHANNELS), np.float32)
    lumas, sums = np.empty((2, width + 17), np.float32), np.empty((8, width + 16), np.float32)
    lumas[:], pitch = 0, width + 16
    _split_row(rows[0], width, lumas[1], sums[1], sums[2])
    for i in range(down):
        sums[:] = 0
        for y in range(i * side, (i + 1) * side):
            _split_row(rows[y], width, lumas[y % 2], sums[1], sums[2])
            lumas[y % 2, width] = lumas[y % 2, width - 1]
            here, above = pointer(lumas[y % 2]), pointer(lumas[1 - y % 2])
            for x in range(0, width, 16):
                at, v = ahead(pointer(sums), x), load(here, x, 16)
                dx, dy = load(here, x + 1, 16) - v, load(above, x, 16) - v
                dx, dy = greatest(dx, 0.0 - dx), greatest(dy, 0.0 - dy)
                store(at, 0, load(at, 0, 16) + v)
                store(at, 3 * pitch, load(at, 3 * pitch, 16) + v * v)
                store(at, 4 * pitch, load(at, 4 * pitch, 16) + dx)
                store(at, 5 * pitch, load(at, 5 * pitch, 16) + dy)
                store(at, 6 * pitch, greatest(load(at, 6 * pitch, 16), dx + dy))
                store(at, 7 * pitch, greatest(load(at, 7 * pitch, 16), v))
        for j in range(across):
            luma = blue = red = square = sideways = upward = steepest = top = _f(0)
            for x in range(j * side, (j + 1) * side):
                u = np.uint64(x)
                luma, blue, red = luma + sums[0, u], blue + sums[1, u], red + sums[2, u]
                square, sideways = square + sums[3, u], sideways + sums[4, u]
                upward += sums[5, u]
                steepest, top = max(steepest, sums[6, u]), max(top, sums[7, u])
            share = _f(1 / (side * side))
            luma, rough = luma * share, (sideways + upward) * share + _f(0.5)
            level, to = _f(1) / (luma + _f(16)), out[i, j]
            spread = np.sqrt(max(square * share - luma * luma, _f(0)) + _f(0.25))
            to[0], to[1] = _f(-2) * np.log(level * _f(128)), np.log(rough * level * _f(12))
            to[2], to[3] = np.log(spread / rough), np.log((steepest + _f(2)) / rough / _f(4))
            to[4] = _f(3) * np.log((top + _f(16)) * level)
            to[5], to[6] = _f(3) * blue * share * level, _f(4) * red * share * level
            to[7] = _f(2) * (sideways - upward) * share / rough
    middle = np.zeros(TRAITS, np.float32)
    for i in range(down // 4, down - down // 4):
        for j in range(across // 4, across - across // 4):
            for k in range(TRAITS):
                middle[k] += out[i, j, k]
    middle /= (down - down // 4 * 2) * (across - across // 4 * 2)
    for i in range(down):
        for j in range(across):
            for k in range(TRAITS):
                out[i, j, TRAITS + k] = _f(2) * (out[i, j, k] - middle[k])
    lumas[0, 0] = sums[0, 0] = 0  # a last use, so that the memory outlives the pointers
    return out


@kernel
def add_layer(
    inputs: Floats, floor: float, taps: Floats, bias: Floats, gap: int, out: Floats
) -> None:
    """Add to `out` the (3, 3, in, out) convolution of max(inputs, floor), which is 0 outside.

    Eight cells go together, so that each vector of taps is loaded once for eight products.
    """
    rows, columns, _ = inputs.shape
    padded = np.zeros((rows, columns + 2 * _PAD + 8, CHANNELS), np.float32)
    for y in range(rows):
        for x in range(columns):
            cell = load(pointer(inputs), (y * columns + x) * 16, 16)
            store(pointer(padded), (y * padded.shape[1] + _PAD + x) * 16, greatest(cell, floor))
    for y in range(rows):
        for x in range(0, columns, 8):
            a = b = c = d = e = f = g = h = load(pointer(bias), 0, 16)
            for tap in range(9):
                v, u = y + (tap // 3 - 1) * gap, _PAD + x + (tap % 3 - 1) * gap
                if not 0 <= v < rows:
                    continue
                at = ahead(pointer(padded), (v * padded.shape[1] + u) * 16)
                for k in range(16):
                    w = load(pointer(taps), (tap * 16 + k) * 16, 16)
                    a, b, c = a + w * at[k], b + w * at[k + 16], c + w * at[k + 32]
                    d, e, f = d + w * at[k + 48], e + w * at[k + 64], f + w * at[k + 80]
                    g, h = g + w * at[k + 96], h + w * at[k + 112]
            to = ahead(pointer(out), (y * columns + x) * 16)
            for n, vector in enumerate((a, b, c, d, e, f, g, h)):
                if x + n < columns:
                    store(to, 16 * n, load(to, 16 * n, 16) + vector)
    padded[0, 0, 0] = 0  # as in _traits


@kernel
def _run(traits: Floats, taps: Floats, biases: Floats) -> Floats:
    state = np.zeros_like(traits)
    for n, gap in enumerate(GAPS):
        add_layer(state if n else traits, 0.0 if n else -1e9, taps[n], biases[n], gap, state)
    return state
