"""The fast wavelet transform with Daubechies' 4-tap filters, by PyWavelets."""

import numpy as np
lazy import pywt

from grainseek.runtime.arrays import Floats
from grainseek.transforms.maps import Maps

LEVELS = 3


def wavelet(images: Floats) -> list[Maps]:
    """Each level's three details, finest first, then the low-pass at the image's own scale."""

    maps, low = [], images
    for step in (2 << level for level in range(LEVELS)):
        low, details = pywt.dwt2(low, "db2", "periodization")
        maps.append(Maps(np.stack(details, axis=1), (step, step), reach=step))
    return [*maps, Maps(low[:, None] / np.float32(step), (step, step), reach=step)]
