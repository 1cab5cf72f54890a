"""Physical lengths as people write them. Within the program they are in meters."""

import math
import re
from numbers import Real

from grainseek.errors import UsageError

_SHOWN = {"km": 1e3, "m": 1.0, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "pm": 1e-12}
METERS = frozendict(
    _SHOWN | {"cm": 1e-2, "\N{MICRO SIGN}m": 1e-6, "\N{GREEK SMALL LETTER MU}m": 1e-6}
)


def parse_length(name: str, given: object) -> float:
    """Text needs its unit; a number is in meters."""
    meters = math.nan
    if isinstance(given, str):
        found = re.fullmatch(r"\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*(\w+)\s*", given)
        if found and found[2] in METERS:
            meters = float(f"{float(found[1]) * METERS[found[2]]:.12g}")  # 500nm equals 0.5um
    elif isinstance(given, Real) and not isinstance(given, bool):
        meters = float(given)
    if not 0 < meters < math.inf:
        raise UsageError(f"{name} {given!r}: give a length with its unit, such as 0.5um or 30m")
    return meters


def format_length(meters: float) -> str:
    """Four digits, in a form that `parse_length` takes."""
    unit = next((unit for unit, length in _SHOWN.items() if meters >= length / 10), "pm")
    if unit == "km" and meters < 1e3:
        unit = "m"
    return f"{meters / _SHOWN[unit]:.4g} {unit}"
