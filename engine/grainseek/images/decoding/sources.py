"""Open any source as a raster, and turn whatever a decoder raises into an error that names it."""

import io
import logging
import os
import stat
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np
lazy from PIL import Image

from grainseek.errors import GrainseekError, ImageError, UsageError
from grainseek.images.decoding import codecs, formats, whole
from grainseek.images.decoding.jpeg import jpeg
from grainseek.images.decoding.psd import psd
from grainseek.images.decoding.raster import (
    Bands,
    Coding,
    Raster,
    Samples,
    Unreadable,
    camera_raw,
    check_limit,
    check_page,
)
from grainseek.images.decoding.streams import held, stream_name
from grainseek.images.picture import ImageInput, Picture
lazy from grainseek.images.decoding.tiff import tiff

_FROM_BYTES: dict[str, Callable[[bytes, Bands, int], Raster]] = {
    "Jpeg": jpeg,
    "Png": codecs.png,
    "Heif": codecs.heif,
    "JpegXl": codecs.jpeg_xl,
    "Exr": codecs.exr,
    "Jpeg2K": codecs.Jpeg2000,
    "Psd": psd,
}
_SIZE_AT = {"Png": 16, "Psd": 14}  # so that a huge file is refused before it is read
_UNSUPPORTED = ("not supported", "unsupported", "not implemented", "unimplemented")
_MAY_BE_DEEP = ("PNG", "TIFF", "PPM", "JPEG2000")
_CUT_SHORT = ("truncated", "not enough", "too small", "end of stream", "eof")


class _Decoding(threading.local):
    """Drops what decoders log during our own calls, which logging would otherwise print."""

    depth = 0

    def filter(self, record: logging.LogRecord) -> bool:
        return not self.depth


_decoding = _Decoding()
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addFilter(_decoding)


def name_of(source: ImageInput) -> str:
    """What messages call a source."""
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return getattr(source, "name", "<bytes>")
    if isinstance(source, np.ndarray):
        return "<array>"
    if hasattr(source, "read"):
        return stream_name(source)
    return os.fsdecode(getattr(source, "filename", "")) or "<image>"


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Decoders raise nearly every kind of exception on a damaged file."""
    _decoding.depth += 1
    try:
        with np.errstate(all="ignore"):  # samples may be NaN or infinite
            yield
    except GrainseekError:
        raise
    except Exception as error:
        raise ImageError(f"{name}: {_cause(error)}") from error
    finally:
        _decoding.depth -= 1


def _cause(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, MemoryError):
        return "too large for the memory that is free"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    detail = " ".join(str(error).split())[:120] or type(error).__name__
    if any(words in detail.lower() for words in _CUT_SHORT):
        return "cut short. Copy it again"
    if isinstance(error, NotImplementedError) or any(w in detail.lower() for w in _UNSUPPORTED):
        return f"not supported: {detail}. Export it as TIFF or PNG"
    return f"damaged or cut short ({detail}). Copy or export it again"


def open_raster(source: ImageInput, bands: Bands, stack: ExitStack, page: int = 0) -> Raster:
    """Read the header. The stack closes whatever is opened."""
    raster = _raster(held(source), bands, stack, page)
    check_page(page, raster.pages)
    return raster


def _raster(source: object, bands: Bands, stack: ExitStack, page: int) -> Raster:
    if isinstance(source, np.ndarray):
        return whole.from_array(source, bands)
    if isinstance(source, Picture):
        samples = Samples(np.atleast_3d(source.pixels), source.valid)
        return whole.Single((source.width, source.height), Coding(), lambda: samples)
    if isinstance(source, bytes):
        return _from_file(io.BytesIO(source), len(source), bands, page)
    if isinstance(source, str | os.PathLike):
        descriptor = os.open(source, formats.OPEN_FLAGS)
        stack.callback(os.close, descriptor)
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode):
            raise Unreadable("is a folder" if stat.S_ISDIR(facts.st_mode) else "not a regular file")
        file = stack.enter_context(os.fdopen(descriptor, "rb", closefd=False))
        return _from_file(file, facts.st_size, bands, page)

    if not isinstance(source, Image.Image):
        raise UsageError(
            f"cannot read an image from a {type(source).__name__}."
            " Give a path, bytes, an open binary file, a PIL image or a NumPy array"
        )
    # An image that is only opened so far is read from its file: Pillow would drop the low bits.
    unread: Any = source
    if source.format in _MAY_BE_DEEP and unread.tile and unread.fp and source.tell() == 0:
        return _from_file(unread.fp, unread.fp.seek(0, os.SEEK_END), bands, page)
    return whole.from_pil(source, bands)


def _from_file(file: IO[bytes], length: int, bands: Bands, page: int) -> Raster:
    file.seek(0)
    head = file.read(formats.HEAD)
    kind = formats.format_of(head)
    if kind is None:
        raise Unreadable("not an image in a supported format" if head else "empty file")
    if kind == "Raw":
        raise camera_raw()
    if kind in _SIZE_AT and len(head) == formats.HEAD:
        check_limit(*struct.unpack_from(">II", head, _SIZE_AT[kind]))
    file.seek(0)
    if kind == "Tiff":
        raster = tiff(file, length, bands, page)
    elif kind in _FROM_BYTES:
        raster = _FROM_BYTES[kind](file.read(length), bands, page)
    else:
        raster = codecs.by_pillow(kind, file, bands, page)
    raster.format = kind.upper()
    return raster
