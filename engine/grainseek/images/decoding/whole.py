"""Rasters that are decoded whole, and those that are in memory already: arrays and PIL images."""

import threading
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
lazy from PIL.Image import Image

from grainseek.images.decoding import headers
from grainseek.images.decoding.colors import cmyk_to_rgb
from grainseek.images.decoding.raster import (
    Bands,
    Coding,
    Raster,
    Samples,
    Unreadable,
    check_limit,
    to_samples,
)
from grainseek.images.picture import MAX_PIXELS, MIN_SIDE, Array, Box, Mask


class Whole(Raster):
    """Decodes a level when it is first needed, once."""

    def __init__(self, sizes: list[tuple[int, int]], coding: Coding, orientation: int) -> None:
        self.sizes, self.coding, self.orientation = sizes, coding, orientation
        self._levels: dict[int, Samples] = {}
        self._lock = threading.Lock()

    @abstractmethod
    def _decode(self, level: int) -> Samples: ...

    def finest(self) -> int:
        return next((i for i, (w, h) in enumerate(self.sizes) if w * h <= MAX_PIXELS), 0)

    def check_cost(self, level: int) -> None:
        """An array is in memory already, so only files have a limit."""
        width, height = self.sizes[level]
        if self.format:
            check_limit(width, height, reducible=len(self.sizes) > 1)
            check_limit(width, height * self.coding.bands // 4, f"{self.coding.bands} bands, like ")

    def samples(self, level: int, box: Box) -> Samples:
        with self._lock:
            if level not in self._levels:
                self.check_cost(level)
                decoded, (width, height) = self._decode(level), self.sizes[level]
                if decoded.values.shape[0] < height or decoded.values.shape[1] < width:
                    raise Unreadable("damaged: it holds fewer pixels than its header says")
                self._levels[level] = decoded
        x, y, w, h = box
        return self._levels[level].map(lambda array: array[y : y + h, x : x + w])


class Single(Whole):
    """One size, which one function decodes."""

    def __init__(
        self,
        size: tuple[int, int],
        coding: Coding,
        decode: Callable[[], Samples],
        orientation: int = 1,
        pages: int = 1,
    ) -> None:
        super().__init__([size], coding, orientation)
        self._decode_all, self.pages = decode, pages

    def _decode(self, level: int) -> Samples:
        return self._decode_all()


def from_array(array: Array, bands: Bands) -> Raster:
    masked: Any = np.ma.getmask(array)
    values = np.asarray(array)
    if values.ndim not in (2, 3) or not values.size:
        raise Unreadable(f"has shape {array.shape}. Give (height, width) or (height, width, bands)")
    values, axes = np.atleast_3d(values), (0, 1, 2)
    if values.shape[0] <= 4 and values.shape[2] >= MIN_SIDE:  # bands first, as PyTorch has them
        axes = (1, 2, 0)
    values = values.transpose(axes)
    valid = ~np.atleast_3d(masked).transpose(axes).any(axis=2) if masked.ndim else None
    height, width, count = values.shape
    coding = Coding(8 * values.dtype.itemsize, count in (2, 4), bands=count)
    return Single((width, height), coding, lambda: interleaved(values, bands, valid))


def from_pil(image: Image, bands: Bands) -> Raster:
    image.load()  # turns a TIFF upright and drops its tag
    orientation = image.getexif().get(headers.ORIENTATION, 1)
    return Single(image.size, pil_coding(image), lambda: pil_samples(image, bands), orientation)


def interleaved(values: Array, bands: Bands, valid: Mask | None = None) -> Samples:
    """Two bands are gray and alpha; four are RGB and alpha."""
    values = np.atleast_3d(values)
    count = values.shape[2]
    return to_samples(values, count - 1 if count in (2, 4) else None, bands, valid)


def pil_coding(image: Image) -> Coding:
    bits = 16 if ";16" in image.mode else {"1": 1, "I": 32, "F": 32}.get(image.mode, 8)
    profile = None if image.mode in ("CMYK", "LAB") else image.info.get("icc_profile")
    alpha = image.has_transparency_data
    bands = 3 + alpha if image.mode[0] == "P" else len(image.getbands())
    return Coding(bits, alpha, profile, bands=bands, palette=image.mode[0] == "P")


def pil_samples(image: Image, bands: Bands) -> Samples:
    image.load()
    if image.mode == "CMYK":
        return interleaved(cmyk_to_rgb(np.asarray(image), image.info.get("icc_profile")), bands)
    if image.mode[0] in "IF":
        values, key = np.asarray(image), image.info.get("transparency")
        return interleaved(values, bands, None if key is None else values != key)
    gray = image.mode in ("1", "L", "LA", "La")
    mode = ("L" if gray else "RGB") + ("A" if image.has_transparency_data else "")
    if image.mode == "LAB":
        mode = "RGB"
    return interleaved(np.asarray(image if image.mode == mode else image.convert(mode)), bands)
