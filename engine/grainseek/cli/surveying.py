"""`duplicates` and `outliers`."""

from dataclasses import asdict
from typing import Annotated

import typer

from grainseek.cli.arguments import IndexPath, Json, Sheet, open_index
from grainseek.cli.output import counted, print_json, print_table, progress_bar, say, size_text

Under = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="Only files in this folder. Repeatable.")
]
Where = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only such images. Repeatable.")
]

_DRAWN_GROUPS, _DRAWN_COPIES = 100, 16


def duplicates(
    index: IndexPath,
    under: Under = None,
    where: Where = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Find copies of one picture, resized or recompressed ones too. Nothing is deleted.

    \b
    grainseek duplicates ~/textures --sheet copies.png
    """
    from grainseek.analysis.duplicates import duplicates
    from grainseek.analysis.sheet import Cell, check_output, draw_sheet

    if sheet:
        check_output(sheet, ())
    with open_index(index) as opened, progress_bar() as progress:
        found = duplicates(opened, under=under, where=where, progress=progress)
        reading = opened.settings.reading
    numbered = list(enumerate(found.groups, 1))
    if json:
        for number, group in numbered:
            print_json({"group": number, "images": [asdict(copy) for copy in group]})
    elif numbered:
        rows = (
            (number, f"{copy.width} x {copy.height}", size_text(copy.bytes), copy.key)
            for number, group in numbered
            for copy in group
        )
        print_table([("group", "pixels", "size", "key"), *rows], right=(0, 1, 2))
    for problem in found.unread:
        say(f"Not compared: {problem}")
    if found.without_file:
        say(f"Not compared: {counted(found.without_file, 'image')} added without a file.")
    spare = sum(len(group) - 1 for group in found.groups)
    say(f"{counted(len(numbered), 'group')}; {spare:,} to spare." if spare else "No duplicates.")
    if sheet and numbered:
        cells = [
            [Cell(c.key, f"{number}. {c.width} x {c.height}") for c in group[:_DRAWN_COPIES]]
            for number, group in numbered[:_DRAWN_GROUPS]
        ]
        draw_sheet(sheet, cells, reading)
        if (drawn := sum(map(len, cells))) < spare + len(numbered):
            say(f"{sheet} shows {drawn:,} of the {spare + len(numbered):,} files.")


def outliers(
    index: IndexPath,
    k: Annotated[int, typer.Option("-k", min=1, help="How many to show.")] = 10,
    neighbors: Annotated[
        int, typer.Option(min=1, help="How many nearest others each is compared with.")
    ] = 3,
    under: Under = None,
    where: Where = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Find the images or tiles least like any other: defects, misfiled items.

    \b
    grainseek outliers ~/textures --sheet odd.png
    grainseek outliers stones.idx --under photos/granite
    """
    from grainseek.analysis.outliers import outliers
    from grainseek.analysis.sheet import Cell, check_output, draw_sheet

    if sheet:
        check_output(sheet, ())
    with open_index(index) as opened:
        with progress_bar() as progress:
            found = outliers(
                opened, k, neighbors=neighbors, under=under, where=where, progress=progress
            )
        if not found:
            say("Too few images to compare.")
        elif json:
            for rank, one in enumerate(found, 1):
                print_json({"rank": rank, **asdict(one)})
        else:
            places = ("at " + ",".join(map(str, one.box)) if one.box else "" for one in found)
            rows = (
                (rank, f"{one.ratio:.1f}x", f"{one.distance:.4g}", one.key, place)
                for rank, (one, place) in enumerate(zip(found, places, strict=True), 1)
            )
            print_table([("rank", "ratio", "distance", "key", ""), *rows], right=(0, 1, 2))
        if sheet and found:
            cells = [
                [
                    Cell(one.key, f"{rank}. {one.ratio:.1f}x", one.box, opened.is_file(one.key)),
                    *(Cell(h.key, "nearest", h.box, opened.is_file(h.key)) for h in one.nearest),
                ]
                for rank, one in enumerate(found, 1)
            ]
            draw_sheet(sheet, cells, opened.settings.reading)
