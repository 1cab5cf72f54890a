"""Format 1's columns, brought to today's rules in memory, since such an index may be read-only.

They hold a token and a number for each value, but no kind, no dates, and accents as they were
typed. What they lack comes from one record for each distinct value.
"""

import json
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grainseek.metadata.column import Column, Mask, first_holders
from grainseek.metadata.syntax import NUMERIC, Condition
from grainseek_store import columns
from grainseek_store.measures import Kind, composed, measure
from grainseek_store.records import id_bytes, token
from grainseek_store.snapshot import Snapshot

_STORED = np.dtype([("first", "<u4"), ("count", "<u4"), ("token", "<u8"), ("number", "<f8")])
_FEW = 5000  # distinct values


@dataclass(frozen=True)
class OldColumn(Column):
    stored: NDArray[np.void]

    def value(self, at: int | np.integer) -> Any:
        first, _, wanted, _ = self.stored[at].tolist()
        return next(item for item in self.items(first) if _old_token(item) == wanted)

    def revise(self, doubtful: Mask) -> None:
        places = np.flatnonzero(doubtful)
        tokens = self.stored["token"][places]
        _, firsts, which = np.unique(tokens, return_index=True, return_inverse=True)
        facts = (columns.facts_of(self.value(at)) for at in places[firsts])
        distinct = np.fromiter(facts, columns.FACTS, len(firsts))
        for name in columns.FACTS.fields or ():
            self.entries[name][places] = distinct[name][which]


def spellings(snapshot: Snapshot) -> dict[str, list[bytes]]:
    """Each field's columns: one for each way in which its accents were typed."""
    if (found := snapshot.cache.get("spellings")) is None:
        found = defaultdict(list)
        for name, first in first_holders(snapshot, _STORED):
            fields = snapshot.record(first).meta
            found[composed(next(f for f in fields if id_bytes(token(f)) == name))].append(name)
        found = snapshot.cache["spellings"] = dict(found)
    return found


def read(snapshot: Snapshot, field: str, test: Condition | None) -> Column:
    """In a column of many distinct values, only what the test turns on is revised."""
    if (revised := snapshot.cache.get(("revised", field))) is not None:
        return OldColumn(snapshot, field, *revised)
    column = _as_stored(snapshot, field)
    numbers = column.stored["number"]
    if _has_few_values(column.stored["token"]):
        column.revise(np.ones(len(numbers), np.bool_))
        snapshot.cache["revised", field] = column.entries, column.stored
        return column
    asked = [measure(text) for text in test.texts] if test else []
    doubtful = np.isin(numbers, [float(n or 0) for kind, n in asked if kind is Kind.NUMERAL])
    doubtful |= np.isinf(numbers) | (column.stored["token"] == _old_token(None))
    texts = np.isnan(numbers)
    if _turns_on_text(test, not texts.all()) if test else _hides_kinds(column, texts):
        doubtful |= texts
    column.revise(doubtful)
    return column


def _has_few_values(tokens: NDArray[np.uint64]) -> bool:
    """A value that a sample holds once stands for about `step` that it does not hold."""
    step = 1 + len(tokens) // _FEW
    return step * int(np.sum(np.unique_counts(tokens[::step]).counts == 1)) < _FEW


def _turns_on_text(test: Condition, has_numbers: bool) -> bool:
    """Whether values that were stored as plain text could pass otherwise than by their tokens."""
    return any(span.kinds != NUMERIC or not has_numbers for span in test.ranges) or any(
        measure(text)[0] in (Kind.DATE, Kind.BOOLEAN) or not unicodedata.is_normalized("NFD", text)
        for text in test.texts
    )


def _hides_kinds(column: Column, texts: Mask) -> bool:
    """For a field's description, a sample tells whether its texts are dates or truths."""
    places = np.flatnonzero(texts)
    sample = map(column.value, places[:: 1 + len(places) // _FEW])
    return any(measure(value)[0] in (Kind.DATE, Kind.BOOLEAN) for value in sample)


def _as_stored(snapshot: Snapshot, field: str) -> OldColumn:
    names = spellings(snapshot).get(field, ())
    chunks = b"".join(chunk for name in names for _, chunk in snapshot.table("columns", name))
    stored = np.frombuffer(chunks, _STORED)
    if snapshot.alive is not None:
        stored = stored.compress(snapshot.alive[stored["first"]])
    entries = np.empty(len(stored), columns.META)
    for name in _STORED.fields or ():
        entries[name] = stored[name]
    entries["kind"] = np.where(np.isnan(stored["number"]), Kind.TEXT, Kind.NUMERAL)
    return OldColumn(snapshot, field, entries, stored)


def _old_token(item: object) -> int:
    match item:
        case str():
            return token(item)
        case int() | float() if not isinstance(item, bool):
            return token(f"\0{int(item) if item % 1 == 0 else item}")
    return token(json.dumps(item, sort_keys=True))
