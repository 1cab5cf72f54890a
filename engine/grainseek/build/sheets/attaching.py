"""Setting a sheet's rows on the files that they name, now or when those arrive."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, product

from grainseek.build.paths import key_of
from grainseek.build.report import Report
from grainseek.build.sheets.layout import Layout, find_layout
from grainseek.build.sheets.meanings import interpret
from grainseek.build.sheets.names import Names
from grainseek.build.sheets.reading import Sheet
from grainseek.build.sheets.waiting import Line, Waiting, is_due, read_waiting, write_waiting
from grainseek_store.measures import composed
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Store
from grainseek_store.values import Meta, encode

_COMMIT = 5000  # images


def attach(store: Store, sheet: Sheet | None, report: Report) -> None:
    """Apply the waiting rows whose files have come, then the sheet, if there is one."""
    fields: dict[str, Meta] = defaultdict(dict)
    with store.generation.snapshot() as snapshot:
        if not sheet and not is_due(snapshot):
            return
        waiting = read_waiting(snapshot)
        names = Names(record.key for record in snapshot.records() if record.file)
        matched = _take(sheet, snapshot, names, waiting, report) if sheet else {}
        for earlier in waiting:
            for key, values in _arrived(earlier, snapshot, names.seen_from(earlier.beside), report):
                fields[key] |= values
    for key, values in matched.items():
        fields[key] |= values
    _set_fields(store, fields)
    if waiting:
        write_waiting(store, waiting)
    report.described = len(fields)


def _take(
    sheet: Sheet, snapshot: Snapshot, names: Names, waiting: list[Waiting], report: Report
) -> dict[str, Meta]:
    """The sheet's values for each indexed file. Its other rows join those that are `waiting`."""
    beside = key_of(os.path.realpath(os.path.dirname(sheet.path)))
    names = names.seen_from(beside)
    lines = [*_lines(sheet, find_layout(sheet, names, report.doubts), report.doubts)]
    matched, left = _match(sheet, lines, names, report)
    _supersede([earlier for earlier in waiting if earlier.beside == beside], lines)
    if left:
        gone = Names(record.key for record in snapshot.shelf()).seen_from(beside)
        left = {name: line._replace(returning=bool(gone.find(name))) for name, line in left.items()}
        now = max([time.time_ns(), *(earlier.time_ns + 1 for earlier in waiting)])
        waiting.append(Waiting(now, sheet.path, beside, left))
    return matched


def _arrived(
    sheet: Waiting, snapshot: Snapshot, names: Names, report: Report
) -> Iterator[tuple[str, Meta]]:
    """A picture that was described under another name keeps its values, and the row waits on."""
    for name in [*filter(names.find, sheet.lines)]:
        line, found = sheet.lines[name], names.find(name)
        own = record.meta if (record := snapshot.find(found[0])) else {}
        if len(found) > 1:
            cause = _several(name, found)
        elif not line.returning and own | line.values != line.values | own:
            cause = (
                f"{name!r} came with other values, and keeps them; attach the sheet to set these"
            )
        else:
            yield found[0], sheet.lines.pop(name).values
            continue
        report.unmatched.append(f"{sheet.path}, line {line.number}: {cause}")


def _several(name: str, found: list[str]) -> str:
    return f"{name!r} fits {len(found)} files; give its folder too"


def _match(
    sheet: Sheet, lines: list[tuple[str, Line]], names: Names, report: Report
) -> tuple[dict[str, Meta], dict[str, Line]]:
    """The values for each indexed file, and the rows for other files."""
    matched: dict[str, Meta] = {}
    left: dict[str, Line] = {}
    disputed = set()
    for name, line in lines:
        if len(found := names.find(name)) == 1:
            if matched.setdefault(found[0], line.values) != line.values:
                cause = f"{name!r} has an earlier row with other values; keep one"
                raise sheet.error(line.number, cause)
            continue
        if found:
            cause = _several(name, found)
        elif not name:
            cause = "the row names no file"
        elif left.setdefault(name, line).values != line.values:
            disputed.add(name)
            cause = f"{name!r} is not indexed, and its rows differ, so none is kept"
        else:
            cause = f"{name!r} is not indexed; its row waits for it"
        report.unmatched.append(f"{sheet.path}, line {line.number}: {cause}")
    return matched, {name: line for name, line in left.items() if name not in disputed}


def _lines(sheet: Sheet, layout: Layout, doubts: list[str]) -> Iterator[tuple[str, Line]]:
    """Each row's name for its file, and its other cells by title."""
    header, rows, files = layout.header, layout.body, layout.column
    assert header
    for i, title in enumerate(header.cells):
        if title and title in header.cells[:i]:
            raise sheet.error(header.line, f"two columns are titled {title!r}; rename one")
    # Untitled columns before the files are row numbers, as pandas and R write them.
    width = max((len(row.cells) for row in rows), default=0)
    untitled = [i for i in range(files + 1, width) if not header.at(i)]
    for row, i in product(rows, untitled):
        if cell := row.at(i):
            cause = f"{cell!r} is in a column with no title; add one, or quote the cell before"
            raise sheet.error(row.line, cause)
    titled = {title: i for i, title in enumerate(header.cells) if title and i != files}
    if not titled:
        raise sheet.error(header.line, "there is no titled column beside the files")
    typed = {str(title): [row.at(i) for row in rows] for title, i in titled.items()}
    columns, open_questions = interpret(typed, layout.table.delimiter)
    doubts += [
        f"{sheet.path}, line {rows[typed[doubt.title].index(doubt.cell)].line}: {doubt.cell!r} "
        f"under {doubt.title!r} {doubt.cause}. Such cells are kept as text; for ranges, write "
        "them like 1234.5 or 2024-01-31."
        for doubt in open_questions
    ]
    for row, *cells in zip(rows, *columns.values(), strict=True):
        yield row.at(files), Line(row.line, dict(zip(columns, cells, strict=True)))


def _supersede(waiting: list[Waiting], lines: list[tuple[str, Line]]) -> None:
    """Forget the values that a new sheet gives again, or each run would add a copy of them."""
    titles = {name: line.values.keys() for name, line in lines}
    for earlier in waiting:
        for name in earlier.lines.keys() & titles:
            values = earlier.lines[name].values
            for title in titles[name]:
                values.pop(title, None)
            if not values:
                del earlier.lines[name]


def _set_fields(store: Store, fields: dict[str, Meta]) -> None:
    for keys in batched(fields, _COMMIT, strict=False):
        with store.write() as writer:
            for record in filter(None, map(writer.find, keys)):
                new = fields[record.key]
                old = {composed(k) if composed(k) in new else k: v for k, v in record.meta.items()}
                meta = {k: v for k, v in (old | new).items() if new.get(k) != ""}
                if encode(meta) != encode(record.meta):
                    writer.update(record, replace(record, meta=meta))
