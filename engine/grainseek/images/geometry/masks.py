"""Growing, shrinking and measuring the shapes in a mask."""

import numpy as np

from grainseek.images.picture import Array, Mask
from grainseek_jit import kernel


def dilated(mask: Mask, radius: int) -> Mask:
    """The pixels with one of the mask within `radius` along both axes."""
    grown = np.zeros(mask.shape, bool)
    line = np.zeros(mask.shape[1] + 2 * radius, np.uint8)
    _dilate(_bytes(mask), radius, line, grown.view(np.uint8))
    return grown


def eroded(mask: Mask) -> Mask:
    return ~dilated(~mask, 1)


def reached(mask: Mask) -> Mask:
    """The pixels that a straight run within the mask joins to a side."""
    found = np.zeros(mask.shape, bool)
    _reach(_bytes(mask), np.empty(mask.shape[1], np.uint8), found.view(np.uint8))
    return found


def stretched(mask: Mask, size: tuple[int, int], steps: tuple[float, float] | None = None) -> Mask:
    """The mask at (width, height). A new pixel spans `steps` old ones, across and down."""
    across, down = steps or (mask.shape[1] / size[0], mask.shape[0] / size[1])
    xs, ys = ((np.arange(n) + 0.5) * step for n, step in zip(size, (across, down), strict=True))
    wide = mask.take(xs.astype(np.intp), axis=1, mode="clip")
    return wide.take(ys.astype(np.intp), axis=0, mode="clip")


def outline(shape: Mask) -> float:
    """A shape's outline over that of its bounding box: 1 for one piece with no deep bays."""
    entries = lines = 0
    for view in (shape, shape.T):
        entries += int(np.count_nonzero(view[0]) + np.count_nonzero(view[1:] > view[:-1]))
        lines += int(np.count_nonzero(view.any(axis=0)))
    return entries / lines


def _bytes(mask: Mask) -> Array:
    """Loops over bytes vectorize better than those over booleans."""
    return np.ascontiguousarray(mask).view(np.uint8)


@kernel
def _dilate(mask: Array, radius: int, line: Array, out: Array) -> None:
    """Nearby rows are joined in `line`, which has `radius` zeros at each end."""
    height, width = mask.shape
    inner = line[radius:]
    for y in range(height):
        for x in range(width):
            inner[x] = 0
        for near in range(max(y - radius, 0), min(y + radius + 1, height)):
            for x in range(width):
                inner[x] |= mask[near, x]
        for shift in range(2 * radius + 1):
            shifted = line[shift:]
            for x in range(width):
                out[y, x] |= shifted[x]


@kernel
def _reach(mask: Array, running: Array, out: Array) -> None:
    height, width = mask.shape
    for back in range(2):
        for x in range(width):
            running[x] = 1
        for i in range(height):
            y = height - 1 - i if back else i
            for x in range(width):
                running[x] &= mask[y, x]
                out[y, x] |= running[x]
            for j in range(width):
                x = width - 1 - j if back else j
                if not mask[y, x]:
                    break
                out[y, x] = 1
