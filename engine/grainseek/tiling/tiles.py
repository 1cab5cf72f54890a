"""Overlapping tiles. A block of them is transformed once, and each is fitted on its own window."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from grainseek.errors import ImageError
from grainseek.images import MIN_SIDE, ImageInput, Plane, open_plane, surface
from grainseek.images.geometry.fill import mirror_fill
from grainseek.images.geometry.margins import margins
from grainseek.images.picture import Array, Mask, mask_or_none
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats
from grainseek.runtime.threads import in_order
from grainseek.settings import Settings
from grainseek.tiling.sides import Side
from grainseek.tiling.windows import fit_windows
from grainseek_jit import kernel

# A half-indexed file counts its progress in blocks, so changing this needs a new format version.
_BLOCK = 2048  # pixels a side, about
_HALO = 16  # pixels around a block, so that its seams do not show in its tiles

BLANK = 1.5  # gray levels: a tile that deviates less than this in every band is blank
_FEWEST = MIN_SIDE**2 // 2  # valid pixels in a tile


@dataclass(frozen=True)
class Block:
    """The tiles of one size at each of `xs` and `ys`, in a plane's pixels."""

    xs: tuple[int, ...]
    ys: tuple[int, ...]
    width: int
    height: int


@dataclass(frozen=True, eq=False)
class Tiles:
    signatures: Floats
    boxes: NDArray[np.int64]
    """In the original's pixels."""
    blank: int

    @classmethod
    def none(cls, method: Method) -> Tiles:
        return cls(np.empty((0, method.width), np.float32), np.empty((0, 4), np.int64), 0)

    @classmethod
    def join(cls, parts: list[Tiles]) -> Tiles:
        signatures = np.concatenate([part.signatures for part in parts])
        boxes = np.concatenate([part.boxes for part in parts])
        return cls(signatures, boxes, sum(part.blank for part in parts))


@cache
def grid_of(method: Method) -> int:
    """The coarsest sampling of a method's maps. Tiles start at its multiples."""
    maps = method.transform(np.zeros((1, 128, 128), np.uint8))
    return math.lcm(*(step for one in maps for step in one.step))


def stride_of(method: Method, tile: int, stride: int | None) -> int:
    """The stride asked for, or half a tile, rounded down to the grid."""
    grid = grid_of(method)
    return max(grid, (stride or tile // 2) // grid * grid)


def blocks_of(
    method: Method, settings: Settings, width: int, height: int, written: Array | None = None
) -> list[Block]:
    """Row by row. Given a sparse file's `written` boxes, only the tiles around those."""
    assert settings.tile
    tile, grid = settings.tile, grid_of(method)
    stride = stride_of(method, tile, settings.stride)
    most = min(max(3 if stride < tile else 1, (_BLOCK - tile) // stride + 1), 64)
    across, down = (Side(length, tile, stride, grid, most) for length in (width, height))
    found: dict[tuple[int, int], tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
    for x, y, w, h in [(0, 0, width, height)] if written is None else written.tolist():
        for (row, ys), (column, xs) in product(down.runs(y, h), across.runs(x, w)):
            found[row, column][0].update(xs)
            found[row, column][1].update(ys)
    size = min(tile, width), min(tile, height)
    return [Block((*sorted(xs),), (*sorted(ys),), *size) for _, (xs, ys) in sorted(found.items())]


def describe_block(method: Method, plane: Plane, block: Block) -> Tiles:
    """The signatures of a block's tiles that are not blank."""
    w, h, grid = block.width, block.height, grid_of(method)
    halo = -(-_HALO // grid) * grid
    left, top = max(0, block.xs[0] - halo), max(0, block.ys[0] - halo)
    right = min(plane.width, block.xs[-1] + w + halo)
    bottom = min(plane.height, block.ys[-1] + h + halo)
    picture = plane.read(left, top, right - left, bottom - top)
    if picture.valid is not None and picture.valid.any():
        picture = replace(picture, pixels=mirror_fill(picture.pixels, picture.valid))

    corners = np.array([(x - left, y - top) for y in block.ys for x in block.xs])
    signatures = np.empty((len(corners), method.width), np.float32)
    kept, shared = [], []
    for i, (x, y) in enumerate(corners.tolist()):
        window = np.s_[y : y + h, x : x + w]
        pixels = np.ascontiguousarray(picture.pixels[window])
        valid = None if picture.valid is None else mask_or_none(picture.valid[window])
        if _is_blank(pixels.reshape(w * h, -1), valid):
            continue
        kept.append(i)
        if valid is None and margins(pixels) is None:
            shared.append(i)
        else:  # reduced to its surface, just as its pixels would be as a query
            signatures[i] = method.describe([surface(picture.cut(x, y, w, h))])
    if shared:
        signatures[shared] = fit_windows(method, picture, corners[shared], w, h, halo)
    columns = [plane.to_original(x, 0, w, h) for x in block.xs]
    rows = [plane.to_original(0, y, w, h) for y in block.ys]
    boxes = np.array([(c[0], r[1], c[2], r[3]) for r in rows for c in columns], np.int64)
    return Tiles(signatures[kept], boxes[kept], len(corners) - len(kept))


def _is_blank(pixels: Array, valid: Mask | None) -> bool:
    if valid is not None:
        pixels = pixels[valid.ravel()]
    return len(pixels) < _FEWEST or not _varies(pixels, BLANK**2 * len(pixels))


@kernel
def _varies(pixels: Array, enough: float) -> bool:
    """Whether any band of (count, bands) pixels has a sum of squared deviations over `enough`.

    That sum only grows with more pixels, so an ordinary texture answers after a few rows.
    """
    count, bands = pixels.shape
    for band in range(bands):
        first = second = 0.0
        for start in range(0, count, 256):
            end = start + 256 if start + 256 < count else count
            for i in range(start, end):
                value = np.float64(pixels[i, band])
                first += value
                second += value * value
            if second - first * first / end > enough:
                return True
    return False


def describe_plane(method: Method, settings: Settings, plane: Plane, workers: int | None) -> Tiles:
    blocks = blocks_of(method, settings, plane.width, plane.height, plane.written())
    workers = 1 if len(blocks) == 1 else workers
    parts = in_order(lambda block: describe_block(method, plane, block), blocks, workers)
    return Tiles.join([Tiles.none(method), *parts])


def whole_of(method: Method, settings: Settings, image: ImageInput) -> Tiles:
    """The row that goes before an image's tiles, with a box of zeros, if the index has such."""
    if not settings.whole:
        return Tiles.none(method)
    signature = method.describe([method.prepare(image, settings.reading)])
    return Tiles(signature, np.zeros((1, 4), np.int64), 0)


def all_blank(name: str) -> ImageError:
    return ImageError(f"{name}: every tile is blank")


def rows_of(
    method: Method, settings: Settings, image: ImageInput
) -> tuple[Floats, NDArray[np.int64] | None]:
    """The signatures of any one image, and their boxes if they are tiles."""
    if settings.tile is None:
        return method.describe([method.prepare(image, settings.reading)]), None
    with open_plane(image, settings.reading, settings.level) as plane:
        tiles = describe_plane(method, settings, plane, workers=None)
    if not len(tiles.boxes):
        raise all_blank(plane.name)
    tiles = Tiles.join([whole_of(method, settings, image), tiles])
    return tiles.signatures, tiles.boxes
