"""`duplicates`."""

from dataclasses import asdict

from grainseek.cli.arguments import Csv, IndexPath, Json, Sheet, Under, Where, open_index
from grainseek.cli.output import counted, print_table, progress_bar, records, say, size_text
lazy from grainseek.analysis import duplicates as analysis
lazy from grainseek.analysis.contact_sheet import Cell, draw_sheet
lazy from grainseek.images.drawings import check_output

_DRAWN_GROUPS, _DRAWN_COPIES = 100, 16


def duplicates(
    index: IndexPath,
    under: Under = None,
    where: Where = None,
    sheet: Sheet = None,
    json: Json = False,
    csv: Csv = False,
) -> None:
    """Find copies of one picture, resized or recompressed ones too. Nothing is deleted.

    \b
    grainseek duplicates ~/textures --sheet copies.png
    """

    if sheet:
        check_output(sheet)
    with open_index(index) as opened, progress_bar() as progress:
        found = analysis.duplicates(opened, under=under, where=where, progress=progress)
        reading = opened.settings.reading
    numbered = list(enumerate(found.groups, 1))
    with records(json, csv) as emit:
        if emit and json:
            for number, group in numbered:
                emit({"group": number, "images": [asdict(copy) for copy in group]})
        elif emit:
            for number, group in numbered:
                for copy in group:
                    emit({"group": number, "keep": copy is group[0], **asdict(copy)})
        elif numbered:
            rows = (
                (number, f"{copy.width} x {copy.height}", size_text(copy.bytes), copy.key)
                for number, group in numbered
                for copy in group
            )
            print_table([("group", "pixels", "size", "key"), *rows], right=(0, 1, 2))
    for problem in found.unread:
        say(f"Not compared: {problem}")
    if found.without_file:
        say(f"Not compared: {counted(found.without_file, 'image')} added without a file.")
    spare = sum(len(group) - 1 for group in found.groups)
    say(f"{counted(len(numbered), 'group')}; {spare:,} to spare." if spare else "No duplicates.")
    if sheet and numbered:
        cells = [
            [Cell(c.key, f"{number}. {c.width} x {c.height}") for c in group[:_DRAWN_COPIES]]
            for number, group in numbered[:_DRAWN_GROUPS]
        ]
        draw_sheet(sheet, cells, reading)
        if (drawn := sum(map(len, cells))) < spare + len(numbered):
            say(f"{sheet} shows {drawn:,} of the {spare + len(numbered):,} files.")
