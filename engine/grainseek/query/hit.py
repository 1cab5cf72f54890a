"""What a search answers."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)  # a frozen one takes six times as long to make
class Hit:
    key: str
    distance: float
    """Exact, whether or not the search went through the shortlist."""
    score: float
    """The distance on a scale from 0 to 1, where more is nearer."""
    box: tuple[int, int, int, int] | None = None
    """(x, y, width, height) in the original's pixels; None for a whole image."""
    meta: dict[str, Any] = field(default_factory=dict)
    angle: float = 0.0
    """How the query was turned, counterclockwise, after being mirrored and zoomed."""
    zoom: float = 1.0
    mirrored: bool = False
    part: tuple[int, int, int, int] | None = None
    """The part of the sample that matched, in its pixels; None for all of it."""
