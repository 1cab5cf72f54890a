"""What every decoder offers: raw samples, a window at a time, at one or more resolutions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from grainseek.images.decoding.bars import has_micrograph_size, may_have_bar, unmarked_bar
from grainseek.images.picture import MAX_PIXELS, Array, Box, Mask

type Bands = tuple[int, ...] | None

EVERY_BAND: Bands = ()  # and inks or Lab as they are stored
SMALL = 2_000_000  # pixels; larger JPEGs gain more from decoding at a reduced size
_GLANCE = 384**2  # pixels, at least, of the reduced size that the default method reads
_NO_NUMBER = np.float32(3.4e38)  # the end of float32 stands for no data, declared or not


class Unreadable(Exception):
    """The cause alone. The caller, who knows the source's name, raises the `ImageError`."""


@dataclass(frozen=True)
class Samples:
    """(H, W, 1) gray or (H, W, 3) RGB in the file's own type, with higher values brighter."""

    values: Array
    valid: Mask | None = None
    alpha: Array | None = None

    def map(self, change: Callable[[Array], Array]) -> Samples:
        """The same window, or turn, of each array."""
        masks = (None if mask is None else change(mask) for mask in (self.valid, self.alpha))
        return Samples(change(self.values), *masks)


class Coding(NamedTuple):
    """What a header says of its samples."""

    bits: int = 8
    alpha: bool = False
    profile: bytes | None = None  # ICC
    linear: bool = False  # the values are proportional to light
    bands: int = 3  # with any alpha
    lossless: bool = True
    white_stated: bool = False  # the format means its full scale for white, as a profile does
    palette: bool = False


class Calibration(NamedTuple):
    """What an instrument recorded of where its pixels lie."""

    pixel_size: float | None = None  # in meters, across
    transform: tuple[float, ...] | None = None
    crs: str | None = None


class Raster(ABC):
    """An open image, as stored: before its orientation is applied."""

    sizes: list[tuple[int, int]]  # (width, height) of each level, the full size first
    pyramid = False  # whether the file itself holds the smaller sizes
    orientation = 1  # as in EXIF
    coding = Coding()
    format = ""  # of its file, if it has one
    pages = 1

    @abstractmethod
    def samples(self, level: int, box: Box) -> Samples: ...

    def probes(self, level: int) -> list[Box] | None:
        """Windows that stand for an image too large to look at whole, or else None."""
        return None

    def written(self, level: int) -> Array | None:
        """The (x, y, w, h) of each piece that it holds, if a sparse file leaves some out."""
        return None

    def complete(self) -> bool:
        """False if the file's end is missing, and it is read by what it has."""
        return True

    def coarseness(self) -> float | None:
        """The step to which a lossy file rounds its broadest detail, if it tells."""
        return None

    def finest(self) -> int:
        """The first level that is small enough to be read."""
        return 0

    def decoded(self) -> int:
        """The pixels that decoding all of it costs, at four bands each."""
        return self.sizes[0][0] * self.sizes[0][1] * -(-self.coding.bands // 4)

    @cached_property
    def bar(self) -> int:
        """The rows at the bottom that an instrument's information bar takes."""
        return self._find_bar() if self.orientation == 1 else 0

    def _find_bar(self) -> int:
        """A large file is first looked at reduced, which is all that reading it will decode."""
        width, height = self.sizes[0]
        if not has_micrograph_size(width, height):
            return 0
        if width * height > SMALL and not self.pyramid:
            level = max(i for i, (w, h) in enumerate(self.sizes) if w * h >= _GLANCE)
            if level and not may_have_bar(partial(self._rows, level=level), *self.sizes[level]):
                return 0
        return unmarked_bar(self._rows, width, height)

    def _rows(self, top: int, count: int, level: int = 0) -> Array:
        return self.samples(level, (0, top, self.sizes[level][0], count)).values

    def calibration(self) -> Calibration:
        return Calibration()


def check_limit(width: int, height: int, what: str = "", reducible: bool = False) -> None:
    if width * height > MAX_PIXELS:
        raise Unreadable(
            f"too large: {what}{width:,} x {height:,} pixels, past the limit of {MAX_PIXELS:,} for"
            f" decoding at once. {'Use --level, or save' if reducible else 'Save'} it as a tiled"
            " TIFF, which has no limit"
        )


def check_page(page: int, pages: int) -> None:
    if not 0 <= page < pages:
        raise Unreadable(f"has no page {page}; its last is {pages - 1}")


def cut_short(length: int) -> Unreadable:
    return Unreadable(f"cut short after {length:,} bytes. Copy it again")


def camera_raw() -> Unreadable:
    return Unreadable("camera raw files are not supported. Export it as TIFF or JPEG")


def pick_bands(count: int, alpha: int | None, bands: Bands) -> tuple[list[int], int | None]:
    """Which of `count` bands are the picture, and which, if any, still acts as alpha."""
    colors = [band for band in range(count) if band != alpha]
    if bands is None:
        return colors[: 3 if len(colors) >= 3 else 1], alpha
    # Gray is its own red, green and blue.
    if not bands or (len(colors) == 1 and max(bands) <= 3):
        return colors, alpha
    if max(bands) > count:
        raise Unreadable(f"has no band {max(bands)}, only {count}. Check --bands")
    chosen = [band - 1 for band in bands]
    return chosen, None if alpha in chosen else alpha


def to_samples(values: Array, alpha: int | None, bands: Bands, valid: Mask | None) -> Samples:
    """Choose bands from (H, W, C) values, and mark what is not a number."""
    chosen, alpha = pick_bands(values.shape[2], alpha, bands)
    if not chosen:
        raise Unreadable("damaged: it has no color band")
    opacity = None if alpha is None else values[..., alpha]
    leading = chosen == list(range(len(chosen)))
    values = values[..., : len(chosen)] if leading else values[..., chosen]
    if values.dtype.kind == "b":
        values = (values.view(np.uint8) != 0) * np.uint8(255)
    elif values.dtype.kind == "f":
        finite = np.abs(values) < _NO_NUMBER
        if not finite.all():
            valid = both(valid, np.asarray(finite.all(axis=2)))
    elif values.dtype.kind not in "ui":
        raise Unreadable(f"holds {values.dtype} values, not real numbers")
    return Samples(values, valid, opacity)


def both(first: Mask | None, second: Mask) -> Mask:
    return second if first is None else first & second


def widened(values: Array, bits: int) -> Array:
    """Samples of fewer than 8 bits, on the scale of 8."""
    if values.dtype != np.uint8 or bits >= 8:
        return values
    return np.asarray(np.rint(values * np.float32(255 / (2**bits - 1))), np.uint8)


def unmultiplied(values: Array, alpha: Array, full: float) -> Array:
    """The colors that were stored multiplied by an alpha of 0 to `full`."""
    straight = values * (np.float32(full) / np.where(alpha > 0, alpha, 1))[..., None]
    if values.dtype.kind == "f":
        return np.asarray(straight)
    return np.asarray(np.rint(np.minimum(straight, full)), values.dtype)
