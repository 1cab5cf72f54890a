"""Overlapping tiles. A block of them is transformed once, and each is fitted on its own window."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from grainseek.errors import ImageError
from grainseek.families.block import Floats
from grainseek.images import MIN_SIDE, Picture, Plane, surface
from grainseek.images.fill import mirror_fill
from grainseek.images.picture import Array
from grainseek.methods.base import Method
from grainseek.settings import Settings
from grainseek.threads import in_order
from grainseek_store.jit import kernel

# A half-indexed file counts its progress in blocks, so changing this needs a new format version.
_BLOCK = 1536  # pixels a side, about
_HALO = 32  # pixels around a block, so that its seams do not show in its tiles

BLANK = 2.0  # gray levels: a tile that deviates less than this in every band is blank
_FEWEST = MIN_SIDE**2 // 2  # valid pixels in a tile
_FIT_PIXELS = 4 * 128 * 128  # of the tiles fitted in one call, which keeps their samples in cache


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
    def join(cls, parts: list["Tiles"]) -> "Tiles":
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


def blocks_of(method: Method, settings: Settings, width: int, height: int) -> list[Block]:
    """Row by row. A last tile on each side is pushed in, as near the edge as the grid allows."""
    assert settings.tile
    tile, grid = settings.tile, grid_of(method)
    stride = stride_of(method, tile, settings.stride)
    most = min(max(2, (_BLOCK - tile) // stride + 1), 64)

    def runs(length: int) -> list[tuple[int, ...]]:
        last = max(0, length - tile) // grid * grid
        origins = np.array([*range(0, last, stride), last])
        return [tuple(run.tolist()) for run in np.array_split(origins, -(-len(origins) // most))]

    across, size = runs(width), (min(tile, width), min(tile, height))
    return [Block(xs, ys, *size) for ys in runs(height) for xs in across]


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

    corners = [(x - left, y - top) for y in block.ys for x in block.xs]
    signatures = np.empty((len(corners), method.width), np.float32)
    kept, shared = [], []
    for i, (x, y) in enumerate(corners):
        tile = picture.cut(x, y, w, h)
        if _is_blank(tile):
            continue
        kept.append(i)
        # A tile with a mask or a margin is reduced to its surface, just as a query would be.
        if (shown := surface(tile)) is tile:
            shared.append(i)
        else:
            signatures[i] = method.describe([shown])
    if shared:
        signatures[shared] = _fit_windows(method, picture, [corners[i] for i in shared], w, h)
    boxes = [plane.to_original(corners[i][0] + left, corners[i][1] + top, w, h) for i in kept]
    blank = len(corners) - len(kept)
    return Tiles(signatures[kept], np.array(boxes, np.int64).reshape(-1, 4), blank)


def _fit_windows(
    method: Method, picture: Picture, corners: list[tuple[int, int]], w: int, h: int
) -> Floats:
    maps = method.transform(picture.pixels[None])
    rows, step = [], max(1, _FIT_PIXELS // (w * h))
    for start in range(0, len(corners), step):
        some = corners[start : start + step]
        stacks = [np.concatenate([m.window(x, y, w, h).values for x, y in some]) for m in maps]
        samples = [np.ascontiguousarray(s).reshape(*s.shape[:2], -1) for s in stacks]
        rows.append(method.fit(samples, picture.white_known))
    return np.concatenate(rows)


def _is_blank(tile: Picture) -> bool:
    pixels = tile.pixels.reshape(tile.width * tile.height, -1)
    if tile.valid is not None:
        pixels = pixels[tile.valid.ravel()]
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
    blocks = blocks_of(method, settings, plane.width, plane.height)
    workers = 1 if len(blocks) == 1 else workers
    return Tiles.join([*in_order(lambda b: describe_block(method, plane, b), blocks, workers)])


def all_blank(name: str) -> ImageError:
    return ImageError(f"{name}: every tile is blank")
