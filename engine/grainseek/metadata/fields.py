"""What there is to filter on: an index's fields and folders."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal
lazy from difflib import get_close_matches

lazy import numpy as np

from grainseek.metadata.syntax import DATES, NUMERIC
from grainseek_store.measures import Kind, measure, value_text
from grainseek_store.values import Cell
lazy from grainseek.metadata.column import Column
lazy from grainseek.metadata.reading import read_column, read_fields
lazy from grainseek_store.columns import FILES_COLUMN
lazy from grainseek_store.records import token
lazy from grainseek_store.snapshot import Snapshot

type FieldKind = Literal["text", "number", "date", "boolean", "mixed"]

_COMMON = 20  # values a field
_KINDS: dict[int, FieldKind] = {
    Kind.TEXT: "text",
    Kind.AMBIGUOUS: "text",
    Kind.NUMBER: "number",
    Kind.NUMERAL: "number",
    Kind.DATE: "date",
    Kind.BOOLEAN: "boolean",
}


@dataclass(frozen=True)
class Field:
    kind: FieldKind
    count: int
    """How many images have a value."""
    common: tuple[tuple[Any, int], ...]
    """Up to 20 values, each with its number of images, the commonest first."""
    range: tuple[Any, Any] | None
    """The least and the greatest number or, if there is none, date."""


def names(snapshot: Snapshot) -> list[str]:
    """The fields that any image has, sorted."""
    if (found := snapshot.cache.get("field names")) is None:
        found = snapshot.cache["field names"] = sorted(read_fields(snapshot))
    return list(found)


def fields(snapshot: Snapshot) -> dict[str, Field]:
    if (found := snapshot.cache.get("fields")) is None:
        found = {field: _describe(read_column(snapshot, field)) for field in names(snapshot)}
        snapshot.cache["fields"] = found
    return dict(found)


def _describe(column: Column) -> Field:
    filled = ~column.of_kinds({Kind.NULL})
    holders = np.zeros(column.snapshot.counts.rows, np.bool_)
    holders[column.entries["first"][filled]] = True
    tokens = np.ascontiguousarray(column.entries["token"])
    distinct, counts = np.unique(tokens[filled], return_counts=True)
    common = [
        (column.value(((tokens == distinct[i]) & filled).argmax()), int(counts[i]))
        for i in np.argsort(-counts, kind="stable")[:_COMMON]
    ]
    kinds = np.flatnonzero(np.bincount(column.entries["kind"][filled])).tolist()
    kind = _one_kind(_KINDS[kind] for kind in kinds)
    return Field(kind, int(np.count_nonzero(holders)), _ranked(common), _range(column))


def _one_kind(kinds: Iterable[FieldKind]) -> FieldKind:
    distinct = set(kinds) or {"text"}
    return distinct.pop() if len(distinct) == 1 else "mixed"


def _ranked(counted: Iterable[tuple[Any, int]]) -> tuple[tuple[Any, int], ...]:
    return tuple(sorted(counted, key=lambda pair: (-pair[1], value_text(pair[0])))[:_COMMON])


def _range(column: Column) -> tuple[Any, Any] | None:
    for kinds in (NUMERIC, DATES):
        if len(places := np.flatnonzero(column.of_kinds(kinds))):
            numbers = column.entries["number"][places]
            ends = (places[numbers == end] for end in (numbers.min(), numbers.max()))
            return _extremes(value for at in ends for _, value in column.exactly(at)[0])
    return None


def _extremes(values: Iterable[Any]) -> tuple[Any, Any] | None:
    numbers, dates = {}, {}
    for value in values:
        kind, exact = measure(value)
        if kind is Kind.DATE:
            dates[exact or 0] = value.meaning if isinstance(value, Cell) else value
        elif exact is not None:
            numbers[exact] = int(exact) if exact == int(exact) else float(exact)
    found = numbers or dates
    return (found[min(found)], found[max(found)]) if found else None


def combined(shards: Iterable[Mapping[str, Field]]) -> dict[str, Field]:
    """Several indexes' fields as one. A value is counted in those where it is among the common."""
    parts = defaultdict(list)
    for shard in shards:
        for name, field in shard.items():
            parts[name].append(field)
    return {name: _combine(parts[name]) for name in sorted(parts)}


def _combine(parts: list[Field]) -> Field:
    counts, values = Counter[str](), {}
    for part in parts:
        for value, count in part.common:
            counts[text := value_text(value)] += count
            values[text] = value
    return Field(
        _one_kind(part.kind for part in parts if part.count),
        sum(part.count for part in parts),
        _ranked((values[text], count) for text, count in counts.items()),
        _extremes(end for part in parts for end in part.range or ()),
    )


def folders(snapshot: Snapshot) -> dict[str, int]:
    """Each folder that directly holds indexed files, with their number, sorted by path."""
    if (found := snapshot.cache.get("folders")) is None:
        tokens, counts = np.unique(snapshot.column(FILES_COLUMN)["folder"], return_counts=True)
        held = dict(zip(tokens.tolist(), counts.tolist(), strict=True))
        counted = ((folder, held.get(token(folder))) for folder in sorted(snapshot.folders()))
        found = snapshot.cache["folders"] = {folder: count for folder, count in counted if count}
    return dict(found)


def no_such_field(field: str, known: Collection[str]) -> str:
    folded = {name.casefold(): name for name in known}
    nearest = [folded[name] for name in get_close_matches(field.casefold(), folded, 1, cutoff=0)]
    advice = f"The nearest is {nearest[0]!r}." if nearest else "The index has no metadata."
    return f"No image has the field {field!r}. {advice}"
