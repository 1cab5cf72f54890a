"""Fill invalid pixels by mirroring the valid ones, so that the boundary is no edge."""

import numpy as np

from grainseek.images.picture import Array, Mask
from grainseek_jit import kernel


def mirror_fill(pixels: Array, valid: Mask) -> Array:
    """A copy in which only the valid pixels, of which there is at least one, have a part."""
    origins = np.empty(valid.shape, np.int32)
    _mirror_origins(
        np.require(valid, requirements=("C", "W")),
        np.empty_like(origins, shape=(*valid.shape, 2)),
        origins,
    )
    return pixels.reshape(valid.size, -1).take(origins.ravel(), axis=0).reshape(pixels.shape)


@kernel
def _mirror_origins(valid: Mask, nearest: Array, origins: Array) -> None:
    """For each pixel, the flat index of its mirror image through the nearest valid pixel.

    `nearest` is scratch for that pixel's (y, x). One sweep down and one up hand it from neighbor
    to neighbor, which is within a pixel or so of the true nearest.
    """
    height, width = valid.shape
    for y in range(height):
        for x in range(width):
            nearest[y, x, 0] = y if valid[y, x] else -(1 << 29)
            nearest[y, x, 1] = x
    for sweep in range(2):
        ahead = 1 - 2 * sweep
        for i in range(height):
            y = height - 1 - i if sweep else i
            behind = y - ahead if i else y
            for turn in range(2):  # along the row and back
                for j in range(width):
                    x = width - 1 - j if turn else j
                    if valid[y, x]:
                        continue
                    beside = x - 1 + 2 * turn if j else x
                    v, u = nearest[y, x, 0], nearest[y, x, 1]
                    least = (v - y) * (v - y) + (u - x) * (u - x)
                    for k in range(2):
                        row, column = (y, beside) if k else (behind, x)
                        v, u = nearest[row, column, 0], nearest[row, column, 1]
                        distance = (v - y) * (v - y) + (u - x) * (u - x)
                        if distance < least:
                            least = distance
                            nearest[y, x, 0], nearest[y, x, 1] = v, u
    for y in range(height):
        for x in range(width):
            row, column = y, x
            for bounce in range(5):  # a mirror image may itself be invalid; the last stays put
                if valid[row, column]:
                    break
                v, u = nearest[row, column, 0], nearest[row, column, 1]
                row, column = abs(2 * v - row), abs(2 * u - column)
                row = height - 1 - abs(height - 1 - row)
                column = width - 1 - abs(width - 1 - column)
                if bounce == 4:
                    row, column = v, u
            origins[y, x] = row * width + column
