"""Gómez and Romero's curvelet descriptor, and their two Euclidean baselines.

As in the paper, gray levels are not normalized: dropping the coarsest scale removes brightness,
and contrast stays part of the texture.
"""

from collections.abc import Callable, Sequence

import numpy as np

from grainseek.families.block import Block, Metric
from grainseek.families.euclidean import features
from grainseek.families.ggd import ggds
from grainseek.methods.base import Method, Pixels, Weights
from grainseek.methods.luma import luma
from grainseek.methods.subbands import fit_ggds
from grainseek.runtime.arrays import Floats
from grainseek.transforms.curvelet import SUBBANDS, curvelet
from grainseek.transforms.maps import Maps

AREA = 512 * 512
BANDS = sum(SUBBANDS)


def _energies(subbands: Sequence[Floats]) -> Floats:
    """The root mean square of each subband."""
    return np.concatenate([np.sqrt(np.square(part).mean(axis=2)) for part in subbands], axis=1)


def _moments(subbands: Sequence[Floats]) -> Floats:
    """The mean, then the standard deviation, of each subband's magnitudes."""
    means = np.concatenate([np.abs(part).mean(axis=2) for part in subbands], axis=1)
    variances = np.maximum(_energies(subbands) ** 2 - means**2, 0)
    return np.concatenate([means, np.sqrt(variances)], axis=1)


_FEATURES: dict[str, tuple[Callable[[Sequence[Floats]], Floats], Block]] = {
    "curvelet": (fit_ggds, ggds(np.ones(BANDS, np.float32))),
    "curvelet-energy": (_energies, features(BANDS)),
    "curvelet-moments": (_moments, features(2 * BANDS)),
}


def _transform(pixels: Pixels) -> list[Maps]:
    return curvelet(luma(pixels))


def build(name: str, weights: Weights | None) -> Method:
    measure, block = _FEATURES[name]

    def fit(samples: Sequence[Floats], white_known: bool) -> Floats:
        # A wedge's real and imaginary parts are samples of one distribution.
        pooled = [s.reshape(len(s), count, -1) for s, count in zip(samples, SUBBANDS, strict=True)]
        return measure(pooled).reshape(-1, block.width)

    return Method(name, 1, AREA, _transform, fit, Metric([block]))
