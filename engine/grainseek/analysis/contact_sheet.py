"""Contact sheets: rows of thumbnails, each row led by the image that the others relate to."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from grainseek.errors import GrainseekError, UsageError
from grainseek.images import Box, Reading, size, thumbnail
from grainseek.images.drawings import check_output, save
from grainseek.images.plane import kept_box
from grainseek.runtime.threads import in_order

_SIDE, _GAP, _CAPTION = 160, 12, 36
_COLUMNS = 5  # beside the leading image; longer rows wrap
_MOST_CELLS = 2_000
_PAPER, _INK, _FAINT, _ACCENT = "#fafaf8", "#1c1c1a", "#6b6b66", "#c2571a"


@dataclass(frozen=True)
class Cell:
    key: str
    caption: str
    box: Box | None = None
    file: bool = True
    """False for a key that is only a name, and must not be opened."""
    outline: Box | None = None
    """A part to mark, in the original's pixels."""


def draw_sheet(path: str, rows: Sequence[Sequence[Cell]], reading: Reading) -> None:
    """Write a sheet. A key that is no readable file gets an empty square."""
    cells = [cell for row in rows for cell in row]
    check_output(path, [cell.key for cell in cells])
    if len(cells) > _MOST_CELLS:
        raise UsageError(f"{path}: a sheet holds {_MOST_CELLS:,} images, not {len(cells):,}")
    spots, line = [], 0
    for row in rows:
        spots += [(0, line)]
        spots += [(1 + i % _COLUMNS, line + i // _COLUMNS) for i in range(len(row) - 1)]
        line = spots[-1][1] + 1
    columns = 1 + max((column for column, _ in spots), default=0)
    across, down = _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    sheet = Image.new("RGB", (columns * across + 3 * _GAP, line * down + _GAP), _PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)

    def picture(cell: Cell) -> Image.Image:
        small = Image.new("RGB", (_SIDE, _SIDE), "#e4e4df")
        with suppress(GrainseekError):
            small = thumbnail(cell.key, reading, _SIDE, cell.box) if cell.file else small
        grow = _SIDE / max(small.size)
        small = small.resize((round(small.width * grow), round(small.height * grow)))
        if cell.outline and cell.file:
            with suppress(GrainseekError):
                shown = cell.box or kept_box(cell.key, size(cell.key), reading)
                (left, top, width, _), (x, y, w, h) = shown, cell.outline
                corners = x - left, y - top, x + w - left, y + h - top
                small = small.convert("RGB")
                scaled = [corner * (small.width - 1) / width for corner in corners]
                ImageDraw.Draw(small).rectangle(scaled, outline=_ACCENT, width=2)
        return small

    for cell, image, (column, line) in zip(cells, in_order(picture, cells), spots, strict=True):
        x, y = _GAP + column * across + 2 * _GAP * (column > 0), _GAP + line * down
        sheet.paste(image, (x + (_SIDE - image.width) // 2, y + (_SIDE - image.height) // 2))
        name = "".join(c if c.isprintable() else "?" for c in os.path.basename(cell.key)[-60:])
        while pen.textlength(name, font) > _SIDE:
            name = "…" + name[2:]
        pen.text((x, y + _SIDE + 3), cell.caption, _INK if column else _ACCENT, font)
        pen.text((x, y + _SIDE + 19), name, _FAINT, font)
    save(sheet, path)
