"""`heatmap`."""

from typing import Annotated

import typer

from grainseek.cli.arguments import AnyRotation, AnyScale, Csv, Json, numbers
from grainseek.cli.index import Bands, Crop, Level, Range
from grainseek.cli.output import (
    announce_compiling,
    place_text,
    print_json,
    progress_bar,
    records,
    say,
)
from grainseek.cli.places import GeoJson, say_written
from grainseek.errors import UsageError
from grainseek.methods import DEFAULT
lazy from grainseek.analysis import heatmap as analysis
lazy from grainseek.analysis.geojson import Mark, check_folder, write_geojson
lazy from grainseek.images import Reading
lazy from grainseek.images.drawings import check_output, save
lazy from grainseek.images.lengths import parse_length


def heatmap(
    sample: Annotated[str, typer.Argument(metavar="SAMPLE", help="The texture to look for.")],
    image: Annotated[str, typer.Argument(metavar="IMAGE", help="The image to look in.")],
    out: Annotated[
        str | None, typer.Option("-o", "--out", metavar="OUT.png", help="Where to draw it.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Use this part of the sample.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="See `grainseek methods`.")] = DEFAULT,
    tile: Annotated[
        int | None, typer.Option(metavar="PX", help="By default half the sample, up to 128.")
    ] = None,
    stride: Annotated[int | None, typer.Option(metavar="PX", help="From tile to tile.")] = None,
    level: Level = None,
    pixel_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Bring both to one scale, such as 2um.")
    ] = None,
    range: Range = None,
    bands: Bands = None,
    crop: Crop = None,
    any_rotation: AnyRotation = False,
    any_scale: AnyScale = False,
    json: Json = False,
    csv: Csv = False,
    geojson: GeoJson = None,
    min_similarity: Annotated[
        float, typer.Option(metavar="S", min=0, max=1, help="Of the regions in GeoJSON.")
    ] = 0.5,
) -> None:
    """Show where a texture occurs in an image.

    \b
    grainseek heatmap moss.jpg wall.jpg -o moss-on-wall.png
    """

    if out is not None:
        check_output(out, [sample, image])
    if geojson is not None:
        check_folder(geojson)
    if not (out or geojson or json or csv):
        raise UsageError(
            "give -o OUT.png for a picture, or --json, --csv or --geojson for the rest"
        )
    picked = numbers("--range", range, float), numbers("--bands", bands), numbers("--crop", crop)
    meters = None if pixel_size is None else parse_length("--pixel-size", pixel_size)
    announce_compiling()
    with records(json, csv) as emit:
        with progress_bar() as progress:
            heat = analysis.heatmap(
                sample,
                image,
                method,
                region=numbers("--region", region),
                tile=tile,
                stride=stride,
                level=level or 0,
                reading=Reading(*picked, meters),
                any_rotation=any_rotation,
                any_scale=any_scale,
                progress=progress,
            )
        if json:
            grid = {"xs": heat.xs.tolist(), "ys": heat.ys.tolist(), "tile": heat.tile}
            similarity = heat.similarity.astype(float).round(4).tolist()
            print_json({"size": heat.size, "best": heat.best, **grid, "similarity": similarity})
        elif emit:
            for position, similarity in enumerate(heat.similarity.astype(float).round(4).flat):
                emit({"box": heat.grid.box(position), "similarity": float(similarity)})
        else:
            best = f"{place_text(heat.best)}, has a similarity of {heat.similarity.max():.2f}"
            say(f"The best match, {best}.")
    if out is not None:
        save(heat.overlay(), out)
    if geojson:
        marks = []
        for number, one in enumerate(heat.regions(min_similarity), 1):
            about = {"query": sample, "area": one.area, "similarity": one.mean}
            marks.append(Mark(image, f"region {number}", "Match", about, one.box, one.rings))
        say_written(write_geojson(geojson, marks, [image]), geojson)
