"""Attaching a spreadsheet's columns to indexed files."""

import csv
import io
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from grainseek.build.report import Report
from grainseek.errors import GrainseekError
from grainseek.images import SUFFIXES
from grainseek.runtime.threads import batched
from grainseek_store.store import Store

Row = tuple[int, list[str]]  # its line, and its cells

_FILE_TITLE = re.compile(r"(image|img|photo|picture|file|path)?[ _-]?(file|name|path|id)*s?", re.I)
_AS_TEXT = re.compile(r'^="(.*)"$', re.DOTALL)  # how exporters make Excel keep leading zeros
_POINT = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([, ']\d{3})+)(\.\d+)?")
_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?")
_COMMIT = 5000  # images


@dataclass(frozen=True)
class Sheet:
    path: str
    text: str

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Sheet:
        try:
            return cls(os.fspath(path), Path(path).read_text("utf-8-sig"))
        except OSError as error:
            raise GrainseekError(f"{path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise GrainseekError(f'{path}: not UTF-8 text. Save it as "CSV UTF-8".') from None

    def error(self, line: int, cause: str) -> GrainseekError:
        return GrainseekError(f"{self.path}, line {line}: {cause}. No metadata was changed.")

    def rows(self, delimiter: str) -> list[Row]:
        """The rows that are not empty."""
        lines = io.StringIO(self.text)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        rows: list[Row] = []
        line = 1
        try:
            for cells in reader:
                if any(cells := list(map(_as_typed, cells))):
                    rows.append((line, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, f"{error}; check its quotation marks") from None
        return rows


def _as_typed(cell: str) -> str:
    """A cell as someone would type it in a filter: composed accents, and ordinary spaces."""
    text = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\u202f", " ")
    return _AS_TEXT.sub(r"\1", text.rstrip("\0").strip())


class Names:
    """Finds indexed files by path, by the end of a path, or by name with or without extension."""

    def __init__(self, keys: Iterable[str], beside: str) -> None:
        self._beside = beside
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for key in keys:
            folder, name = _folded(key).split("/")[-2:]
            for ending in {name, os.path.splitext(name)[0]}:
                self._by_ending[ending].append(key)
                self._by_ending[f"{folder}/{ending}"].append(key)

    def find(self, cell: str) -> list[str]:
        """The files that a cell names equally well."""
        path = os.path.normpath(cell.replace("\\", "/")).lstrip("/")
        folded = _folded(path.removeprefix("../"))
        keys = self._by_ending.get("/".join(folded.split("/")[-2:]), [])
        if "/" not in folded and len(keys) > 64:
            return keys
        here = os.path.normpath(os.path.join(self._beside, cell.replace("\\", "/")))
        if here in keys and ("/" in folded or len(keys) == 1 or cell.startswith(".")):
            return [here]
        tests = (
            lambda key: key.endswith(f"/{path}"),
            lambda key: _folded(key).endswith(f"/{folded}"),
            lambda key: os.path.splitext(_folded(key))[0].endswith(f"/{folded}"),
            lambda key: os.path.isabs(cell) and key == os.path.realpath(cell),
        )
        return next((found for test in tests if (found := list(filter(test, keys)))), [])


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def attach(store: Store, sheet: Sheet, report: Report) -> None:
    """Set the sheet's fields on the files that it names. An empty cell clears its field."""
    with store.generation.snapshot() as snapshot:
        keys = (record.key for record in snapshot.records() if record.file)
        names = Names(keys, os.path.realpath(os.path.dirname(sheet.path)))
    fields: dict[str, dict[str, str]] = {}
    for line, name, values in _entries(sheet, names):
        found = names.find(name)
        if len(found) != 1:
            cause = f"fits {len(found)} files; give its folder too" if found else "is not indexed"
            report.unmatched.append(f"{sheet.path}, line {line}: {name!r} {cause}")
        elif fields.setdefault(found[0], values) != values:
            raise sheet.error(line, f"{name!r} has an earlier row with other values; keep one")
    for some in batched(list(fields), _COMMIT):
        with store.write() as writer:
            for record in filter(None, map(writer.find, some)):
                new = fields[record.key]
                meta = {k: v for k, v in {**record.meta, **new}.items() if new.get(k) != ""}
                if meta != record.meta:
                    writer.update(record, replace(record, meta=meta))
    report.described = len(fields)


def _entries(sheet: Sheet, names: Names) -> list[tuple[int, str, dict[str, str]]]:
    """Each row's line, the file that it names, and its other cells by title."""
    delimiter, rows, column = _layout(sheet, names)
    at = _header_row(sheet, rows, column, names)
    line, titles = rows[at]
    for i, title in enumerate(titles):
        if title and title in titles[:i]:
            raise sheet.error(line, f"two columns are titled {title!r}; rename one")
    body = [(n, cells + [""] * (len(titles) - len(cells))) for n, cells in rows[at + 1 :]]
    body = [(n, cells) for n, cells in body if cells[: len(titles)] != titles]
    for n, cells in body:
        # Untitled columns before the files are row numbers, as pandas and R write them.
        for i, cell in enumerate(cells[column + 1 :], column + 1):
            if cell and not (i < len(titles) and titles[i]):
                cause = f"{cell!r} is in a column with no title; add one, or quote the cell before"
                raise sheet.error(n, cause)
    columns = {
        title: _plain_numbers(sheet, {n: cells[i] for n, cells in body}, delimiter)
        for i, title in enumerate(titles)
        if title and i != column
    }
    if not columns:
        raise sheet.error(line, "there is no titled column beside the files")
    return [(n, row[column], {t: cells[n] for t, cells in columns.items()}) for n, row in body]


def _layout(sheet: Sheet, names: Names) -> tuple[str, list[Row], int]:
    """The delimiter, its rows, and the column, that name the most indexed files."""
    best: tuple[tuple[int, int], str, list[Row], int] = (0, 0), "", [], 0
    fault = None
    for delimiter in (d for d in ",;\t|" if d == "," or d in sheet.text):
        try:
            rows = sheet.rows(delimiter)
        except GrainseekError as error:
            fault = fault or error
            continue
        named: dict[int, set[str]] = defaultdict(set)
        for _, cells in rows:
            for i, cell in enumerate(cells if len(cells) > 1 else ()):
                if cell and cell not in named[i] and names.find(cell):
                    named[i].add(cell)
        for i, found in sorted(named.items()):
            score = len(found) + sum(map(_is_file_name, found)), -i
            if found and score > best[0]:
                best = score, delimiter, rows, i
    if not best[2]:
        raise fault or GrainseekError(
            f"{sheet.path}: no column names an indexed file. It needs a row of titles, a column of "
            "file names or paths, and at least one more column."
        )
    return best[1:]


def _is_file_name(cell: str) -> bool:
    return os.path.splitext(cell)[1].lower() in SUFFIXES


def _header_row(sheet: Sheet, rows: list[Row], column: int, names: Names) -> int:
    """Among the rows above the first file, the titles: the fullest, and not a heading."""
    scores = []
    for _, cells in rows:
        cell = cells[column] if column < len(cells) else ""
        if cell and (_is_file_name(cell) or names.find(cell)):
            break
        scores.append((sum(map(bool, cells)), bool(cell and _FILE_TITLE.fullmatch(cell))))
    untitled_files = scores and rows[len(scores) - 1][1][column : column + 1] == [""]
    if max(scores, default=(0,))[0] < 2 and not untitled_files:
        raise sheet.error(rows[len(scores)][0], "no row of titles is above it; add one")
    at = max(range(len(scores)), key=lambda i: (scores[i][1] and scores[i][0] > 1, scores[i]))
    if scores.count(scores[at]) > 1:
        cause = "more than one row above it could be the titles; title the files' column 'file'"
        raise sheet.error(rows[len(scores)][0], cause)
    return at


def _plain_numbers(sheet: Sheet, cells: Mapping[int, str], delimiter: str) -> Mapping[int, str]:
    """A column of numbers such as 1.234,5 or 1,234.5 as 1234.5, so that ranges can compare them."""
    filled = {n: cell for n, cell in cells.items() if cell}
    numbers = {n: c for n, c in filled.items() if _POINT.fullmatch(c) or _COMMA.fullmatch(c)}
    point, comma = (all(map(form.fullmatch, numbers.values())) for form in (_POINT, _COMMA))
    marked = [(n, cell) for n, cell in numbers.items() if "," in cell]
    # A few cells such as "n/a" do not make a column text. Spaces alone may be part of a code.
    spaced = point and not comma and any(" " in c or "'" in c for c in numbers.values())
    if not ((marked or spaced) and (point or comma)) or 2 * len(numbers) <= len(filled):
        return cells
    if point and comma and delimiter != ",":
        line, cell = marked[0]
        raise sheet.error(line, f"the comma in {cell} may mark decimals or thousands; use a point")
    table = str.maketrans("", "", ", '") if point else str.maketrans(",", ".", ". '")
    return {**cells, **{n: cell.translate(table) for n, cell in numbers.items()}}
