"""`--geojson`, which several commands share."""

from collections.abc import Sized
from typing import Annotated

import typer

from grainseek.cli.output import counted, say

GeoJson = Annotated[
    str | None,
    typer.Option(
        metavar="FOLDER", help="Also write the places for QuPath or QGIS, a file an image."
    ),
]


def say_written(paths: Sized, folder: str) -> None:
    say(f"Wrote {counted(len(paths), 'GeoJSON file')} in {folder}.")
