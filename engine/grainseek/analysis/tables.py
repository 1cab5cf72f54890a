"""Results as CSV that a spreadsheet opens without running, or re-reading, anyone's text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_BOXES = frozendict(box="", part="part.", best="best.")  # fields, and their columns' prefixes
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


def as_csv(records: Iterable[Mapping[str, Any]]) -> str:
    """A row a record. A box takes four columns, and a nested field is titled as in `meta.finish`.

    Text that could start a formula gets an apostrophe before it. Beyond ASCII, the result starts
    with a byte-order mark, without which Excel guesses another encoding.
    """
    rows = [dict(_cells(record)) for record in records]
    titles = list(dict.fromkeys(title for row in rows for title in row))
    out = io.StringIO()
    # Quoted, so that text stays in one cell also where semicolons or tabs are taken to part cells.
    writer = csv.writer(out, quoting=csv.QUOTE_STRINGS, lineterminator="\n")
    writer.writerows([map(_cell, titles)] * bool(rows))
    writer.writerows([_cell(row.get(title)) for title in titles] for row in rows)
    text = out.getvalue().encode("utf-8", "backslashreplace").decode()
    return text if text.isascii() else "\ufeff" + text


def _cells(record: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if name in _BOXES:
            titles = (_BOXES[name] + side for side in ("x", "y", "width", "height"))
            yield from zip(titles, value or [None] * 4, strict=True)
        elif isinstance(value, Mapping):
            yield from ((f"{name}.{inner}", item) for inner, item in value.items())
        else:
            yield name, value


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | tuple | Mapping):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE.fullmatch(value):
        return "'" + value
    return value
