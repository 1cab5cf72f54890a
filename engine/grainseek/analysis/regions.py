"""The connected areas of a grid's chosen tiles, as polygons with holes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
lazy from scipy import ndimage

from grainseek.analysis.grid import Grid
from grainseek.images import Box
from grainseek.images.picture import Mask
from grainseek.runtime.arrays import Floats

type Point = tuple[int, int]
type Ring = tuple[Point, ...]  # its first point is its last too


@dataclass(frozen=True)
class Region:
    """In the pixels of the upright original."""

    rings: tuple[Ring, ...]
    """The outline, then each hole."""
    box: Box
    area: int
    mean: float
    """Of its tiles' values."""


def regions(grid: Grid, chosen: Mask, values: Floats) -> list[Region]:
    """Largest first. A pixel goes with the tile whose center is nearest, so none is in two."""
    xs, ys = (edges.tolist() for edges in grid.borders())
    areas, found = grid.areas(), []
    labels, _ = ndimage.label(chosen)
    for label, window in enumerate(ndimage.find_objects(labels), 1):
        own, (rows, columns) = labels[window] == label, window
        rings = tuple(
            tuple((xs[columns.start + x], ys[rows.start + y]) for x, y in ring)
            for ring in _rings(own)
        )
        left, top = xs[columns.start], ys[rows.start]
        box = left, top, xs[columns.stop] - left, ys[rows.stop] - top
        mean = float(values[window][own].mean())
        found.append(Region(rings, box, int(areas[window][own].sum()), mean))
    return sorted(found, key=lambda region: -region.area)


def _rings(cells: Mask) -> Iterator[list[Point]]:
    """Walk the edges of one connected set of cells, with the cells on the right hand.

    Where two cells touch at a corner only, the walk turns left, and so keeps to one hole. No ring
    then touches itself, which QuPath and QGIS would reject.
    """
    padded = np.pad(cells, 1)
    sides = (  # a cell's open sides, each with the corner at which it starts, and its direction
        (~padded[:-2, 1:-1], (0, 0), (1, 0)),
        (~padded[1:-1, 2:], (1, 0), (0, 1)),
        (~padded[2:, 1:-1], (1, 1), (-1, 0)),
        (~padded[1:-1, :-2], (0, 1), (0, -1)),
    )
    edges = [
        (x + right, y + down, *step)
        for open_, (right, down), step in sides
        for y, x in np.argwhere(cells & open_).tolist()
    ]
    every, walked = set(edges), set()
    for edge in edges:  # the first is along the top, and so on the outline
        ring = []
        while edge not in walked:
            walked.add(edge)
            x, y, dx, dy = edge
            turns = ((x + dx, y + dy, *step) for step in ((dy, -dx), (dx, dy), (-dy, dx)))
            edge = next(turn for turn in turns if turn in every)
            if edge[2:] != (dx, dy):
                ring.append((edge[0], edge[1]))
        if ring:
            yield [*ring, ring[0]]
