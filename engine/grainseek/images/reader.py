"""From any source to a picture of the size that a method, or a person, wants to see."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
lazy from PIL import Image

from grainseek.errors import ImageError, UsageError
from grainseek.images.decoding import quick
from grainseek.images.decoding.raster import Raster
from grainseek.images.decoding.sources import name_of
from grainseek.images.geometry.resample import plan, resize_part
from grainseek.images.picture import (
    AS_IS,
    MIN_SIDE,
    Array,
    Box,
    ImageInput,
    Picture,
    Reading,
    scale_box,
    whole_numbers,
)
from grainseek.images.plane import Plane, check_size, kept_box, opened, overlap, upright_size

_HEADROOM = 1.5  # a reduced level is at least this much larger than the result, to hide its blur
_PYRAMID_FROM = 25_000_000  # pixels; smaller TIFFs give the same result with or without a pyramid


def read(
    source: ImageInput,
    reading: Reading = AS_IS,
    *,
    area: int | None = None,
    region: Sequence[int] | None = None,
    zoom: float = 1.0,
) -> Picture:
    """Crop to `region` (x, y, w, h), scale by `zoom`, and shrink to at most `area` pixels."""
    picture = source if isinstance(source, Picture) else _quickly(source, reading)
    if picture is None:
        picture = _from_plane(source, reading, area, region, zoom)
    else:
        height, width = picture.pixels.shape[:2]
        fits = area is None or width * height <= area
        if not (fits and region is None and zoom == 1 and min(width, height) >= MIN_SIDE):
            picture = _from_picture(name_of(source), picture, area, region, zoom)
    if picture.valid is not None and not picture.valid.any():
        raise ImageError(f"{name_of(source)}: every pixel is transparent or no-data")
    if picture is not source and _is_gray(picture.pixels):
        return replace(picture, pixels=picture.pixels[..., 0].copy())
    return picture


def thumbnail(
    source: ImageInput, reading: Reading, side: int, region: Sequence[int] | None = None
) -> Image.Image:
    """An RGB image of at most `side` pixels a side, with invalid pixels in white."""

    if side < 1:
        raise UsageError(f"side {side}: give a positive number of pixels")
    picture = read(source, reading, area=max(side, 4 * MIN_SIDE) ** 2, region=region)
    pixels = picture.rounded()
    if picture.valid is not None:
        pixels[~picture.valid] = 255
    image = Image.fromarray(pixels).convert("RGB")
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return image


def _quickly(source: ImageInput, reading: Reading) -> Picture | None:
    """The picture, if the source is plain 8-bit pixels that need no interpreting."""
    if reading.bands or reading.crop:
        return None
    pixels = None
    if type(source) is np.ndarray:
        shaped = source.ndim == 2 or source.shape[2:] == (3,)
        if source.dtype == np.uint8 and shaped and source.flags.carray:
            pixels = source
    elif isinstance(source, bytes):
        pixels = quick.small_bytes(source)
    elif isinstance(source, str | os.PathLike):
        pixels = quick.small_file(source)
    if pixels is None:
        return None
    return Picture(pixels, None, True, (0, 0, pixels.shape[1], pixels.shape[0]))


def _from_picture(
    name: str, picture: Picture, area: int | None, region: Sequence[int] | None, zoom: float
) -> Picture:
    box = (0, 0, picture.width, picture.height)
    check_size(name, box)
    if region is not None:
        left, top, width, height = picture.box
        x, y, w, h = _chosen(name, region, (left + width, top + height), picture.box)
        box = scale_box((x - left, y - top, w, h), picture.width / width, picture.height / height)
        check_size(name, box, " in the region")
    return resize_part(picture.cut, *plan(box, zoom, area))


def _from_plane(
    source: ImageInput,
    reading: Reading,
    area: int | None,
    region: Sequence[int] | None,
    zoom: float,
) -> Picture:
    with opened(source, reading) as (name, raster):
        box = kept_box(name, upright_size(raster), reading)
        if region is not None:
            box = _chosen(name, region, upright_size(raster), box)
        try:
            box, size = plan(box, zoom, area)
        except UsageError as error:
            raise UsageError(f"{name}: {error}") from None
        plane = Plane(name, raster, reading, _level(raster, box, size))
        return replace(resize_part(plane.read, plane.from_original(*box), size), box=box)


def _chosen(name: str, region: Sequence[int], size: tuple[int, int], kept: Box) -> Box:
    """The part of a region that cropping has kept."""
    numbers = whole_numbers(region)
    if len(numbers) != 4 or min(numbers) < 0:
        raise UsageError(f"region {region}: give x, y, width and height in pixels")
    x, y, w, h = numbers
    if x + w > size[0] or y + h > size[1]:
        raise UsageError(
            f"{name}: region {x},{y},{w},{h} reaches outside its {size[0]} x {size[1]} pixels"
        )
    box = overlap((x, y, w, h), kept)
    check_size(name, box, " in the region")
    return box


def _level(raster: Raster, box: Box, size: tuple[int, int]) -> int:
    """The smallest pyramid level, or reduced JPEG, that leaves room for proper filtering."""
    width, height = raster.sizes[0]
    if box[2] * box[3] <= _PYRAMID_FROM if raster.pyramid else width * height <= quick.SMALL:
        return 0
    needed = _HEADROOM * size[0] / box[2] * width
    return max((i for i, (w, _) in enumerate(raster.sizes) if w >= needed), default=0)


def _is_gray(pixels: Array) -> bool:
    """Whether three bands are equal. One row, compared as bytes, settles most color images."""
    if pixels.ndim == 2:
        return False
    row = pixels[len(pixels) // 2]
    if row[:, 0].tobytes() != row[:, 2].tobytes():
        return False
    return bool(
        (pixels[..., 0] == pixels[..., 1]).all() and (pixels[..., 0] == pixels[..., 2]).all()
    )
