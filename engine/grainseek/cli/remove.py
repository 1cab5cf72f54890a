"""`remove`."""

from typing import Annotated

import typer

from grainseek.cli.arguments import Json, OwnIndexPath, open_writable
from grainseek.cli.output import counted, print_json, say


def remove(
    index: OwnIndexPath,
    keys: Annotated[list[str], typer.Argument(metavar="KEY...", help="Keys, or files' paths.")],
    json: Json = False,
) -> None:
    """Take images out of an index. The files stay, so a later `index` finds them again.

    \b
    grainseek remove stones.idx photos/cracked.jpg
    """
    with open_writable(index) as opened:
        removed = opened.remove(keys)
    if json:
        print_json({"removed": removed})
    else:
        say(f"Removed {counted(removed, 'image')}.")
