"""What `under` and `where` mean, parsed and checked once."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from grainseek.errors import UsageError
from grainseek.metadata.syntax import Condition, compared, one_of, parse
from grainseek.metadata.values import as_json
from grainseek_store.measures import Kind, composed, measure, value_text

type Where = Mapping[str, Any] | str | Iterable[str | Mapping[str, Any] | Condition]
type Under = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_OPERATORS = (*_COMPARISONS, "$eq", "$ne", "$in", "$nin", "$exists")
# What people write in place of those, and would otherwise be taken for a nested value.
_LOOKALIKES = {*(name[1:] for name in _OPERATORS), *_COMPARISONS.values(), "=", "==", "!="}
_LOOKALIKES |= {"ge", "le", "min", "max", "from", "to", "not", "between", "range"}


@dataclass(frozen=True)
class Filter:
    """Files below any of the absolute `folders`, unless that is None, that meet every condition."""

    folders: tuple[str, ...] | None = None
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, under: Under | None = None, where: Where | None = None) -> Self:
        """This also takes a filter's own `folders` and `conditions`."""
        return cls(
            None if under is None else tuple(map(_folder, _several(under))),
            () if where is None else tuple(_conditions(where)),
        )


def _is_collection(value: object) -> bool:
    single = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not single


def _several(value: Any) -> list[Any]:
    return list(value) if _is_collection(value) else [value]


def _folder(path: object) -> str:
    text = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""
    try:
        if text and b"\0" not in os.fsencode(text):
            return os.path.abspath(os.path.expanduser(text))
    except UnicodeEncodeError:
        pass
    raise UsageError(f"under {path!r:.80}: give a folder's path, or a list of them")


def _conditions(where: Where) -> Iterator[Condition]:
    for part in _several(where):
        match part:
            case Condition():
                yield part
            case str():
                yield parse(composed(part))
            case Mapping():
                for field, wanted in part.items():
                    yield from _wanted(field, wanted)
            case _:
                raise UsageError(
                    f"where {part!r:.80}: give a condition such as 'price<50', a list of "
                    "conditions, or a dict of wanted values"
                )


def _wanted(field: object, wanted: object) -> Iterator[Condition]:
    if not isinstance(field, str) or field in ("$and", "$or", "$not", "$nor"):
        raise UsageError(
            f"where {field!r:.80}: a dict's keys are names of fields, which must all pass. For "
            "either of two values, write {'finish': ['honed', 'split']}"
        )
    field = composed(field)
    if isinstance(wanted, Mapping) and not wanted:
        raise UsageError(f"where {field}: {{}} asks nothing. Write, say, {{'$gte': 20}}")
    if isinstance(wanted, Mapping) and any(map(_is_operator, wanted)):
        for operator, value in wanted.items():
            yield _operation(field, operator, value)
    elif isinstance(wanted, range | slice) or _could_be_ends(wanted):
        raise UsageError(
            f"where {field}: {wanted!r:.80} could be a range or a choice. Write "
            f"'{field}=LOW..HIGH' for a range, or a list for any of several values"
        )
    else:
        yield _any_of(field, wanted)


def _is_operator(key: object) -> bool:
    return isinstance(key, str) and (key.startswith("$") or key.lower() in _LOOKALIKES)


def _could_be_ends(wanted: object) -> bool:
    if not isinstance(wanted, tuple) or len(wanted) != 2:
        return False
    ordered = {Kind.NUMBER, Kind.NUMERAL, Kind.DATE, Kind.NULL}
    return all(measure(end)[0] in ordered for end in as_json(wanted, "where's values"))


def _any_of(field: str, wanted: object) -> Condition:
    values = as_json(_several(wanted), f"where {field}: values")
    if any(isinstance(value, list) for value in values):
        raise UsageError(f"where {field}: give a flat list of values, any of which passes")
    texts = [value_text(value) for value in values if value is not None]
    return replace(one_of(field, texts), missing=None in values)


def _operation(field: str, operator: object, value: object) -> Condition:
    match operator:
        case "$eq" | "$in":
            return _any_of(field, value)
        case "$ne" | "$nin":
            return replace(_any_of(field, value), negated=True)
        case "$exists" if value is True or value is False:
            return Condition(field, missing=True, negated=value)
        case str() if operator in _COMPARISONS:
            bound = value_text(as_json(value, f"where {field}: a bound"))
            return compared(field, _COMPARISONS[operator], bound)
    raise UsageError(
        f"where {field}: {{{operator!r}: {value!r:.80}}} is not understood. The operators are "
        f"{', '.join(_OPERATORS)}, as in {{'price': {{'$gte': 20}}}}; $exists takes True or False"
    )
