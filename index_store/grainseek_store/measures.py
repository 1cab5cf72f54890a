"""What a metadata value is worth to a filter: its text, its kind, and its exact number."""

import json
import re
import unicodedata
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import IntEnum

from grainseek_store.values import Cell

type Exact = int | Decimal

_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(?P<part>\.\d+)?)? ?(Z|[-+][\d:]{2,5})?)?")
_TRUTHS = {"true": 1, "false": 0}
_EPOCH, _SECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(seconds=1)


class Kind(IntEnum):
    """These numbers are stored."""

    TEXT = 0
    NUMBER = 1
    NUMERAL = 2
    """Text that spells a number. Ranges compare it, but it equals only its own spelling."""
    DATE = 3
    BOOLEAN = 4
    NULL = 5
    AMBIGUOUS = 6
    """A sheet's cell that could be either of two numbers or dates."""


def composed(text: str) -> str:
    """One spelling for accents, which macOS writes as a letter and a mark."""
    return unicodedata.normalize("NFC", text)


def value_text(value: object) -> str:
    if isinstance(value, str):
        return composed(value)
    if type(value) is int:
        return str(value)
    return composed(json.dumps(value, sort_keys=True, ensure_ascii=False))


def measure(value: object) -> tuple[Kind, Exact | None]:
    """A date's number is its seconds since 1970, in UTC unless it names a zone."""
    match value:
        case Cell():
            kind, number = _spelled(value.meaning) if value.meaning else (Kind.AMBIGUOUS, None)
            return Kind.NUMBER if kind is Kind.NUMERAL else kind, number
        case str():
            return _spelled(value.strip())
        case bool():
            return Kind.BOOLEAN, int(value)
        case int():
            return Kind.NUMBER, value if abs(value) < 2**63 else Decimal(value)
        case float():
            return Kind.NUMBER, Decimal(repr(value))
    return Kind.NULL if value is None else Kind.TEXT, None


def _spelled(text: str) -> tuple[Kind, Exact | None]:
    if _NUMBER.fullmatch(text):
        return Kind.NUMERAL, Decimal(text)
    if date := _DATE.fullmatch(text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return Kind.TEXT, None
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _SECOND
        return Kind.DATE, seconds + Decimal(date["part"] or 0)
    truth = _TRUTHS.get(text.lower())
    return Kind.TEXT if truth is None else Kind.BOOLEAN, truth
