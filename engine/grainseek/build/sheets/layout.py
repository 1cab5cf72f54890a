"""Finding a sheet's delimiter or worksheet, its row of titles, and the column that names files."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from grainseek.build.sheets.names import Names
from grainseek.build.sheets.reading import Row, Sheet, Table
from grainseek.errors import GrainseekError
from grainseek.images import SUFFIXES
from grainseek_store.measures import composed

_PICTURE = "image|img|photo|picture|bild|foto|imagen"
_FILE = "file|path|datei|pfad|fichier|archivo"
_FILE_TITLE = re.compile(rf"(({_PICTURE}|{_FILE})s?[ _-]?){{1,2}}(names?|id)?", re.I)
_KEY_TITLE = re.compile(r"(\w+[ _-])?(name|id|sku|key|code)s?", re.I)
_COUNTER_TITLE = re.compile(r"|#|n[or°]?\.?|(row|line)([ _-]?\w+)?|index|idx|unnamed: 0", re.I)
_FIGURES = re.compile(r"[-+]?[\d.,]+")
_HEAD = 200  # rows, among which the titles are sought
_OPTION = "--meta-column TITLE (in Python, meta_column)"


@dataclass(frozen=True, eq=False)
class Layout:
    """A table, read as if `column` named the files."""

    table: Table
    column: int
    header: Row | None
    names: Names

    @property
    def title(self) -> str:
        return self.header.at(self.column) if self.header else ""

    @property
    def label(self) -> str:
        return repr(self.title) if self.title else f"column {self.column + 1}"

    @cached_property
    def body(self) -> list[Row]:
        """Sheets that were pasted together repeat their titles."""
        line, titles = self.header or (0, [])
        return [row for row in self.table.rows if row.line > line and row.cells != titles]

    @cached_property
    def cells(self) -> list[str]:
        return [cell for row in self.body if (cell := row.at(self.column))]

    @cached_property
    def indexed(self) -> list[str]:
        return [cell for cell in set(self.cells) if self.names.find(cell)]

    @cached_property
    def has_extensions(self) -> bool:
        return 2 * sum(map(_is_file_name, self.cells)) >= len(self.cells) > 0

    @cached_property
    def counts_rows(self) -> bool:
        if not all(cell.isdecimal() and len(cell) < 10 for cell in self.cells):
            return False
        numbers = [*map(int, self.cells)]
        return numbers[:1] in ([0], [1]) and all(a + 1 == b for a, b in pairwise(numbers))

    @property
    def is_possible(self) -> bool:
        return bool(self.indexed) or self.has_extensions

    @property
    def titled_files(self) -> bool:
        return bool(_FILE_TITLE.fullmatch(self.title))

    @property
    def titled_keys(self) -> bool:
        return bool(_KEY_TITLE.fullmatch(self.title))

    def agrees_with(self, other: Layout) -> bool:
        """Whether the other column only repeats this one, as a name does a path."""
        find = self.names.find
        pairs = ((find(row.at(self.column)), find(row.at(other.column))) for row in self.body)
        return bool(other.indexed) and all(
            not theirs or not {*ours}.isdisjoint(theirs) for ours, theirs in pairs
        )


def find_layout(sheet: Sheet, names: Names, doubts: list[str]) -> Layout:
    pools = [pool for table in sheet.tables if (pool := _candidates(sheet, table, names))]
    pool = max(pools, key=lambda pool: max(map(_evidence, pool)), default=[])
    if sheet.fault and not any(layout.indexed or layout.titled_files for layout in pool):
        raise sheet.fault
    if not pool:
        raise GrainseekError(
            f"{sheet.path}: no column is titled {sheet.column!r}."
            if sheet.column
            else f"{sheet.path}: no column names an indexed file. It needs a row of titles, a "
            f"column of file names or paths, and one more. Name the files' column with {_OPTION}."
        )
    best = max(pool, key=_evidence)
    if best.header is None:
        first = next((row for row in best.body if row.at(best.column)), best.body[0])
        raise sheet.error(first.line, "no row of titles is above it; add one")
    if not all(other is best or best.agrees_with(other) for other in pool):
        labels = " or ".join(layout.label for layout in pool)
        raise sheet.error(best.header.line, f"{labels} could name the files; choose with {_OPTION}")
    doubts += [
        f"{sheet.path}: only the worksheet {best.table.worksheet!r} was read. To attach "
        f"{other[0].table.worksheet!r} too, save it as a file of its own."
        for other in pools
        if other is not pool and best.table.worksheet
    ]
    return best


def _evidence(layout: Layout) -> tuple[int, int, bool, int]:
    single = sum(len(layout.names.find(cell)) == 1 for cell in layout.indexed)
    return single, len(layout.indexed), layout.titled_files, len(layout.cells)


def _candidates(sheet: Sheet, table: Table, names: Names) -> list[Layout]:
    """The columns that could name the files, leaving out those with a clearly weaker claim."""
    width = max((len(row.cells) for row in table.rows), default=0)
    if width < 2:
        return []
    if sheet.column:
        return _chosen(sheet.column, table, width, names)
    every = [Layout(table, i, _header(table, i, names), names) for i in range(width)]
    every = [one for one in every if not (_COUNTER_TITLE.fullmatch(one.title) and one.counts_rows)]
    if titled := [one for one in every if one.titled_files and one.is_possible]:
        return titled
    possible = [one for one in every if one.is_possible]
    # A column titled `file` has a claim even while none of its files is indexed.
    pool = [one for one in every if one.titled_files and re.search(_FILE, one.title, re.I)]
    if spelled := [one for one in possible if one.has_extensions]:
        return pool + [one for one in possible if one in spelled or _rivals(one, spelled[0])]
    if keys := [one for one in possible if one.titled_keys and not one.counts_rows]:
        return pool + keys
    most = max((len(one.indexed) for one in possible), default=0)
    pool += [one for one in possible if 2 * len(one.indexed) >= most]
    # Where files are numbered, any price or count may name some by chance.
    by_chance = all(_FIGURES.fullmatch(cell) for one in pool for cell in one.indexed)
    if pool and by_chance and not any(one.titled_keys or one.titled_files for one in pool):
        pool += [one for one in every if one.titled_keys]
    return pool


def _rivals(stems: Layout, spelled: Layout) -> bool:
    """Whether names without extensions could be the files' column, beside one with them."""
    leads = stems.titled_keys or stems.column < spelled.column
    return leads and 2 * len(stems.indexed) >= len(stems.cells) and not stems.counts_rows


def _chosen(title: str, table: Table, width: int, names: Names) -> list[Layout]:
    """The column with a title or, failing that, with a number from 1."""
    title = composed(title.strip())
    if title.isdecimal() and title in map(str, range(1, width + 1)):
        header = _header(table, int(title) - 1, names)
        if header is None or title not in header.cells:
            return [Layout(table, int(title) - 1, header, names)]
    for fold in (str, str.casefold):
        for row in table.rows:
            if len(row.cells) > 1 and fold(title) in (cells := [*map(fold, row.cells)]):
                return [Layout(table, cells.index(fold(title)), row, names)]
    return []


def _is_file_name(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in SUFFIXES and "://" not in cell


def _header(table: Table, column: int, names: Names) -> Row | None:
    """Among the rows above a column's first file, the titles: no heading, nor a row of values."""

    def names_file(row: Row) -> bool:
        cell = row.at(column)
        return not _is_title(cell) and (_is_file_name(cell) or bool(names.find(cell)))

    rows = table.rows[:_HEAD]
    first = next((i for i, row in enumerate(rows) if len(row.cells) > 1 and names_file(row)), None)
    width = max(len(row.cells) for row in rows[first:])

    def claim(row: Row) -> tuple[int, ...]:
        return (
            any(map(_FILE_TITLE.fullmatch, row.cells)),
            min(len(row.cells), width),
            any(map(_KEY_TITLE.fullmatch, row.cells)),
            not any(map(_FIGURES.fullmatch, row.cells)),
        )

    best = max((row for row in rows[:first] if len(row.cells) > 1), key=claim, default=None)
    if best is None or any(map(_is_title, best.cells)):
        return best
    others = [cell for i, cell in enumerate(best.cells) if cell and i != column]
    return None if all(map(_FIGURES.fullmatch, others)) else best


def _is_title(cell: str) -> bool:
    return bool(_FILE_TITLE.fullmatch(cell) or _KEY_TITLE.fullmatch(cell))
