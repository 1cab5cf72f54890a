"""A spreadsheet's file as rows of text."""

import csv
import io
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Self

lazy import charset_normalizer
lazy import python_calamine

from grainseek.build.paths import checked_path
from grainseek.errors import GrainseekError, UsageError
from grainseek_store.measures import composed
from grainseek_store.values import Cell

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Excel writes
_AS_TEXT = re.compile(r'^="(.*)"$', re.DOTALL)  # how exporters make Excel keep leading zeros


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Up to the last that is filled."""

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    """A worksheet, or a text split at one delimiter. Empty rows are left out."""

    rows: list[Row]
    delimiter: str = ""
    worksheet: str = ""


@dataclass(frozen=True)
class Sheet:
    path: str
    column: str | None
    """The title of the files' column, if the user gave it."""
    tables: list[Table]
    fault: GrainseekError | None = None
    """Why the text could not be split at some delimiter."""

    @classmethod
    def read(cls, path: str | os.PathLike[str], column: str | None = None) -> Self:
        name = checked_path("meta", path)
        if column is not None and not (isinstance(column, str) and column.strip()):
            raise UsageError(f"meta_column {column!r:.80}: give a column's title")
        try:
            data = Path(name).read_bytes()
        except (OSError, ValueError) as error:
            raise GrainseekError(f"{name}: {getattr(error, 'strerror', error)}") from None
        if not data.strip():
            raise GrainseekError(f"{name}: the sheet is empty.")
        if name.lower().endswith(_WORKBOOKS):
            return cls(name, column, _worksheets(name, data))
        return cls(name, column, *_splits(name, data))

    def error(self, line: int, cause: str) -> GrainseekError:
        return _refusal(self.path, line, cause)


def _refusal(path: str, line: int, cause: str) -> GrainseekError:
    return GrainseekError(f"{path}, line {line}: {cause}. No metadata was changed.")


def _splits(path: str, data: bytes) -> tuple[list[Table], GrainseekError | None]:
    # The library's measure of noise takes symbols for damage, and so UTF-8 for Windows-1252.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    decoded = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if decoded is None:
        raise GrainseekError(f'{path}: not text that can be read. Save it as .xlsx or "CSV UTF-8".')
    text, tables, fault = str(decoded), [], None
    for delimiter in (d for d in ",;\t|" if d == "," or d in text):
        lines = io.StringIO(text, newline=None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        rows, line = [], 1
        try:
            for cells in reader:
                rows.append(_row(line, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            fault = fault or _refusal(path, line, f"{error}; check its quotation marks")
        else:
            tables.append(Table([row for row in rows if row.cells], delimiter))
    return tables, fault


def _worksheets(path: str, data: bytes) -> list[Table]:
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        tables = []
        for name in book.sheet_names:
            grid = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            rows = (_row(line, cells) for line, cells in enumerate(grid, 1))
            tables.append(Table([row for row in rows if row.cells], worksheet=name))
    except python_calamine.CalamineError as error:
        raise GrainseekError(f"{path}: not a workbook that can be read: {error}") from None
    return tables


def _row(line: int, values: Iterable[object]) -> Row:
    cells = [*map(_as_typed, values)]
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells)


def _as_typed(value: object) -> str:
    """A cell as someone would type it in a filter: composed accents, and ordinary spaces."""
    match value:
        case str():
            if not value.isascii():
                value = composed(value).replace("\xa0", " ").replace("\u202f", " ")
            text = value.rstrip("\0").strip()
            return _AS_TEXT.sub(r"\1", text) if "=" in text else text
        case bool():
            return str(value).upper()
        case float():
            # Spreadsheets show 15 digits, which hides the rounding in a formula's result.
            number = f"{Decimal(f'{value:.15g}' if value % 1 else repr(value)).normalize():f}"
            return Cell(number, number)
        case date() | time():
            return value.isoformat()
    return str(value)
