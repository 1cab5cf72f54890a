"""`under` and `where`, resolved to rows from the store's columns."""

import os
import re
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek.errors import UsageError
from grainseek.metadata.column import Column, Mask
from grainseek.metadata.conditions import Filter
from grainseek.metadata.reading import read_column
from grainseek.metadata.syntax import DATES, NUMERIC, Condition, Span, span_of
from grainseek.runtime.arrays import Ids
from grainseek_store import columns
from grainseek_store.measures import Exact, Kind, composed, measure
from grainseek_store.records import token
from grainseek_store.snapshot import Snapshot
from grainseek_store.state import expand

_REMEMBERED = 8  # filters a commit
_DASHED = re.compile(r"(\d[\d.]*) ?(?:-|to) ?(\d[\d.]*)")
_OPERATION = re.compile(r"(?:[<>]=?|!=)\s*[-+]?\d.*|[-\d.]*\d\.\.[-\d.]*|\.\.[-\d.]+")


@dataclass(frozen=True, eq=False)
class Allowed:
    """The rows that a search may return."""

    mask: Mask | None
    """By row; None for all."""
    rows: int
    one_image: bool

    def ids(self) -> Ids:
        return np.arange(self.rows) if self.mask is None else self._ids

    @cached_property
    def _ids(self) -> Ids:
        return np.flatnonzero(self.mask)  # type: ignore[arg-type]

    @cached_property
    def cache(self) -> dict[object, Any]:
        """For other forms of the same rows."""
        return {}


def allowed(snapshot: Snapshot, asked: Filter) -> Allowed:
    """The live rows that pass the filters. Remembered until the next commit."""
    known: dict[object, Allowed] = snapshot.cache.setdefault("filters", {})
    if (found := known.get(asked)) is None:
        if len(known) >= _REMEMBERED:
            known.clear()
        found = known[asked] = _resolve(snapshot, asked)
    return found


def _resolve(snapshot: Snapshot, asked: Filter) -> Allowed:
    counts = snapshot.counts
    if asked.folders is None and not asked.conditions:
        return Allowed(snapshot.alive, counts.live_rows, counts.images == 1)
    mask = np.ones(counts.rows, np.bool_) if snapshot.alive is None else snapshot.alive.copy()
    if asked.folders is not None:
        mask &= _under(snapshot, asked.folders)
    for test in asked.conditions:
        column = read_column(snapshot, test.field, test)
        passes = _rows_of(column.entries.compress(_passing(column, test)), counts.rows)
        if test.missing:
            passes |= ~_rows_of(column.entries.compress(~column.of_kinds({Kind.NULL})), counts.rows)
        mask &= passes != test.negated
    rows = int(np.count_nonzero(mask))
    return Allowed(mask, rows, rows > 0 and _one_image(snapshot, mask))


def _under(snapshot: Snapshot, paths: tuple[str, ...]) -> Mask:
    """Accents count as equal however they are spelled, unless a folder is spelled as asked."""
    folders = sorted(os.path.join(folder, "") for folder in snapshot.folders())
    alike = sorted((composed(folder), folder) for folder in folders)
    exact = [(folder, folder) for folder in folders]
    found, named = set(), []
    for spelling in {*paths, *map(os.path.realpath, paths)}:
        path = os.fsencode(spelling).decode(
            "utf-8", "surrogateescape"
        )  # as keys are, in any locale
        below = os.path.join(path, "")
        found.update(_starting(exact, below) or _starting(alike, composed(below)))
        if (record := snapshot.find(path)) and record.file:
            named.append(record.first)
    tokens = np.array([token(folder.removesuffix(os.sep) or os.sep) for folder in found], np.uint64)
    files = snapshot.column(columns.FILES_COLUMN)
    passes = np.isin(files["folder"], tokens) | np.isin(files["first"], named)
    return _rows_of(files.compress(passes), snapshot.counts.rows)


def _starting(folders: list[tuple[str, str]], below: str) -> list[str]:
    after = below[:-1] + chr(ord(os.sep) + 1)
    return [folder for _, folder in folders[bisect(folders, (below,)) : bisect(folders, (after,))]]


def _passing(column: Column, test: Condition) -> Mask:
    """By entry."""
    entries = column.entries
    passes = np.isin(entries["token"], np.array([*map(token, test.texts)], np.uint64))
    _refuse_misfit(column, test, passes)
    numbers, spans = set(), [*test.ranges]
    for text in test.texts:
        kind, number = measure(text)
        if kind is Kind.NUMERAL and number is not None:
            numbers.add(number)
        elif kind is Kind.BOOLEAN:
            passes |= column.of_kinds({kind}) & (entries["number"] == number)
        elif moments := span_of(text):
            spans.append(moments)
    if numbers:
        rounded = np.isin(entries["number"], [*map(float, numbers)])
        _settle(column, rounded & column.of_kinds({Kind.NUMBER}), numbers.__contains__, passes)
    for span in spans:
        passes |= _within(column, span)
    return passes


def _within(column: Column, span: Span) -> Mask:
    numbers, low, high = column.entries["number"], float(span.low), float(span.high)
    comparable = column.of_kinds(span.kinds)
    passes = comparable & (low < numbers) & (numbers < high)
    _settle(column, comparable & ((numbers == low) | (numbers == high)), span.holds, passes)
    return passes


def _settle(column: Column, close: Mask, holds: Callable[[Exact], bool], passes: Mask) -> None:
    """A column's numbers are rounded to 16 digits, so where they tie the records decide."""
    if len(places := np.flatnonzero(close & ~passes)):
        values, which = column.exactly(places)
        passes[places] = np.array([holds(number) for number, _ in values])[which]


def _refuse_misfit(column: Column, test: Condition, spelled: Mask) -> None:
    """Raise where this field's values would turn a condition into one that was not meant."""

    def example(kinds: frozenset[Kind] | set[Kind]) -> Any:
        found = column.of_kinds(kinds)
        return column.value(found.argmax()) if found.any() else None

    if test.ranges and (cell := example({Kind.AMBIGUOUS})):
        raise UsageError(
            f"where {test.field}: its sheet left open what {cell!r} means, so it cannot be "
            "compared. Write such cells like 1234.5 or 2024-01-31, and attach the sheet again"
        )
    for kinds in {span.kinds for span in test.ranges}:
        if example(kinds) is None and (other := example((NUMERIC | DATES) - kinds)) is not None:
            held, form = ("numbers", "2.5") if kinds == DATES else ("dates", "2024-01-31")
            raise UsageError(
                f"where {test.field}: it holds {held}, such as {other!r}. Write bounds like {form}"
            )
    if not test.ranges and not spelled.any():
        for text in test.texts:
            meant = text
            if ends := _DASHED.fullmatch(text):  # elsewhere than among numbers, it may be a code
                meant = "" if example({Kind.TEXT}) else f"{ends[1]}..{ends[2]}"
            if _OPERATION.fullmatch(meant) and example(NUMERIC | DATES) is not None:
                written = test.field + "=" * (text[0] not in "<>!") + meant
                raise UsageError(
                    f"where {test.field}: {text!r} is taken as text. Write {written!r}"
                )


def _rows_of(entries: NDArray[np.void], rows: int) -> Mask:
    mask = np.zeros(rows, np.bool_)
    firsts, counts = entries["first"], entries["count"]
    mask[expand(firsts, counts) if (counts != 1).any() else firsts] = True
    return mask


def _one_image(snapshot: Snapshot, mask: Mask) -> bool:
    """An image's rows are consecutive, so the first and the last row tell."""
    ends = snapshot.places(np.array([mask.argmax(), len(mask) - 1 - mask[::-1].argmax()]))
    return bool(ends[0, 0] == ends[1, 0])
