"""Open any source as a raster, and turn whatever a decoder raises into an error that names it."""

import io
import logging
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np
lazy from PIL import Image

from grainseek.errors import GrainseekError, ImageError, UsageError
from grainseek.images.decoding import headers, whole
from grainseek.images.decoding.quick import OPEN_FLAGS
from grainseek.images.decoding.raster import Bands, Raster, Samples, Unreadable, cut_short
from grainseek.images.picture import ImageInput, Picture
lazy from grainseek.images.decoding.tiff import Tiff

_PLUGINS = {  # first bytes -> the Pillow plugin
    (headers.JPEG,): "Jpeg",
    (headers.PNG,): "Png",
    headers.TIFF + headers.BIGTIFF: "Tiff",
    (b"GIF87a", b"GIF89a"): "Gif",
    (b"BM",): "Bmp",
    (b"DDS ",): "Dds",
    (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6", b"Pf"): "Ppm",
    (b"\0\0\0\x0cjP  \r\n\x87\n", b"\xff\x4f\xff\x51"): "Jpeg2K",
}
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
    if isinstance(source, bytes | np.ndarray):
        return "<bytes>" if isinstance(source, bytes) else "<array>"
    return os.fsdecode(getattr(source, "filename", "")) or "<image>"


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Decoders raise nearly every kind of exception on a damaged file."""
    _decoding.depth += 1
    try:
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
    return f"damaged or cut short ({detail}). Copy or export it again"


def open_raster(source: ImageInput, bands: Bands, stack: ExitStack) -> Raster:
    """Read the header. The stack closes whatever is opened."""
    if isinstance(source, np.ndarray):
        return whole.from_array(source, bands)
    if isinstance(source, Picture):
        samples = Samples(np.atleast_3d(source.pixels), source.valid)
        return whole.Whole([(source.width, source.height)], lambda _: samples)
    if isinstance(source, bytes):
        return _from_file(io.BytesIO(source), len(source), bands)
    if isinstance(source, str | os.PathLike):
        descriptor = os.open(source, OPEN_FLAGS)
        stack.callback(os.close, descriptor)
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode):
            raise Unreadable("is a folder" if stat.S_ISDIR(facts.st_mode) else "not a regular file")
        file = stack.enter_context(os.fdopen(descriptor, "rb", closefd=False))
        return _from_file(file, facts.st_size, bands)

    if not isinstance(source, Image.Image):
        raise UsageError(
            f"cannot read an image from a {type(source).__name__}."
            " Give a path, bytes, a PIL image or a NumPy array"
        )
    # An image that is only opened so far is read from its file: Pillow would drop the low bits.
    lazy: Any = source
    if source.format in _MAY_BE_DEEP and lazy.tile and lazy.fp and source.tell() == 0:
        return _from_file(lazy.fp, lazy.fp.seek(0, os.SEEK_END), bands)
    return whole.from_pil(source, bands)


def _from_file(file: IO[bytes], length: int, bands: Bands) -> Raster:
    file.seek(0)
    plugin = _plugin(file.read(64))
    file.seek(0)
    if plugin == "Tiff":
        if length < 16:
            raise cut_short(length)
        tiff = Tiff(file, length, bands)
        if not tiff.needs_pillow:
            return tiff
    return whole.from_file(file, length, plugin, bands)


def _plugin(head: bytes) -> str:
    """The format, from the content alone."""
    if not head:
        raise Unreadable("empty file")
    for starts, plugin in _PLUGINS.items():
        if head.startswith(starts):
            return plugin
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return "WebP"
    if head[4:8] == b"ftyp" and (b"avif" in head or b"avis" in head):
        return "Avif"
    if head[4:12] in (b"ftypheic", b"ftypheix", b"ftypmif1"):
        raise Unreadable("HEIC is not supported. Export it as JPEG or PNG")
    # TGA has no signature: go by its palette flag, image type and depth.
    tga = len(head) >= 18 and head[1] <= 1 and head[2] in (1, 2, 3, 9, 10, 11)
    if tga and head[16] in (1, 8, 16, 24, 32):
        return "Tga"
    raise Unreadable("not an image in a supported format")
