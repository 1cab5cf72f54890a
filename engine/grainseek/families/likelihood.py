"""What the Weibull and GGD likelihoods share: means of x**shape, taken on the logs of x."""

import math
from typing import Any

from grainseek.families.special import exp, log
from grainseek.runtime.simd import absolute, full, greatest, lane, load, load_some, store, total
from grainseek_jit import inline

# Magnitudes below this count as this. Subbands are scaled so that it means "nothing there".
FLOOR = 1e-6


@inline
def load_logs(samples: Any, n: int, logs: Any) -> tuple[float, float, float]:
    """Write y - max y to `logs`, for y = ln |x|. Returns max y, and their mean and variance.

    `logs` is padded to whole vectors with a value so low that its powers vanish.
    """
    zero, peak = full(0.0, 16), full(-1e30, 16)
    for i in range(0, n, 16):
        y = log(greatest(absolute(load_some(samples, i, n - i, zero)), FLOOR))
        peak = greatest(peak, y)
        store(logs, i, y)
    top = lane(peak, 0)
    for i in range(1, 16):
        top = max(top, lane(peak, i))
    first = second = zero
    for i in range(0, n, 16):
        y = load_some(logs, i, n - i, full(top, 16)) - top
        first += y
        second += y * y
        store(logs, i, y)
    store(logs, n, full(-1e4, 16))
    mean = total(first) / n
    return top, mean, max(total(second) / n - mean * mean, 1e-12)


@inline
def tilt(logs: Any, n: int, shape: float) -> tuple[float, float, float]:
    """K = ln mean exp(shape * logs), and its first two derivatives by the shape."""
    s0 = s1 = s2 = full(0.0, 16)
    power = full(shape, 16)
    for i in range(0, n, 16):
        y = load(logs, i, 16)
        weight = exp(y * power)
        s0 += weight
        s1 += weight * y
        s2 += weight * y * y
    mass = float(total(s0))
    slope = total(s1) / mass
    return math.log(mass / n), slope, max(total(s2) / mass - slope * slope, 0.0)
