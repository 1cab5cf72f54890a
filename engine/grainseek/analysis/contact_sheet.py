"""Contact sheets: rows of thumbnails, each row led by the image that the others relate to."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from grainseek.errors import GrainseekError, UsageError
from grainseek.images import Box, ImageInput, Reading, kept, thumbnail
from grainseek.images.drawings import check_output, save
from grainseek.query.hit import Hit
from grainseek.runtime.threads import in_order

SIDE = 160
MOST_CELLS = 2_000
_GAP, _CAPTION = 12, 36
_COLUMNS = 5  # beside the leading image; longer rows wrap
_PAPER, _INK, _FAINT, _ACCENT = "#fafaf8", "#1c1c1a", "#6b6b66", "#c2571a"


@dataclass(frozen=True, eq=False)
class Cell:
    key: str
    caption: str
    box: Box | None = None
    file: bool = True
    """False for a key that is only a name, and must not be opened."""
    outline: Box | None = None
    """A part to mark, in the original's pixels."""
    source: ImageInput | None = None
    """An image to show in place of the file `key`."""
    drawn: Image.Image | None = None
    """A picture that is ready to show."""


def hit_cells(hits: Sequence[Hit], files: Collection[str], first: int = 1) -> list[Cell]:
    return [
        Cell(hit.key, f"{rank}. score {hit.score:.2f}", hit.box, hit.key in files)
        for rank, hit in enumerate(hits, first)
    ]


def draw_sheet(path: str, rows: Sequence[Sequence[Cell]], reading: Reading) -> None:
    check_output(path, [cell.key for row in rows for cell in row])
    save(sheet(rows, reading), path)


def sheet(
    rows: Sequence[Sequence[Cell]],
    reading: Reading,
    side: int = SIDE,
    heading: Image.Image | None = None,
) -> Image.Image:
    """A key that is no readable file gets an empty square."""
    cells = [cell for row in rows for cell in row]
    if len(cells) > MOST_CELLS:
        raise UsageError(f"a sheet holds {MOST_CELLS:,} images, not {len(cells):,}")
    spots, line = [], 0
    for row in rows:
        spots += [(0, line)]
        spots += [(1 + i % _COLUMNS, line + i // _COLUMNS) for i in range(len(row) - 1)]
        line = spots[-1][1] + 1
    columns = 1 + max((column for column, _ in spots), default=0)
    across, down = side + _GAP, side + _CAPTION + _GAP
    top = _GAP + (heading.height + _GAP if heading else 0)
    page = Image.new("RGB", (columns * across + 3 * _GAP, line * down + top), _PAPER)
    if heading:
        page.paste(heading, (_GAP, _GAP))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(13)
    pictures = in_order(lambda cell: _picture(cell, reading, side), cells)
    for cell, image, (column, line) in zip(cells, pictures, spots, strict=True):
        x, y = _GAP + column * across + 2 * _GAP * (column > 0), top + line * down
        page.paste(image, (x + (side - image.width) // 2, y + (side - image.height) // 2))
        name = "".join(c if c.isprintable() else "?" for c in os.path.basename(cell.key)[-60:])
        while pen.textlength(name, font) > side:
            name = "…" + name[2:]
        pen.text((x, y + side + 3), cell.caption, _INK if column else _ACCENT, font)
        pen.text((x, y + side + 19), name, _FAINT, font)
    return page


def _picture(cell: Cell, reading: Reading, side: int) -> Image.Image:
    if cell.drawn:
        return _filling(cell.drawn, side)
    source = cell.key if cell.source is None and cell.file else cell.source
    if source is not None:
        with suppress(GrainseekError):
            small = _filling(thumbnail(source, reading, side, cell.box), side)
            if cell.outline:
                (left, top, width, _), (x, y, w, h) = (
                    cell.box or kept(source, reading),
                    cell.outline,
                )
                corners = x - left, y - top, x + w - left, y + h - top
                scaled = [corner * (small.width - 1) / width for corner in corners]
                ImageDraw.Draw(small).rectangle(scaled, outline=_ACCENT, width=2)
            return small
    return Image.new("RGB", (side, side), "#e4e4df")


def _filling(image: Image.Image, side: int) -> Image.Image:
    grow = side / max(image.size)
    return image.resize((max(1, round(image.width * grow)), max(1, round(image.height * grow))))
