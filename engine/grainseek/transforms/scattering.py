"""The windowed scattering transform (Sagel, Meyer and Shen, equations 13 and 14)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Floats
from grainseek.transforms.cascade import cascade
from grainseek.transforms.maps import Maps

ORIENTATIONS = 4

# The (scale, orientation) of each wavelet applied. Orientation l responds to waves that travel
# at l * 45 degrees, clockwise from the x axis.
Path = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Scattering:
    """Paths of up to `depth` ever coarser wavelets, averaged over 2**`pooling` pixels."""

    depth: int = 2
    scales: int = 4
    pooling: int = 3

    def __post_init__(self) -> None:
        if not (0 <= self.depth <= 3 and 0 <= self.scales - 1 <= self.pooling <= 3):
            raise ValueError(f"{self} is outside what the kernel computes")

    def __call__(self, images: Floats) -> Maps:
        """Transform (n, height, width) planes. Band i of the result is `paths[i]`."""
        return scatter(images, self)[0]

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        """Every path, layer by layer, from the empty one."""
        walked = {path for path, _ in self.walk()}
        return tuple(sorted(walked, key=lambda p: (len(p), [j for j, _ in p], p)))

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, int | None]]:
        """Depth first: (path, None) on reaching a path, (path, j) before its children at j."""
        yield path, None
        if len(path) < self.depth:
            for j in range(path[-1][0] + 1 if path else 0, self.scales):
                yield path, j
                for orientation in range(ORIENTATIONS):
                    yield from self.walk((*path, (j, orientation)))


def scatter(images: Floats, *scatterings: Scattering) -> list[Maps]:
    """Several scatterings, for little more than the first, whose paths include all the others'."""
    (n, height, width), maps, outs = images.shape, [], []
    for one in scatterings:
        step = 1 << one.pooling
        out = np.empty((n, len(one.paths), -(-height // step), -(-width // step)), np.float32)
        maps.append(Maps(out, (step, step), reach=step // 2))
        outs.append((out.ctypes.data, *out.shape[1:], one.pooling))
    cascade(np.ascontiguousarray(images, np.float32), steps_of(*scatterings), np.array(outs))
    return maps


@cache
def steps_of(*scatterings: Scattering) -> NDArray[np.int64]:
    bands = [{path: band for band, path in enumerate(one.paths)} for one in scatterings]
    steps: list[tuple[int, ...]] = []
    for path, j in scatterings[0].walk():
        level, orientation = path[-1] if path else (0, 0)
        plane = len(path), orientation, level
        if j is None:
            steps += [(*plane, -1, out, own[path]) for out, own in enumerate(bands) if path in own]
        else:
            steps.append((*plane, j - level, 0, 0))
    return np.array(steps, np.int64)
