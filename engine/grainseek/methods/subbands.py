"""What the wavelet and curvelet methods share: one GGD for each signed subband."""

from collections.abc import Sequence

import numpy as np

from grainseek.families import ggd
from grainseek.runtime.arrays import Floats

# In gray levels. Smaller coefficients are rounding noise, and count as this.
LEAST_COEFFICIENT = 1e-3


def fit_ggds(samples: Sequence[Floats]) -> Floats:
    """(n, 2, bands): ln alpha and ln beta of the bands of several (n, bands, count) arrays."""
    fits = (ggd.fit(np.maximum(np.abs(part), LEAST_COEFFICIENT)) for part in samples)
    return np.concatenate([part.reshape(len(part), 2, -1) for part in fits], axis=2)
