"""What a search is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from grainseek.errors import UsageError
from grainseek.metadata.conditions import Under, Where


@dataclass(slots=True)  # a frozen one takes six times as long to make
class Hit:
    key: str
    distance: float
    """Exact, whether or not the search went through the shortlist."""
    score: float
    """From 0 to 1: about 0.9 at the index's typical near neighbor, 0.1 at its typical pair."""
    box: tuple[int, int, int, int] | None = None
    """(x, y, width, height) in the original's pixels; None for a whole image."""
    meta: dict[str, Any] = field(default_factory=dict)
    angle: float = 0.0
    """How the query was turned, counterclockwise, after being mirrored and zoomed."""
    zoom: float = 1.0
    mirrored: bool = False


class Selection(TypedDict, total=False):
    """The keyword arguments that every kind of search takes. See `Options`."""

    under: Under | None
    where: Where | None
    exact: bool
    refine: bool
    min_score: float
    group_by: str | None
    exclude: Sequence[str]


@dataclass(frozen=True)
class Options:
    k: int = 10
    under: Under | None = None
    """Only files below this folder, or below any of these."""
    where: Where | None = None
    """Only images whose metadata meets every condition."""
    exact: bool = False
    """Scan every row, with no shortlist."""
    refine: bool = False
    """Re-order the nearest rows by their mutual neighborhoods."""
    min_score: float = 0.0
    group_by: str | None = None
    """What appears once: "image", "none" or a metadata key. By default, an image; but where only
    one image qualifies, a place in it."""
    exclude: Sequence[str] = ()
    """Keys to leave out."""

    def __post_init__(self) -> None:
        if not hasattr(self.k, "__index__") or self.k < 1:
            raise UsageError(f"k {self.k!r}: ask for a whole number of hits, at least 1")
        if not 0 <= self.min_score <= 1:
            raise UsageError(f"min_score {self.min_score}: scores run from 0 to 1")
        if isinstance(self.exclude, str):
            object.__setattr__(self, "exclude", (self.exclude,))
