"""`check`, `publish` and `merge`."""

from typing import Annotated

import typer

from grainseek.cli.arguments import Json, OwnIndexPath
from grainseek.cli.output import announce_compiling, counted, print_json, progress_bar, say


def check(index: OwnIndexPath, json: Json = False) -> None:
    """Verify every record, signature, key and column of an index.

    \b
    grainseek check stones.idx
    """
    from grainseek.index import Index

    announce_compiling()
    with Index.open(index) as opened, progress_bar() as progress:
        facts = opened.check(progress)
    if facts["shortlist"] == "damaged":
        say("Its shortlist file is damaged, which only slows searches. `grainseek index` mends it.")
    if json:
        print_json({"ok": True, **facts})
    else:
        images, rows = counted(facts["images"], "image"), counted(facts["signatures"], "signature")
        print(f"Sound: {images}, {rows}.")


def publish(
    index: OwnIndexPath,
    copy: Annotated[str, typer.Argument(metavar="COPY", help="A new path, or an earlier copy.")],
    writable: Annotated[
        bool, typer.Option("--writable", help="Make an ordinary index, as when restoring a backup.")
    ] = False,
    json: Json = False,
) -> None:
    """Make a verified, frozen copy: a backup, or an index to read over a network file system.

    \b
    grainseek publish stones.idx /mnt/share/stones.idx
    grainseek publish backup.idx restored.idx --writable
    """
    from grainseek.index import Index

    announce_compiling()
    with Index.open(index) as opened, progress_bar() as progress:
        opened.publish(copy, writable=writable, progress=progress)
    with Index.open(copy) as copied:
        if json:
            print_json({"path": str(copied.path), "images": len(copied)})
        else:
            say(f"Copied {counted(len(copied), 'image')} to {copy}.")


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
    from grainseek.build.opening import open_or_create_like
    from grainseek.index import Index

    announce_compiling()
    with Index(open_or_create_like(index, others)) as opened, progress_bar() as progress:
        copied = opened.merge(*others, overwrite=overwrite, progress=progress)
        images = len(opened)
    if json:
        print_json({"copied": copied, "images": images})
    else:
        say(f"Copied {counted(copied, 'image')}. The index holds {counted(images, 'image')}.")
