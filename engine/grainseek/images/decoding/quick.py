"""The short path for small, upright, 8-bit gray, RGB or RGBA files in PNG, JPEG, TIFF and WebP.

Pillow and tifffile spend 100 us or more a file in Python, holding the GIL. Here a file costs three
system calls, a glance at its header and one call into C. Whatever is unusual, faults included, is
left to the general path, which gives the same pixels and names the cause.
"""

import operator
import os
import struct

import imagecodecs
import numpy as np

from grainseek.images.decoding import colors, formats, headers
from grainseek.images.decoding.jpeg import ends_gray
from grainseek.images.decoding.raster import SMALL
from grainseek.images.picture import MIN_SIDE, Array, ImageInput

_FIRST_READ = 120_000  # under malloc's threshold for mapping fresh pages
_PATHS = str, os.PathLike
_LONGEST = 2_000_000
_LOSSLESS = {(1,), (5,), (8,), (32773,), (32946,)}  # none, LZW, Deflate, PackBits, old Deflate
_FORMS = {  # photometric, samples, bits, extra samples
    ((1,), (1,), (8,), ()),
    ((2,), (3,), (8, 8, 8), ()),
    ((2,), (4,), (8, 8, 8, 8), (2,)),
}
_USUALLY_ONE = (266, headers.ORIENTATION, 284, 339)  # also fill order, planes, sample format
# Tiles, sub-images, depth, no-data, DNG, and the notes of Zeiss and FEI microscopes
_UNUSUAL = {322, 330, 32997, 42113, 50706, 34118, 34680, 34682}


def pixels_of(source: ImageInput) -> Array | None:
    """The pixels, if the source is plain: 8 bits, upright and in sRGB."""
    if type(source) is np.ndarray:
        shaped = source.ndim == 2 or source.shape[2:] == (3,)
        return source if source.dtype == np.uint8 and shaped and source.flags.carray else None
    if isinstance(source, bytes):
        return small_bytes(source)
    return small_file(source) if isinstance(source, _PATHS) else None


def small_file(path: str | os.PathLike[str] | os.PathLike[bytes]) -> Array | None:
    try:
        descriptor = os.open(path, formats.OPEN_FLAGS)  # does not wait for a pipe's writer
        try:
            data = os.pread(descriptor, _FIRST_READ, 0)  # fails on a pipe, and takes nothing
            if len(data) == _FIRST_READ:
                size = os.fstat(descriptor).st_size
                if size > _LONGEST:
                    return None
                data += os.pread(descriptor, size - _FIRST_READ, _FIRST_READ)
        finally:
            os.close(descriptor)
    except OSError, ValueError:
        return None
    return small_bytes(data)


def small_bytes(data: bytes) -> Array | None:
    try:
        if data.startswith(formats.PNG):
            if _suits(headers.png_header(data)):
                return imagecodecs.spng_decode(data)
        elif data.startswith(formats.JPEG):
            # libjpeg makes up the rest of a file that is cut short, so ask for the end marker.
            if data.endswith(b"\xff\xd9") and _suits(headers.jpeg_header(data)):
                pixels = np.asarray(imagecodecs.jpeg8_decode(data))
                return None if ends_gray(pixels) else pixels
        elif data.startswith(formats.TIFF) and _suits(_tiff_header(data)):
            return imagecodecs.tiff_decode(data)
        elif data.startswith(b"RIFF") and _suits(headers.webp_header(data)):
            return imagecodecs.webp_decode(data)
    except struct.error, RuntimeError, ValueError, LookupError, TypeError:
        pass
    return None


def _suits(header: headers.Header) -> bool:
    width, height, bits, plain, orientation, profile, *_ = header
    sized = min(width, height) >= MIN_SIDE and width * height <= SMALL
    return sized and plain and bits == 8 and orientation == 1 and colors.is_srgb(profile)


def _tiff_header(data: bytes) -> headers.Header:
    tags = headers.tiff_tags(data)
    offsets, lengths = tags[273], tags[279]

    def content(tag: int) -> bytes:
        return data[slice(*tags[tag])] if tag in tags else b""

    description = content(270)
    plain = (
        (tags[262], tags.get(277, (1,)), tags[258], tags.get(338, ())) in _FORMS
        and tags.get(259, (1,)) in _LOSSLESS
        and not tags.get(254, (0,))[0] & 1  # a thumbnail
        and _UNUSUAL.isdisjoint(tags)
        and all(set(tags[tag]) == {1} for tag in _USUALLY_ONE if tag in tags)
        and min(lengths) > 0
        and max(map(operator.add, offsets, lengths, strict=False)) <= len(data)
        # ImageJ and OME files keep their channels on further pages.
        and b"ImageJ=" not in description
        and b"OME>" not in description
        and headers.is_last_directory(data)  # the next may be a mask
    )
    xmp = b"" if headers.ORIENTATION in tags else content(headers.XMP)
    orientation = headers.orientation_of(b"", xmp)
    return headers.Header(
        tags[256][0], tags[257][0], 8, plain, orientation, content(headers.PROFILE)
    )
