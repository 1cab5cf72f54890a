"""The scale at which an image is tiled: a level of its pyramid, or a physical size of pixel."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

import numpy as np

from grainseek.errors import ImageError, UsageError
from grainseek.images.decoding.raster import Raster
from grainseek.images.decoding.sources import blaming
from grainseek.images.lengths import format_length
from grainseek.images.picture import AS_IS, Array, Box, ImageInput, Picture, Reading, scale_box
from grainseek.images.plane import (
    PicturePlane,
    Plane,
    check_size,
    checked_kept,
    clipped,
    opened,
)

HEADROOM = 1.5  # a reduced level is at least this much larger than the result, to hide its blur

_MOST_ENLARGED = 8
_MOST_LEVELS = 32
_PERIOD = 64  # new pixels, at most, until one starts just where an old one does
_HALO = 4  # pixels that the filter reaches, of the coarser plane


class _Rescaled(Plane):
    """A level at `step` of its pixels to one. Its windows fit together with no seam."""

    def __init__(
        self, name: str, raster: Raster, reading: Reading, level: int, step: Fraction
    ) -> None:
        super().__init__(name, raster, reading, level)
        self._base, self._step = Plane(name, raster, reading, level), step
        self.width, self.height = int(self.width / step), int(self.height / step)

    @property
    def factor(self) -> float:
        return self._base.factor * self._step

    def written(self) -> Array | None:
        boxes = self._base.written()
        if boxes is None:
            return None
        step = float(self._step)
        start, end = np.floor(boxes[:, :2] / step), np.ceil((boxes[:, :2] + boxes[:, 2:]) / step)
        boxes = np.hstack([start, end - start]).astype(np.int64)
        return clipped(boxes, (0, 0, self.width, self.height))

    def to_original(self, x: int, y: int, w: int, h: int) -> Box:
        return self._base.to_original(*self._in_base((x, y, w, h)))

    def from_original(self, x: int, y: int, w: int, h: int) -> Box:
        scale = float(1 / self._step)
        return scale_box(self._base.from_original(x, y, w, h), scale, scale)

    def _window(self, x: int, y: int, w: int, h: int) -> Picture:
        self._within(x, y, w, h)
        (left, width), (top, height) = self._span(x, w, self.width), self._span(y, h, self.height)
        box = self._in_base((left, top, width, height))
        wider = self._base._resized(self._base._window, box, (width, height))
        part = wider.cut(x - left, y - top, w, h)
        box = self.to_original(x, y, w, h)
        return Picture(part.pixels, part.valid, part.white_known, box, self.complete)

    def _in_base(self, box: Box) -> Box:
        return scale_box(box, float(self._step), float(self._step))

    def _span(self, start: int, length: int, limit: int) -> tuple[int, int]:
        """Widened by the filter's reach, and to where old and new pixels start together."""
        halo, period = math.ceil(_HALO / min(float(self._step), 1)), self._step.denominator
        first = max(0, (start - halo) // period * period)
        return first, min(limit, -(-(start + length + halo) // period) * period) - first


@contextmanager
def open_plane(source: ImageInput, reading: Reading = AS_IS, level: int = 0) -> Iterator[Plane]:
    """Open an image for reading in windows, at `reading.pixel_size` or at a level.

    Levels above 0 are those of a TIFF's pyramid. Past its last, each is half the one before.
    """
    with opened(source, reading) as (name, raster):
        if isinstance(source, Picture):
            plane: Plane = PicturePlane(name, raster, source)
        else:
            checked_kept(name, raster, reading)
            found = _stored_level_and_step(name, raster, reading, level)
            if found is None:
                raise ImageError(f"{name}: records no pixel size, which --pixel-size needs")
            stored, step = found
            if step == 1:
                plane = Plane(name, raster, reading, stored)
            else:
                plane = _Rescaled(name, raster, reading, stored, step)
        scale = format_length(reading.pixel_size) if reading.pixel_size else f"level {level}"
        check_size(name, (0, 0, plane.width, plane.height), f" at {scale}")
        yield plane


def tile_zoom(source: ImageInput, reading: Reading, level: int) -> float:
    """The zoom at which an index would tile this image; 1 if it lacks the pixel size for that."""
    if isinstance(source, Picture) or not (level or reading.pixel_size):
        return 1.0
    with opened(source, AS_IS) as (name, raster):
        stored, step = _stored_level_and_step(name, raster, reading, level) or (0, 1)
        return raster.sizes[stored][0] / raster.sizes[0][0] / float(step)


def level_for(raster: Raster, scale: float) -> int:
    """The smallest level, or reduced JPEG, with at least `scale` of the full width."""
    needed = scale * raster.sizes[0][0] - 1  # a level's size is rounded
    enough = (i for i, (width, _) in enumerate(raster.sizes) if width >= needed)
    return max(max(enough, default=0), raster.finest())


def _stored_level_and_step(
    name: str, raster: Raster, reading: Reading, level: int
) -> tuple[int, Fraction] | None:
    """What to read, and how many of its pixels make one. None for want of a pixel size."""
    if level < 0:
        raise UsageError(f"level {level}: levels count from 0, the full size")
    if reading.pixel_size is None:
        stored = min(level, len(raster.sizes) - 1) if raster.pyramid else 0
        halvings = min(level - stored, _MOST_LEVELS)
        if halvings and not raster.pyramid:  # a JPEG's reduced sizes are halves too
            stored = min(level_for(raster, HEADROOM / 2**halvings), halvings)
            halvings -= stored
        return stored, Fraction(2**halvings)
    with blaming(name):
        own = raster.calibration().pixel_size
    if own is None:
        return None
    if own > _MOST_ENLARGED * reading.pixel_size:
        raise ImageError(
            f"{name}: its pixels of {format_length(own)} are over {_MOST_ENLARGED} times too coarse"
            f" for a pixel size of {format_length(reading.pixel_size)}"
        )
    stored = level_for(raster, 0.99 * own / reading.pixel_size)
    step = reading.pixel_size / own * raster.sizes[stored][0] / raster.sizes[0][0]
    return stored, Fraction(min(step, 2**_MOST_LEVELS)).limit_denominator(_PERIOD)
