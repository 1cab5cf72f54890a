"""Arguments and options that several commands share."""

import os
from typing import Annotated, Any

import typer

from grainseek.cli.output import announce_compiling, progress_bar
from grainseek.cli.reports import say_problems
from grainseek.errors import GrainseekError, UsageError
lazy from grainseek.build.report import Report
lazy from grainseek.index import Index, is_index
lazy from grainseek.shards import Shards

IndexPath = Annotated[
    str, typer.Argument(metavar="INDEX", help="An index, or a plain folder of images.")
]
OwnIndexPath = Annotated[str, typer.Argument(metavar="INDEX", help="An index.")]
Also = Annotated[
    list[str] | None, typer.Option(metavar="INDEX", help="Search this one as well. Repeatable.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Let Dask workers hold the indexes.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV, safe to open in a spreadsheet.")]
Sheet = Annotated[
    str | None, typer.Option(metavar="OUT.png", help="Also draw the results on a contact sheet.")
]
Under = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="Only files in this folder. Repeatable.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Also KEY!=A,B, KEY=2..5 and KEY>=2. Repeatable."),
]
AnyRotation = Annotated[
    bool, typer.Option("--any-rotation", help="Match at any angle, mirror images too.")
]
AnyScale = Annotated[bool, typer.Option("--any-scale", help="Match at zooms from 1/4 to 4.")]


def numbers(option: str, text: str | None, kind: type = int) -> Any:
    """A comma-separated option as a tuple, or None if it was not given."""
    try:
        return None if text is None else tuple(kind(part) for part in text.split(","))
    except ValueError:
        what = "whole numbers" if kind is int else "numbers"
        raise UsageError(f"{option} {text}: give {what} with commas between them") from None


def open_index(path: str) -> Index:
    """The index that a reading command was given."""

    if os.path.isfile(path):
        raise GrainseekError(f"{path}: a file, not an index. The index or folder comes first.")
    announce_compiling()
    if is_index(path) or not os.path.isdir(path):
        return Index.open(path)
    reports: list[Report] = []
    with progress_bar() as progress:
        index = Index.of_folder(path, progress=progress, reported=reports.append)
    say_problems(reports[0], hidden=True)
    return index


def open_several(paths: list[str], scheduler: str | None) -> Index | Shards:
    if len(paths) == 1 and scheduler is None:
        return open_index(paths[0])
    return Shards(paths, scheduler=scheduler) if scheduler else Shards(map(open_index, paths))


def open_writable(path: str) -> Index:

    announce_compiling()
    return Index.open(path, writable=True)
