"""`heatmap`."""

from typing import Annotated

import typer

from grainseek.cli.arguments import AnyRotation, AnyScale, Json, numbers
from grainseek.cli.index import Bands, Crop, Level, Range
from grainseek.cli.output import announce_compiling, print_json, progress_bar, say
from grainseek.errors import UsageError
from grainseek.methods import DEFAULT
lazy from grainseek.analysis import heatmap as analysis
lazy from grainseek.images import Reading
lazy from grainseek.images.drawings import check_output, save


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
    range: Range = None,
    bands: Bands = None,
    crop: Crop = None,
    any_rotation: AnyRotation = False,
    any_scale: AnyScale = False,
    json: Json = False,
) -> None:
    """Show where a texture occurs in an image.

    \b
    grainseek heatmap moss.jpg wall.jpg -o moss-on-wall.png
    """

    if out is not None:
        check_output(out, [sample, image])
    elif not json:
        raise UsageError("give -o OUT.png for a picture, or --json for the numbers")
    ends = numbers("--range", range, float)
    announce_compiling()
    with progress_bar() as progress:
        heat = analysis.heatmap(
            sample,
            image,
            method,
            region=numbers("--region", region),
            tile=tile,
            stride=stride,
            level=level or 0,
            reading=Reading(ends, numbers("--bands", bands), numbers("--crop", crop)),
            any_rotation=any_rotation,
            any_scale=any_scale,
            progress=progress,
        )
    if out is not None:
        save(heat.overlay(), out)
    if json:
        grid = {"xs": heat.xs.tolist(), "ys": heat.ys.tolist(), "tile": heat.tile}
        similarity = heat.similarity.astype(float).round(4).tolist()
        print_json({"size": heat.size, "best": heat.best, **grid, "similarity": similarity})
    else:
        where = ",".join(map(str, heat.best))
        say(f"The best match, at {where}, has a similarity of {heat.similarity.max():.2f}.")
