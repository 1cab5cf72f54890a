"""`index`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from grainseek.cli.arguments import Json, numbers
from grainseek.cli.output import announce_compiling, counted, print_json, progress_bar, say
from grainseek.cli.reports import say_problems, say_summary
lazy from grainseek.build.opening import open_or_create
lazy from grainseek.index import Index


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


Level = Annotated[
    int | None, _option("N", "The pyramid level to tile, or halvings; 0 is full size.")
]
Range = Annotated[str | None, _option("BLACK,WHITE", "Of 16-bit and float files.")]
Bands = Annotated[str | None, _option("R,G,B", "One band or three, from 1.")]
Crop = Annotated[str | None, _option("L,T,R,B", "Pixels to cut from each side.")]


def index(
    index: Annotated[str, typer.Argument(metavar="INDEX", help="An index, or a path for one.")],
    folders: Annotated[
        list[str] | None,
        typer.Argument(metavar="FOLDER...", help="By default, all that were given before."),
    ] = None,
    method: Annotated[str | None, _option("NAME", "See `grainseek methods`.")] = None,
    tile: Annotated[int | None, _option("PX", "Index overlapping tiles of this side.")] = None,
    stride: Annotated[int | None, _option("PX", "From tile to tile; half a tile.")] = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="Beside its tiles, index each image as a whole.")
    ] = False,
    level: Level = None,
    pixel_size: Annotated[
        str | None, _option("SIZE", "Tile every file at one scale, such as 0.5um or 30m.")
    ] = None,
    range: Range = None,
    bands: Bands = None,
    crop: Crop = None,
    recall: Annotated[float | None, _option("SHARE", "The shortlist's target.")] = None,
    meta: Annotated[
        str | None, _option("SHEET", "Attach the columns of a CSV file or workbook to files.")
    ] = None,
    meta_column: Annotated[
        str | None, _option("TITLE", "The sheet's column that names the files, or its number.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Forget all files that are gone, and their metadata.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="By default, one a core.")
    ] = None,
    scheduler: Annotated[str | None, _option("ADDRESS", "Compute on a Dask cluster.")] = None,
    json: Json = False,
) -> None:
    """Build an index of folders, or bring one up to date. Only what changed is done.

    \b
    grainseek index stones.idx photos/
    grainseek index slides.idx slides/ --tile 256
    """

    asked = {
        "method": method,
        "tile": tile,
        "stride": stride,
        "whole": whole or None,
        "level": level,
        "pixel_size": pixel_size,
        "range": numbers("--range", range, float),
        "bands": numbers("--bands", bands),
        "crop": numbers("--crop", crop),
        "recall": recall,
    }
    given = {name: value for name, value in asked.items() if value is not None}
    announce_compiling()
    with Index(open_or_create(index, folders or [], given)) as opened:
        how: dict[str, Any] = {"meta": meta, "meta_column": meta_column, "prune": prune}
        try:
            with progress_bar() as progress:
                report = opened.sync(
                    *folders or [], workers=workers, scheduler=scheduler, progress=progress, **how
                )
        except KeyboardInterrupt:
            say(f"Stopped with {counted(len(opened), 'image')} stored. Run it again to go on.")
            raise typer.Exit(130) from None
        say_problems(report)
        say_summary(report, len(opened), bool(opened.settings.reading.pixel_size))
        if json:
            print_json({"images": len(opened), **asdict(report)})
