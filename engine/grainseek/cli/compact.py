"""`compact`."""

from typing import Annotated

import typer

from grainseek.cli.arguments import Json, OwnIndexPath, open_writable
from grainseek.cli.output import print_json, progress_bar, say, size_text


def compact(
    index: OwnIndexPath,
    recall: Annotated[
        float | None, typer.Option(help="A new target for the shortlist's recall.")
    ] = None,
    reweigh: Annotated[
        bool, typer.Option("--reweigh", help="Take this release's weights for the method.")
    ] = False,
    json: Json = False,
) -> None:
    """Give back the space of removed images. Searches go on meanwhile.

    \b
    grainseek compact stones.idx
    """
    with open_writable(index) as opened, progress_bar() as progress:
        before = opened.info()["disk_bytes"]
        opened.compact(recall=recall, reweigh=reweigh, progress=progress)
        after = opened.info()["disk_bytes"]
    if json:
        print_json({"bytes_before": before, "bytes_after": after})
    else:
        say(f"Compacted from {size_text(before)} to {size_text(after)}.")
