"""`outliers`."""

from dataclasses import asdict
from typing import Annotated

import typer

from grainseek.cli.arguments import IndexPath, Json, Sheet, Under, Where, open_index
from grainseek.cli.output import print_json, print_table, progress_bar, say
lazy from grainseek.analysis import outliers as analysis
lazy from grainseek.analysis.contact_sheet import Cell, draw_sheet
lazy from grainseek.images.drawings import check_output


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

    if sheet:
        check_output(sheet)
    with open_index(index) as opened:
        with progress_bar() as progress:
            found = analysis.outliers(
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
