"""What `under` and `where` mean, parsed and checked once."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

lazy import numpy as np

from grainseek.errors import UsageError
lazy from grainseek_store import columns

type Where = Mapping[str, Any] | str | Sequence[str]
type Under = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", re.DOTALL)


@dataclass(frozen=True)
class Condition:
    """A field equals one of `values` or lies in `span`; or, if `negated`, does neither."""

    field: str
    values: tuple[str, ...] = ()
    span: tuple[float, float] | None = None
    negated: bool = False


@dataclass(frozen=True)
class Filter:
    """Files below any of the absolute `folders`, if there are some, that meet every condition."""

    folders: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, under: Under | None = None, where: Where | None = None) -> Self:
        paths = [under] if isinstance(under, str | os.PathLike) else under or ()
        return cls(tuple(map(os.path.abspath, paths)), conditions(where))


def conditions(where: Where | None) -> tuple[Condition, ...]:
    if isinstance(where, Mapping):
        return tuple(_equals(field, value) for field, value in where.items())
    return tuple(map(_parse, [where] if isinstance(where, str) else where or ()))


def _equals(field: str, value: object) -> Condition:
    items = value if isinstance(value, list | tuple | set | frozenset) else [value]
    plain = (item.item() if isinstance(item, np.generic) else item for item in items)
    return Condition(field, tuple(map(columns.value_text, plain)))


def _parse(text: str) -> Condition:
    if not (match := _CONDITION.fullmatch(text.strip())):
        raise UsageError(f"where {text!r}: write KEY=VALUE, KEY!=A,B, KEY=2..5 or KEY>=2")
    field, operator, value = match.groups()
    if operator[0] in "<>":
        bound = columns.as_number(value)
        if math.isnan(bound):
            raise UsageError(f"where {text!r}: {operator} compares numbers, such as 2.5")
        side = math.inf if operator[0] == ">" else -math.inf
        bound = bound if "=" in operator else math.nextafter(bound, side)
        return Condition(field, span=(min(bound, side), max(bound, side)))
    low, dots, high = value.partition("..")
    span = columns.as_number(low or "-inf"), columns.as_number(high or "inf")
    # The whole text counts too, so that a value with a comma in it can be asked for.
    values = (value, *(item.strip() for item in value.split(",")))
    return Condition(field, values, span if dots else None, operator == "!=")
