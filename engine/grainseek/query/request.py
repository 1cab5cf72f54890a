"""All that a search is asked. Python, the command line and HTTP each only build a `Request`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypedDict
lazy from difflib import get_close_matches

from grainseek.errors import UsageError
from grainseek.metadata.conditions import Filter, Under, Where
from grainseek.query import checks
lazy from grainseek.images import Box, ImageInput

# The options that choose examples or hits. The rest say how to compare, and `eval` takes them too.
CHOOSING = (
    *("region", "like", "unlike", "blend", "under", "where", "within", "exclude"),
    *("group_by", "places", "min_score", "offset"),
)


type Region = Box  # a dataclass reads its annotations, and must not load NumPy for this one


@dataclass(frozen=True)
class Stored:
    """An indexed image as an example, or with `tile`, the one of its tiles at that box."""

    key: str
    tile: Region | None = None


@dataclass(frozen=True, eq=False)
class Signatures:
    """A sample that is many: each row is a query of its own."""

    rows: Any


type Example = ImageInput | Stored


class Options(TypedDict, total=False):
    """The keywords of every kind of search, for type checkers. `Request` explains them."""

    region: Sequence[int] | None
    like: Any
    unlike: Any
    blend: bool
    any_rotation: bool
    any_scale: bool
    color: float
    lightness: float
    under: Under | None
    where: Where | None
    within: str | Iterable[Any] | None
    exclude: str | Iterable[Any] | None
    group_by: str | None
    places: bool
    min_score: float | None
    offset: int
    refine: bool
    exact: bool


def _option[T](default: T, check: checks.Check[T] = lambda name, value: value) -> T:
    return field(default=default, metadata={"check": check})


@dataclass(frozen=True, init=False, eq=False)
class Request:
    """Checked when it is made. An option that is None has its default."""

    # What to look for
    sample: Example | Signatures | None = _option(None, checks.image)
    region: Region | None = _option(None, checks.box)
    """A part of the sample. The other examples count whole."""
    like: tuple[Example, ...] = _option((), checks.images)
    unlike: tuple[Example, ...] = _option((), checks.images)
    """Rows that are nearer to one of these than to every wanted example are left out."""
    blend: bool = _option(False, checks.flag)
    """Search for the mean of the wanted examples, not for each of them."""
    any_rotation: bool = _option(False, checks.flag)
    any_scale: bool = _option(False, checks.flag)
    color: float = _option(1.0, checks.number(100))
    lightness: float = _option(1.0, checks.number(100))

    # Where to look
    filter: Filter = _option(Filter.of(None, None))
    """Made from `under` and `where`."""
    within: tuple[str, ...] | None = _option(None, checks.texts)
    """The keys of the only images to look in."""
    exclude: tuple[str, ...] = _option((), checks.texts)
    exact: bool = _option(False, checks.flag)
    """Scan every row, with no shortlist."""

    # What to show
    k: int = _option(10, checks.whole(1))
    offset: int = _option(0, checks.whole(0))
    group_by: str | None = _option(None, checks.text)
    """What appears once: "image", "none" or a metadata key. By default, an image; but where only
    one image qualifies, a place in it."""
    places: bool = _option(False, checks.flag)
    """The best places that do not overlap, however many lie in one image."""
    min_score: float = _option(0.0, checks.number(1))
    refine: bool = _option(False, checks.flag)
    """Re-order the nearest rows by their mutual neighborhoods."""

    def __init__(self, under: Under | None = None, where: Where | None = None, **given: Any):
        own = vars(self)  # only what is given is checked and set: a search is a few dozen steps
        for name, value in given.items():
            if name not in _CHECKS:
                near = get_close_matches(name, Options.__annotations__, 1)
                raise UsageError(
                    f"there is no option {name!r}" + "".join(f"; try {n!r}" for n in near)
                )
            if value is not None:
                own[name] = _CHECKS[name](name, value)
        if under is not None or where is not None:
            own["filter"] = Filter.of(under, where)
        if self.places and self.group_by:
            raise UsageError("places and group_by both say what appears once; give one")

    def but(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)


_CHECKS = frozendict({one.name: one.metadata["check"] for one in fields(Request)})
