"""Rasters that are decoded whole: arrays, PIL images, and files in every format but TIFF."""

import importlib
import struct
import threading
from collections.abc import Callable
from typing import IO, Any

import imagecodecs
import numpy as np
lazy from PIL.Image import Image

from grainseek.images.decoding import headers
from grainseek.images.decoding.raster import (
    Bands,
    Samples,
    Unreadable,
    check_limit,
    cmyk_to_rgb,
    cut_short,
    to_samples,
)
from grainseek.images.picture import MIN_SIDE, Array, Box, Mask


class Whole:
    """Decodes a level when it is first needed, once."""

    pyramid = False

    def __init__(
        self,
        sizes: list[tuple[int, int]],
        decode: Callable[[int], Samples],
        orientation: int = 1,
    ) -> None:
        self.sizes, self.orientation, self._decode = sizes, orientation, decode
        self._levels: dict[int, Samples] = {}
        self._lock = threading.Lock()

    def samples(self, level: int, box: Box) -> Samples:
        with self._lock:
            if level not in self._levels:
                self._levels[level] = self._decode(level)
        whole = self._levels[level]
        x, y, w, h = box
        window = np.s_[y : y + h, x : x + w]
        return Samples(whole.values[window], None if whole.valid is None else whole.valid[window])

    def probes(self, level: int) -> None:
        return None


def from_array(array: Array, bands: Bands) -> Whole:
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or not array.size:
        raise Unreadable(f"has shape {array.shape}. Give (height, width) or (height, width, bands)")
    if array.shape[0] <= 4 and array.shape[2] >= MIN_SIDE:  # bands first, as PyTorch has them
        array = array.transpose(1, 2, 0)
    masked: Any = getattr(array, "mask", np.False_)
    valid = ~masked.any(axis=2) if masked.ndim else None
    values = np.asarray(array)
    return Whole([(array.shape[1], array.shape[0])], lambda _: _interleaved(values, bands, valid))


def from_pil(image: Image, bands: Bands) -> Whole:
    image.load()  # turns a TIFF upright and drops its tag
    orientation = image.getexif().get(headers.ORIENTATION, 1)
    return Whole([image.size], lambda _: _pil_samples(image, bands), orientation)


def from_file(file: IO[bytes], length: int, plugin: str, bands: Bands) -> Whole:
    """Open with the one Pillow plugin that the file's first bytes call for.

    `Image.open` would try others, and apply Pillow's global pixel limit in place of ours.
    """
    if plugin == "Jpeg" and (deep_jpeg := _deep_jpeg(file, bands)):
        return deep_jpeg
    file.seek(0)
    module = importlib.import_module(f"PIL.{plugin}ImagePlugin")
    image = getattr(module, f"{plugin}ImageFile")(file)
    width, height = image.size
    check_limit(width, height)
    orientation = headers.exif_orientation(image.info.get("exif", b""))
    sizes = [(width, height)]
    deep: Callable[[bytes], Array] | None = None  # where Pillow would keep 8 bits of more
    if plugin == "Png":
        try:
            header = headers.png_header(file)
        except struct.error:
            raise cut_short(length) from None
        orientation = header.orientation
        deep = imagecodecs.png_decode if header.bits == 16 else None
    elif plugin == "Jpeg":
        sizes += [(round(width / step), round(height / step)) for step in (2, 4, 8)]
    elif plugin == "Jpeg2K" and _jpeg2000_bits(file) > 8:
        deep = imagecodecs.jpeg2k_decode
    elif plugin == "Ppm":
        deep = _deep_pnm(image, length)
    elif plugin == "Tiff":
        orientation = 1  # Pillow applies it

    def decode(level: int) -> Samples:
        if deep:
            file.seek(0)
            return _interleaved(deep(file.read()), bands)
        if level:
            image.draft(None, (width >> level, height >> level))
        samples = _pil_samples(image, bands)
        image.im = None  # the array has the pixels now
        return samples

    return Whole(sizes, decode, orientation)


def _interleaved(values: Array, bands: Bands, valid: Mask | None = None) -> Samples:
    """Two bands are gray and alpha; four are RGB and alpha."""
    values = np.atleast_3d(values)
    count = values.shape[2]
    return to_samples(values, count - 1 if count in (2, 4) else None, bands, valid)


def _pil_samples(image: Image, bands: Bands) -> Samples:
    image.load()
    if image.mode == "CMYK":
        return _interleaved(cmyk_to_rgb(np.asarray(image), image.info.get("icc_profile")), bands)
    if image.mode[0] in "IF":
        values, key = np.asarray(image), image.info.get("transparency")
        return _interleaved(values, bands, None if key is None else values != key)
    gray = image.mode in ("1", "L", "LA", "La")
    mode = ("L" if gray else "RGB") + ("A" if image.has_transparency_data else "")
    if image.mode == "LAB":
        mode = "RGB"
    return _interleaved(np.asarray(image if image.mode == mode else image.convert(mode)), bands)


def _deep_jpeg(file: IO[bytes], bands: Bands) -> Whole | None:
    """A 12- or 16-bit JPEG, which Pillow does not open."""
    file.seek(0)
    try:
        header = headers.jpeg_header(file.read(1 << 17))
    except struct.error:
        return None
    check_limit(header.width, header.height)
    if header.bits == 8:
        return None

    def decode(_: int) -> Samples:
        file.seek(0)
        data = file.read()
        if data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):  # no end after the last scan
            raise cut_short(len(data))
        return _interleaved(imagecodecs.jpeg8_decode(data), bands)

    return Whole([(header.width, header.height)], decode, header.orientation)


def _jpeg2000_bits(file: IO[bytes]) -> int:
    """The first component's depth, from the SIZ segment that opens the codestream."""
    file.seek(0)
    head = file.read(1 << 20)
    start = head.find(b"\xff\x4f\xff\x51")
    return (head[start + 42] & 0x7F) + 1 if start >= 0 else 8


def _deep_pnm(image: Any, length: int) -> Callable[[bytes], Array] | None:
    """A reader for a PNM of over 8 bits, which Pillow would rescale, pixel by pixel in Python."""
    codec, _, offset, arguments = image.tile[0]
    if codec == "raw" or image.mode == "1" or arguments[-1] <= 255:
        return None
    shape = (image.height, image.width, len(image.getbands()))
    count = shape[0] * shape[1] * shape[2]

    def decode(data: bytes) -> Array:
        if codec == "ppm_plain":
            values = np.fromstring(data[offset:], np.uint16, sep=" ")
        else:
            values = np.frombuffer(data, ">u2", (len(data) - offset) // 2, offset)
        if len(values) < count:
            raise cut_short(length)
        return values[:count].reshape(shape)

    return decode
