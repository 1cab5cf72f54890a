"""From any source to a picture of the size that a method wants to see."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

import numpy as np

from grainseek.errors import ImageError, UsageError
from grainseek.images.decoding import quick
from grainseek.images.decoding.bars import has_micrograph_size, unmarked_bar
from grainseek.images.decoding.raster import SMALL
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
    overlap,
    scale_box,
    whole_numbers,
)
from grainseek.images.plane import Plane, check_size, checked_kept, opened, upright_size
from grainseek.images.scales import HEADROOM, level_for
from grainseek.images.sparse import bounds, is_sparse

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
    with Reader(source, reading) as reader:
        return reader.read(area=area, region=region, zoom=zoom)


class Reader:
    """An open image, to be read several times and decoded once.

    `kept` is the part of the upright original that is read: all but its crop or information bar.
    """

    def __init__(self, source: ImageInput, reading: Reading = AS_IS) -> None:
        self._source, self._reading = source, reading
        self._stack: ExitStack | None = None
        pixels = None if reading.bands or reading.crop else quick.pixels_of(source)
        self._picture = source if isinstance(source, Picture) else _as_it_is(pixels)
        if self._picture is not None:
            self.kept = self._picture.box
            return
        with ExitStack() as stack:
            self._name, decoded = name_of(source), source if pixels is None else pixels
            _, self._raster = stack.enter_context(opened(decoded, reading))
            self.kept = checked_kept(self._name, self._raster, reading)
            self._stack = stack.pop_all()
        self._planes: dict[int, Plane] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._stack:
            self._stack.close()

    def read(
        self, *, area: int | None = None, region: Sequence[int] | None = None, zoom: float = 1.0
    ) -> Picture:
        """With no region, a large file that is mostly unwritten is cropped to what it holds."""
        picture = self._picture
        if picture is None:
            picture = self._from_plane(area, region, zoom)
        else:
            height, width = picture.pixels.shape[:2]
            fits = area is None or width * height <= area
            if not (fits and region is None and zoom == 1 and min(width, height) >= MIN_SIDE):
                picture = _from_picture(name_of(self._source), picture, area, region, zoom)
        if picture.valid is not None and not picture.valid.any():
            raise _nothing_valid(name_of(self._source))
        if picture is not self._source and _is_gray(picture.pixels):
            return replace(picture, pixels=picture.pixels[..., 0].copy())
        return picture

    def _from_plane(self, area: int | None, region: Sequence[int] | None, zoom: float) -> Picture:
        name, raster, box = self._name, self._raster, self.kept
        if region is not None:
            box = _chosen(name, region, upright_size(raster), box)
        elif raster.written(0) is not None:
            box = _written_part(self._plane(0), box)
        try:
            box, size = plan(box, zoom, area)
        except UsageError as error:
            raise UsageError(f"{name}: {error}") from None
        plane = self._plane(self._level(box, size))
        picture = plane.resized(plane.from_original(*box), size)
        return replace(picture, box=box, complete=plane.complete, pixel_size=plane.pixel_size)

    def _plane(self, level: int) -> Plane:
        if level not in self._planes:
            self._planes[level] = Plane(self._name, self._raster, self._reading, level)
        return self._planes[level]

    def _level(self, box: Box, size: tuple[int, int]) -> int:
        """The smallest pyramid level, or reduced JPEG, that leaves room for proper filtering."""
        raster, scale = self._raster, size[0] / box[2]
        width, height = raster.sizes[0]
        if box[2] * box[3] <= _PYRAMID_FROM if raster.pyramid else width * height <= SMALL:
            return 0
        best = level_for(raster, HEADROOM * scale)
        decoded = (
            [] if raster.pyramid else [i for i in self._planes if i <= level_for(raster, scale)]
        )
        return min(decoded, key=lambda level: abs(level - best), default=best)


def _as_it_is(pixels: Array | None) -> Picture | None:
    """The picture, unless there is an alpha or an information bar to interpret."""
    if pixels is None or pixels.shape[2:] == (4,):
        return None
    height, width = pixels.shape[:2]
    if has_micrograph_size(width, height) and unmarked_bar(
        lambda top, count: np.atleast_3d(pixels[top : top + count]), width, height
    ):
        return None
    return Picture(pixels, None, True, (0, 0, width, height))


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


def _written_part(plane: Plane, kept: Box) -> Box:
    written = plane.written()
    if written is None or not is_sparse(written, kept):
        return kept
    if not len(written):
        raise _nothing_valid(plane.name)
    box = plane.to_original(*bounds(written))
    return box if min(box[2:]) >= MIN_SIDE else kept


def _nothing_valid(name: str) -> ImageError:
    return ImageError(f"{name}: every pixel is transparent or no-data")


def checked_region(name: str, region: Sequence[int], size: tuple[int, int]) -> Box:
    numbers = whole_numbers(region)
    if len(numbers) != 4 or min(numbers) < 0:
        raise UsageError(f"region {region}: give x, y, width and height in pixels")
    x, y, w, h = numbers
    if x + w > size[0] or y + h > size[1]:
        raise UsageError(
            f"{name}: region {x},{y},{w},{h} reaches outside its {size[0]} x {size[1]} pixels"
        )
    return x, y, w, h


def _chosen(name: str, region: Sequence[int], size: tuple[int, int], kept: Box) -> Box:
    """The part of a region that cropping has kept."""
    box = overlap(checked_region(name, region, size), kept)
    check_size(name, box, " in the region")
    return box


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
