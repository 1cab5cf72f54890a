"""One index row by row, for questions about a whole collection.

Row ids stay good from call to call, since a survey keeps to one generation. No snapshot outlives a
call, so writers go on meanwhile, and a row may have been removed by the next one.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import numpy as np

from grainseek.errors import UsageError
from grainseek.metadata import filters
from grainseek.metadata.conditions import Filter
from grainseek.query import keys, score, select
from grainseek.query.hit import Hit
from grainseek.query.request import Request
from grainseek.query.resolve import resolve
from grainseek.query.view import Query, Rows, weighted
from grainseek.runtime.arrays import Floats, Ids
from grainseek.search.local import Local, LocalView
from grainseek.search.scan import scan
from grainseek.search.source import Source
from grainseek_store.records import Record as Record
from grainseek_store.rows import Words


class Survey:
    def __init__(self, source: Local) -> None:
        self._source, self.method, self.settings = source, source.method, source.settings
        self.data_file = source.generation.path / "data.mdb"

    @contextmanager
    def _view(self) -> Iterator[LocalView]:
        with self._source.generation.snapshot() as snapshot:
            yield LocalView(self._source, snapshot)

    def rows(self, passing: Filter) -> Ids:
        with self._view() as view:
            return filters.allowed(view.snapshot, passing).ids()

    def sample(self, size: int) -> Ids:
        """Rows spread over the index."""
        with self._view() as view:
            return score.sample(view.snapshot, size)

    def images(self, passing: Filter, start: int = 0, most: int | None = None) -> list[Record]:
        """Oldest first, from the row `start` on. An image's rows start at its `first`."""
        with self._view() as view:
            return [*islice(_images(view, passing, start), most)]

    def image_of(self, row: int) -> Record | None:
        """None if it has been removed."""
        with self._view() as view:
            snapshot = view.snapshot
            if snapshot.alive is not None and not snapshot.alive[row]:
                return None
            return snapshot.record(int(snapshot.places(np.array([row]))[0, 0]))

    def places(self, ids: Ids) -> Words:
        """(n, 5): the first row of each one's image, then its box."""
        with self._view() as view:
            return view.snapshot.places(ids)

    def signatures(self, ids: Ids) -> Floats:
        with self._view() as view:
            return view.snapshot.signatures(ids)

    def between(self, groups: Sequence[Ids]) -> list[tuple[Words, Floats]]:
        """For each group of rows, their places and their distances to each other."""
        with self._view() as view:
            table, distances = view.snapshot, self.method.metric.distances
            return [
                (table.places(ids), distances(table.signatures(ids), table.addresses(ids)))
                for ids in groups
            ]

    def nearest(self, queries: Sequence[Query] | Floats, request: Request) -> list[Rows]:
        """The rows that a search would show for each query, or for each signature."""
        asked = [one if isinstance(one, Query) else Query(one[None]) for one in queries]
        with self._view() as view:
            return select.select(view, asked, request)[1] if asked else []

    def compare(self, key: str, request: Request) -> tuple[Ids, Floats, Floats]:
        """The box of each of an image's tiles, and its distance and score in a search."""
        with self._view() as view:
            (record,), (query,) = keys.require(view, [key]), resolve(view, request)
            ids = np.arange(record.first, record.first + record.count)
            boxes = view.snapshot.places(ids)[:, 1:].astype(np.int64)
            if not (tiles := boxes[:, 2] > 0).any():
                raise UsageError(f"{key}: was added whole, with no tiles")
            method, ids = weighted(view.method, request), ids[tiles]
            distances = scan(view.snapshot, method, query.signatures, ids, query.penalties)
            scores = np.array([*map(view.scale.score, distances.tolist())], np.float32)
            if other := query.unlike:
                unliked = scan(view.snapshot, method, other.signatures, ids, other.penalties)
                scores[unliked <= distances] = 0
            return boxes[tiles], distances, scores

    def glance(self, signatures: Floats, passing: Filter, n: int) -> list[Rows]:
        """Up to n near rows for each, with no set recall. Nothing, if there is no shortlist."""
        with self._view() as view:
            allowed, lookup = filters.allowed(view.snapshot, passing), view.lookup
            return lookup.glance(view.snapshot, signatures, allowed, n) if lookup else []

    def hits(self, ids: Ids, distances: Floats) -> list[Hit]:
        """Those of the rows that have not been removed."""
        with self._view() as view:
            live = slice(None) if view.snapshot.alive is None else view.snapshot.alive[ids]
            return select.hits(view, view.snapshot, ids[live], distances[live])


def some_files(source: Source, most: int = 32) -> list[str]:
    """The paths of a few images of each index, from all over it."""
    return [path for paths in source.ask(_some_files, most) for path in paths]


def _some_files(view: LocalView, most: int) -> list[str]:
    firsts = view.snapshot.places(score.sample(view.snapshot, most))[:, 0].tolist()
    return [record.key for record in map(view.snapshot.record, firsts) if record.file]


def _images(view: LocalView, passing: Filter, row: int) -> Iterator[Record]:
    snapshot = view.snapshot
    mask = filters.allowed(snapshot, passing).mask
    while row < snapshot.counts.rows:
        if mask is not None and not mask[row := row + int(mask[row:].argmax())]:
            return
        yield (record := snapshot.record(int(snapshot.places(np.array([row]))[0, 0])))
        row = record.first + record.count
