"""TIFF, read one tile or strip at a time, so that memory does not depend on the image's size."""

import contextlib
import itertools
import math
import threading
from collections import OrderedDict
from typing import IO, Any

import numpy as np
import tifffile

from grainseek.images.decoding.raster import (
    Bands,
    Samples,
    Unreadable,
    both,
    check_limit,
    cmyk_to_rgb,
    cut_short,
    pick_bands,
    to_samples,
)
from grainseek.images.picture import MAX_PIXELS, Array, Box, Mask

_CACHE_BYTES = 256 << 20
_RAW_STRIP_BYTES = 1 << 20
_SEEN_WHOLE = 25_000_000  # pixels; the white of a larger image is judged from probes
_PROBE = 96
_WHITE_IS_ZERO, _GRAY, _RGB, _PALETTE, _CMYK, _YCBCR, _LAB = 0, 1, 2, 3, 5, 6, 8
_JPEG = (6, 7, 33003, 33005, 33007, 34712, 34892)  # compressions whose decoders return RGB
_PREMULTIPLIED, _ALPHA = 1, 2


class _Grid:
    """Where the chunks (tiles or strips) of one page lie, in the image and in the file."""

    def __init__(self, page: Any, length: int) -> None:
        self.page, key = page, page.keyframe
        self.planes, depth, self.height, self.width, self.interleaved = key.shaped
        self.columns = key.tilewidth or self.width
        self.rows = key.tilelength or min(key.rowsperstrip or self.height, self.height)
        self.across, down = -(-self.width // self.columns), -(-self.height // self.rows)
        self.per_plane = self.across * down * -(-depth // key.tiledepth)
        self.offsets = np.array(page.dataoffsets, np.int64)
        self.lengths = np.array(page.databytecounts, np.int64)
        self.raw = (
            (key.compression, key.predictor, key.fillorder) == (1, 1, 1)
            and not key.is_tiled
            and key.bitspersample == 8 * key.dtype.itemsize
        )
        self.row_bytes = self.columns * self.interleaved * key.dtype.itemsize
        # Uncompressed strips, often one for the whole image, are read a few rows at a time.
        self.step = max(1, _RAW_STRIP_BYTES // self.row_bytes) if self.raw else self.rows
        check_limit(self.columns, min(self.rows, self.step) * key.tiledepth, "one piece is ")
        if self.step * self.row_bytes * key.tiledepth > 12 * MAX_PIXELS:
            raise Unreadable("too large: one piece has too many bands. Save it in smaller tiles")
        if (
            min(len(self.offsets), len(self.lengths)) < self.per_plane * self.planes
            or (self.offsets + self.lengths).max() > length
            or (self.raw and self.lengths.any() and self.row_bytes * self.rows > length)
        ):
            raise cut_short(length)

    def pieces(self, plane: int, box: Box) -> list[tuple[int, int, int, int]]:
        """(chunk, left, top, rows) of each piece under a box."""
        x, y, w, h = box
        found = []
        for row in range(y // self.rows, (y + h - 1) // self.rows + 1):
            start, end = row * self.rows, min((row + 1) * self.rows, self.height)
            tops = range(start + max(y - start, 0) // self.step * self.step, min(end, y + h))
            columns = range(x // self.columns, (x + w - 1) // self.columns + 1)
            for top, column in itertools.product(tops[:: self.step], columns):
                chunk = plane * self.per_plane + row * self.across + column
                found.append((chunk, column * self.columns, top, min(self.step, end - top)))
        return found


class Tiff:
    """The first image of a TIFF file, with its pyramid and its channels."""

    pyramid = True

    def __init__(self, file: IO[bytes], length: int, bands: Bands) -> None:
        self._file, self._length, self._bands = file, length, bands
        # OME metadata may name other files; they stay closed.
        parsed: Any = tifffile.TiffFile(file, name="image.tif", _multifile=False)
        if not len(parsed.pages):
            raise cut_short(length)
        series = next((s for s in parsed.series if not s.keyframe.is_reduced), parsed.series[0])
        self._key = key = series.keyframe
        if key.dtype is None:
            raise Unreadable(f"holds {key.bitspersample}-bit samples of an unknown kind")
        self._order = parsed.byteorder
        self._levels = [
            [_Grid(page, length) for page in _channel_pages(level, bands)]
            for level in series.levels
        ]
        for grids in self._levels:
            grids[0].page.keyframe.init_decode()  # not safe to do first from several threads
        self.sizes = [(grids[0].width, grids[0].height) for grids in self._levels]
        self.orientation = int(key.tags.valueof(274, 1))
        if key.photometric not in (_WHITE_IS_ZERO, _GRAY, _RGB, _PALETTE, _CMYK, _YCBCR, _LAB):
            raise Unreadable("holds raw sensor data or an unknown color space. Export it as RGB")
        self.needs_pillow = key.photometric == _LAB or (
            key.photometric == _YCBCR and key.compression not in _JPEG
        )
        self._colormap, self._profile = key.colormap, key.iccprofile
        self._nodata = float(key.tags.valueof(42113, "nan").replace(",", "."))
        first_extra = key.samplesperpixel - len(key.extrasamples)
        extras = enumerate(key.extrasamples, first_extra)
        self._alpha = next((i for i, kind in extras if kind in (_PREMULTIPLIED, _ALPHA)), None)
        self._cache: OrderedDict[tuple[_Grid, int, int], Array] = OrderedDict()
        self._cached_bytes = 0
        self._lock, self._large_piece = threading.Lock(), threading.Lock()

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

    def samples(self, level: int, box: Box) -> Samples:
        key, alpha = self._key, self._alpha
        count = len(self._levels[level]) * key.samplesperpixel
        bands = self._bands
        if key.photometric in (_PALETTE, _CMYK):
            wanted = list(range(1 if key.photometric == _PALETTE else 4))
        else:
            wanted, alpha = pick_bands(count, alpha, bands)
            bands = None
        values, valid = self._gather(level, box, wanted + ([] if alpha is None else [alpha]))
        opacity = None if alpha is None else values[..., -1]
        values = values[..., : len(wanted)]
        if not math.isnan(self._nodata):
            with np.errstate(over="ignore"):
                missing = values == self._nodata
            # Zero in one band of a color image is a color; -9999 is never a measurement.
            blank = missing.all(axis=2) if values.dtype.kind == "u" else missing.any(axis=2)
            valid = both(valid, ~blank)
        full = 2**key.bitspersample - 1 if values.dtype.kind == "u" else 1
        if opacity is not None:
            valid = both(valid, opacity > 0)
            if _PREMULTIPLIED in key.extrasamples and values.dtype.kind in "uf":
                straight = values * (full / np.where(opacity > 0, opacity, 1))[..., None]
                if values.dtype.kind == "u":
                    straight = np.rint(np.minimum(straight, full))
                values = straight.astype(values.dtype)
        return to_samples(self._brightness(values, full), None, bands, valid)

    def _brightness(self, values: Array, full: int) -> Array:
        """Turn palette entries, inks and inverted or packed samples into gray or RGB."""
        photometric = self._key.photometric
        if photometric == _PALETTE and self._colormap is not None:
            colors = self._colormap.T
            colors = (colors >> 8 if colors.max() > 255 else colors).astype(np.uint8)
            return np.asarray(colors.take(values[..., 0], axis=0, mode="clip"))
        if photometric == _CMYK:
            return cmyk_to_rgb(values, self._profile)
        if photometric == _WHITE_IS_ZERO:
            values = ~values if values.dtype.kind in "bi" else full - values
        if values.dtype == np.uint8 and isinstance(self._key.bitspersample, int) and full < 255:
            values = np.rint(values * (255 / full)).astype(np.uint8)
        return values

    def _gather(self, level: int, box: Box, bands: list[int]) -> tuple[Array, Mask | None]:
        """(H, W, len(bands)) samples, and where the file holds any."""
        x, y, w, h = box
        values = np.zeros((h, w, len(bands)), self._key.dtype)
        valid = None
        together = self._levels[level][0].interleaved
        for plane in dict.fromkeys(band // together for band in bands):
            targets = [i for i, band in enumerate(bands) if band // together == plane]
            sources = [bands[i] % together for i in targets]
            as_stored = sources == targets == list(range(together))
            page, plane = divmod(plane, self._levels[level][0].planes)
            grid = self._levels[level][page]
            for chunk, left, top, rows in grid.pieces(plane, box):
                x0, x1 = max(x, left), min(x + w, left + grid.columns)
                y0, y1 = max(y, top), min(y + h, top + rows)
                window = np.s_[y0 - y : y1 - y, x0 - x : x1 - x]
                if not (grid.lengths[chunk] and grid.offsets[chunk]):  # a tile never written
                    valid = np.ones((h, w), bool) if valid is None else valid
                    valid[window] = False
                    continue
                piece = self._piece(grid, chunk, top, rows)
                piece = piece[y0 - top : y1 - top, x0 - left : x1 - left]
                if as_stored:
                    values[window][..., :together] = piece
                else:
                    values[window][..., targets] = piece[..., sources]
        return values, valid

    def _piece(self, grid: _Grid, chunk: int, top: int, rows: int) -> Array:
        """One decoded piece, from a cache of the last used. Threads decode side by side."""
        large = rows * grid.row_bytes > _CACHE_BYTES // 8
        name = (grid, chunk, top)
        with self._large_piece if large else contextlib.nullcontext():
            offset, length = int(grid.offsets[chunk]), int(grid.lengths[chunk])
            if grid.raw:
                offset, length = offset + top % grid.rows * grid.row_bytes, rows * grid.row_bytes
            with self._lock:
                if name in self._cache:
                    self._cache.move_to_end(name)
                    return self._cache[name]
                self._file.seek(offset)
                data = self._file.read(length)
            if len(data) < length:
                raise cut_short(self._length)
            piece: Array
            if grid.raw:
                piece = np.frombuffer(data, self._key.dtype.newbyteorder(self._order))
                piece = piece.reshape(rows, grid.width, grid.interleaved)
            else:
                key = grid.page.keyframe
                tables = {"jpegtables": grid.page.jpegtables, "jpegheader": key.jpegheader}
                piece = key.decode(data, chunk, **tables)[0][0]
            with self._lock:
                if name not in self._cache:
                    self._cache[name] = piece
                    self._cached_bytes += piece.nbytes
                # Four always stay: the bands of an image that is stored as one strip a band.
                while self._cached_bytes > _CACHE_BYTES and len(self._cache) > 4:
                    self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes
            return piece


def _channel_pages(series: Any, bands: Bands) -> list[Any]:
    """The first page, and the other channels of that plane where OME or ImageJ declares some."""
    pages = [series.pages[0]]
    axes, shape = series.axes, series.shape
    if "C" in axes and series.keyframe.samplesperpixel == 1:
        at = axes.index("C")
        stride = math.prod(shape[at + 1 : axes.index("Y")])
        count = min(shape[at], max(3, *bands or (3,)))
        pages = [series.pages[channel * stride] for channel in range(count)]
    if any(page is None for page in pages):
        raise Unreadable("keeps its channels in other files. Export it as one file")
    return pages
