"""One resolution of an open image: upright, cropped, on one scale of brightness, and in sRGB."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from grainseek.errors import ImageError, UsageError
from grainseek.images.decoding import colors, opacity, tones
from grainseek.images.decoding.raster import Raster, Samples
from grainseek.images.decoding.sources import blaming, name_of, open_raster
from grainseek.images.geometry.resample import resize_part
from grainseek.images.picture import (
    MIN_SIDE,
    UNCROPPED,
    Array,
    Box,
    ImageInput,
    Picture,
    Reading,
    blanked,
    mask_or_none,
    overlap,
    scale_box,
)
from grainseek.images.sparse import is_sparse, resize_written
from grainseek.images.turning import Turn

type Cutter = Callable[[int, int, int, int], Picture]


def upright_size(raster: Raster, level: int = 0) -> tuple[int, int]:
    return Turn.of(raster, level).size


def kept_of(name: str, raster: Raster, reading: Reading) -> Box:
    """What is left of an upright image without its `crop`, or else its information bar."""
    with blaming(name):
        left, top, right, bottom = reading.crop or (0, 0, 0, raster.bar)
    width, height = upright_size(raster)
    return left, top, max(0, width - left - right), max(0, height - top - bottom)


def checked_kept(name: str, raster: Raster, reading: Reading) -> Box:
    box = kept_of(name, raster, reading)
    check_size(name, box, " after --crop" if any(reading.crop or ()) else "")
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
        self._turn, full = Turn.of(raster, level), upright_size(raster)
        self._scale = (full[0] / self._turn.size[0], full[1] / self._turn.size[1])
        self._kept = self._to_level(kept_of(name, raster, reading))
        self.width, self.height = self._kept[2:]
        self._origin = (0, 0)
        self._coding = raster.coding
        self._profile = None if reading.bands else raster.coding.profile
        self._tone = tones.Tone(*reading.range) if reading.range else None
        self._opacity: opacity.Opacity | None = None
        self._lock = threading.Lock()

    @property
    def factor(self) -> float:
        """Pixels of the original to one of this plane."""
        return self._scale[0]

    @property
    def pixel_size(self) -> float | None:
        """The meters across one pixel of the original, if its file records that."""
        with blaming(self.name):
            return self._raster.calibration().pixel_size

    @property
    def complete(self) -> bool:
        with blaming(self.name):
            return self._raster.complete()

    def written(self) -> Array | None:
        """For a sparse file, an (x, y, w, h) for each piece that it holds. All else is invalid."""
        stored = self._raster.written(self._level)
        if stored is None:
            return None
        upright = np.column_stack(self._turn.upright_box(tuple(stored.T)))
        return clipped(upright - (*self._kept[:2], 0, 0), (0, 0, self.width, self.height))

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
        return self._in_srgb(self._window(x, y, w, h))

    def resized(self, box: Box, size: tuple[int, int]) -> Picture:
        """A window at another size. Its colors are converted last, when they are fewest."""
        return self._in_srgb(self._resized(self._window, box, size))

    def _resized(self, cut: Cutter, box: Box, size: tuple[int, int]) -> Picture:
        written = self.written()
        if written is not None and is_sparse(written := clipped(written, box), box, size):
            return replace(resize_written(cut, written, box, size), box=self.to_original(*box))
        return resize_part(cut, box, size)

    def _window(self, x: int, y: int, w: int, h: int) -> Picture:
        """In the file's own color space."""
        with blaming(self.name):
            samples = self._samples(self._within(x, y, w, h))
            ground = None
            if samples.alpha is not None and not opacity.is_opaque(samples.alpha):
                meaning = self._surveyed_opacity()
                if (ground := meaning.ground) is None:
                    samples = meaning.cut_out(samples)
            pixels, known = self._toned(samples)
            if ground is not None and samples.alpha is not None:
                pixels = meaning.laid_on_ground(pixels, samples.alpha)
            valid = mask_or_none(samples.valid)
            pixels = blanked(pixels[..., 0] if pixels.shape[2] == 1 else pixels, valid)
            pixels = np.require(pixels, requirements=("C", "W"))  # one array type for numba
        return Picture(pixels, valid, known, self.to_original(x, y, w, h), self.complete)

    def _in_srgb(self, picture: Picture) -> Picture:
        if picture.pixels.ndim == 2 or not self._profile:
            return picture
        with blaming(self.name):
            pixels = colors.to_srgb(picture.pixels, self._profile)
        return replace(picture, pixels=blanked(pixels, picture.valid))

    def _within(self, x: int, y: int, w: int, h: int) -> Box:
        """A box of this plane, in the pixels of its whole level."""
        if min(x, y, w - 1, h - 1, self.width - x - w, self.height - y - h) < 0:
            raise UsageError(
                f"{self.name}: {x},{y},{w},{h} lies outside {self.width} x {self.height} pixels"
            )
        return x + self._kept[0], y + self._kept[1], w, h

    def _to_level(self, box: Box) -> Box:
        return scale_box(box, 1 / self._scale[0], 1 / self._scale[1])

    def _samples(self, box: Box) -> Samples:
        """An upright window of the level."""
        stored = self._raster.samples(self._level, self._turn.stored_box(box))
        return stored.map(self._turn.upright_array)

    def _toned(self, samples: Samples) -> tuple[Array, bool]:
        """Pixels from 0 to 255, and whether their white is known."""
        if samples.values.dtype == np.uint8:
            return samples.values, True
        with self._lock:
            tone = self._surveyed_tone()
        return tones.apply(tone, samples, self._coding.linear), tone.known

    def _surveyed_tone(self) -> tones.Tone:
        if self._tone is None:
            self._tone = tones.survey(opacity.visible(self._parts()), self._coding)
        return self._tone

    def _surveyed_opacity(self) -> opacity.Opacity:
        with self._lock:
            if self._opacity is None:
                parts = self._parts()
                deep = parts[0].values.dtype != np.uint8
                tone = self._surveyed_tone() if deep else tones.Tone(0, 255)
                self._opacity = opacity.survey(parts, tone)
            return self._opacity

    def _parts(self) -> list[Samples]:
        """The whole plane, or windows that stand for it."""
        probes = map(self._turn.upright_box, self._raster.probes(self._level) or [])
        inside = [box for box in (overlap(box, self._kept) for box in probes) if min(box[2:]) > 1]
        return [self._samples(box) for box in inside or [self._kept]]


class PicturePlane(Plane):
    """A picture has been through its reading already, and keeps its place in its original."""

    def __init__(self, name: str, raster: Raster, picture: Picture) -> None:
        super().__init__(name, raster, UNCROPPED, 0)
        self._tone = tones.Tone(0, 255, picture.white_known)
        self._origin = picture.box[:2]
        self._scale = (picture.box[2] / picture.width, picture.box[3] / picture.height)


def clipped(boxes: Array, to: Box) -> Array:
    """The parts of (n, 4) boxes that lie within another."""
    start = np.maximum(boxes[:, :2], to[:2])
    size = np.minimum(boxes[:, :2] + boxes[:, 2:], np.add(to[:2], to[2:])) - start
    return np.compress((size > 0).all(axis=1), np.hstack([start, size]), axis=0)


@contextmanager
def opened(source: ImageInput, reading: Reading, page: int = 0) -> Iterator[tuple[str, Raster]]:
    name = name_of(source)
    with ExitStack() as stack:
        with blaming(name):
            raster = open_raster(source, reading.bands, stack, page)
        yield name, raster
