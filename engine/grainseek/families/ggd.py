"""The generalized Gaussian, p(x) = beta / (2 alpha Gamma(1 / beta)) exp(-(|x| / alpha)**beta).

Parameters lie in two runs: every band's ln alpha, then every band's ln beta.
"""

import math
from typing import Any

import numpy as np

from grainseek.families.block import CAP, Block, distance_routine, embedding_routine
from grainseek.families.likelihood import load_logs, tilt
from grainseek.families.special import digamma_trigamma, exp, log_gamma
from grainseek.runtime.arrays import Floats
from grainseek.runtime.simd import ahead, full, greatest, lane, least, load, pointer
from grainseek_jit import inline, kernel

SHAPES = (0.2, 10.0)
_LOW, _HIGH = math.log(SHAPES[0]), math.log(SHAPES[1])
_STEP = (_HIGH - _LOW) / 128  # of the embedding's tables


def ggds(weights: Floats) -> Block:
    """One generalized Gaussian a band; `weights` (bands,) scales each band's divergence."""
    return Block(2 * len(weights), 2 * len(weights), _add_distances, _embed, weights)


def fit(samples: Floats) -> Floats:
    """Maximum-likelihood parameters, (n, 2 * bands), of (n, bands, count) samples."""
    out = np.empty((len(samples), 2 * samples.shape[1]), np.float32)
    _fit(np.ascontiguousarray(samples, np.float32), out)
    return out


@kernel
def _fit(samples: Floats, out: Floats) -> None:
    """Solve equation 37 by Newton's method on ln beta, then take alpha from equation 35.

    Times beta, and with K = ln mean |x|**beta: beta + Psi(1 / beta) - beta K' + ln beta + K = 0.
    """
    images, bands, n = samples.shape
    memory = np.empty(n + 32, np.float32)
    logs = pointer(memory)
    for row in range(images * bands):
        top, _, _ = load_logs(ahead(pointer(samples), row * n), n, logs)
        low, high, beta = SHAPES[0] / 2, SHAPES[1] * 2, 1.0
        for attempt in range(40):
            value, slope, curve = tilt(logs, n, beta)
            psi, psi_slope = digamma_trigamma(1 + 1 / beta)  # Psi(1 / beta) + beta
            score = psi + math.log(beta) + value - beta * slope
            fall = psi_slope / beta + beta * beta * curve - 1
            low, high = (beta, high) if score > 0 else (low, beta)
            step = min(max(score / max(fall, 1e-9), -0.7), 0.7)
            better = min(max(beta * math.exp(step), SHAPES[0]), SHAPES[1])
            if abs(better - beta) < 0.004 * beta or attempt == 39:
                break
            beta = better if low < better < high else math.sqrt(low * high)
        step = better - beta
        value += step * (slope + step * curve / 2)
        out[row // bands, row % bands] = top + (math.log(better) + value) / better
        out[row // bands, bands + row % bands] = math.log(better)
    memory[0] = 0  # a last use, so that the memory outlives the pointer into it


@inline
def _excess(d: Any, inverse1: Any, beta2: Any, ratio: Any) -> Any:
    """(alpha1 / alpha2)**beta2 Gamma((beta2 + 1) / beta1) / Gamma(1 / beta1) - 1 / beta1."""
    gammas = log_gamma(inverse1 + ratio) - log_gamma(inverse1 + 1.0)
    return inverse1 * (exp(least(d * beta2 + gammas, CAP)) - 1.0)


@distance_routine
def _add_distances(
    weights: Any, width: int, query: Any, rows: Any, count: int, offset: int, out: Any
) -> None:
    """The mean of equation 27 and its reverse, in which the logarithms cancel.

    A vector holds one band of 16 signatures, since a block may have as few as one band.
    """
    bands = width // 2
    memory = np.empty((width, 16), np.float32)
    for first in range(0, count, 16):
        for j in range(16):
            row = ahead(rows[min(first + j, count - 1)], offset)
            for i in range(width):
                memory[i, j] = row[i]
        twice = full(0.0, 16)
        for i in range(bands):
            d = query[i] - load(pointer(memory), 16 * i, 16)
            log1 = least(greatest(full(query[bands + i], 16), _LOW), _HIGH)
            log2 = least(greatest(load(pointer(memory), 16 * (bands + i), 16), _LOW), _HIGH)
            beta1, beta2 = exp(log1), exp(log2)
            one = _excess(d, 1.0 / beta1, beta2, beta2 / beta1)
            other = _excess(0.0 - d, 1.0 / beta2, beta1, beta1 / beta2)
            twice += greatest(one + other, 0.0) * weights[i]
        for j in range(min(16, count - first)):
            out[first + j] += lane(twice, j) / 2


def _tables() -> tuple[Floats, Floats]:
    """By ln beta: what makes ln alpha orthogonal to it, and the Fisher length so far."""
    beta = np.exp(_LOW + _STEP * (np.arange(129) + 0.5))
    psi, psi_slope = np.array([digamma_trigamma.py_func(1 + 1 / b) for b in beta.tolist()]).T  # type: ignore[attr-defined]
    shift = -(psi + 1) / beta
    speed = np.sqrt(((1 + 1 / beta) * psi_slope - 1) / beta)
    first, second = (np.cumsum(np.r_[0, x] * _STEP, dtype=np.float32) for x in (shift, speed))
    return first, second


_SHIFTS, _ARCS = _tables()


@embedding_routine
def _embed(weights: Any, width: int, parameters: Any, reference: Any, out: Any) -> None:
    """Coordinates in which the Fisher metric is the identity at the reference's shapes.

    They are the scale that is orthogonal to the shape, and the arc length along the shape.
    """
    bands = width // 2
    for i in range(bands):
        root = math.sqrt(weights[i] / 2)
        unit = root * math.exp(min(max(reference[bands + i], _LOW), _HIGH) / 2)
        place = (min(max(parameters[bands + i], _LOW), _HIGH) - _LOW) / _STEP
        cell, part = int(place), place % 1
        shift = _SHIFTS[cell] + part * (_SHIFTS[cell + 1] - _SHIFTS[cell])
        out[i] = (parameters[i] + shift) * unit
        out[bands + i] = (_ARCS[cell] + part * (_ARCS[cell + 1] - _ARCS[cell])) * root
