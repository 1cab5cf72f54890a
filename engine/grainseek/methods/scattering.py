"""Sagel, Meyer and Shen's methods: a GGD for the scattering root, a Weibull for each other path."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from grainseek.families import ggd, weibull
from grainseek.families.block import Metric
from grainseek.methods.base import Method, Pixels, Weights
from grainseek.methods.luma import luma, moments, pixel_map
from grainseek.runtime.arrays import Floats
from grainseek.transforms.maps import Maps
from grainseek.transforms.scattering import Path, Scattering
from grainseek_jit import brief

AREA = 512 * 512

# Added to every coefficient, in units of the image's deviation: equation 18's small constant.
# It also keeps a subband that holds only rounding noise from having a shape of its own.
EPSILON = 1e-5


def divisors(paths: Sequence[Path]) -> NDArray[np.int64]:
    """For each path, the band that normalizes it, or 0 for none.

    This follows the authors' program, not equation 18 as printed: layer 1 stays undivided, and
    a deeper path is divided by itself less its first wavelet.
    """
    return np.array([paths.index(path[1:]) for path in paths], np.int64)


@brief
def normalize(samples: Floats, scales: Floats, over: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The root and the other bands, as if each image had zero mean and unit variance.

    `scales` is each image's mean and deviation. Band b is divided by band over[b], unless 0.
    """
    images, bands, count = samples.shape
    root = np.empty((images, 1, count), np.float32)
    rest = np.empty((images, bands - 1, count), np.float32)
    for n in range(images):
        mean, unit = scales[n, 0], np.float32(1) / scales[n, 1]
        small = np.float32(EPSILON) / unit
        for i in range(count):
            root[n, 0, i] = (samples[n, 0, i] - mean) * unit
        for b in range(1, bands):
            band, parent, out = samples[n, b], samples[n, over[b]], rest[n, b - 1]
            if over[b]:
                for i in range(count):
                    out[i] = (band[i] + small) / (parent[i] + small)
            else:
                for i in range(count):
                    out[i] = (band[i] + small) * unit
    return root, rest


def build(name: str, weights: Weights | None) -> Method:
    scattering = Scattering(depth=3 if name.endswith("3") else 2)
    return assemble(name, AREA, scattering, divisors(scattering.paths) * name.startswith("n"))


def assemble(
    name: str, area: int, scattering: Callable[[Floats], Maps], over: NDArray[np.int64]
) -> Method:
    """The paper's statistics on any scattering transform; `over` is as for `normalize`."""

    def transform(pixels: Pixels) -> list[Maps]:
        planes = luma(pixels)
        return [pixel_map(planes), scattering(planes)]

    def fit(samples: Sequence[Floats], white_known: bool) -> Floats:
        root, rest = normalize(samples[1], moments(samples[0]), over)
        return np.concatenate([ggd.fit(root), weibull.fit(rest)], axis=1)

    blocks = ggd.ggds(np.ones(1, np.float32)), weibull.weibulls(np.ones(len(over) - 1, np.float32))
    return Method(name, 1, area, transform, fit, Metric(blocks))
