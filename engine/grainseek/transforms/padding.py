"""For transforms that work only at some sizes: mirror the image out, then drop what that adds."""

import numpy as np

from grainseek.runtime.arrays import Floats


def padded(images: Floats, down: int, across: int) -> Floats:
    """(n, height, width) planes, mirrored at the bottom and right to multiples of two lengths.

    Pixel (0, 0) stays put, so `Maps.window` cuts a transform's output back to the image.
    """
    below, beside = -images.shape[1] % down, -images.shape[2] % across
    if not below and not beside:
        return images
    return np.pad(images, ((0, 0), (0, below), (0, beside)), "symmetric")
