"""The Weibull distribution, p(x) = (k / scale) (x / scale)**(k - 1) exp(-(x / scale)**k).

Parameters lie in two runs, every band's ln scale and then every band's ln k, so that a vector
holds 16 bands of one signature.
"""

import math
from typing import Any

import numpy as np

from grainseek.families.block import CAP, Block, distance_routine, embedding_routine
from grainseek.families.likelihood import load_logs, tilt
from grainseek.families.special import EULER, exp, log_factorial_large, log_factorial_small
from grainseek.runtime.arrays import Floats
from grainseek.runtime.simd import (
    absolute,
    ahead,
    full,
    greatest,
    if_less,
    least,
    load,
    load_some,
    pointer,
    prefetch,
    sqrt,
    store,
    total,
)
from grainseek_jit import inline, kernel

SHAPES = (0.3, 50.0)
_LOW, _HIGH = math.log(SHAPES[0]), math.log(SHAPES[1])
_SPREAD = math.pi / math.sqrt(6)  # k times the deviation of ln x


def weibulls(weights: Floats) -> Block:
    """One Weibull a band; `weights` (bands,) scales each band's divergence."""
    return Block(2 * len(weights), 2 * len(weights), _add_distances, _embed, weights)


def fit(samples: Floats) -> Floats:
    """Maximum-likelihood parameters, (n, 2 * bands), of (n, bands, count) samples."""
    out = np.empty((len(samples), 2 * samples.shape[1]), np.float32)
    _fit(np.ascontiguousarray(samples, np.float32), out)
    return out


@kernel
def _fit(samples: Floats, out: Floats) -> None:
    """Solve k * (K'(k) - mean ln x) = 1 by Newton's method on its log. Then ln scale = K / k."""
    images, bands, n = samples.shape
    memory = np.empty(n + 32, np.float32)
    logs = pointer(memory)
    for row in range(images * bands):
        top, mean, variance = load_logs(ahead(pointer(samples), row * n), n, logs)
        low, high = SHAPES[0] / 2, SHAPES[1] * 2
        k = min(max(_SPREAD / math.sqrt(variance), SHAPES[0]), SHAPES[1])
        for attempt in range(40):
            value, slope, curve = tilt(logs, n, k)
            gap = max(slope - mean, 1e-9)
            low, high = (k, high) if k * gap < 1 else (low, k)
            better = k * (k * gap) ** (-gap / (gap + k * curve))
            better = min(max(better, SHAPES[0]), SHAPES[1])
            if abs(better - k) < 0.02 * k or attempt == 39:
                break
            k = better if low < better < high else math.sqrt(low * high)
        step = better - k
        value += step * (slope + step * curve / 2)
        out[row // bands, row % bands] = top + value / better
        out[row // bands, bands + row % bands] = math.log(better)
    memory[0] = 0  # a last use, so that the memory outlives the pointer into it


@inline
def _log_shapes(run: Any, i: int, bands: int) -> Any:
    return least(greatest(load_some(run, i, bands - i, full(0.0, 16)), _LOW), _HIGH)


@distance_routine
def _add_distances(
    weights: Any, width: int, query: Any, rows: Any, count: int, offset: int, out: Any
) -> None:
    """The mean of equation 28 and its reverse. With d = ln(scale1 / scale2) and r = k2 / k1:

    ((k1 - k2) d + gamma (r + 1/r - 2) + e**(k2 d) Gamma(1 + r) + e**(-k1 d) Gamma(1 + 1/r) - 2) / 2

    It is symmetric, so each lane lets 2 be the side with the larger k, and r >= 1.
    One loop would be a single long chain of dependent steps, which the processor cannot overlap;
    so three short loops hand on their results through `work`.
    """
    bands, zero = width // 2, full(0.0, 16)
    memory = np.empty(8 * bands + 144, np.float32)
    work = pointer((memory.ctypes.data + 63) // 64 * 64)
    for i in range(0, bands, 16):
        log_k = _log_shapes(ahead(query, bands), i, bands)
        store(work, 8 * i, load_some(query, i, bands - i, zero))
        store(work, 8 * i + 16, log_k)
        store(work, 8 * i + 32, exp(log_k))
        store(work, 8 * i + 48, load_some(weights, i, bands - i, zero))
    for j in range(count):
        row = ahead(rows[j], offset)
        coming = ahead(rows[min(j + 3, count - 1)], offset)
        for i in range(0, bands, 16):
            at = ahead(work, 8 * i)
            log_k = _log_shapes(ahead(row, bands), i, bands)
            rise = log_k - load(at, 16, 16)
            store(at, 64, rise)
            store(at, 80, exp(absolute(rise)))
        for i in range(0, bands, 16):
            prefetch(coming, 2 * i + 15)
            prefetch(coming, 2 * i + 31)
            at = ahead(work, 8 * i)
            rise, r = load(at, 64, 16), load(at, 80, 16)
            t = 1.0 / r
            d = load(at, 0, 16) - load_some(row, i, bands - i, zero)
            k1d = d * load(at, 32, 16) * if_less(rise, 0.0, 0.0 - t, 1.0)
            k2d = k1d * r
            store(at, 80, least(k2d + log_factorial_large(r, absolute(rise), t), CAP))
            store(at, 96, least(log_factorial_small(t) - k1d, CAP))
            store(at, 112, (k1d - k2d) + (r + t - 2.0) * EULER)
        twice = zero
        for i in range(0, bands, 16):
            at = ahead(work, 8 * i)
            term = exp(load(at, 80, 16)) + exp(load(at, 96, 16)) - 2.0 + load(at, 112, 16)
            twice += greatest(term, 0.0) * load(at, 48, 16)
        out[j] += total(twice) / 2
    memory[0] = 0  # as in _fit


@embedding_routine
def _embed(weights: Any, width: int, parameters: Any, reference: Any, out: Any) -> None:
    """A high quantile of ln x, and ln k, each scaled by its Fisher information.

    At the reference's shapes, the quantile ln scale + 0.42 / k would make the metric exact
    for near pairs. Further apart the upper tail rules, and a higher one ranks better.
    """
    bands, zero = width // 2, full(0.0, 16)
    for half in range(2):  # in order, since a last vector spills
        for i in range(0, bands, 16):
            root = sqrt(load_some(weights, i, bands - i, zero) * 0.5)
            log_k = _log_shapes(ahead(parameters, bands), i, bands)
            if half:
                store(out, bands + i, log_k * root * _SPREAD)
            else:
                center = load_some(parameters, i, bands - i, zero) + exp(0.0 - log_k) * 0.7
                store(out, i, center * root * exp(_log_shapes(ahead(reference, bands), i, bands)))
