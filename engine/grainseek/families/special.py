"""exp, log and log-gamma on vectors, as polynomials good to about 2e-7."""

import math
from typing import Any

from grainseek.runtime.simd import greatest, if_less, least, scale_by_low_bits, split
from grainseek_jit import inline

EULER = 0.5772156649015329
_ROUNDER = 1.5 * 2**23  # adding this leaves the nearest integer in the low bits of a float32


@inline
def exp(x: Any) -> Any:
    """For x up to 88. Exactly 1 at 0."""
    x = greatest(x, -80.0)
    shifted = x * 1.44269504 + _ROUNDER
    n = shifted - _ROUNDER
    r = x - n * 0.693359375 + n * 2.12194440e-4  # ln 2 in two parts, the first exact
    p = (((r * 0.00837512889 + 0.0419007846) * r + 0.166664155) * r + 0.499991205) * r + 1.0
    return scale_by_low_bits(p * r + 1.0, shifted)


@inline
def log(x: Any) -> Any:
    """For positive x. Exactly 0 at 1."""
    m, n = split(x)
    r = m - 1.0
    p = ((r * -0.0991365612 + 0.163385562) * r - 0.17363153) * r + 0.198853611
    p = (((p * r - 0.249577806) * r + 0.333356881) * r - 0.500006969) * r + 0.999999847
    return p * r + n * 0.693147181


@inline
def log_factorial_small(t: Any) -> Any:
    """ln Gamma(1 + t) for t in [0, 1]. Exactly 0 at 1."""
    p = ((t * 0.00628025222 - 0.0294248628) * t + 0.0667070714) * t - 0.106754416
    p = ((p * t + 0.15387944) * t - 0.245111595) * t + 0.577211377
    return p * (t * (t - 1.0))


@inline
def log_factorial_large(x: Any, log_x: Any, t: Any) -> Any:
    """ln Gamma(1 + x) for x >= 1, given ln x and t = 1 / x: Stirling, with a fitted remainder."""
    p = ((t * 7.02851085e-05 - 0.000847483439) * t + 0.00235543813) * t + 0.00226471475
    return (x + 0.5) * log_x + (1.0 - x) + (1.0 - t) * (p * t - 0.0810613709)


@inline
def log_gamma(x: Any) -> Any:
    """ln Gamma(x) for positive x."""
    t, log_x = least(x, 1.0 / x), log(x)
    return if_less(x, 1.0, log_factorial_small(t), log_factorial_large(x, log_x, t)) - log_x


@inline
def digamma_trigamma(x: float) -> tuple[float, float]:
    """Psi(x) and Psi'(x) of one positive number: six steps of recurrence, then the series."""
    psi = slope = 0.0
    for _ in range(6):
        psi -= 1 / x
        slope += 1 / (x * x)
        x += 1
    t = 1 / (x * x)
    psi += math.log(x) - 0.5 / x - t * (1 / 12 - t * (1 / 120 - t / 252))
    return psi, slope + 0.5 * t + (1 + t * (1 / 6 - t * (1 / 30 - t / 42))) / x
