"""The merged picture of a Photoshop file. Pillow reads only 8 bits, and takes any fourth channel
for transparency, though it is as often a saved selection."""

import struct
from dataclasses import replace

import imagecodecs
import numpy as np

from grainseek.images.decoding import colors
from grainseek.images.decoding.raster import (
    EVERY_BAND,
    Bands,
    Coding,
    Raster,
    Samples,
    Unreadable,
    cut_short,
    to_samples,
    unmultiplied,
)
from grainseek.images.decoding.whole import Single
from grainseek.images.picture import Array

_BITMAP, _GRAY, _INDEXED, _RGB, _CMYK, _MULTICHANNEL, _DUOTONE, _LAB = 0, 1, 2, 3, 4, 7, 8, 9
_CHANNELS = {_RGB: 3, _CMYK: 4, _LAB: 3}
_TYPES = {1: "u1", 8: "u1", 16: ">u2", 32: ">f4"}
_PROFILE, _SELECTIONS, _VERSION = 1039, 1053, 1057  # resources


def psd(data: bytes, bands: Bands, page: int) -> Raster:
    try:
        return _opened(data, bands)
    except struct.error:
        raise cut_short(len(data)) from None


def _opened(data: bytes, bands: Bands) -> Raster:
    version, stored, height, width, bits, mode = struct.unpack_from(">H6xHIIHH", data, 4)
    count = _CHANNELS.get(mode, 1)
    if version not in (1, 2) or bits not in _TYPES or not count <= stored <= 56:
        raise ValueError("not a Photoshop header")
    long = ">Q" if version == 2 else ">I"  # PSB has longer lengths
    palette, at = _section(data, 26, ">I")
    listed, at = _section(data, at, ">I")
    layers, start = _section(data, at, long)
    resources = _resources(listed)
    if resources.get(_VERSION, b"")[4:5] == b"\0":
        raise Unreadable(
            "layers with no merged picture are not supported. Save it with Maximize Compatibility"
        )
    alpha = stored > count and _has_transparency(layers, long, resources.get(_SELECTIONS))
    profile = resources.get(_PROFILE)

    def decode() -> Samples:
        wanted = stored if bands == EVERY_BAND else count + alpha
        planes = _planes(data, start, version, (stored, height, -(-width * bits // 8)), wanted)
        values = planes.view(_TYPES[bits]).transpose(1, 2, 0)
        values = values.astype(values.dtype.newbyteorder("="), order="C")
        if bits == 1:
            values = np.unpackbits(values, axis=1, count=width) == 0
        if bands == EVERY_BAND and mode != _INDEXED:
            return to_samples(values, count if alpha else None, bands, None)
        opacity, values = values[..., count] if alpha else None, values[..., :count]
        if mode == _INDEXED:
            values = np.frombuffer(palette, np.uint8).reshape(3, 256).T[values[..., 0]]
        elif mode == _CMYK:
            values = colors.cmyk_to_rgb(~values, profile)
        elif mode == _LAB:
            values = colors.lab_to_rgb(values, signed=False)
        elif opacity is not None and values.dtype.kind == "u":  # it was merged onto white
            values = ~unmultiplied(~values, opacity, 2**bits - 1)
        return replace(to_samples(values, None, bands, None), alpha=opacity)

    # The curve of a 32-bit file's profile is no part of its values.
    kept = None if mode in (_CMYK, _LAB) or bits == 32 else profile
    return Single((width, height), Coding(bits, alpha, kept, bits == 32, count + alpha), decode)


def _section(data: bytes | memoryview, at: int, layout: str) -> tuple[memoryview, int]:
    """The bytes that follow their own length, and where they end."""
    start = at + struct.calcsize(layout)
    end = start + struct.unpack_from(layout, data, at)[0]
    if end > len(data):
        raise struct.error("past the end")
    return memoryview(data)[start:end], end


def _resources(listed: memoryview) -> dict[int, bytes]:
    found, at = {}, 0
    while at + 12 <= len(listed):
        number, name_length = struct.unpack_from(">4xHB", listed, at)
        content, at = _section(listed, at + 6 + (name_length + 2) // 2 * 2, ">I")
        found[number] = bytes(content)
        at += len(content) % 2
    return found


def _has_transparency(layers: memoryview, long: str, selections: bytes | None) -> bool:
    """Whether the first channel after the colors is the merged picture's alpha."""
    listed = _section(layers, 0, long)[0] if len(layers) >= struct.calcsize(long) else b""
    if count := int.from_bytes(listed[:2], signed=True):
        return count < 0
    if b"8BIMMt" in bytes(layers[:256]):  # deep files keep their layers further on
        return True
    return not selections or selections.startswith(bytes(4))


def _planes(data: bytes, at: int, version: int, shape: tuple[int, int, int], wanted: int) -> Array:
    """The bytes of the first `wanted` of (channels, rows, bytes a row)."""
    channels, rows, row_bytes = shape
    method, at, size = int.from_bytes(data[at : at + 2]), at + 2, wanted * rows * row_bytes
    if method > 1:
        raise Unreadable("a merged picture in ZIP is not supported. Export it as TIFF")
    content: bytes | bytearray | memoryview = memoryview(data)[at:]
    if method == 1:  # PackBits, after a table of each row's length
        entry = np.dtype(">u4" if version == 2 else ">u2")
        table = channels * rows * entry.itemsize
        if len(content) < table:
            raise cut_short(len(data))
        end = table + int(np.frombuffer(content, entry, wanted * rows).sum())
        if len(content) < end:
            raise cut_short(len(data))
        content = imagecodecs.packbits_decode(content[table:end], out=size)
    if len(content) < size:
        raise cut_short(len(data))
    return np.frombuffer(content, np.uint8, size).reshape(wanted, rows, row_bytes)
