"""The formats that one library call decodes whole. Each function reads a header and no more."""

import importlib
import io
import itertools
import struct
from collections.abc import Callable
from dataclasses import replace
from typing import IO, Any

import imagecodecs
import numpy as np
lazy import pillow_heif

from grainseek.images.decoding import colors, formats, headers
from grainseek.images.decoding.raster import (
    EVERY_BAND,
    Bands,
    Coding,
    Raster,
    Samples,
    check_limit,
    check_page,
    cut_short,
    to_samples,
    unmultiplied,
    widened,
)
from grainseek.images.decoding.whole import Single, Whole, interleaved, pil_coding, pil_samples
from grainseek.images.picture import Array

_PNG_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_ARRANGED = (set("RGB"), set("RGBA"), set("YA"))  # the decoder orders these channels by itself
_PNG_BANDS = {0: 1, 4: 1}  # by color type, without alpha


def png(data: bytes, bands: Bands, page: int) -> Raster:
    if page:
        return by_pillow("Png", io.BytesIO(data), bands, page)
    try:
        header = headers.png_header(data)
    except struct.error:
        raise cut_short(len(data)) from None

    def decode() -> Samples:
        # The decoders get no metadata: they refuse a sound file for having too much.
        view, chunks = memoryview(data), headers.png_chunks(data)
        needed = [view[start - 8 : end + 4] for kind, start, end in chunks if kind in _PNG_PIXELS]
        quick = header.plain and data[24] == 8
        decoder = imagecodecs.spng_decode if quick else imagecodecs.png_decode
        return interleaved(decoder(b"".join([formats.PNG, *needed, _PNG_END])), bands)

    count = _PNG_BANDS.get(data[25], 3) + header.alpha
    coding = Coding(header.bits, header.alpha, header.profile, bands=count, palette=data[25] == 3)
    return Single((header.width, header.height), coding, decode, header.orientation, header.pages)


def heif(data: bytes, bands: Bands, page: int) -> Raster:
    """The primary image comes first. libheif turns it upright, and EXIF only repeats that turn."""
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    image: Any = file[(file.primary_index + page) % len(file)]
    codes = image.info.get("nclx_profile")
    profile = image.info.get("icc_profile") or (
        codes and colors.coded_profile(codes["color_primaries"], codes["transfer_characteristics"])
    )
    bits, alpha = image.info["bit_depth"], image.has_alpha
    count = (3 if image.mode.startswith("RGB") else 1) + alpha
    coding = Coding(bits, alpha, profile, bands=count, lossless=False, white_stated=True)

    def decode() -> Samples:
        samples = interleaved(np.asarray(image)[:, : image.size[0]], bands)
        return _straight(samples, 2**bits - 1) if image.premultiplied_alpha else samples

    return Single(image.size, coding, decode, pages=len(file))


def jpeg_xl(data: bytes, bands: Bands, page: int) -> Raster:
    """libjxl turns it upright."""
    info = imagecodecs.jpegxl_info(data, planar=False)
    extra, names = info["extrachannels"], imagecodecs.JPEGXL
    height, width = info["shape"][info["frames"] > 1 :][:2]
    count = 1 if info["colorspace"] == names.COLOR_SPACE.GRAY else 3
    alpha = count + extra.index(names.CHANNEL.ALPHA) if names.CHANNEL.ALPHA in extra else None
    profile, linear = info["iccprofile"], info["transfer"] == names.TRANSFER_FUNCTION.LINEAR
    coding = Coding(
        info["bitspersample"],
        alpha is not None,
        profile,
        linear and count == 1,  # the profile takes care of colors
        count + len(extra),
        lossless=not info["xyb"] and b"jbrd" not in data[:256],  # that box marks a repacked JPEG
        white_stated=True,
    )

    def decode() -> Samples:
        values = imagecodecs.jpegxl_decode(data, index=page, planar=False)
        return to_samples(np.atleast_3d(widened(values, coding.bits)), alpha, bands, None)

    return Single((width, height), coding, decode, pages=info["frames"])


def exr(data: bytes, bands: Bands, page: int) -> Raster:
    """Its colors are linear, and multiplied by its alpha."""
    info = imagecodecs.exr_info(data, index=page, planar=False)
    height, width = info["shape"][:2]
    names = info["channels"]
    order, has_alpha = _exr_order(names)
    alpha = len(order) - 1 if has_alpha else None

    def decode() -> Samples:
        values = np.atleast_3d(imagecodecs.exr_decode(data, index=page, planar=False))
        arranged = set(names) in _ARRANGED
        return _straight(
            to_samples(values if arranged else values[..., order], alpha, bands, None), 1
        )

    dtype = np.dtype(info["dtype"])
    coding = Coding(
        8 * dtype.itemsize,
        alpha is not None,
        linear=dtype.kind == "f",
        bands=len(names),
        lossless=info["compression"] <= imagecodecs.EXR.COMPRESSION.PIZ,
    )
    return Single((width, height), coding, decode, pages=info["frames"])


def _exr_order(names: tuple[str, ...]) -> tuple[list[int], bool]:
    """The main layer's colors, the other channels, then any alpha; and whether there is one."""
    numbers = {name.upper(): number for number, name in enumerate(names)}
    layers = sorted(
        {name[:-1] for name in numbers}, key=lambda x: (x != "", "COMBINED" not in x, x)
    )
    for layer, wanted in itertools.product(layers, ("RGB", "Y")):
        if layer[-1:] in ("", ".") and all(layer + color in numbers for color in wanted):
            first = [numbers[layer + color] for color in wanted]
            last = [numbers[layer + "A"]] if layer + "A" in numbers else []
            return first + sorted(set(numbers.values()) - {*first, *last}) + last, bool(last)
    return list(range(len(names))), False


class Jpeg2000(Whole):
    def __init__(self, data: bytes, bands: Bands, page: int) -> None:
        info = imagecodecs.jpeg2k_info(data, planar=False)
        height, width, count = (*info["shape"], 1)[:3]
        steps = [1 << level for level in range(min(info["resolutions"], 6))]
        sizes = [(max(1, width // step), max(1, height // step)) for step in steps]
        self._data, self._bands = data, bands
        self._inks = count == 4 and info["colorspace"] == imagecodecs.JPEG2K.CLRSPC.CMYK
        bits, alpha = int(np.max(info["bitspersample"])), count in (2, 4) and not self._inks
        coding = Coding(bits, alpha, info["iccprofile"], False, count, info["reversible"])
        super().__init__(sizes, coding, 1)

    def _decode(self, level: int) -> Samples:
        values = imagecodecs.jpeg2k_decode(self._data, planar=False, skipres=level)
        if self._inks and self._bands != EVERY_BAND:
            values = colors.cmyk_to_rgb(values, self.coding.profile)
        elif np.atleast_3d(values).shape[2] == self.coding.bands:  # or else a palette was applied
            values = widened(values, self.coding.bits)
        return interleaved(values, self._bands)


def by_pillow(plugin: str, file: IO[bytes], bands: Bands, page: int) -> Raster:
    """Open with the one Pillow plugin that the file's first bytes call for.

    `Image.open` would try others, and apply Pillow's global pixel limit in place of ours.
    """
    module = importlib.import_module(f"PIL.{plugin}ImagePlugin")
    image = getattr(module, f"{plugin}ImageFile")(file)
    check_limit(*image.size)
    pages = getattr(image, "n_frames", 1)
    check_page(page, pages)
    image.seek(page)
    orientation = headers.orientation_of(image.info.get("exif", b""), image.info.get("xmp", b""))
    coding = pil_coding(image)
    if plugin == "Ppm" and (deep := _deep_pnm(image, file)):
        return Single(image.size, coding._replace(bits=16), lambda: interleaved(deep(), bands))
    if plugin == "Avif":
        info = imagecodecs.avif_info(_all_of(file), 0)
        profile = coding.profile or colors.coded_profile(info["primaries"], info["transfer"])
        coding = coding._replace(bits=info["bitspersample"], profile=profile, lossless=False)
    elif plugin == "WebP":
        coding = coding._replace(lossless=bool(imagecodecs.webp_info(_all_of(file))["lossless"]))
    elif plugin in ("Gif", "Dds"):
        coding = coding._replace(lossless=False)

    def decode() -> Samples:
        samples = pil_samples(image, bands)
        image.im = None  # the array has the pixels now
        return samples

    return Single(image.size, coding, decode, orientation, pages)


def _all_of(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def _straight(samples: Samples, full: int) -> Samples:
    if samples.alpha is None:
        return samples
    return replace(samples, values=unmultiplied(samples.values, samples.alpha, full))


def _deep_pnm(image: Any, file: IO[bytes]) -> Callable[[], Array] | None:
    """A reader for a PNM of over 8 bits, which Pillow would rescale, pixel by pixel in Python."""
    codec, _, offset, arguments = image.tile[0]
    if codec == "raw" or image.mode == "1" or arguments[-1] <= 255:
        return None
    shape = (image.height, image.width, len(image.getbands()))
    count = shape[0] * shape[1] * shape[2]

    def decode() -> Array:
        data = _all_of(file)
        if codec == "ppm_plain":
            values = np.fromstring(data[offset:], np.uint16, sep=" ")
        else:
            values = np.frombuffer(data, ">u2", (len(data) - offset) // 2, offset)
        if len(values) < count:
            raise cut_short(len(data))
        return values[:count].reshape(shape)

    return decode
