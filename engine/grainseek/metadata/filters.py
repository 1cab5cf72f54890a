"""`under` and `where`, resolved to rows from the store's columns, without reading a record."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek.metadata.conditions import Condition, Filter
from grainseek.runtime.arrays import Ids
from grainseek_store import columns
from grainseek_store.records import token
from grainseek_store.snapshot import Snapshot
from grainseek_store.state import expand

_REMEMBERED = 8  # filters a commit


@dataclass(frozen=True, eq=False)
class Allowed:
    """The rows that a search may return."""

    mask: NDArray[np.bool_] | None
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


def _tokens(values: tuple[str, ...]) -> Iterator[int]:
    for value in values:
        yield token(value)
        if math.isfinite(number := columns.as_number(value)):
            # As an int where possible: long serial numbers differ past a float's digits.
            yield token(columns.number_text(int(value) if value.isdecimal() else number))


def allowed(snapshot: Snapshot, asked: Filter) -> Allowed:
    """The live rows that pass the filters. Remembered until the next commit."""
    known: dict[object, Allowed] = snapshot.cache.setdefault("filters", {})
    if (found := known.get(asked)) is None:
        if len(known) >= _REMEMBERED:
            known.clear()
        found = known[asked] = _resolve(snapshot, asked.folders, asked.conditions)
    return found


def _resolve(snapshot: Snapshot, paths: tuple[str, ...], tests: tuple[Condition, ...]) -> Allowed:
    counts = snapshot.counts
    if not paths and not tests:
        return Allowed(snapshot.alive, counts.live_rows, counts.images == 1)
    mask = np.ones(counts.rows, np.bool_) if snapshot.alive is None else snapshot.alive.copy()
    if paths:
        spellings = {*paths, *map(os.path.realpath, paths)}
        mask &= _rows_of(np.concatenate([snapshot.files_under(p) for p in spellings]), counts.rows)
    for test in tests:
        entries = snapshot.column(columns.meta_column(test.field))
        passes = np.isin(entries["token"], np.array([*_tokens(test.values)], np.uint64))
        if test.span:
            passes |= (test.span[0] <= entries["number"]) & (entries["number"] <= test.span[1])
        mask &= _rows_of(entries.compress(passes), counts.rows) != test.negated
    rows = int(np.count_nonzero(mask))
    return Allowed(mask, rows, rows > 0 and _one_image(snapshot, mask))


def _rows_of(entries: NDArray[np.void], rows: int) -> NDArray[np.bool_]:
    mask = np.zeros(rows, np.bool_)
    firsts, counts = entries["first"], entries["count"]
    mask[expand(firsts, counts) if (counts != 1).any() else firsts] = True
    return mask


def _one_image(snapshot: Snapshot, mask: NDArray[np.bool_]) -> bool:
    """An image's rows are consecutive, so the first and the last row tell."""
    ends = snapshot.places(np.array([mask.argmax(), len(mask) - 1 - mask[::-1].argmax()]))
    return bool(ends[0, 0] == ends[1, 0])
