"""Filter design for the scattering transform: Kymatio's Morlet wavelets, as separable taps.

At four orientations the envelope is round, so each wavelet is a product of one-dimensional
filters. All are even or odd, so only the taps from the center outward are kept.
"""

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Floats

# Indexed by the number of octaves between a filter's input and its output.
WAVELET_RADII = (3, 5, 10, 20)
POOL_RADII = (1, 3, 5, 10)


def _gaussian(sigma: float, radius: int) -> NDArray[np.float64]:
    taps = np.exp(-0.5 * (np.arange(radius + 1) / sigma) ** 2)
    return np.asarray(taps / _gain(taps))


def _gain(even_taps: NDArray[np.float64]) -> float:
    return float(2 * even_taps.sum() - even_taps[0])


def wavelet_taps() -> Floats:
    """(octaves, tap, 6): Gaussian, cosine and sine at xi, cosine and sine at xi / sqrt 2.

    The cosine at xi has zero mean already. The diagonal wavelets get theirs by subtracting a
    multiple of the two-dimensional Gaussian; that multiple is the sixth column.
    """
    table = np.zeros((4, max(WAVELET_RADII) + 1, 6), np.float32)
    for octaves, radius in enumerate(WAVELET_RADII):
        g = _gaussian(0.8 * 2**octaves, radius)
        phase = 0.75 * np.pi / 2**octaves * np.arange(radius + 1)
        c, s = g * np.cos(phase), g * np.sin(phase)
        cd, sd = g * np.cos(phase / np.sqrt(2)), g * np.sin(phase / np.sqrt(2))
        columns = (g, c - _gain(c) * g, s, cd, sd, np.full_like(g, _gain(cd) ** 2))
        table[octaves, : radius + 1] = np.stack(columns, axis=1)
    return table


def pool_taps() -> Floats:
    """(octaves, tap): phi, a Gaussian whose deviation is 0.4 of the output's step."""
    table = np.zeros((4, max(POOL_RADII) + 1), np.float32)
    table[0, :2] = 0.84, 0.08  # too narrow to sample, so these taps have its variance instead
    for octaves, radius in list(enumerate(POOL_RADII))[1:]:
        # Like Kymatio, cut the spectrum off at the input's Nyquist frequency instead of folding it.
        omega = np.linspace(-np.pi, np.pi, 999)
        spectrum = np.exp(-0.5 * (0.4 * 2**octaves * omega) ** 2)
        taps = (np.cos(np.arange(radius + 1)[:, None] * omega) * spectrum).sum(axis=1)
        table[octaves, : radius + 1] = taps / _gain(taps)
    return table
