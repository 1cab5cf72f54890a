"""TIFF, read one tile or strip at a time, so that memory does not depend on the image's size."""

import math
from dataclasses import replace
from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile

from grainseek.images.decoding import colors, headers, instruments
from grainseek.images.decoding.chunks import JPEG_2000, Chunks, Grid
from grainseek.images.decoding.raster import (
    EVERY_BAND,
    Bands,
    Calibration,
    Coding,
    Raster,
    Samples,
    Unreadable,
    both,
    camera_raw,
    check_page,
    cut_short,
    pick_bands,
    to_samples,
    unmultiplied,
    widened,
)
from grainseek.images.decoding.whole import Single, interleaved
from grainseek.images.picture import Array, Box, Mask

_SEEN_WHOLE = 25_000_000  # pixels; the white of a larger image is judged from probes
_PROBE = 96
_WHITE_IS_ZERO, _GRAY, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_SIGNED_LAB, _UNSIGNED_LAB, _SENSOR = 8, 9, (32803, 34892)
_INKS = {_PALETTE: 1, _CMYK: 4, _SIGNED_LAB: 3, _UNSIGNED_LAB: 3}  # samples that make one color
_PREMULTIPLIED, _ALPHA = 1, 2
_JPEG = (7, 33007, 34892, *JPEG_2000)  # compressions whose tiles arrive as RGB
_ANTIQUE = (6, 32766, 32809, 34676, 34677)  # old JPEG, NeXT, ThunderScan and SGI's logarithms
_LOSSLESS = (1, 2, 3, 4, 5, 8, 32773, 32946, 34925, 34926, 34933, 50000, 50013)
_NO_DATA = 42113


def tiff(file: IO[bytes], length: int, bands: Bands, page: int) -> Raster:
    # OME metadata may name other files; they stay closed.
    parsed: Any = length >= 16 and tifffile.TiffFile(file, name="image.tif", _multifile=False)
    if not (parsed and len(parsed.pages)):
        raise cut_short(length)
    if any(series.keyframe.photometric in _SENSOR for series in parsed.series):
        raise camera_raw()
    images = [one for series in parsed.series if not _is_mask(series) for one in _images(series)]
    images = [levels for levels in images if not levels[0].keyframe.is_reduced] or images
    pages = [_page_count(levels[0]) for levels in images]
    check_page(page, sum(pages))
    which = int(np.searchsorted(np.cumsum(pages), page, "right"))
    levels, page = images[which], page - sum(pages[:which])
    key = levels[0].keyframe
    if key.dtype is None:
        raise Unreadable(f"{key.bitspersample}-bit samples of this kind are not supported")
    raster: Raster
    if key.compression in _ANTIQUE or (key.photometric == _YCBCR and key.compression not in _JPEG):
        raster = _by_libtiff(file, length, levels[0].pages[page], bands)
    else:
        raster = Tiff(file, length, levels, bands, page)
    raster.pages = sum(pages)
    return raster


def _is_mask(series: Any) -> bool:
    return bool(series.keyframe.is_mask and series.keyframe.index)


def _images(series: Any) -> list[list[Any]]:
    """Each as its levels. In a plain TIFF, tifffile takes any page of half the size for a level."""
    levels, others = [series], []
    for level in series.levels[1:]:
        marked = level.keyframe.is_reduced or level.keyframe.is_subifd
        if marked or series.kind not in ("generic", "geotiff"):
            levels.append(level)
        else:
            others.append([level])
    return [levels, *others]


def _page_count(series: Any) -> int:
    return max(1, int(series.size // max(1, series.keyframe.size)))


def _orientation(key: Any) -> int:
    stated = key.tags.valueof(headers.ORIENTATION)
    if isinstance(stated, int):
        return int(stated)
    xmp = key.tags.valueof(headers.XMP, b"")
    return headers.orientation_of(b"", xmp.encode() if isinstance(xmp, str) else bytes(xmp))


def _by_libtiff(file: IO[bytes], length: int, page: Any, bands: Bands) -> Raster:
    """Old-style JPEG and subsampled YCbCr, which only libtiff reads, and only whole."""
    key, grid = page.keyframe, Grid(page, length)
    stated = key.tags.valueof(headers.ORIENTATION, 1)

    def decode() -> Samples:
        file.seek(0)
        pixels = imagecodecs.tiff_decode(file.read(), index=page.index, asrgb=True)[..., :3]
        # It mirrors by the orientation but never transposes, so that is undone.
        down, across = -1 if stated in (3, 4, 7, 8) else 1, -1 if stated in (2, 3, 6, 7) else 1
        return interleaved(pixels[::down, ::across], bands)

    coding = Coding(8, False, key.iccprofile, bands=key.samplesperpixel, lossless=False)
    return Single((grid.width, grid.height), coding, decode, _orientation(key))


class Tiff(Raster):
    """One image of a TIFF file, with its pyramid, its channels and its mask."""

    pyramid = True

    def __init__(
        self, file: IO[bytes], length: int, levels: list[Any], bands: Bands, page: int
    ) -> None:
        self._series, self._bands, self._chunks = levels[0], bands, Chunks(file, length)
        self._key = key = levels[0].keyframe
        if key.photometric not in (_WHITE_IS_ZERO, _GRAY, _RGB, _YCBCR, *_INKS):
            raise Unreadable(f"color space {key.photometric} is not supported. Export it as RGB")
        if key.compression not in tifffile.TIFF.DECOMPRESSORS:
            kind = getattr(key.compression, "name", key.compression)
            raise Unreadable(f"compression {kind} is not supported. Export it with LZW or Deflate")
        self._levels = [
            [_grid(level, one, length) for one in ([page] if page else _channels(level, bands))]
            for level in levels
        ]
        self.sizes = [(grids[0].width, grids[0].height) for grids in self._levels]
        self._masks = _masks(key, length) if key.index == page == 0 else {}
        while self.sizes[0] in self._masks and not self._masks.keys() >= set(self.sizes):
            del self.sizes[-1]  # a level with no mask would show what is hidden
        self.orientation = _orientation(key)
        self._colormap, self._profile = key.colormap, key.iccprofile
        self._nodata = _number(key.tags.valueof(_NO_DATA, ""))
        first_extra = key.samplesperpixel - len(key.extrasamples)
        extras = enumerate(key.extrasamples, first_extra)
        self._alpha = next((i for i, kind in extras if kind in (_PREMULTIPLIED, _ALPHA)), None)
        lengths = dict(zip(self._series.axes, self._series.shape, strict=True))
        channels = lengths.get("C", 1) if key.samplesperpixel == 1 else 1
        self.coding = Coding(
            8 if key.photometric == _PALETTE else int(np.max(key.bitspersample)),
            self._alpha is not None or self.sizes[0] in self._masks,
            self._profile if key.photometric in (_RGB, _YCBCR, _PALETTE) else None,
            bands=3 if key.photometric == _PALETTE else channels * key.samplesperpixel,
            lossless=key.compression in _LOSSLESS,
            palette=key.photometric == _PALETTE,
        )

    def decoded(self) -> int:
        grid = self._levels[0][0]
        return int(grid.padded * -(-grid.interleaved // 4))

    def probes(self, level: int) -> list[Box] | None:
        """An even lattice, and the chunks that compressed worst, in case most are blank."""
        grid = self._levels[level][0]
        if grid.width * grid.height <= _SEEN_WHOLE:
            return None
        w, h = min(_PROBE, grid.width), min(_PROBE, grid.height)
        shares = [(i + 0.5) / 8 for i in range(8)]
        spots = [(x * grid.width, y * grid.height) for y in shares for x in shares]
        for chunk in np.argsort(grid.lengths[: grid.per_plane], kind="stable")[-16:]:
            row, column = divmod(int(chunk), grid.across)
            spots.append(((column + 0.3) * grid.columns, (row + 0.3) * grid.rows))
        return [(min(int(x), grid.width - w), min(int(y), grid.height - h), w, h) for x, y in spots]

    def written(self, level: int) -> Array | None:
        return self._levels[level][0].written()

    def _find_bar(self) -> int:
        noted = instruments.bar_of(self._key, self._rows)
        return super()._find_bar() if noted is None else noted

    def calibration(self) -> Calibration:
        return instruments.calibration_of(self._series)

    def samples(self, level: int, box: Box) -> Samples:
        key, alpha, bands = self._key, self._alpha, self._bands
        as_stored = bands == EVERY_BAND and key.photometric not in (_PALETTE, _WHITE_IS_ZERO)
        if key.photometric in _INKS and not as_stored:
            wanted = list(range(min(_INKS[key.photometric], key.samplesperpixel)))
        else:
            wanted, alpha = pick_bands(len(self._levels[level]) * key.samplesperpixel, alpha, bands)
            bands = EVERY_BAND
        stored = wanted if alpha is None else [*wanted, alpha]
        values, valid = self._chunks.gather(self._levels[level], box, stored)
        opacity = None if alpha is None else values[..., -1]
        values = values[..., : len(wanted)]
        if not math.isnan(self._nodata):
            valid = both(valid, ~_missing(values, self._nodata))
        if mask := self._masks.get(self.sizes[level]):
            valid = both(valid, self._chunks.gather([mask], box, [0])[0][..., 0] != 0)
        full = 2**self.coding.bits - 1 if values.dtype.kind == "u" else 1
        if opacity is not None and _PREMULTIPLIED in key.extrasamples and values.dtype.kind in "uf":
            values = unmultiplied(values, opacity, full)
        samples = to_samples(
            values if as_stored else self._brightness(values, full), None, bands, valid
        )
        return replace(samples, alpha=opacity)

    def _brightness(self, values: Array, full: int) -> Array:
        """Turn palette entries, inks, Lab, and inverted or packed samples into gray or RGB."""
        photometric = self._key.photometric
        if photometric == _PALETTE and self._colormap is not None:
            table = self._colormap.T
            table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
            return np.asarray(table.take(values[..., 0], axis=0, mode="clip"))
        if photometric == _CMYK:
            if values.shape[2] < 4:
                raise Unreadable("inks other than CMYK are not supported. Export it as RGB")
            return colors.cmyk_to_rgb(values, self._profile)
        if photometric in (_SIGNED_LAB, _UNSIGNED_LAB) and values.shape[2] == 3:
            return colors.lab_to_rgb(values, signed=photometric == _SIGNED_LAB)
        if photometric == _WHITE_IS_ZERO:
            values = ~values if values.dtype.kind in "bi" else full - values
        packed = isinstance(self._key.bitspersample, int)  # tifffile widens 5-6-5 by itself
        return widened(values, self.coding.bits) if packed else values


def _grid(series: Any, number: int, length: int) -> Grid:
    if series.is_truncated:  # a large ImageJ stack has one directory, and its planes follow
        return Grid(series.keyframe, length, number * series.keyframe.nbytes)
    page = series.pages[number]
    if page is None:
        raise Unreadable("channels in other files are not supported. Export it as one file")
    return Grid(page, length)


def _channels(series: Any, bands: Bands) -> range:
    """The first page, and the other channels of that plane where OME or ImageJ declares some."""
    axes, shape = series.axes, series.shape
    if "C" not in axes or series.keyframe.samplesperpixel > 1:
        return range(1)
    at = axes.index("C")
    stride = math.prod(shape[at + 1 : axes.index("Y")])
    wanted = shape[at] if bands == EVERY_BAND else max(3, *bands or (3,))
    return range(0, min(shape[at], wanted) * stride, stride)


def _masks(key: Any, length: int) -> dict[tuple[int, int], Grid]:
    """GDAL's internal masks, by the size of the level that each covers."""
    found = [level for one in key.parent.series if _is_mask(one) for level in one.levels]
    grids = [Grid(level.keyframe, length) for level in reversed(found)]
    return {(grid.width, grid.height): grid for grid in grids}


def _number(text: Any) -> float:
    """A no-data value. NaN stands for spellings such as -1.#INF, which are left out anyway."""
    try:
        return float(str(text).replace(",", "."))
    except ValueError:
        return math.nan


def _missing(values: Array, nodata: float) -> Mask:
    """Zero in one band of a color image is a color; -9999 is never a measurement."""
    if values.dtype.kind == "f":
        # The tag is text, and writers round it to as few as six digits.
        slack = abs(nodata) * (1e-5 if abs(nodata) > 1e9 else 2e-7) if math.isfinite(nodata) else 0
        missing = (values >= nodata - slack) & (values <= nodata + slack)
    else:
        missing = values == nodata
    return np.asarray(missing.all(axis=2) if values.dtype.kind == "u" else missing.any(axis=2))
