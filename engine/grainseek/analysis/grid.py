"""A grid of overlapping tiles over an image, and values on it as pixels or as areas."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from grainseek.images import Box, Plane
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats, Ids
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import in_order
from grainseek.settings import Settings
from grainseek.tiling.tiles import Tiles, blocks_of, describe_block


@dataclass(frozen=True, eq=False)
class Grid:
    """Lengths and places are in the pixels of the upright original."""

    xs: Ids
    """The left edge of each column."""
    ys: Ids
    tile: tuple[int, int]
    size: tuple[int, int]
    """The image's."""

    @classmethod
    def around(cls, boxes: Ids, size: tuple[int, int], step: float) -> Self:
        """The grid of these tiles, which lie `step` apart, and of the blank ones among them."""
        width, height = boxes[0, 2:].tolist()
        xs = _filled(boxes[:, 0], size[0] - width, step)
        return cls(xs, _filled(boxes[:, 1], size[1] - height, step), (width, height), size)

    def table(self, boxes: Ids, values: NDArray[Any], blank: float = np.nan) -> NDArray[Any]:
        """(rows, columns), from a value a box."""
        table = np.full((len(self.ys), len(self.xs)), blank, values.dtype)
        table[self.cells(boxes)] = values
        return table

    def cells(self, boxes: Ids) -> tuple[Ids, Ids]:
        """The rows and the columns of some tiles."""
        return np.searchsorted(self.ys, boxes[:, 1]), np.searchsorted(self.xs, boxes[:, 0])

    def box(self, position: int) -> Box:
        """The tile at a position in a flattened table."""
        row, column = divmod(position, len(self.xs))
        return int(self.xs[column]), int(self.ys[row]), *self.tile

    def borders(self) -> tuple[Ids, Ids]:
        """The edges of columns and of rows, where each pixel goes to the nearest tile's center."""
        across, down = (
            np.concatenate([starts[:1], (starts[:-1] + starts[1:] + side) // 2, starts[-1:] + side])
            for starts, side in zip((self.xs, self.ys), self.tile, strict=True)
        )
        return across, down

    def areas(self) -> Ids:
        """(rows, columns): the pixels within the `borders`."""
        across, down = self.borders()
        return np.outer(np.diff(down), np.diff(across))

    def nearest(self, table: NDArray[Any], side: int, outside: int) -> NDArray[Any]:
        """A table's value at each of the `pixels`, by the `borders`."""
        columns, rows = map(np.searchsorted, self.borders(), self.pixels(side), strict=True)
        return np.pad(table, 1, constant_values=outside)[np.ix_(rows, columns)]

    def pixels(self, side: int, region: Box | None = None) -> list[NDArray[np.float64]]:
        """The centers of the columns, and of the rows, of a picture of at most `side` pixels."""
        left, top, width, height = region or (0, 0, *self.size)
        shrink = max(1.0, max(width, height) / side)
        spans = [(at, n, max(1, round(n / shrink))) for at, n in ((left, width), (top, height))]
        return [at + (np.arange(count) + 0.5) * length / count for at, length, count in spans]

    def field(self, table: Floats, side: int, region: Box | None = None) -> Floats:
        """A table's values at each of the `pixels`, interpolated between the tiles' centers.

        It is 0 well outside the tiles, as in a cropped margin or an information bar.
        """
        axes = zip((self.xs, self.ys), self.tile, self.pixels(side, region), strict=True)
        for starts, extent, centers in axes:
            at = np.interp(centers, starts + extent / 2, np.arange(len(starts)))
            before, share = at.astype(int), (at % 1).astype(np.float32)
            after = np.minimum(before + 1, len(starts) - 1)
            table = (table[:, before] * (1 - share) + table[:, after] * share).T
            table[(centers < starts[0]) | (centers > starts[-1] + extent * 1.25)] = 0
        return table


def described(
    method: Method,
    settings: Settings,
    plane: Plane,
    size: tuple[int, int],
    progress: Progress,
    workers: int | None = None,
) -> tuple[Grid, Iterator[Tiles]]:
    """A plane's grid, and the signatures of its tiles, block by block while it stays open."""
    blocks = blocks_of(method, settings, plane.width, plane.height)
    left, top = blocks[0].xs[0], blocks[0].ys[0]
    xs = np.unique([plane.to_original(x, top, 1, 1)[0] for block in blocks for x in block.xs])
    ys = np.unique([plane.to_original(left, y, 1, 1)[1] for block in blocks for y in block.ys])
    tile = plane.to_original(0, 0, blocks[0].width, blocks[0].height)[2:]

    def each() -> Iterator[Tiles]:
        parts = in_order(lambda block: describe_block(method, plane, block), blocks, workers)
        for done, part in enumerate(parts, 1):
            yield part
            progress("comparing", done, len(blocks))

    return Grid(xs, ys, tile, size), each()


def _filled(starts: Ids, last: int, step: float) -> Ids:
    """The distinct starts, with more wherever a step or more is missing between 0 and `last`."""
    known = np.unique(starts).tolist()
    known = [0] * (known[0] >= step) + known + [last] * (last - known[-1] >= step)
    runs = (np.linspace(a, b, max(1, round((b - a) / step)), False) for a, b in pairwise(known))
    return np.concatenate([*runs, known[-1:]]).round().astype(np.int64)
