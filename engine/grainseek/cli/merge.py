"""`merge`."""

from typing import Annotated

import typer

from grainseek.cli.arguments import Json
from grainseek.cli.output import announce_compiling, counted, print_json, progress_bar, say
lazy from grainseek.build.opening import open_or_create_like
lazy from grainseek.index import Index


def merge(
    index: Annotated[str, typer.Argument(metavar="INDEX", help="An index, or a path for one.")],
    others: Annotated[list[str], typer.Argument(metavar="OTHER...", help="Indexes to copy from.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Where a key differs, keep the later index's.")
    ] = False,
    json: Json = False,
) -> None:
    """Join indexes that were built with the same options, without recomputing.

    \b
    grainseek merge all.idx north.idx south.idx
    """

    announce_compiling()
    with Index(open_or_create_like(index, others)) as opened, progress_bar() as progress:
        copied = opened.merge(*others, overwrite=overwrite, progress=progress)
        images = len(opened)
    if json:
        print_json({"copied": copied, "images": images})
    else:
        say(f"Copied {counted(copied, 'image')}. The index holds {counted(images, 'image')}.")
