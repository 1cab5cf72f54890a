"""A large image's classes, tile by tile: as a picture, as regions, and as shares of its area."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Unpack

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image, ImageDraw, ImageFont

from grainseek.analysis import glow
from grainseek.analysis.background import background_shares
from grainseek.analysis.classify import Vote, classified
from grainseek.analysis.given import opened
from grainseek.analysis.grid import Grid, described
from grainseek.analysis.regions import Region, regions
from grainseek.errors import GrainseekError, UsageError
from grainseek.images import MIN_SIDE, ImageInput, Reading, kept, open_plane, read, size
from grainseek.index import PathLike
from grainseek.query.request import Options, Request, Signatures
from grainseek.runtime.arrays import Floats
from grainseek.runtime.progress import Progress, silent
from grainseek.runtime.threads import batched, in_order
from grainseek.search.searchable import Searchable
from grainseek.search.survey import some_files
from grainseek.settings import Settings
from grainseek.tiling.tiles import all_blank

BACKGROUND, UNKNOWN = -2, -1  # in place of a class's number
_COLORS = (  # the first seven are Okabe and Ito's, which the color-blind can tell apart
    *((230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (0, 114, 178), (213, 94, 0)),
    *(
        (204, 121, 167),
        (120, 40, 170),
        (140, 220, 120),
        (120, 70, 30),
        (220, 20, 90),
        (0, 230, 220),
    ),
)
_GRAY = (128, 128, 128)
_LISTED = 24  # classes in the legend


@dataclass(frozen=True)
class Share:
    label: str | None
    """None for where nothing is similar enough."""
    share: float
    """Of the area that is not background."""
    area: int
    """In the original's pixels."""
    color: tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class ClassMap:
    labels: tuple[str, ...]
    classes: NDArray[np.int64]
    """(rows, columns): a position in `labels`, or else `UNKNOWN` or `BACKGROUND`."""
    votes: Floats
    """(rows, columns): the winner's share of each tile's vote."""
    grid: Grid
    image: ImageInput
    reading: Reading

    @property
    def shares(self) -> list[Share]:
        """Largest first."""
        areas = self.grid.areas()
        each = {n: int(areas[self.classes == n].sum()) for n in range(UNKNOWN, len(self.labels))}
        total, labels = sum(each.values()), (*self.labels, None)
        found = (
            Share(labels[n], area / total, area, _color(n)) for n, area in each.items() if area
        )
        return sorted(found, key=lambda share: -share.area)

    def regions(self, label: str | None) -> list[Region]:
        """The connected areas of one class, largest first."""
        if label is not None and label not in self.labels:
            return []
        number = UNKNOWN if label is None else self.labels.index(label)
        return regions(self.grid, self.classes == number, self.votes)

    def picture(self, side: int = glow.SIDE) -> Image.Image:
        """The image in gray under its classes' colors, with a legend below."""
        numbers = range(BACKGROUND, len(self.labels))
        palette = np.array([(*_color(n), 150 * (n != BACKGROUND)) for n in numbers], np.uint8)
        layer = Image.fromarray(
            palette[self.grid.nearest(self.classes, side, BACKGROUND) - BACKGROUND]
        )
        shown = glow.over(glow.backdrop(self.image, self.reading, layer.size), layer)
        return _with_legend(shown, self.shares[:_LISTED])


def class_map(
    index: Searchable | PathLike,
    image: ImageInput,
    k: int = 5,
    *,
    label: str | None = None,
    tile: int | None = None,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> ClassMap:
    """`classify` each of an image's overlapping tiles, at the scale of the labelled images."""
    if not isinstance(index, Searchable):
        with opened(index, progress) as own:
            return class_map(own, image, k, label=label, tile=tile, progress=progress, **options)
    request = Request(k=k, **options)
    if request.region or request.any_rotation or request.any_scale:
        raise UsageError("a class map takes no region, any_rotation or any_scale")

    def vote(rows: Floats) -> list[tuple[Vote, ...]]:
        each = (request.but(sample=Signatures(row)) for row in batched(rows, 1))
        return [classified(index, one, label).votes[:1] for one in each]

    source, settings = _scaled(index, image, tile)
    with open_plane(source, settings.reading, settings.level) as plane:
        grid, blocks = described(index.method, settings, plane, size(image), progress)
        boxes, winners = [], list[tuple[Vote, ...]]()
        for tiles in blocks:
            boxes.append(tiles.boxes)
            winners += chain.from_iterable(in_order(vote, batched(tiles.signatures, 64)))
    if not winners:
        raise all_blank(plane.name)
    labels = tuple(sorted({vote.label for one in winners for vote in one}))
    numbers = {name: number for number, name in enumerate(labels)}
    classes = np.array([numbers[one[0].label] if one else UNKNOWN for one in winners])
    votes = np.array([one[0].share if one else 0 for one in winners], np.float32)
    places = np.concatenate(boxes)
    classes[background_shares(image, settings.reading, places) >= 0.5] = BACKGROUND
    tables = grid.table(places, classes, BACKGROUND), grid.table(places, votes, 0)
    return ClassMap(labels, *tables, grid, image, settings.reading)


def _scaled(index: Searchable, image: ImageInput, tile: int | None) -> tuple[ImageInput, Settings]:
    """The image, shrunk as the labelled ones were, and tiles of about their size."""
    settings = replace(index.settings, whole=False)
    if tile is not None:
        settings = replace(settings, tile=tile, stride=None)  # which checks it
    if index.settings.tile:
        return image, settings
    sides = []
    for path in some_files(index.source):
        with suppress(GrainseekError):
            sides.append(math.sqrt(math.prod(kept(path, settings.reading)[2:])))
    side = float(np.median(sides or [128]))
    zoom = min(1.0, math.sqrt(index.method.area) / side)
    wanted = settings.tile or min(side, min(kept(image, settings.reading)[2:]) / 4)
    if zoom > 0.75:
        return image, replace(settings, tile=max(MIN_SIDE, round(wanted)))
    shrunk = read(image, settings.reading, zoom=zoom)
    return shrunk, replace(settings, tile=max(MIN_SIDE, round(wanted * zoom)))


def _color(number: int) -> tuple[int, int, int]:
    """After each round of the colors, they come again darker."""
    turn, position = divmod(number, len(_COLORS))
    red, green, blue = (round(band * 0.65**turn) for band in _COLORS[position])
    return (red, green, blue) if number >= 0 else _GRAY


def _with_legend(picture: Image.Image, shares: Sequence[Share]) -> Image.Image:
    text = max(12, picture.width // 60)
    font, line, column = ImageFont.load_default(text), 3 * text // 2, 18 * text
    across = max(1, picture.width // column)
    height = picture.height + line * -(-len(shares) // across) + text
    page = Image.new("RGB", (max(picture.width, column), height), "white")
    page.paste(picture)
    pen = ImageDraw.Draw(page)
    for n, share in enumerate(shares):
        x, y = n % across * column + text // 2, picture.height + n // across * line + text // 2
        name = "".join(
            c if c.isprintable() else "?" for c in (share.label or "nothing similar")[:22]
        )
        pen.rectangle((x, y, x + text, y + text), share.color)
        pen.text((x + line, y), f"{share.share:.1%}  {name}", "black", font)
    return page
