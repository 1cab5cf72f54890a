"""Where a texture occurs in an image: each overlapping tile's similarity to a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from warnings import warn

import numpy as np
lazy from PIL import Image

from grainseek import methods
from grainseek.analysis import glow
from grainseek.analysis.glow import SIDE
from grainseek.analysis.grid import Grid, described
from grainseek.analysis.regions import Region, regions
from grainseek.errors import UsageError
from grainseek.images import (
    MIN_SIDE,
    ImageInput,
    Picture,
    Reading,
    facts,
    name_of,
    open_plane,
    read,
    size,
    surface,
    tile_zoom,
)
from grainseek.images.picture import AS_IS, Box
from grainseek.methods.base import Method
from grainseek.query import checks
from grainseek.query.poses import variants
from grainseek.query.request import Request
from grainseek.runtime.arrays import Floats
from grainseek.runtime.progress import Progress, silent
from grainseek.settings import Settings
from grainseek.tiling.tiles import Tiles, all_blank, blocks_of, describe_block
lazy from grainseek.index import Index

_DENSE = 20_000  # tiles, up to which they overlap by three quarters
_LARGEST_SAMPLE = 1024  # pixels a side; of a larger one, the middle is used
_HALFWAY = 3.0  # times the distance of the sample's own tiles, where similarity is 0.5


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A value for each tile of a grid. Places are in the pixels of the upright original."""

    distances: Floats
    """(rows, columns), exact; NaN for a blank tile."""
    similarity: Floats
    """(rows, columns), from 0 to 1, where 0.5 or more is a match; 0 for a blank tile."""
    grid: Grid
    image: ImageInput | None
    """None for an image that an index holds without its file."""
    reading: Reading

    xs = property(lambda self: self.grid.xs)
    ys = property(lambda self: self.grid.ys)
    tile = property(lambda self: self.grid.tile)
    size = property(lambda self: self.grid.size)

    @property
    def best(self) -> Box:
        """The tile nearest to the sample."""
        return self.grid.box(int(np.nan_to_num(self.distances, nan=np.inf).argmin()))

    def field(self, side: int = SIDE, region: Box | None = None) -> Floats:
        """The similarity at each pixel of the image or of a `region`, at most `side` a side."""
        return self.grid.field(self.similarity, side, region)

    def regions(self, least: float = 0.5) -> list[Region]:
        """The connected areas with at least that similarity, largest first."""
        chosen = self.similarity >= checks.number(1)("least", least)
        return regions(self.grid, chosen & ~np.isnan(self.distances), self.similarity)

    def layer(self, side: int = SIDE, region: Box | None = None) -> Image.Image:
        """An RGBA image to stretch over the original: matches glow, and the rest is dimmed."""
        return glow.glow(self.field(side, region))

    def overlay(self, side: int = SIDE) -> Image.Image:
        """The image in gray under its `layer`, with the color scale in a corner."""
        field = self.field(side)
        picture = glow.over_image(self.image, self.reading, field)
        glow.add_scale(picture, field, "similarity", ("0", "0.5", "1"))
        return picture


def heatmap(
    sample: ImageInput,
    image: ImageInput,
    method: str | Method = methods.DEFAULT,
    *,
    region: Sequence[int] | None = None,
    tile: int | None = None,
    stride: int | None = None,
    level: int = 0,
    reading: Reading = AS_IS,
    any_rotation: bool = False,
    any_scale: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> Heatmap:
    """Compare `sample`, or a `region` of it, with every tile of `image` at a pyramid's `level`."""
    chosen = methods.method(method) if isinstance(method, str) else method
    if not isinstance(chosen, Method):
        raise UsageError(f"method {method!r:.80}: give a method, or its name")
    if not isinstance(reading, Reading):
        raise UsageError(f"reading {reading!r:.80}: give a Reading")
    Settings(chosen.name, reading, MIN_SIDE if tile is None else tile, stride, level)  # checks them
    asked = Request(region=region, any_rotation=any_rotation, any_scale=any_scale)
    workers = None if workers is None else checks.whole(1)("workers", workers)
    if reading.pixel_size and not facts(sample).pixel_size:
        warn(
            f"{name_of(sample)}: records no pixel size, so it is taken to have that one",
            stacklevel=2,
        )
    zoom = tile_zoom(sample, reading, level)
    picture = _middle(surface(read(sample, reading, region=asked.region, zoom=zoom)))
    if np.ptp(picture.pixels, axis=(0, 1)).max() < 1:
        raise UsageError(f"{name_of(sample)}: blank. Choose a sample that shows the texture.")
    with open_plane(image, reading, level) as plane:
        room = min(picture.width, picture.height) // 2, min(plane.width, plane.height) // 4
        tile = max(MIN_SIDE, min(*room, 128) // 16 * 16) if tile is None else tile
        if stride is None and 16 * plane.width * plane.height <= _DENSE * tile**2:
            stride = tile // 4
        settings = Settings(chosen.name, reading, tile, stride, level)
        query = variants(
            chosen,
            picture,
            AS_IS,
            any_rotation=asked.any_rotation,
            any_scale=asked.any_scale,
            tile=tile,
        ).signatures
        grid, blocks = described(chosen, settings, plane, size(image), progress, workers)
        distances = np.full((len(grid.ys), len(grid.xs)), np.nan, np.float32)
        for part in blocks:
            distances[grid.cells(part.boxes)] = chosen.distances(query, part.signatures).min(axis=0)
    if np.isnan(distances).all():
        raise all_blank(name_of(image))
    halfway = _HALFWAY * _own_distance(chosen, picture, query, tile)
    similarity = np.nan_to_num(1 / (1 + (distances / halfway).astype(np.float64) ** 4))
    return Heatmap(distances, similarity.astype(np.float32), grid, image, reading)


def stored_heatmap(index: Index, key: str, request: Request) -> Heatmap:
    """Compare a request's examples with the stored tiles of one image, whose pixels are not read.

    A tile's similarity is the score that it would have as a hit.
    """
    settings = index.settings
    if settings.tile is None:
        raise UsageError(f"{index.path}: holds no tiles. Build an index with --tile.")
    boxes, distances, scores = index.survey().compare(key, request)
    image = index.path_of(key) if index.is_file(key) else None
    right, bottom = (boxes[:, :2] + boxes[:, 2:]).max(axis=0).tolist()
    step = int(boxes[0, 2:].max()) * (settings.stride or settings.tile // 2) / settings.tile
    grid = Grid.around(boxes, size(image) if image else (right, bottom), step)
    similarity = grid.table(boxes, scores, blank=0)
    return Heatmap(grid.table(boxes, distances), similarity, grid, image, settings.reading)


def _middle(picture: Picture) -> Picture:
    w, h = (min(n, _LARGEST_SAMPLE) for n in (picture.width, picture.height))
    return picture.cut((picture.width - w) // 2, (picture.height - h) // 2, w, h)


def _own_distance(method: Method, sample: Picture, query: Floats, tile: int) -> float:
    """How far a tile of the very same surface lies from the sample, by chance alone."""
    side = max(MIN_SIDE, min(tile, sample.width // 2, sample.height // 2))
    with open_plane(sample) as plane:
        blocks = blocks_of(method, Settings(method.name, tile=side), plane.width, plane.height)
        own = Tiles.join([describe_block(method, plane, block) for block in blocks]).signatures
    if len(own) and min(sample.width, sample.height) >= 2 * MIN_SIDE:
        return max(1e-6, float(np.median(method.distances(query, own).min(axis=0))))
    # Tiles of so small a sample share most of their pixels. Its quarters, mirrored, do not.
    h, w = sample.height // 2, sample.width // 2
    quarters = [sample.pixels[y : y + h, x : x + w] for y in (0, h) for x in (0, w)]
    mirrored = [np.pad(q, [(0, h), (0, w), (0, 0)][: q.ndim], "symmetric") for q in quarters]
    own = method.describe(replace(sample, pixels=m, valid=None) for m in mirrored)
    return max(1e-6, float(np.median(method.distances(query, own).min(axis=0))) / 2)
