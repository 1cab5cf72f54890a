"""What the search path needs of whatever holds the rows: one index, or several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from grainseek.methods.base import Method
from grainseek.query.poses import Pose
from grainseek.query.request import Request, Stored
from grainseek.query.score import Scale
from grainseek.runtime.arrays import Addresses, Floats, Ids
from grainseek.settings import Settings
from grainseek_store.records import Meta, Record
from grainseek_store.rows import Words

type Rows = tuple[Ids, Floats]  # and their distances


@dataclass(eq=False, slots=True)
class Query:
    """Signatures. A row's distance is its least to any of them, each times its penalty."""

    signatures: Floats
    poses: tuple[Pose, ...] | None = None
    penalties: Floats | None = None
    """None if all are 1."""
    unlike: Query | None = None
    """Rows that are at least as near to this are left out."""


class Table(Protocol):
    """Rows by their ids."""

    def places(self, ids: Ids) -> Words:
        """(n, 5): each row's image, then its box."""

    def signatures(self, ids: Ids) -> Floats: ...
    def addresses(self, ids: Ids) -> Addresses: ...
    def labels(self, images: Sequence[int], /) -> list[tuple[str, Meta]]: ...


class Ranked(NamedTuple):
    table: Table
    images: int
    """How many pass the filter: 0, 1, or 2 for more."""
    tiled: bool
    """Whether an image may have several rows."""
    lists: Iterator[Iterator[Rows]]
    """For each query, ever longer lists of its nearest rows, until one holds all that count."""


class View(Protocol):
    """A source as it is now, for the length of one search."""

    name: str
    method: Method
    settings: Settings

    @property
    def scale(self) -> Scale: ...

    def records(self, keys: Sequence[str]) -> dict[str, Record]:
        """Those of the keys that are there."""

    def signatures_of(self, examples: Sequence[Stored]) -> list[Floats]:
        """The rows that stand for each in a query. None, if it is not there."""

    def rank(self, queries: Sequence[Query], request: Request, first: int) -> Ranked:
        """The rows that pass the filter and `exclude`, starting with lists of about `first`."""


def weighted(method: Method, request: Request) -> Method:
    """The method whose metric ranks for this request."""
    return method.weighted(request.color, request.lightness)
