"""`classify --map`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from grainseek.cli.output import print_table, progress_bar, records
from grainseek.cli.places import say_written
from grainseek.errors import UsageError
lazy from grainseek.analysis.class_map import class_map
lazy from grainseek.analysis.geojson import Mark, check_folder, write_geojson
lazy from grainseek.images.drawings import check_output, save
lazy from grainseek.search.searchable import Searchable

Map = Annotated[
    str | None,
    typer.Option(
        "--map", metavar="OUT.png", help="Classify each tile of one image, and draw that."
    ),
]
MapTile = Annotated[
    int | None,
    typer.Option(metavar="PX", help="Of a map's tiles; by default, like the labelled images."),
]


def map_classes(
    index: Searchable,
    images: list[str],
    out: str | None,
    geojson: str | None,
    json: bool,
    csv: bool,
    **options: Any,
) -> None:
    """Print each class's share of the area, and write the picture and the regions."""
    if len(images) != 1:
        raise UsageError(f"a class map is of one image, not {len(images):,}")
    if out is not None:
        check_output(out, images)
    if geojson is not None:
        check_folder(geojson)
    with records(json, csv) as emit:
        with progress_bar() as progress:
            found = class_map(index, images[0], progress=progress, **options)
        shares = found.shares
        if emit:
            for share in shares:
                emit({"query": images[0], **asdict(share)})
        else:
            rows = [(f"{s.share:.1%}", f"{s.area:,}", s.label or "nothing similar") for s in shares]
            print_table([("share", "pixels", "label"), *rows], right=(0, 1))
    if out is not None:
        save(found.picture(), out)
    if geojson:
        marks = []
        for share in (share for share in shares if share.label):
            for region in found.regions(name := str(share.label)):
                about = {"label": name, "area": region.area, "vote": region.mean}
                marks.append(
                    Mark(images[0], name, name, about, region.box, region.rings, share.color)
                )
        say_written(write_geojson(geojson, marks, images), geojson)
