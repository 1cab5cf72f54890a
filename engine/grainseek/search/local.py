"""One index in this process, as a source."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from grainseek.metadata import filters
from grainseek.methods.base import Method
from grainseek.query import keys, score
from grainseek.query.request import Request, Stored
from grainseek.query.view import Query, Ranked, Rows, weighted
from grainseek.runtime.arrays import Floats
from grainseek.runtime.progress import Progress
from grainseek.runtime.stopping import checkpoint
from grainseek.search.nearest import pools
from grainseek.search.scan import best, scan
from grainseek.search.shortlist.lookup import Lookup
from grainseek.search.shortlist.upkeep import Keeper
from grainseek.settings import Settings, method_of
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Generation, Store

_MOST_TILES = 16  # that stand for a tiled image in a query, evenly spread


class Local:
    """One generation of an index, in which a row keeps its id. Many threads may share it."""

    def __init__(self, generation: Generation) -> None:
        self.generation, self.name = generation, str(generation.path.parent)
        self.settings = Settings.from_dict(generation.header.settings)
        self.keeper = Keeper(generation, self.settings.recall)
        self._scale = b"", score.Scale()

    @cached_property
    def method(self) -> Method:
        return method_of(self.generation.header, self.name)

    def read[T](self, work: Callable[..., T], /, *args: object) -> T:
        with self.generation.snapshot() as snapshot:
            return work(LocalView(self, snapshot), *args)

    def ask[T](self, question: Callable[..., T], /, *args: object) -> list[T]:
        return [self.read(question, *args)]

    def renew(self, progress: Progress) -> None:
        self.keeper.renew(self.method, progress)

    def scale(self, snapshot: Snapshot) -> score.Scale:
        if "scale" not in snapshot.cache:
            ids, known = score.sample(snapshot), self._scale
            if ids.tobytes() != known[0]:
                scale = score.calibrate(self.method, self.settings, snapshot.signatures(ids))
                known = self._scale = ids.tobytes(), scale
            snapshot.cache["scale"] = known[1]
        found: score.Scale = snapshot.cache["scale"]
        return found


class Follower:
    """An index's current generation, which a compaction in any process may replace."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._local: Local | None = None

    def current(self) -> Local:
        generation, local = self._store.generation, self._local
        if local is None or local.generation is not generation:
            local = self._local = Local(generation)
        return local

    def close(self) -> None:
        self._store.close()
        self._local = None


class LocalView:
    """One commit of it."""

    def __init__(self, source: Local, snapshot: Snapshot) -> None:
        self.source, self.snapshot = source, snapshot
        self.name, self.method, self.settings = source.name, source.method, source.settings

    @property
    def scale(self) -> score.Scale:
        return self.source.scale(self.snapshot)

    @property
    def lookup(self) -> Lookup | None:
        return self.source.keeper.lookup(self.snapshot, self.method)

    def records(self, keys: Sequence[str]) -> dict[str, Record]:
        return {key: record for key in keys if (record := self.snapshot.find(key))}

    def signatures_of(self, examples: Sequence[Stored]) -> list[Floats]:
        return [self._signatures_of(example) for example in examples]

    def _signatures_of(self, example: Stored) -> Floats:
        record = self.snapshot.find(example.key)
        first, count = (record.first, record.count) if record else (0, 0)
        step = 1 if example.tile else max(1, -(-count // _MOST_TILES))
        ids = np.arange(first, first + count, step)
        if example.tile:
            ids = ids[(self.snapshot.places(ids)[:, 1:] == example.tile).all(axis=1)]
        return self.snapshot.signatures(ids)

    def _within(self, allowed: filters.Allowed, names: Sequence[str]) -> filters.Allowed:
        mask, images = np.zeros(self.snapshot.counts.rows, np.bool_), set()
        for record in keys.find(self, names).values():
            if allowed.mask is None or allowed.mask[record.first]:
                mask[record.first : record.first + record.count] = True
                images.add(record.first)
        return filters.Allowed(mask, int(np.count_nonzero(mask)), len(images) == 1)

    def rank(self, queries: Sequence[Query], request: Request, first: int) -> Ranked:
        snapshot, method = self.snapshot, weighted(self.method, request)
        allowed = filters.allowed(snapshot, request.filter)
        if request.within is not None:
            allowed = self._within(allowed, request.within)
        excluded = [*keys.find(self, request.exclude).values()] if request.exclude else []
        lookup = None if request.exact else self.lookup
        first += sum([record.count for record in excluded])

        def lists(query: Query, pool: Rows) -> Iterator[Rows]:
            n = first
            while True:
                ids, distances = best(*pool, n)
                last = len(ids) < n
                for record in excluded:
                    keep = (ids < record.first) | (ids >= record.first + record.count)
                    ids, distances = ids[keep], distances[keep]
                if other := query.unlike:
                    keep = distances < scan(
                        snapshot, method, other.signatures, ids, other.penalties
                    )
                    ids, distances = ids[keep], distances[keep]
                yield ids, distances
                if last:
                    return
                checkpoint()
                n *= 4
                if len(pool[0]) < allowed.rows:
                    (pool,) = pools(snapshot, method, lookup, [query], allowed, n)

        found = pools(snapshot, method, lookup, queries, allowed, first)
        each = map(lists, queries, found, strict=True)
        images = 1 if allowed.one_image else 2 * bool(allowed.rows)
        return Ranked(snapshot, images, snapshot.counts.images < snapshot.counts.live_rows, each)
