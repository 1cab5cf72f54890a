"""`check`."""

from grainseek.cli.arguments import Json, OwnIndexPath
from grainseek.cli.output import announce_compiling, counted, print_json, progress_bar, say
lazy from grainseek.index import Index


def check(index: OwnIndexPath, json: Json = False) -> None:
    """Verify every record, signature, key and column of an index.

    \b
    grainseek check stones.idx
    """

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
