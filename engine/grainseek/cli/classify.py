"""`classify`."""

import os
from dataclasses import asdict
from itertools import filterfalse
from typing import Annotated, Any

import typer

from grainseek.cli.arguments import Also, Csv, IndexPath, Json, Scheduler, open_several
from grainseek.cli.class_map import Map, MapTile, map_classes
from grainseek.cli.options import with_search_options
from grainseek.cli.output import print_table, progress_bar, records, say
from grainseek.cli.places import GeoJson
from grainseek.errors import ImageError, UsageError
lazy from grainseek.analysis import classify as analysis
lazy from grainseek.analysis.classify import Classification
lazy from grainseek.build.walk import Walk
lazy from grainseek.images.drawings import is_drawing
lazy from grainseek.runtime.threads import in_order


@with_search_options()
def classify(
    index: IndexPath,
    images: Annotated[
        list[str], typer.Argument(metavar="IMAGE...", help="The images to label, or their folders.")
    ],
    k: Annotated[int, typer.Option("-k", min=1, help="How many neighbors vote.")] = 5,
    label: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Take labels from this metadata key, not folder names."),
    ] = None,
    map: Map = None,
    tile: MapTile = None,
    *,
    options: dict[str, Any],
    also: Also = None,
    scheduler: Scheduler = None,
    json: Json = False,
    csv: Csv = False,
    geojson: GeoJson = None,
) -> None:
    """Label images by a vote of their nearest neighbors.

    \b
    grainseek classify labelled/ unknown.jpg
    grainseek classify stones.idx new/ --label finish --csv
    grainseek classify labelled/ slide.svs --map classes.png --geojson regions/
    """
    if map is not None or geojson is not None:
        with open_several([index, *(also or ())], scheduler) as opened:
            asked = {"k": k, "label": label, "tile": tile, **options}
            return map_classes(opened, images, map, geojson, json, csv, **asked)
    if tile is not None:
        raise UsageError("--tile is for a map of classes; give --map OUT.png too")

    def answer(image: str) -> Classification | ImageError:
        try:
            return analysis.classify(opened, image, k, label=label, **options)
        except ImageError as error:
            return error

    images = [image for given in images for image in _images_in(given)]
    rows, failed = [], False
    with (
        records(json, csv) as emit,
        open_several([index, *(also or ())], scheduler) as opened,
        progress_bar() as progress,
    ):
        results = zip(images, in_order(answer, images), strict=True)
        for done, (image, result) in enumerate(results, 1):
            progress("classifying", done, len(images))
            if isinstance(result, ImageError):
                say(str(result))
                failed = True
            elif emit:
                emit({"query": image, **(_flat(result) if csv else asdict(result))})
            else:
                rows.append((image, result.label or "-", _vote(result)))
    if rows:
        print_table([("image", "label", "vote (neighbors)"), *rows])
    if failed:
        raise typer.Exit(1)


def _images_in(path: str) -> list[str]:
    """The path itself, or the images below a folder that `index` would take."""
    if not os.path.isdir(path):
        return [path]
    walk = Walk([path])
    found = sorted(filterfalse(is_drawing, walk.paths()))
    for place, cause in walk.unreadable.items():
        say(f"{place}: {cause}; skipped.")
    if not found:
        raise UsageError(f"{path}: there are no images in this folder")
    return found


def _flat(result: Classification) -> dict[str, Any]:
    """The winner's vote, and the nearest image that voted."""
    if not result.votes:
        return dict.fromkeys(("label", "neighbors", "share", "nearest", "distance", "score"))
    hit = result.neighbors[0]
    return {
        **asdict(result.votes[0]),
        "nearest": hit.key,
        "distance": hit.distance,
        "score": hit.score,
    }


def _vote(result: Classification) -> str:
    votes = (f"{vote.label} {vote.share:.0%} ({vote.neighbors})" for vote in result.votes)
    return ", ".join(votes) or "nothing similar"
