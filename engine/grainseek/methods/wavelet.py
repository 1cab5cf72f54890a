"""The scattering paper's baselines, FWT + GGD and DT-CWT + GGD, with the low-pass included."""

from collections.abc import Sequence

import numpy as np

from grainseek.families.block import Metric
from grainseek.families.ggd import ggds
from grainseek.methods.base import Method, Pixels, Weights
from grainseek.methods.luma import luma, moments, pixel_map
from grainseek.methods.subbands import fit_ggds
from grainseek.runtime.arrays import Floats
from grainseek.transforms import dtcwt, wavelet
from grainseek.transforms.maps import Maps

AREA = 512 * 512

_TRANSFORMS = {
    "wavelet": (wavelet.wavelet, 3 * wavelet.LEVELS + 1),
    "dtcwt": (dtcwt.dtcwt, dtcwt.ORIENTATIONS * dtcwt.LEVELS + 1),
}


def _fit(samples: Sequence[Floats], white_known: bool) -> Floats:
    """As if each image had zero mean and unit variance: the deviation only shifts ln alpha."""
    pixels, *details, low = samples
    mean, deviation = moments(pixels).T
    fits = fit_ggds([*details, low - mean[:, None, None]])
    fits[:, 0] -= np.log(deviation)[:, None]
    return fits.reshape(len(fits), -1)


def build(name: str, weights: Weights | None) -> Method:
    decompose, bands = _TRANSFORMS[name]

    def transform(pixels: Pixels) -> list[Maps]:
        planes = luma(pixels)
        return [pixel_map(planes), *decompose(planes)]

    return Method(name, 1, AREA, transform, _fit, Metric([ggds(np.ones(bands, np.float32))]))
