"""A method: how pixels become a signature, and how far apart two signatures are."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby, islice
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from grainseek import methods
from grainseek.errors import UsageError
from grainseek.families.block import Metric
from grainseek.images import ImageInput, Picture, Reading, read, surface
from grainseek.images.geometry.dominant import unstaged
from grainseek.runtime.arrays import Addresses, Floats
from grainseek.runtime.memory import reuse_freed_memory
from grainseek.transforms.maps import Maps

Pixels = NDArray[np.uint8] | Floats
Weights = Mapping[str, Floats]

# Equal-sized images go through the kernels together. Fewer, and threads wait on the Python between
# kernels; more, and the maps fall out of cache.
_BATCH_PIXELS = 16 * 128 * 128
_FINISHED_AT_ONCE = 16  # batches

MOST_EMPHASIS = 100


@dataclass(frozen=True, eq=False)
class Method:
    """A transform, and weighted blocks of distributions fitted to its subbands."""

    name: str
    version: int
    area: int
    """The working size: images of more pixels than this are shrunk to it."""
    transform: Callable[[Pixels], Sequence[Maps]]
    """From (n, height, width) gray or (n, height, width, 3) RGB, on a scale of 0 to 255."""
    fit: Callable[[Sequence[Floats], bool], NDArray[Any]]
    """A row an image, from the samples of each of its maps and whether white is known."""
    metric: Metric
    weights: Weights = field(default_factory=dict)
    """Whatever was learned. An index keeps its own copy."""
    zooms: tuple[float, ...] = (1.0,)
    """The zooms at which a query is tried by default."""
    reweigh: Callable[[Floats], Floats] = np.copy
    """From signatures made with any weights, of any version, to those that these weights give."""
    stale: Callable[[Floats], NDArray[np.bool_]] | None = None
    """Which of some signatures may have been made with other weights."""
    metric_for: Callable[[float, float], Metric] | None = None
    """The metric in which color and lightness count so many times, where they lie apart."""
    emphasis: tuple[float, float] = (1.0, 1.0)
    """How many times color and lightness count in `metric`."""
    lenient: bool = False
    """Whether signatures end in the numbers of `color_fits`, which can be turned and relit. Only
    then is a whole image reduced to its dominant surface."""
    same_surface: float | None = None
    """The distance that scores 0.5, if that is the same in every collection."""
    kept: int = 0
    """How many numbers follow the metric's, which no distance reads."""
    finish: Callable[[NDArray[Any]], Floats] = np.asarray
    """From `fit`'s rows to signatures. Images of any sizes go through this part together."""

    @property
    def width(self) -> int:
        """How many numbers a signature has."""
        return self.metric.width + self.kept

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.name, dict(self.weights), self.emphasis)

    def weighted(self, color: float = 1.0, lightness: float = 1.0) -> Method:
        """The same signatures under another distance: 0 ignores a trait, and more insists on it."""
        for trait, times in (("color", color), ("lightness", lightness)):
            if not (isinstance(times, Real) and 0 <= times <= MOST_EMPHASIS):
                raise UsageError(
                    f"{trait} {times!r}: give a weight from 0 (ignore it) to {MOST_EMPHASIS}; "
                    "1 is the default"
                )
        emphasis = float(color), float(lightness)
        return self if emphasis == self.emphasis else _weighted(self, emphasis)

    def signatures(self, images: Iterable[ImageInput]) -> Floats:
        """One float32 row an image: a path, bytes, a PIL image or an array."""
        if isinstance(images, str | bytes) or not np.iterable(images):
            raise UsageError("signatures() takes a list of images; put the image in one")
        return self.describe(self.prepare(image) for image in images)

    def prepare(self, image: ImageInput, reading: Reading = Reading()) -> Picture:  # noqa: B008
        """The surface that an image shows, at the working size."""
        return self.isolate(read(image, reading, area=self.area))

    def isolate(self, picture: Picture) -> Picture:
        """The surface that a whole picture shows."""
        return unstaged(picture) if self.lenient else surface(picture)

    def describe(self, pictures: Iterable[Picture]) -> Floats:
        """The signatures of pictures, taken as they are."""
        reuse_freed_memory()
        rows, fits = [np.empty((0, self.width), np.float32)], self._fits(pictures)
        while some := [*islice(fits, _FINISHED_AT_ONCE)]:
            rows.append(self.finish(np.concatenate(some)))
        return np.concatenate(rows)

    def _fits(self, pictures: Iterable[Picture]) -> Iterator[NDArray[Any]]:
        for _, alike in groupby(pictures, _batch_key):
            for first in alike:
                room = range(_BATCH_PIXELS // math.prod(first.pixels.shape[:2]) - 1)
                pixels = [first.pixels, *(p.pixels for _, p in zip(room, alike, strict=False))]
                maps = self.transform(np.array(pixels))
                yield self.fit([m.samples(first.valid) for m in maps], first.white_known)

    def checked(self, signatures: ArrayLike) -> Floats:
        """A caller's signatures as these weights give them, or an error that says why not."""
        try:
            rows = np.ascontiguousarray(np.atleast_2d(np.asarray(signatures)), np.float32)
        except (TypeError, ValueError) as error:
            raise UsageError(f"signatures must be an array of numbers: {error}") from None
        if rows.ndim != 2 or rows.shape[1] != self.width:
            raise UsageError(f"{self.name} signatures are (n, {self.width}), not {rows.shape}")
        if rows.size and not -1e6 < rows.min() <= rows.max() < 1e6:
            raise UsageError("a signature holds NaN, infinity or a number that no fit returns")
        if self.stale and (stale := self.stale(rows)).any():
            rows = rows.copy()
            rows[stale] = self.reweigh(rows[stale])
        return rows

    def distances(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """The exact distance, (n, m), from each of n signatures to each of m."""
        rows = self.checked(b)
        return self.metric.distances(self.checked(a), addresses_of(rows))


@lru_cache(32)
def _weighted(method: Method, emphasis: tuple[float, float]) -> Method:
    if method.metric_for is None:
        raise UsageError(
            f"the distance of {method.name} is fixed by its definition; "
            "only the methods color and gray can weigh color and lightness"
        )
    return replace(method, metric=method.metric_for(*emphasis), emphasis=emphasis)


def _rebuilt(name: str, weights: Weights, emphasis: tuple[float, float]) -> Method:
    return (methods.build(name, weights) if weights else methods.method(name)).weighted(*emphasis)


def addresses_of(rows: Floats) -> Addresses:
    """Where each row of a contiguous array lies. The caller keeps the array alive."""
    return np.arange(len(rows), dtype=np.int64) * int(4 * rows.shape[1]) + int(rows.ctypes.data)


def _batch_key(picture: Picture) -> object:
    if picture.valid is not None:
        return object()  # each mask selects its own samples
    return picture.pixels.shape, picture.pixels.dtype, picture.white_known
