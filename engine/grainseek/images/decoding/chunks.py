"""A TIFF's tiles and strips: where they lie, and reading a window of them through a cache."""

import contextlib
import copy
import itertools
import math
import threading
from collections import OrderedDict
from functools import cached_property
from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile

from grainseek.images.decoding.colors import ycbcr_to_rgb
from grainseek.images.decoding.jpeg import ends_gray
from grainseek.images.decoding.raster import Unreadable, check_limit, cut_short
from grainseek.images.picture import MAX_PIXELS, Array, Box, Mask

JPEG_2000 = (33003, 33004, 33005, 34712)

_CACHE_BYTES = 256 << 20
_RAW_STRIP_BYTES = 1 << 20
_SPARE = 4096**2  # pixels of padding that any image may have
_JPEG, _APERIO_YCBCR, _LERC = 7, 33003, 34887  # compressions
_GRAY, _YCBCR = 1, 6
_OF_BYTES = (1, 5, 8, 32773, 32946, 34925, 34926, 50000, 50013)  # they know nothing of pixels
_WITH_HEADERS = (
    dict.fromkeys((_JPEG, 33007, 34892), "jpeg")
    | dict.fromkeys(JPEG_2000, "jpeg2k")
    | {_LERC: "lerc", 34927: "webp", 34933: "png", 50001: "webp", 50002: "jpegxl", 52546: "jpegxl"}
)


class Grid:
    """Where the chunks (tiles or strips) of one page lie, in the image and in the file.

    A page that has no directory of its own lies `shift` bytes after one that has.
    """

    def __init__(self, page: Any, length: int, shift: int = 0) -> None:
        self.page, self.key = page, page.keyframe
        key = self.key
        self.planes, depth, self.height, self.width, self.interleaved = key.shaped
        self.columns = key.tilewidth or self.width
        self.rows = key.tilelength or min(key.rowsperstrip or self.height, self.height)
        self.across, self.down = -(-self.width // self.columns), -(-self.height // self.rows)
        self.per_plane = self.across * self.down * -(-depth // key.tiledepth)
        self.offsets = np.array(page.dataoffsets, np.int64) + shift
        self.lengths = np.array(page.databytecounts, np.int64)
        self.raw = (
            (key.compression, key.predictor, key.fillorder) == (1, 1, 1)
            and not key.is_tiled
            and key.bitspersample == 8 * key.dtype.itemsize
            and not key.is_subsampled
        )
        self.row_bytes = self.columns * self.interleaved * key.dtype.itemsize
        # Uncompressed strips, often one for the whole image, are read a few rows at a time.
        self.step = max(1, _RAW_STRIP_BYTES // self.row_bytes) if self.raw else self.rows
        self.padded = self.across * self.columns * key.tiledepth
        self.padded *= self.down * self.rows if key.is_tiled else self.height
        self._check_cost(depth)
        count = self.per_plane * self.planes
        if self.raw and count == 1 and self.offsets.any() and self.lengths.size:
            self.lengths[0] = self.row_bytes * self.rows * depth  # writers miscount a lone strip
        if (
            min(len(self.offsets), len(self.lengths)) < count
            or (self.offsets[:count] + self.lengths[:count]).max() > length
            or (self.raw and self.lengths.any() and self.row_bytes * self.rows > length)
        ):
            raise cut_short(length)
        self.held = (self.offsets[:count] > 0) & (self.lengths[:count] > 0)
        if self.raw and self._strips_overlap(count):
            raise _short_piece()

    @cached_property
    def uncompressed(self) -> Any:
        """The directory as it would be with no compression."""
        key = copy.copy(self.key)
        key.compression = key.fillorder = 1
        vars(key).pop("decode", None)  # tifffile builds it on first use
        return key

    def _strips_overlap(self, count: int) -> bool:
        """Writers miscount raw strips, so it is the start of the next that shows one short."""
        gaps = np.diff(self.offsets[:count])[np.arange(1, count) % self.down > 0]
        return bool(((gaps > 0) & (gaps < self.rows * self.row_bytes)).any())

    def _check_cost(self, depth: int) -> None:
        deep = self.key.tiledepth
        check_limit(self.columns, min(self.rows, self.step) * deep, "one piece is ")
        if min(self.rows, self.step) * self.row_bytes * deep > 12 * MAX_PIXELS:
            raise Unreadable("too large: one piece has too many bands. Save it in smaller tiles")
        if self.padded > 8 * self.width * self.height * depth + _SPARE:
            raise Unreadable(
                f"too large: tiles of {self.columns:,} x {self.rows:,} pixels, for an image of"
                f" {self.width:,} x {self.height:,}. Save it in smaller tiles"
            )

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

    def written(self) -> Array | None:
        """The (x, y, w, h) of each chunk that the file holds, unless it holds them all."""
        held = self.held.reshape(self.planes, -1)[:, : self.across * self.down].any(axis=0)
        if held.all():
            return None
        row, column = np.divmod(np.flatnonzero(held), self.across)
        x, y = column * self.columns, row * self.rows
        w, h = np.minimum(self.columns, self.width - x), np.minimum(self.rows, self.height - y)
        return np.column_stack([x, y, w, h])


class Chunks:
    """Reads the grids of one file. Threads decode side by side."""

    def __init__(self, file: IO[bytes], length: int) -> None:
        self._file, self._length = file, length
        self._cache: OrderedDict[tuple[Grid, int, int], Array] = OrderedDict()
        self._cached_bytes = 0
        self._lock, self._large_piece = threading.Lock(), threading.Lock()

    def gather(self, grids: list[Grid], box: Box, bands: list[int]) -> tuple[Array, Mask | None]:
        """(H, W, len(bands)) samples from the pages of one image, and where the file holds any."""
        x, y, w, h = box
        values = np.zeros((h, w, len(bands)), grids[0].key.dtype)
        valid = None
        together = grids[0].interleaved
        for plane in dict.fromkeys(band // together for band in bands):
            targets = [i for i, band in enumerate(bands) if band // together == plane]
            sources = [bands[i] % together for i in targets]
            as_stored = sources == targets == list(range(together))
            page, plane = divmod(plane, grids[0].planes)
            grid = grids[page]
            for chunk, left, top, rows in grid.pieces(plane, box):
                x0, x1 = max(x, left), min(x + w, left + grid.columns)
                y0, y1 = max(y, top), min(y + h, top + rows)
                window = np.s_[y0 - y : y1 - y, x0 - x : x1 - x]
                if not grid.held[chunk]:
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

    def _piece(self, grid: Grid, chunk: int, top: int, rows: int) -> Array:
        """One decoded piece, from a cache of the last used."""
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
                key = grid.uncompressed if grid.key.compression in _OF_BYTES else grid.key
                if not grid.raw:
                    key.init_decode()  # not safe to do first from several threads
            if len(data) < length:
                raise cut_short(self._length)
            piece = _decoded(grid, chunk, rows, data)
            with self._lock:
                if name not in self._cache:
                    self._cache[name] = piece
                    self._cached_bytes += piece.nbytes
                # Four always stay: the bands of an image that is stored as one strip a band.
                while self._cached_bytes > _CACHE_BYTES and len(self._cache) > 4:
                    self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes
            return piece


def _decoded(grid: Grid, chunk: int, rows: int, data: bytes) -> Array:
    """(rows, columns, bands). tifffile decodes all but what it would misread."""
    key = grid.key
    if grid.raw:
        values = np.frombuffer(data, key.dtype.newbyteorder(key.parent.byteorder))
        return values.reshape(-1, grid.width, grid.interleaved)
    if key.compression in _OF_BYTES:
        data = _decompressed(grid, chunk, rows, data)
        return np.asarray(grid.uncompressed.decode(data, chunk)[0][0])
    _check_declared(grid, data)
    piece = _by_image_codec(grid, chunk, data)
    if key.compression == _JPEG and b"\xff\xd9" not in data[-64:] and ends_gray(piece):
        raise _short_piece()
    return piece


def _decompressed(grid: Grid, chunk: int, rows: int, data: bytes) -> Any:
    """This is done here since tifffile fills up a piece that comes out short, and only logs it."""
    key = grid.key
    if key.fillorder == 2:
        data = bytes(imagecodecs.bitorder_decode(data))
    room = grid.rows * grid.row_bytes * key.tiledepth
    decompress: Any = tifffile.TIFF.DECOMPRESSORS[key.compression]
    plain = decompress(data, out=room)
    depths = key.bitspersample
    bits = depths * grid.interleaved if isinstance(depths, int) else sum(depths)
    inside = min(grid.columns, grid.width - chunk % grid.across * grid.columns)
    padded, cropped = (rows * -(-columns * bits // 8) for columns in (grid.columns, inside))
    if len(plain) < padded and len(plain) != cropped:  # a tile at the edge may be either
        raise _short_piece()
    return plain


def _short_piece() -> Unreadable:
    return Unreadable("damaged: a strip or tile lacks some of its pixels. Copy or export it again")


def _by_image_codec(grid: Grid, chunk: int, data: bytes) -> Array:
    key = grid.key
    if key.compression == _LERC:
        return _lerc(data, grid.interleaved)
    if key.compression in JPEG_2000 and grid.interleaved == 3 and _holds_ycbcr(key, data):
        return ycbcr_to_rgb(imagecodecs.jpeg2k_decode(data, keepcolorspace=True, planar=False))
    if key.compression == _JPEG and (grid.planes > 1 or key.photometric == _GRAY):
        # Three bands are as they are stored, unless a JFIF marker says that they are YCbCr.
        space = "RGB" if grid.interleaved == 3 and b"JFIF" not in data[:12] else None
        options = {"tables": grid.page.jpegtables, "colorspace": space, "outcolorspace": space}
        return np.atleast_3d(imagecodecs.jpeg_decode(data, header=key.jpegheader, **options))
    tables = {"jpegtables": grid.page.jpegtables, "jpegheader": key.jpegheader}
    return np.asarray(key.decode(data, chunk, **tables)[0][0])


def _check_declared(grid: Grid, data: bytes) -> None:
    """Some compressions give each piece a header, and decode whatever size that declares."""
    codec = _WITH_HEADERS.get(grid.key.compression)
    if codec is None:
        return
    tables = {"tables": grid.page.jpegtables, "header": grid.key.jpegheader}
    info = getattr(imagecodecs, f"{codec}_info")(data, **(tables if codec == "jpeg" else {}))
    if math.prod(info["shape"]) > 4 * grid.rows * grid.row_bytes + _SPARE // 4:
        raise Unreadable("damaged: one piece is far larger than its directory says")


def _holds_ycbcr(key: Any, data: bytes) -> bool:
    """Bio-Formats gives Aperio's number to RGB tiles too, and says so within them."""
    if key.photometric != _YCBCR and key.compression != _APERIO_YCBCR:
        return False
    info = imagecodecs.jpeg2k_info(data)
    rgb = info["mct"] or info["colorspace"] == imagecodecs.JPEG2K.CLRSPC.SRGB
    return not rgb and key.dtype == np.uint8


def _lerc(data: bytes, bands: int) -> Array:
    """libtiff moves NaN, and an alpha of only 0 and 255, into LERC's own masks."""
    values, masks = imagecodecs.lerc_decode(data, masks=True)
    if masks is not None and masks.ndim == 3:  # one for each band, and so the bands come first
        return np.where(masks, values, np.nan).transpose(1, 2, 0)
    values = np.atleast_3d(values)
    valid = np.ones(values.shape[:2], bool) if masks is None else masks
    if values.dtype.kind == "f":
        values[~valid] = np.nan
    elif values.shape[2] < bands:
        values = np.dstack([values, valid * np.uint8(255)])
    return values
