"""Images as a person sees them: any part at any zoom, and with their true alpha."""

import hashlib
import math
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from PIL import Image

from grainseek.errors import UsageError
from grainseek.images.decoding import opacity, quick
from grainseek.images.decoding.raster import EVERY_BAND, Bands, Raster
from grainseek.images.decoding.sources import blaming, name_of, open_raster
from grainseek.images.geometry.resample import resize_part
from grainseek.images.picture import (
    AS_IS,
    MAX_PIXELS,
    MIN_SIDE,
    UNCROPPED,
    Array,
    Box,
    ImageInput,
    Picture,
    Reading,
    blanked,
    mask_or_none,
    scale_box,
)
from grainseek.images.plane import Plane, opened, upright_size
from grainseek.images.reader import Reader, checked_region
from grainseek.images.scales import HEADROOM, level_for

_BAND_PIXELS = 1_000_000
_SOFTEST = 1.3  # a level may be enlarged this much, to spare reading the next
_OVERVIEW = 16_000_000  # pixels, made once for a file whose smallest level has four times as many


def thumbnail(
    source: ImageInput, reading: Reading, side: int, region: Sequence[int] | None = None
) -> Image.Image:
    """An RGB image of at most `side` pixels a side, with invalid pixels in white."""
    if side < 1:
        raise UsageError(f"side {side}: give a positive number of pixels")
    area = max(side, 4 * MIN_SIDE) ** 2
    with Reader(source, reading) as reader:
        image = _on_white(reader.read(area=area, region=reader.kept if region is None else region))
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return image


class Viewer:
    """Keeps an image open, for any number of threads to draw parts of it. Nothing is cropped."""

    def __init__(self, source: ImageInput, reading: Reading = AS_IS) -> None:
        stack = ExitStack()
        self.close = weakref.finalize(self, stack.close)
        self._name, self._raster = stack.enter_context(opened(source, reading))
        self.size = upright_size(self._raster)
        reading = replace(reading, crop=UNCROPPED.crop)
        levels = range(len(self._raster.sizes))
        self._planes = [Plane(self._name, self._raster, reading, level) for level in levels]
        self._overview: Picture | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def render(self, box: Sequence[int], size: tuple[int, int]) -> Image.Image:
        """A box of the upright original in RGB at (width, height), with invalid pixels in white."""
        box = _checked(self._name, box, self.size, size)
        scale = max(size[0] / box[2], size[1] / box[3])
        plane = self._planes[level_for(self._raster, scale / _SOFTEST)]
        width, height = plane.width, plane.height
        factor = math.ceil(math.sqrt(width * height / _OVERVIEW))
        costly = factor > 2 and plane is self._planes[-1] and plane.written() is None
        if costly and scale * plane.factor * factor <= _SOFTEST:
            with self._lock:
                overview = self._overview = self._overview or _reduced(plane, factor)
            part = _scaled(box, self.size, (overview.width, overview.height))
            return _on_white(resize_part(overview.cut, part, size))
        return _on_white(plane.resized(_scaled(box, self.size, (width, height)), size))


def _reduced(plane: Plane, factor: int) -> Picture:
    """A whole plane, made smaller one band of rows at a time."""
    width, height = -(-plane.width // factor), -(-plane.height // factor)
    rows = max(1, _OVERVIEW // (plane.width * factor))
    pixels, valid = [], []
    for top in range(0, height, rows):
        band = (0, top, width, min(rows, height - top))
        box = _scaled(band, (width, height), (plane.width, plane.height))
        picture = plane.resized(box, band[2:])
        pixels.append(picture.rounded())
        valid.append(np.broadcast_to(picture.valid is None or picture.valid, pixels[-1].shape[:2]))
    return Picture(np.vstack(pixels), mask_or_none(np.vstack(valid)), True, (0, 0, width, height))


@dataclass(frozen=True, eq=False)
class Appearance:
    pixels: Array
    """(H, W, 3) uint8 in sRGB, not multiplied by the alpha."""
    alpha: Array | None
    """(H, W) uint8, which is 0 at no-data too. None if every pixel is opaque."""
    white_known: bool
    complete: bool
    white_assumed: bool = False
    """Whether a deep type's full scale was taken for white, which the file does not state."""

    def on(self, gray: int) -> Array:
        """The pixels, laid on an even ground."""
        if self.alpha is None:
            return self.pixels
        return opacity.Opacity(255, gray).laid_on_ground(self.pixels, self.alpha)


def appearance(
    source: ImageInput,
    size: tuple[int, int] | None = None,
    region: Sequence[int] | None = None,
    page: int = 0,
    *,
    bands: Bands = None,
    guess_white: bool = False,
) -> Appearance:
    """All that a page holds, or a region of it, upright and at exactly (width, height).

    With `guess_white`, deep data is scaled by its own values, as it is for a search.
    """
    pixels = None if page or bands else quick.pixels_of(source)
    if pixels is not None and pixels.shape[2:] != (4,):
        full = pixels.shape[1], pixels.shape[0]
        box = _checked(name_of(source), region or (0, 0, *full), full, size)
        picture = resize_part(Picture(pixels, None, True, (0, 0, *full)).cut, box, size or box[2:])
        return Appearance(_in_rgb(picture), None, True, True)
    reading = replace(UNCROPPED, bands=bands)
    with opened(source, reading, page) as (name, raster):
        full = upright_size(raster)
        box = _checked(name, region or (0, 0, *full), full, size)
        size = size or box[2:]
        scale = HEADROOM * max(size[0] / box[2], size[1] / box[3])
        plane = _TruePlane(name, raster, reading, level_for(raster, scale), guess_white)
        return plane.appearance(_scaled(box, full, (plane.width, plane.height)), size)


def digest(source: ImageInput, page: int = 0) -> bytes:
    """A hash of a page's upright samples, in all bands and at full depth."""
    name = name_of(source)
    with ExitStack() as stack, blaming(name):
        return _TruePlane(name, open_raster(source, EVERY_BAND, stack, page), UNCROPPED, 0).digest()


class _TruePlane(Plane):
    """Takes alpha for what it says, and a deep type's full scale for white wherever it can be."""

    def __init__(
        self, name: str, raster: Raster, reading: Reading, level: int, guess_white: bool = False
    ) -> None:
        super().__init__(name, raster, reading, level)
        coding = raster.coding
        stated = coding.bits <= 8 or coding.white_stated or coding.linear or coding.profile
        self._assumes = not (stated or guess_white)
        self._coding = coding._replace(white_stated=coding.white_stated or not guess_white)

    def appearance(self, box: Box, size: tuple[int, int]) -> Appearance:
        if self._coding.alpha:
            picture = self._resized(self._multiplied, box, size)
            colors, share = picture.pixels[..., :-1], picture.pixels[..., -1]
            straight = np.minimum(colors * (255 / np.maximum(share, 1e-3))[..., None], 255)
            straight = np.rint(straight.squeeze(2) if colors.shape[2] == 1 else straight)
            alpha = np.rint(share).astype(np.uint8)
            picture = replace(picture, pixels=straight.astype(np.uint8), valid=alpha > 0)
        else:
            picture = self._resized(self._window, box, size)
            alpha = np.atleast_2d(picture.valid is None or picture.valid) * np.uint8(255)
        return Appearance(
            _in_rgb(self._in_srgb(picture)),
            None if alpha.min() == 255 else alpha,
            picture.white_known,
            self.complete,
            self._assumes and picture.white_known,
        )

    def digest(self) -> bytes:
        found = hashlib.sha256(f"{self.width} x {self.height}".encode())
        rows = max(1, _BAND_PIXELS // self.width)
        for top in range(0, self.height, rows):
            samples = self._samples((0, top, self.width, min(rows, self.height - top)))
            values = blanked(samples.values, samples.valid)
            for array in (values, mask_or_none(samples.valid), samples.alpha):
                if array is not None:
                    found.update(np.ascontiguousarray(array, array.dtype.newbyteorder("=")).data)
        return found.digest()

    def _multiplied(self, x: int, y: int, w: int, h: int) -> Picture:
        """The colors times their alpha, then the alpha: the form in which they can be averaged."""
        with blaming(self.name):
            samples = self._samples(self._within(x, y, w, h))
            pixels, known = self._toned(samples)
            share = np.ones((h, w), np.float32)
            if samples.alpha is not None:
                share = opacity.shares(samples.alpha, self._surveyed_opacity().full)
        share = blanked(share, samples.valid)[..., None]
        layers = np.concatenate([pixels * share, 255 * share], axis=2)
        return Picture(layers, None, known, self.to_original(x, y, w, h))


def _checked(
    name: str, region: Sequence[int], full: tuple[int, int], size: tuple[int, int] | None
) -> Box:
    box = checked_region(name, region, full)
    width, height = size or box[2:]
    if min(*box[2:], width, height) < 1 or width * height > MAX_PIXELS:
        raise UsageError(f"{name}: cannot show {box[2]} x {box[3]} pixels as {width} x {height}")
    return box


def _scaled(box: Box, old: tuple[int, int], new: tuple[int, int]) -> Box:
    """A box of an image, in a copy of another size. It keeps at least one pixel."""
    x, y, w, h = scale_box(box, new[0] / old[0], new[1] / old[1])
    return min(x, new[0] - 1), min(y, new[1] - 1), max(w, 1), max(h, 1)


def _in_rgb(picture: Picture) -> Array:
    pixels = np.atleast_3d(picture.rounded())
    return pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)


def _on_white(picture: Picture) -> Image.Image:
    pixels = picture.rounded()
    if picture.valid is not None:
        pixels[~picture.valid] = 255
    return Image.fromarray(pixels).convert("RGB")
