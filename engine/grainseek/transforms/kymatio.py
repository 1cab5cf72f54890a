"""Kymatio's own scattering transform: 3 scales, 8 orientations, depth 2, 8-pixel pooling."""

import threading
from functools import cache
from itertools import product
from typing import Any

import numpy as np
lazy from kymatio.scattering2d.frontend.numpy_frontend import ScatteringNumPy2D

from grainseek.runtime.arrays import Floats
from grainseek.runtime.threads import batched
from grainseek.transforms.maps import Maps
from grainseek.transforms.padding import padded
from grainseek.transforms.scattering import Path

SCALES, ORIENTATIONS = 3, 8

# Kymatio takes seconds to build its filters for a shape, so it only ever sees frames of this side.
FRAME = 128
_BATCH = 16  # frames a call: half the time of one by one, in bounded memory

_WAVELETS = list(product(range(SCALES), range(ORIENTATIONS)))
PATHS: tuple[Path, ...] = (
    (),
    *((a,) for a in _WAVELETS),
    *((a, b) for a in _WAVELETS for b in _WAVELETS if b[0] > a[0]),
)

_building = threading.Lock()


def scattering(images: Floats) -> Maps:
    """Transform (n, height, width) planes, frame by frame. Band i of the result is `PATHS[i]`."""
    n, height, width = images.shape
    step = 1 << SCALES
    # In float32 FFTs a bright image's mean would leak into every band as rounding noise.
    means = images.mean(axis=(1, 2), keepdims=True)
    planes = padded(images - means, FRAME, FRAME)
    down, across = planes.shape[1] // FRAME, planes.shape[2] // FRAME
    with _building:
        plan = _plan()
    frames = planes.reshape(n, down, FRAME, across, FRAME).swapaxes(2, 3).reshape(-1, FRAME, FRAME)
    values = np.concatenate([plan(some) for some in batched(frames, _BATCH)])
    values = values.reshape(n, down, across, *values.shape[1:]).transpose(0, 3, 1, 4, 2, 5)
    values = values.reshape(n, len(PATHS), planes.shape[1] // step, -1)
    np.maximum(values[:, 1:], 0, out=values[:, 1:])  # averages of moduli, but for rounding
    values[:, 0] += means
    return Maps(values, (step, step), reach=step // 2).window(0, 0, width, height)


@cache
def _plan() -> Any:
    # `kymatio.numpy` also imports the 3-D transform, which fails beside SciPy 1.17.

    return ScatteringNumPy2D(J=SCALES, shape=(FRAME, FRAME), L=ORIENTATIONS)
