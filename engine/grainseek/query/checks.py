"""A caller's arguments as plain, frozen values, or an error that says what to write.

Each check takes the argument's name and its value, and accepts its own result again.
"""

import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

from grainseek.errors import UsageError
lazy from grainseek.images import held

type Check[T] = Callable[[str, Any], T]


def whole(least: int) -> Check[int]:
    def check(name: str, value: Any) -> int:
        try:
            if not isinstance(value, bool) and (count := operator.index(value)) >= least:
                return min(count, 2**40)  # past any index's size, and safe in a kernel
        except TypeError:
            pass
        raise UsageError(f"{name} {value!r:.80}: give a whole number, at least {least}")

    return check


def number(most: float) -> Check[float]:
    def check(name: str, value: Any) -> float:
        if not (isinstance(value, Real) and 0 <= value <= most and math.isfinite(value)):  # type: ignore[operator]
            raise UsageError(f"{name} {value!r:.80}: give a number from 0 to {most:g}")
        return float(value)

    return check


def flag(name: str, value: Any) -> bool:
    """Not `bool(value)`, by which the text "false" is true."""
    if isinstance(value, Iterable) or value not in (True, False):
        raise UsageError(f"{name} {value!r:.80}: give True or False")
    return bool(value)


def text(name: str, value: Any) -> str:
    """Text, or a path as text. The bytes of a file name that is not UTF-8 are allowed."""
    spelled = os.fsdecode(value) if isinstance(value, os.PathLike) else value
    try:
        if isinstance(spelled, str) and spelled.encode("utf-8", "surrogateescape"):
            return str(spelled)
    except UnicodeEncodeError:
        pass
    raise UsageError(f"{name} {value!r:.80}: give valid text, not empty")


def texts(name: str, value: Any) -> tuple[str, ...]:
    """One text, or any number. A generator is read once, here."""
    return tuple([text(name, one) for one in several(value)])


def several(value: Any) -> Iterable[Any]:
    """What a collection holds, or the one value that is none."""
    single = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return value if isinstance(value, Iterable) and not single else [value]


def images(name: str, value: Any) -> tuple[Any, ...]:
    """One image, or any number. An array, and an open file, are one though they can be iterated."""
    one = isinstance(value, str | bytes | bytearray | memoryview | Mapping)
    if one or hasattr(value, "shape") or hasattr(value, "read") or not isinstance(value, Iterable):
        value = [value]
    return tuple([image(name, one) for one in value])


def image(name: str, value: Any) -> Any:
    """An open file or a pipe can be read only once, so that is done here."""
    return held(value)


def box(name: str, value: Any) -> tuple[int, int, int, int]:
    try:
        x, y, width, height = map(operator.index, value)
    except TypeError, ValueError:
        raise UsageError(
            f"{name} {value!r:.80}: give four whole numbers: x, y, width and height"
        ) from None
    return x, y, width, height
