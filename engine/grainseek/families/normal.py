"""Normal distributions: fitted with a full covariance, and compared under a shared one."""

import math
from functools import cache
from typing import Any

import numpy as np

from grainseek.families.block import Block, distance_routine, embedding_routine
from grainseek.families.euclidean import scaled, squares
from grainseek.runtime.arrays import Doubles, Floats
from grainseek.runtime.simd import LANES, ahead, full, load, load_some, pointer, store, total
from grainseek_jit import inline, kernel

_RUN = 384  # samples summed in float32 at a time; 21 such rows fit the first-level cache
_PITCH = _RUN + 16
_CONDITION = 1e5


@kernel
def moments(samples: Floats, count: int) -> tuple[Doubles, Doubles]:
    """The mean (n, d) and covariance (n, d, d) of the first `count` of (n, d, any) samples.

    Each run is copied, less the first run's mean, and multiplied out three rows by three.
    """
    images, d, length = samples.shape
    padded = (d + 2) // 3 * 3
    means, products = np.zeros((images, d)), np.zeros((images, padded, padded))
    memory, origin = np.zeros(padded * _PITCH + 16, np.float32), np.empty(d, np.float32)
    run = pointer((memory.ctypes.data + 63) // 64 * 64)
    for n in range(images):
        sums = products[n]
        for start in range(0, count, _RUN):
            size = min(_RUN, count - start)
            for i in range(d):
                row = ahead(pointer(samples), (n * d + i) * length + start)
                if start == 0:
                    first = full(0.0, 16)
                    for t in range(0, size, 16):
                        first += load_some(row, t, size - t, full(0.0, 16))
                    origin[i] = total(first) / size
                shift, first = full(origin[i], 16), full(0.0, 16)
                for t in range(0, size, 16):
                    x = load_some(row, t, size - t, shift) - shift
                    first += x
                    store(run, i * _PITCH + t, x)
                means[n, i] += total(first) / count
            for i in range(0, d, 3):
                for j in range(i, d, 3):
                    a, b = ahead(run, i * _PITCH), ahead(run, j * _PITCH)
                    p0 = p1 = p2 = q0 = q1 = q2 = r0 = r1 = r2 = full(0.0, LANES)
                    for t in range(0, size, LANES):
                        p, u = load(a, t, LANES), load(b, t, LANES)
                        q, v = load(a, t + _PITCH, LANES), load(b, t + _PITCH, LANES)
                        r, w = load(a, t + 2 * _PITCH, LANES), load(b, t + 2 * _PITCH, LANES)
                        p0, p1, p2 = p0 + p * u, p1 + p * v, p2 + p * w
                        q0, q1, q2 = q0 + q * u, q1 + q * v, q2 + q * w
                        r0, r1, r2 = r0 + r * u, r1 + r * v, r2 + r * w
                    for k, vector in enumerate((p0, p1, p2, q0, q1, q2, r0, r1, r2)):
                        sums[i + k // 3, j + k % 3] += total(vector)
        for i in range(d):
            for j in range(i, d):
                sums[i, j] = sums[j, i] = sums[i, j] / count - means[n, i] * means[n, j]
        for i in range(d):
            means[n, i] += origin[i]
    memory[0] = 0  # a last use, so that the memory outlives the pointer into it
    return means, products[:, :d, :d]


def log_covariance(covariances: Doubles, ridge: float) -> Floats:
    """The upper triangle of each matrix's logarithm, after adding `ridge` to its diagonal.

    In these coordinates any numbers are a covariance, and equal steps are about equally unlikely.
    The ridge is at least the trace over `_CONDITION`, below which there is only rounding.
    """
    n, d, _ = covariances.shape
    out = np.empty((n, d * (d + 1) // 2), np.float32)
    memory = np.empty(16 * (out.shape[1] + d), np.float32)
    _logarithms(np.ascontiguousarray(covariances), ridge, _fractions(), memory, out)
    return out


@cache
def _fractions() -> Floats:
    """16 shifts s, 16 weights w, and c: ln x = c - sum of w / (x + s), from 1 to `_CONDITION`."""
    shifts, x = np.geomspace(0.2, 5 * _CONDITION, 16), np.geomspace(0.8, 1.2 * _CONDITION, 200)
    terms = np.column_stack([-shifts / (x[:, None] + shifts), np.ones(len(x))])
    *weights, constant = np.linalg.lstsq(terms, np.log(x))[0]
    return np.array([*shifts, *(weights * shifts), constant], np.float32)


@kernel
def _logarithms(
    matrices: Doubles, ridge: float, fractions: Floats, memory: Floats, out: Floats
) -> None:
    """The sum of `_fractions` with a matrix for x, which needs inverses but no eigenvectors.

    Each lane holds the upper triangle under one shift. Sweeping every pivot negates and inverts it.
    """
    d, size = matrices.shape[1], out.shape[1]
    triangle, column = pointer(memory), ahead(pointer(memory), 16 * size)
    shifts, weights = load(pointer(fractions), 0, 16), load(pointer(fractions), 16, 16)
    for n in range(len(matrices)):
        unit, at = 0.0, 0
        for i in range(d):
            unit += matrices[n, i, i]
        unit = max(ridge, unit / _CONDITION)
        for i in range(d):
            store(triangle, at, shifts + (matrices[n, i, i] / unit + 1))
            for j in range(i + 1, d):
                store(triangle, at + 16 * (j - i), full(matrices[n, i, j] / unit, 16))
            at += 16 * (d - i)
        for p in range(d):
            for i in range(d):
                store(column, 16 * i, load(triangle, 16 * _place(i, p, d), 16))
            over, row = 1.0 / load(column, 16 * p, 16), triangle
            for i in range(d):
                factor = load(column, 16 * i, 16) * over
                for j in range(16 * i, 16 * d, 16):
                    store(row, j, load(row, j, 16) - factor * load(column, j, 16))
                row = ahead(row, 16 * (d - i - 1))
            for i in range(d):
                store(triangle, 16 * _place(i, p, d), load(column, 16 * i, 16) * over)
            store(triangle, 16 * _place(p, p, d), 0.0 - over)
        for k in range(size):
            out[n, k] = total(load(triangle, 16 * k, 16) * weights)
        for i in range(d):
            out[n, _place(i, i, d)] += fractions[32] + math.log(unit)


@inline
def _place(i: int, j: int, d: int) -> int:
    """Of element (i, j) or its mirror image, in an upper triangle laid out row by row."""
    i, j = min(i, j), max(i, j)
    return i * (2 * d - i - 1) // 2 + j


def whitened(width: int, weight: float = 1.0) -> Block:
    """The mean of a normal whose covariance is the identity. The KLD is |mean1 - mean2|**2 / 2."""
    return Block(width, width, _add_whitened, scaled, np.full(1, weight / 2, np.float32))


@distance_routine
def _add_whitened(
    weights: Any, width: int, query: Any, rows: Any, count: int, offset: int, out: Any
) -> None:
    for j in range(count):
        out[j] += weights[0] * squares(width, query, rows, j, count, offset)


def if_known(weight: float) -> Block:
    """The mean of a normal of unit variance, then 1 if it is known or 0 if not.

    Its KLD counts, `weight` times, only where both sides know their mean.
    """
    weights = np.full(1, weight / 2, np.float32)
    return Block(2, 1, _add_if_known, _embed_if_known, weights, optional=True)


@inline
def _known(parameters: Any) -> Any:
    return min(max(parameters[1], np.float32(0)), np.float32(1))


@distance_routine
def _add_if_known(
    weights: Any, width: int, query: Any, rows: Any, count: int, offset: int, out: Any
) -> None:
    mean, weight = query[0], weights[0] * _known(query)
    for j in range(count):
        row = ahead(rows[j], offset)
        out[j] += weight * _known(row) * (row[0] - mean) * (row[0] - mean)


@embedding_routine
def _embed_if_known(weights: Any, width: int, parameters: Any, reference: Any, out: Any) -> None:
    out[0] = (parameters[0] - reference[0]) * _known(parameters) * math.sqrt(weights[0])
