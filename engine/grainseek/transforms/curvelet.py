"""The uniform discrete curvelet transform at 4 scales, by the `curvelets` package."""

from functools import lru_cache
from typing import Any

import numpy as np
lazy from curvelets.numpy import UDCT

from grainseek.runtime.arrays import Floats
from grainseek.transforms.maps import Maps
from grainseek.transforms.padding import padded

# How many subbands each map has: two cones of wedges at each middle scale, then the finest ring.
SUBBANDS = (6, 6, 12, 12, 1)


def curvelet(images: Floats) -> list[Maps]:
    """Every scale but the coarsest. A wedge takes two bands: its real and imaginary parts."""
    _, height, width = images.shape
    # The mean belongs to the dropped scale, and would only add rounding noise to the others.
    planes = images - images.mean(axis=(1, 2), keepdims=True)
    planes = padded(planes, _multiple(height), _multiple(width))
    plan = _plan(planes.shape[1:])
    cones = [[cone for scale in plan.forward(plane)[1:] for cone in scale] for plane in planes]
    maps = []
    for cone in zip(*cones, strict=True):
        wedges = np.array(cone)
        n, count, rows, columns = wedges.shape
        parts = wedges.real if count == 1 else np.stack([wedges.real, wedges.imag], axis=2)
        step = planes.shape[1] // rows, planes.shape[2] // columns
        whole = Maps(parts.reshape(n, -1, rows, columns), step, reach=max(2, min(step)))
        maps.append(whole.window(0, 0, width, height))
    return maps


def _multiple(side: int) -> int:
    """The package is exact only at multiples of 16. Long sides round further, to share plans."""
    return 16 if side <= 128 else 32 if side <= 256 else 64


@lru_cache(32)
def _plan(shape: tuple[int, int]) -> Any:
    """The frequency windows for one shape, which take 10 to 30 times as long as a transform."""

    return UDCT(shape, num_scales=4, wedges_per_direction=6, high_frequency_mode="wavelet")
