"""JPEG at full or reduced size, whatever follows its pixels, and by what it has if nearly whole."""

import math
import re
import struct
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
lazy import tempfile

import imagecodecs
import numpy as np

from grainseek.images.decoding import headers
from grainseek.images.decoding.colors import cmyk_to_rgb
from grainseek.images.decoding.raster import (
    SMALL,
    Bands,
    Coding,
    Raster,
    Samples,
    Unreadable,
    check_limit,
    check_page,
    cut_short,
)
from grainseek.images.decoding.whole import Whole, interleaved
from grainseek.images.picture import MAX_PIXELS, Array

_END = b"\xff\xd9"
_CLIP = re.compile(rb"ftyp(?<=\0\0\0.ftyp)", re.DOTALL)  # how a phone's video starts
_FIRST_ROWS_BYTES = 16_000
_NEARLY_WHOLE = 2 / 3  # of the rows
_TABLES, _LOWEST = 0xDB, (0, 1, 2, 3, 4, 5, 7, 8, 12)  # in zigzag order
_PROGRESSIVE = (0xC2, 0xCA)
_ALL_COEFFICIENTS = (1 << 64) - 1
_BETWEEN_SCANS = {0xC4, 0xCC, 0xDB, 0xDD, 0xFE, headers.START_OF_SCAN, *range(0xE0, 0xF0)}
# Arbitrary bits, also after each restart marker, in case the decoder is waiting for one.
_FILLER = b"".join(bytes([*range(37, 250, 3), 0xFF, 0xD0 + n % 8]) for n in range(9))


class Scans(NamedTuple):
    end: int  # where the image's data stops
    closed: bool  # by an end marker
    number: int
    all_begun: bool  # no further scan was to come
    sharp: bool  # the scans before the last hold all but the lowest bit of the brightness


def scans_of(data: bytes) -> Scans:
    """Follow the scans until each coefficient of each component has come, or the data stops."""
    exact: dict[int, int] = {}  # by component, one bit a coefficient
    count = last = first = rough = 0
    progressive = sharp = all_begun = False
    end, closed = len(data), False
    for marker, start, stop in headers.jpeg_segments(data):
        if count and (all_begun or marker not in _BETWEEN_SCANS or stop > len(data)):
            end, closed = start - 4, marker == headers.END_OF_IMAGE
            break
        if marker in headers.FRAME_MARKERS:
            progressive, exact = (
                marker in _PROGRESSIVE,
                dict.fromkeys(data[start + 6 : stop : 3], 0),
            )
            first = next(iter(exact), 0)
        elif marker == headers.START_OF_SCAN:
            low, high, bits = struct.unpack_from("BBB", data, stop - 3)
            low, high, dropped = (low, high, bits & 15) if progressive else (0, 63, 0)
            count, last, sharp = count + 1, stop, rough == _ALL_COEFFICIENTS
            for component in data[start + 1 : stop - 3 : 2]:
                coefficients = (2 << high) - (1 << low)
                exact[component] = exact.get(component, 0) | coefficients * (dropped == 0)
                rough |= coefficients * (component == first and dropped <= 1)
            all_begun = set(exact.values()) == {_ALL_COEFFICIENTS}
    if clip := _CLIP.search(data, last + 4, end):
        end, closed = clip.start() - 4, False
    elif not closed and data.endswith(bytes(512), 0, end):  # room that a download never filled
        end = max(last, len(data[:end].rstrip(b"\0")))
    return Scans(end, closed, count, all_begun, sharp)


def ends_gray(pixels: Array) -> bool:
    """Whether the last pixels are the gray that libjpeg makes up when its data runs out."""
    return not pixels[-1, -2:].tobytes().strip(b"\x80")


def jpeg(data: bytes, bands: Bands, page: int) -> Raster:
    """A stereo pair's other view is a page. Previews and gain maps are smaller, or gray."""
    first = Jpeg(data, bands)
    try:
        later = (Jpeg(one, bands) for one in headers.later_jpegs(data))
        alike = first.sizes, first.coding.bands
        views = [one for one in later if (one.sizes, one.coding.bands) == alike]
    except struct.error, LookupError, ValueError, RuntimeError, Unreadable:
        views = []  # editors keep the list, and drop its images
    check_page(page, 1 + len(views))
    raster = [first, *views][page]
    raster.pages = 1 + len(views)
    return raster


class Jpeg(Whole):
    def __init__(self, data: bytes, bands: Bands) -> None:
        try:
            header = headers.jpeg_header(data)
        except struct.error:
            raise cut_short(len(data)) from None
        width, height = header.width, header.height
        info = imagecodecs.jpeg_info(data)
        if info["lossless"]:
            check_limit(width, height)
        elif width * height > 2 * MAX_PIXELS and info["progressive"]:
            check_limit(width, height, "a progressive JPEG of ")  # it is held whole at any size
        elif width * height > max(MAX_PIXELS, 256 * len(data)):  # a block takes two bits or more
            raise Unreadable(
                f"too large for its {len(data):,} bytes: {width:,} x {height:,} pixels."
                " It is damaged or cut short"
            )
        steps = (1,) if info["lossless"] else (1, 2, 4, 8)
        sizes = [(max(1, round(width / step)), max(1, round(height / step))) for step in steps]
        self._data, self._bands, self._profile = data, bands, header.profile
        self._inks = info["num_components"] == 4
        self._sound: bool | None = None  # whether decoding has shown that nothing is missing
        profile = None if self._inks else header.profile
        coding = Coding(
            header.bits, False, profile, False, info["num_components"], info["lossless"]
        )
        super().__init__(sizes, coding, header.orientation)

    def coarseness(self) -> float | None:
        """The root mean square of the first table's 3 x 3 lowest frequencies."""
        for marker, start, end in headers.jpeg_segments(self._data):
            if marker == _TABLES and end - start > 64:
                wide = self._data[start] >> 4
                steps = struct.unpack_from(">13H" if wide else "13B", self._data, start + 1)
                return math.hypot(*(steps[at] for at in _LOWEST)) / 3
        return None

    def check_cost(self, level: int) -> None:
        """Past the limit, all but inks are decoded into a file."""
        if self._inks:
            super().check_cost(level)

    def _find_bar(self) -> int:
        large = math.prod(self.sizes[0]) > SMALL
        return 0 if large and not self._starts_gray() else super()._find_bar()

    def _starts_gray(self) -> bool:
        """Tells most photos from micrographs, by decoding only the first rows."""
        if self.coding.bands != 3 or self.coding.lossless:
            return self.coding.bands == 1
        starts = {}
        for marker, start, _ in headers.jpeg_segments(self._data):
            starts[marker] = start
            if marker == headers.START_OF_SCAN:
                break
        head = bytearray(self._data[: start + _FIRST_ROWS_BYTES])
        frame = max(starts[marker] for marker in starts.keys() & headers.FRAME_MARKERS)
        struct.pack_into(">H", head, frame + 1, 8)  # its height
        try:
            row = np.asarray(imagecodecs.jpeg8_decode(head + _END, scale=8))
        except imagecodecs.Jpeg8Error:
            return True  # the cut fell between two scans
        return bool((row == row[..., :1]).all())

    def complete(self) -> bool:
        if self._sound is None:
            self._decode(len(self.sizes) - 1)
        return bool(self._sound)

    def _decode(self, level: int) -> Samples:
        pixels = self._pixels(level)
        rows = None if self._closed and not ends_gray(pixels) else self._whole_rows
        self._sound = rows is None
        if self._inks:  # stored inverted, as Photoshop began it
            pixels = cmyk_to_rgb(~pixels, self._profile)
        samples = interleaved(pixels, self._bands)
        if rows is None or rows == self.sizes[0][1]:
            return samples
        valid = np.arange(len(pixels))[:, None] < rows >> level
        return replace(samples, valid=np.broadcast_to(valid, pixels.shape[:2]))

    def _pixels(self, level: int, filler: bytes = b"") -> Array:
        data = self._data
        if filler or not self._closed:
            data = data[: self._scans.end].removesuffix(b"\xff") + filler + _END
        space = "CMYK" if self._inks else None
        room = self._room_on_disk(level) if math.prod(self.sizes[level]) > MAX_PIXELS else None
        pixels = imagecodecs.jpeg8_decode(data, outcolorspace=space, scale=1 << level, out=room)
        return np.asarray(pixels)

    def _room_on_disk(self, level: int) -> Array:
        """libjpeg gives all rows or none, and the system can page those of a file in and out."""
        width, height = (-(-side >> level) for side in self.sizes[0])
        shape = (height, width, 3) if self.coding.bands == 3 else (height, width)
        row = np.zeros(shape[1:], np.uint8 if self.coding.bits <= 8 else np.uint16)
        try:
            with tempfile.TemporaryFile() as file:
                for _ in range(height):  # in a mapping, a full disk would kill the process
                    file.write(row)
                return np.memmap(file, row.dtype, shape=shape)
        except OSError as error:
            raise Unreadable(
                f"needs {height * row.nbytes / 1e9:.1f} GB of temporary space: {error.strerror}."
                " Set TMPDIR, or use --level"
            ) from error

    @property
    def _closed(self) -> bool:
        return self._data.endswith(_END) or self._scans.closed

    @cached_property
    def _scans(self) -> Scans:
        return scans_of(self._data)

    @cached_property
    def _whole_rows(self) -> int | None:
        """How many rows an incomplete file has, or None for a complete one.

        libjpeg makes up what is missing and does not tell. But if bytes added at the end change
        the pixels, then it had need of them.
        """
        scans, (width, height) = self._scans, self.sizes[0]
        if scans.all_begun or scans.closed:
            # Later scans add fine detail, which does not show at an eighth of the size.
            level = 3 if scans.number == 1 else 0 if width * height < MAX_PIXELS // 4 else 1
            level = min(level, len(self.sizes) - 1)
            changed = self._pixels(level) != self._pixels(level, _FILLER)
            if not changed.any():
                return None
            rows = (int(changed.argmax() // changed[0].size) << level) // 16 * 16
            if scans.number == 1 and rows >= _NEARLY_WHOLE * height:
                return rows - 1  # the last takes some color from the next
        if not scans.sharp:
            raise cut_short(scans.end)
        return height
