"""`publish`."""

from typing import Annotated

import typer

from grainseek.cli.arguments import Json, OwnIndexPath
from grainseek.cli.output import announce_compiling, counted, print_json, progress_bar, say
lazy from grainseek.index import Index


def publish(
    index: OwnIndexPath,
    copy: Annotated[str, typer.Argument(metavar="COPY", help="A new path, or an earlier copy.")],
    writable: Annotated[
        bool, typer.Option("--writable", help="Make an ordinary index, as when restoring a backup.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a copy even if it is another index's.")
    ] = False,
    json: Json = False,
) -> None:
    """Make a verified, frozen copy: a backup, or an index to read over a network file system.

    \b
    grainseek publish stones.idx /mnt/share/stones.idx
    grainseek publish backup.idx restored.idx --writable
    """

    announce_compiling()
    with Index.open(index) as opened, progress_bar() as progress:
        opened.publish(copy, writable=writable, overwrite=overwrite, progress=progress)
    with Index.open(copy) as copied:
        if json:
            print_json({"path": str(copied.path), "images": len(copied)})
        else:
            say(f"Copied {counted(len(copied), 'image')} to {copy}.")
