"""The numbers and dates that cells stand for, which the rest of a sheet often has to decide."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from grainseek_store.values import Cell

type Style = Literal["point", "comma", "day first", "month first"]
type Readings = dict[Style, str]
"""What a cell means in each style that it could be written in."""

_CURRENCY = r"[$€£¥₹]|R\$|CHF|EUR|GBP|USD"
_AMOUNT = re.compile(
    rf"(?P<before>[-+\u2212(]?) ?({_CURRENCY})? ?(?P<after>[-\u2212]?)"
    r"(?P<digits>[.,]?\d([\d.,'\u2019 ]*\d)?)(?P<power>E[-+]\d\d?)?"
    rf"( ?({_CURRENCY}|%))?(?P<end>[-)]?)"
)
_MARKS: dict[Style, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_DIGITS = {
    style: re.compile(
        rf"(?P<whole>0?|[1-9]\d*|[1-9]\d{{0,2}}(?P<gap>[{group}'\u2019 ])\d{{3}}((?P=gap)\d{{3}})*)"
        rf"([{mark}](?P<part>\d+))?"
    )
    for style, (mark, group) in _MARKS.items()
}
# Most numbers: they need no rewriting, and a point in them cannot mark thousands.
_PLAIN = re.compile(r"(0|[1-9]\d*)(?P<part>\.(\d\d?|\d{4,}))?", re.ASCII)
_WIDE = re.compile("[\uff10-\uff19]")  # digits as East Asian keyboards type them
_WORDED = re.compile(r"\D+ \d[\d.,]*|\d[\d.,]* \D+")
_SERIES = re.compile(r"\d+(, ?\d+){2,}")
_MOMENT = re.compile(
    r"(?=\d|\w+\W+\d)(?P<day>\w{1,9}[-/. ]+\w{1,9}[-/., ]+\d{1,4})"
    r"(,? (?P<time>\d\d?:[\d:]{2,5})( ?(?P<half>[AP]M))?)?",
    re.I,
)
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y")
_ONE_WAY = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_PAIRS: tuple[set[Style], ...] = ({"point", "comma"}, {"day first", "month first"})


@dataclass(frozen=True)
class Doubt:
    title: str
    cell: str
    cause: str


def interpret(
    columns: Mapping[str, list[str]], delimiter: str
) -> tuple[dict[str, list[str]], list[Doubt]]:
    """Each column with a `Cell` for any text that needs one, and its first doubtful cell.

    A cell such as `30,5` or `31/01/2024` shows the style of its column and, unless others show
    another, of its sheet.
    """
    read = {title: _read_column(cells) for title, cells in columns.items()}
    shown = {title: _shown(readings.values()) for title, readings in read.items()}
    sheet: set[Style] = set()
    doubts = []
    for title, cells in columns.items():
        if read[title] and 2 * sum(cell in read[title] for cell in cells) >= sum(map(bool, cells)):
            sheet |= shown[title]
            others = (cell for cell in cells if cell not in read[title])
            if worded := next(filter(_WORDED.fullmatch, others), None):
                doubts.append(Doubt(title, worded, "is no number, unlike the cells around it"))
    # Commas between cells rule out a decimal comma, unless one is seen.
    usual: set[Style] = {"point"} if delimiter == "," else set()
    done = {}
    for title, cells in columns.items():
        styles = {s for pair in _PAIRS for s in shown[title] & pair or sheet & pair or usual & pair}
        meant = {cell: _decide(cell, readings, styles) for cell, readings in read[title].items()}
        if unclear := next((cell for cell in meant.values() if not cell.meaning), None):
            either = " or ".join(read[title][unclear].values())
            doubts.append(
                Doubt(title, unclear, f"could be {either}, and no other cell tells which")
            )
        if series := _undecided_series(cells):
            doubts.append(Doubt(title, series[0], "could be a list or one long number"))
            meant |= {} if all(map(_is_color, series)) else {cell: Cell(cell) for cell in series}
        if all(cell == cell.meaning and "." not in cell for cell in meant.values()):
            meant = {}  # whole numbers and ISO dates speak for themselves
        done[title] = [meant.get(cell) or str(cell) for cell in cells]
    return done, doubts


def _decide(cell: str, readings: Readings, styles: set[Style]) -> Cell:
    meanings = set(readings.values())
    if len(meanings) > 1:
        meanings = {meaning for style, meaning in readings.items() if style in styles}
    return Cell(cell, meanings.pop() if len(meanings) == 1 else "")


def _shown(column: Iterable[Readings]) -> set[Style]:
    return {style for readings in column if len(readings) == 1 for style in readings}


def _read_column(cells: list[str]) -> dict[str, Readings]:
    distinct = dict.fromkeys(cells)
    read = {cell: found for cell in distinct if (found := _number(cell) or _date(cell))}
    if _undecided_series(cells) or any(_SERIES.fullmatch(c) and c not in read for c in distinct):
        return {cell: readings for cell, readings in read.items() if "," not in cell}
    return read


def _undecided_series(cells: list[str]) -> list[str]:
    """Cells such as `120,110,100`, if nothing in the column shows them to be lists or numbers."""
    figures = [cell for cell in dict.fromkeys(cells) if cell[:1].isdecimal()]
    both = (_SERIES.fullmatch(cell) and ",0" not in cell and _number(cell) for cell in figures)
    return figures if all(both) else []


def _is_color(cell: str) -> bool:
    return all(int(part) < 256 for part in cell.split(","))


def _number(cell: str) -> Readings:
    if isinstance(cell, Cell):  # a workbook's own number
        return {"point": cell.meaning, "comma": cell.meaning}
    if plain := _PLAIN.fullmatch(cell):
        return {"point": cell} if plain["part"] else {"point": cell, "comma": cell}
    if not (
        amount := _AMOUNT.fullmatch(
            unicodedata.normalize("NFKC", cell) if _WIDE.search(cell) else cell
        )
    ):
        return {}
    signs = (amount["before"] + amount["after"] + amount["end"]).replace("\u2212", "-")
    if signs not in ("", "+", "-", "()"):
        return {}
    readings = {}
    for style, form in _DIGITS.items():
        if digits := form.fullmatch(amount["digits"]):
            whole = re.sub(r"\D", "", digits["whole"])
            number = f"{whole or 0}.{digits['part'] or ''}{amount['power'] or ''}"
            readings[style] = f"{'-' * (signs in ('-', '()'))}{Decimal(number):f}"
    return readings


def _date(cell: str) -> Readings:
    if not (moment := _MOMENT.fullmatch(cell)):
        return {}
    day, clock = moment["day"], ""
    if moment["time"]:
        hour = "%I:%M" if moment["half"] else "%H:%M"
        clock = f" {hour}{':%S' * (moment['time'].count(':') - 1)}{'%p' * bool(moment['half'])}"
    text = f"{day} {moment['time'] or ''}{moment['half'] or ''}".strip()

    shape = _shape(day)

    def parsed(forms: tuple[str, ...]) -> str:
        for form in _of_shape(forms, shape):
            try:
                found = datetime.strptime(text, form + clock)
            except ValueError:
                continue
            return (found if clock else found.date()).isoformat()
        return ""

    # Two-digit years with points need their zeros, or a version such as 1.2.10 would be a date.
    padded = ("%d.%m.%y",) * bool(re.fullmatch(r"\d\d\.\d\d\.\d\d", day))
    if only := parsed(_ONE_WAY + padded):
        return {"day first": only, "month first": only}
    both: Readings = {"day first": parsed(_DAY_FIRST), "month first": parsed(_MONTH_FIRST)}
    return {style: meaning for style, meaning in both.items() if meaning}


def _shape(day: str) -> str:
    """Such as `0/0/00` for 31/1/2024, or `a 0, 00` for Jan 5, 2024."""
    return re.sub(r"\d\d?", "0", re.sub(r"[^\W\d]+", "a", " ".join(day.split())))


@lru_cache
def _of_shape(forms: tuple[str, ...], shape: str) -> list[str]:
    """`strptime` keeps only five forms compiled, so it is given only those that may fit."""
    return [form for form in forms if _shape(datetime(2000, 1, 1).strftime(form)) == shape]
