"""One resolution of an open image: upright, cropped, and on one scale of brightness."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from grainseek.errors import ImageError, UsageError
from grainseek.images.decoding import tones
from grainseek.images.decoding.raster import Raster, Samples
from grainseek.images.decoding.sources import blaming, name_of, open_raster
from grainseek.images.picture import (
    AS_IS,
    MIN_SIDE,
    Array,
    Box,
    ImageInput,
    Picture,
    Reading,
    blanked,
    mask_or_none,
    scale_box,
)

# EXIF orientation -> how the stored image becomes upright: (transpose, then flip x, flip y)
_TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def upright_size(raster: Raster, level: int = 0) -> tuple[int, int]:
    width, height = raster.sizes[level]
    return (height, width) if raster.orientation in (5, 6, 7, 8) else (width, height)


def kept_box(name: str, size: tuple[int, int], reading: Reading) -> Box:
    """What `reading.crop` leaves of an upright image."""
    left, top, right, bottom = reading.crop or (0, 0, 0, 0)
    box = (left, top, max(0, size[0] - left - right), max(0, size[1] - top - bottom))
    check_size(name, box, " after --crop" if reading.crop else "")
    return box


def check_size(name: str, box: Box, when: str = "") -> None:
    if min(box[2:]) < MIN_SIDE:
        raise ImageError(
            f"{name}: too small: {box[2]} x {box[3]} pixels{when}; each side needs {MIN_SIDE}"
        )


class Plane:
    """`width` x `height` pixels that any number of threads may `read`."""

    def __init__(self, name: str, raster: Raster, reading: Reading, level: int) -> None:
        self.name, self._raster, self._level = name, raster, level
        self._size, full = upright_size(raster, level), upright_size(raster)
        self._scale = (full[0] / self._size[0], full[1] / self._size[1])
        self._kept = self._to_level(kept_box(name, full, reading))
        self.width, self.height = self._kept[2:]
        self._origin = (0, 0)
        self._turn = _TURNS.get(raster.orientation, (False, False, False))
        self._tone = tones.Tone(*reading.range) if reading.range else None
        self._lock = threading.Lock()

    def to_original(self, x: int, y: int, w: int, h: int) -> Box:
        """A box of this plane, in the pixels of the upright original."""
        x, y, w, h = scale_box((x + self._kept[0], y + self._kept[1], w, h), *self._scale)
        return x + self._origin[0], y + self._origin[1], w, h

    def from_original(self, x: int, y: int, w: int, h: int) -> Box:
        """A box of the upright original, in this plane's pixels."""
        x, y, w, h = self._to_level((x - self._origin[0], y - self._origin[1], w, h))
        return x - self._kept[0], y - self._kept[1], w, h

    def read(self, x: int, y: int, w: int, h: int) -> Picture:
        """A window of the plane. It may be wholly invalid."""
        if min(x, y, w - 1, h - 1, self.width - x - w, self.height - y - h) < 0:
            raise UsageError(
                f"{self.name}: {x},{y},{w},{h} lies outside {self.width} x {self.height} pixels"
            )
        with blaming(self.name):
            samples = self._samples((x + self._kept[0], y + self._kept[1], w, h))
            valid, known = mask_or_none(samples.valid), True
            if samples.values.dtype == np.uint8:
                pixels = samples.values
            else:
                tone = self._surveyed()
                pixels, known = tones.apply(tone, samples), tone.known
            pixels = blanked(pixels[..., 0] if pixels.shape[2] == 1 else pixels, valid)
            pixels = np.require(pixels, requirements=("C", "W"))  # one array type for numba
        return Picture(pixels, valid, known, self.to_original(x, y, w, h))

    def _to_level(self, box: Box) -> Box:
        return scale_box(box, 1 / self._scale[0], 1 / self._scale[1])

    def _samples(self, box: Box) -> Samples:
        """An upright window of the level."""
        transpose, flip_x, flip_y = self._turn
        x, y, w, h = box
        x, y = self._size[0] - x - w if flip_x else x, self._size[1] - y - h if flip_y else y
        stored = self._raster.samples(self._level, (y, x, h, w) if transpose else (x, y, w, h))

        def turned(array: Array) -> Array:
            array = array.swapaxes(0, 1) if transpose else array
            return array[:: -1 if flip_y else 1, :: -1 if flip_x else 1]

        return Samples(
            turned(stored.values), None if stored.valid is None else turned(stored.valid)
        )

    def _surveyed(self) -> tones.Tone:
        with self._lock:
            if self._tone is None:
                probes = self._raster.probes(self._level) or []
                inside = [box for box in map(self._within_crop, probes) if min(box[2:]) > 1]
                self._tone = tones.survey([self._samples(box) for box in inside or [self._kept]])
            return self._tone

    def _within_crop(self, stored: Box) -> Box:
        transpose, flip_x, flip_y = self._turn
        x, y, w, h = (stored[1], stored[0], stored[3], stored[2]) if transpose else stored
        x, y = self._size[0] - x - w if flip_x else x, self._size[1] - y - h if flip_y else y
        return overlap((x, y, w, h), self._kept)


class _PicturePlane(Plane):
    """A picture has been through its reading already, and keeps its place in its original."""

    def __init__(self, name: str, raster: Raster, picture: Picture) -> None:
        super().__init__(name, raster, AS_IS, 0)
        self._tone = tones.Tone(0, 255, picture.white_known)
        self._origin = picture.box[:2]
        self._scale = (picture.box[2] / picture.width, picture.box[3] / picture.height)


def overlap(a: Box, b: Box) -> Box:
    x, y = max(a[0], b[0]), max(a[1], b[1])
    right, bottom = min(a[0] + a[2], b[0] + b[2]), min(a[1] + a[3], b[1] + b[3])
    return x, y, max(0, right - x), max(0, bottom - y)


@contextmanager
def opened(source: ImageInput, reading: Reading) -> Iterator[tuple[str, Raster]]:
    name = name_of(source)
    with ExitStack() as stack:
        with blaming(name):
            raster = open_raster(source, reading.bands, stack)
        yield name, raster


@contextmanager
def open_plane(source: ImageInput, reading: Reading = AS_IS, level: int = 0) -> Iterator[Plane]:
    """Open an image for reading in windows. Levels above 0 are those of a TIFF's pyramid."""
    with opened(source, reading) as (name, raster):
        levels = len(raster.sizes) if raster.pyramid else 1
        if level < 0:
            raise UsageError(f"level {level}: levels count from 0, the full size")
        if level >= levels:
            raise ImageError(f"{name}: has no level {level}; its last is {levels - 1}")
        if isinstance(source, Picture):
            plane: Plane = _PicturePlane(name, raster, source)
        else:
            plane = Plane(name, raster, reading, level)
        check_size(name, (0, 0, plane.width, plane.height), f" at level {level}")
        yield plane


def level_zoom(source: ImageInput, level: int) -> float:
    """How a query must shrink to match tiles of a pyramid's level: 1 unless it has that level."""
    if not level:
        return 1.0
    with opened(source, AS_IS) as (_, raster):
        has_it = raster.pyramid and level < len(raster.sizes)
        return raster.sizes[level][0] / raster.sizes[0][0] if has_it else 1.0


def size(source: ImageInput) -> tuple[int, int]:
    """The (width, height) of the upright original, from its header."""
    if isinstance(source, Picture):
        return source.box[2:]
    with opened(source, AS_IS) as (_, raster):
        return upright_size(raster)
