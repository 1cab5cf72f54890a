"""Rows whose files are not indexed yet. They wait in the index's notes, one note a sheet."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from grainseek_store.columns import FILES_COLUMN
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Store
from grainseek_store.values import Meta, decode, encode

_NOTE = "sheet:"


class Line(NamedTuple):
    """A row of a sheet. An empty value clears its field."""

    number: int
    values: Meta
    returning: bool = False
    """Whether it names a file that had left, and so is newer than that file's metadata."""


@dataclass
class Waiting:
    time_ns: int
    path: str
    beside: str
    """The real folder that the rows' paths start from."""
    lines: dict[str, Line] = field(default_factory=dict)
    """By the cell that names the file."""


def _files_state(snapshot: Snapshot) -> int:
    """A number that changes when any file comes, goes or moves."""
    return int(snapshot.column(FILES_COLUMN)["stamp"].sum())


def is_due(snapshot: Snapshot) -> bool:
    """Whether rows wait that have not been tried against these files."""
    tried = {int(note.partition(b"\n")[0]) for _, note in snapshot.notes(_NOTE)}
    return bool(tried) and tried != {_files_state(snapshot)}


def read_waiting(snapshot: Snapshot) -> list[Waiting]:
    """Oldest first."""
    found = []
    for _, note in snapshot.notes(_NOTE):
        time_ns, path, beside, rows = json.loads(note.partition(b"\n")[2])
        lines = {name: Line(n, decode(values.encode()), back) for name, n, values, back in rows}
        found.append(Waiting(time_ns, path, beside, lines))
    return sorted(found, key=lambda sheet: sheet.time_ns)


def write_waiting(store: Store, sheets: Iterable[Waiting]) -> None:
    with store.generation.snapshot() as snapshot:
        state = _files_state(snapshot)
    with store.write() as writer:
        for sheet in sheets:
            rows = [
                (name, line.number, encode(line.values).decode(), line.returning)
                for name, line in sheet.lines.items()
            ]
            if rows:
                body = json.dumps([sheet.time_ns, sheet.path, sheet.beside, rows])
                writer.put_note(f"{_NOTE}{sheet.time_ns}", f"{state}\n{body}".encode())
            else:
                writer.drop_note(f"{_NOTE}{sheet.time_ns}")
