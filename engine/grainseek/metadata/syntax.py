"""Conditions, and how they are written as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal

from grainseek.errors import UsageError
from grainseek_store.measures import Exact, Kind, measure

NUMERIC = frozenset({Kind.NUMBER, Kind.NUMERAL})
DATES = frozenset({Kind.DATE})

_DAY = 86_400  # seconds
_ENDLESS = Decimal("Infinity")
_QUOTED = r""" "[^"]*" | '[^']*' """
_CONDITION = re.compile(
    rf"({_QUOTED} | [^=<>]+?) (?: (?<=[\"']) \s+ )? (!= | <= | >= | ==? | < | >) (.*)", re.X | re.S
)
_PRESENCE = re.compile(r"([^=<>]*[^=<>\s])\s+is\s+(not\s+)?(missing|null)", re.I)
_ITEM = re.compile(rf"(?: ^ | , ) ( \s* (?:{_QUOTED}) \s* (?= , | $) | [^,]* )", re.X)
_JOINED = re.compile(
    r"(?:\s(?:and|or)\s|[&;,|])[^=<>&;,|]*[=<>]|\s(?:and|or)\s.*\sis\s|\S\s+\w+[!<>]?[=<>]\S", re.I
)
_LIST = re.compile(r"[\[({]\s*(['\"].*['\"]|[-\d.]+,[-\d., ]+)\s*[\])}]", re.S)


@dataclass(frozen=True)
class Span:
    """The values of some kinds from `low` to `high`. An open end is left out."""

    kinds: frozenset[Kind]
    low: Exact
    high: Exact
    low_open: bool = False
    high_open: bool = False

    def holds(self, number: Exact) -> bool:
        above = self.low < number if self.low_open else self.low <= number
        return above and (number < self.high if self.high_open else number <= self.high)


@dataclass(frozen=True)
class Condition:
    """A field has one of some values, lies in a range, or is missing; or, if `negated`, none."""

    field: str
    texts: tuple[str, ...] = ()
    """Each passes that text, and the number, date or truth that it spells."""
    ranges: tuple[Span, ...] = ()
    missing: bool = False
    negated: bool = False


def one_of(field: str, texts: Iterable[str]) -> Condition:
    return Condition(field, tuple(dict.fromkeys(texts)))


def span_of(text: str) -> Span | None:
    """The numbers or the moments that a text stands for. A day is all of its moments."""
    kind, number = measure(text)
    if number is None or kind is Kind.BOOLEAN:
        return None
    if kind is Kind.DATE and ":" not in text:
        return Span(DATES, number, number + _DAY, high_open=True)
    return Span(DATES if kind is Kind.DATE else NUMERIC, number, number)


def compared(field: str, operator: str, bound: str) -> Condition:
    if (at := span_of(bound)) is None:
        raise UsageError(
            f"where {field}{operator}{bound}: {operator} compares one number, such as 2.5, or one "
            "date, such as 2024-01-31. Write a range as KEY=2..5, and give each condition apart"
        )
    span = {
        ">=": Span(at.kinds, at.low, _ENDLESS),
        ">": Span(at.kinds, at.high, _ENDLESS, low_open=not at.high_open),
        "<=": replace(at, low=-_ENDLESS),
        "<": Span(at.kinds, -_ENDLESS, at.low, high_open=True),
    }
    return Condition(field, ranges=(span[operator],))


def parse(text: str) -> Condition:
    def refuse(advice: str) -> UsageError:
        return UsageError(f"where {text!r:.200}: {advice}")

    if presence := _PRESENCE.fullmatch(text.strip()):
        return Condition(_unquoted(presence[1]), missing=True, negated=bool(presence[2]))
    if not (match := _CONDITION.fullmatch(text.strip())):
        raise refuse("write KEY=VALUE, KEY!=A,B, KEY=2..5, KEY>=2 or 'KEY is missing'")
    field, operator, value = _unquoted(match[1]), match[2], match[3].strip()
    items = [item.strip() for item in _ITEM.findall(value)]
    bare = [item for item in items if item == _unquoted(item)]
    quote = "Put quotation marks around a value that is meant as it stands"
    if _JOINED.search(",".join(bare)):
        raise refuse(f"give each condition apart, or KEY=A,B for either value. {quote}")
    if any(item.startswith(("=", "<", ">")) for item in bare):
        raise refuse(f"the operators are =, !=, <, <=, > and >=. {quote}")
    if operator[0] in "<>":
        return compared(field, operator, _unquoted(value))
    if _LIST.fullmatch(value):
        raise refuse(f"write several values as KEY=A,B. {quote}")
    ranges = [_range(field, item) for item in bare if ".." in item]
    # The whole text counts too, so that a value with a comma in it can be asked for.
    texts = [value, *(_unquoted(item) for item in items if item)]
    texts += ["null"] * ("None" in bare)  # as Python prints it
    passing = one_of(field, texts)
    return replace(passing, ranges=tuple(filter(None, ranges)), negated=operator == "!=")


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if re.fullmatch(_QUOTED, text, re.X) else text


def _range(field: str, text: str) -> Span | None:
    """None for text that merely has two dots in it."""
    ends = [end.strip() for end in text.split("..", 1)]
    low, high = map(span_of, ends)
    if not any(re.match(r"[-+.]?\d", end) for end in ends):
        return None
    if low and not ends[1]:
        return Span(low.kinds, low.low, _ENDLESS)
    if high and not ends[0]:
        return replace(high, low=-_ENDLESS)
    if low and high and low.kinds == high.kinds and "..." not in text:
        span = replace(high, low=low.low)
        if span.holds(low.low):
            return span
    raise UsageError(
        f"where {field}={text}: a range is two numbers or two dates, the lower first, as in 2.5..5 "
        "or 2024-01-01..2024-12-31. Put quotation marks around a value that is meant as it stands"
    )
