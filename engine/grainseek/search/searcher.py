"""One query against one generation of an index: shortlist or scan, then group and report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from grainseek.metadata import filters
from grainseek.metadata.conditions import Filter
from grainseek.methods.base import Method
from grainseek.query import score
from grainseek.query.poses import Pose
from grainseek.runtime.arrays import Floats, Ids
from grainseek.runtime.progress import Progress
from grainseek.search import grouping
from grainseek.search.options import Hit, Options
from grainseek.search.refine import refine, shortlist_length
from grainseek.search.scan import Rows, best, scan, scan_each
from grainseek.search.shortlist.upkeep import Keeper
from grainseek.settings import Settings, method_of
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Generation

BATCH = 64  # queries that are worth ranking together
_AS_IT_IS = Pose()


@dataclass(frozen=True, eq=False)
class Query:
    """A set of signatures, scored by least distance. Rows nearer to `unlike` are left out."""

    signatures: Floats
    poses: tuple[Pose, ...] | None = None
    unlike: Floats | None = None


class Searcher:
    """Many threads may share one."""

    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.settings = Settings.from_dict(generation.header.settings)
        self.keeper = Keeper(generation, self.settings.recall)
        self._scale = b"", score.Scale()

    @cached_property
    def method(self) -> Method:
        return method_of(self.generation.header, self.generation.path.parent)

    def scale(self, snapshot: Snapshot) -> score.Scale:
        if "scale" not in snapshot.cache:
            ids, known = score.sample(snapshot), self._scale
            if ids.tobytes() != known[0]:
                scale = score.calibrate(self.method, snapshot.signatures(ids))
                known = self._scale = ids.tobytes(), scale
            snapshot.cache["scale"] = known[1]
        found: score.Scale = snapshot.cache["scale"]
        return found

    def renew(self, progress: Progress) -> None:
        self.keeper.renew(self.method, progress)

    def search(self, snapshot: Snapshot, query: Query, options: Options) -> list[Hit]:
        return self.hits(snapshot, query, *self.rank(snapshot, query, options))

    def search_each(self, snapshot: Snapshot, rows: Floats, options: Options) -> list[list[Hit]]:
        """`search` from each of a few signatures, at less cost."""
        queries = [Query(rows[i : i + 1]) for i in range(len(rows))]
        ids, distances = zip(*self.rank_each(snapshot, queries, options), strict=True)
        hits = iter(self.hits(snapshot, queries[0], np.concatenate(ids), np.concatenate(distances)))
        return [[*islice(hits, len(own))] for own in ids]

    def hits(self, snapshot: Snapshot, query: Query, ids: Ids, distances: Floats) -> list[Hit]:
        hits, score = [], self.scale(snapshot).score
        places, poses = snapshot.places(ids).tolist(), self._poses(snapshot, query, ids)
        found = snapshot.labels([place[0] for place in places]), places, distances.tolist(), poses
        for (key, meta), (_, x, y, w, h), distance, pose in zip(*found, strict=True):
            box, turn = (x, y, w, h) if w else None, (pose.angle, pose.zoom, pose.mirrored)
            hits.append(Hit(key, distance, score(distance), box, meta, *turn))
        return hits

    def rank(self, snapshot: Snapshot, query: Query, options: Options) -> Rows:
        """The rows that `search` reports, in its order, and their distances."""
        return self.rank_each(snapshot, [query], options)[0]

    def rank_each(
        self, snapshot: Snapshot, queries: Sequence[Query], options: Options
    ) -> list[Rows]:
        allowed = filters.allowed(snapshot, Filter.of(options.under, options.where))
        excluded = [record for key in options.exclude if (record := snapshot.find(key))]
        by = options.group_by or (grouping.PLACE if allowed.one_image else "image")
        scale = self.scale(snapshot)
        wanted = shortlist_length(options.k) if options.refine else options.k

        def rank(query: Query, pool: Rows, n: int) -> Rows:
            while True:  # widen until enough groups are left
                ids, distances = best(*pool, n)
                last = len(ids) < n
                if options.min_score:
                    count = sum(scale.score(d) >= options.min_score for d in distances.tolist())
                    ids, distances, last = ids[:count], distances[:count], count < n
                for record in excluded:
                    keep = (ids < record.first) | (ids >= record.first + record.count)
                    ids, distances = ids[keep], distances[keep]
                if query.unlike is not None:
                    keep = distances < scan(snapshot, self.method, query.unlike, ids)
                    ids, distances = ids[keep], distances[keep]
                chosen = grouping.distinct(snapshot, ids, by, wanted)
                ids, distances = ids[chosen], distances[chosen]
                if last or len(ids) == wanted:
                    break
                n *= 4
                if len(pool[0]) < allowed.rows:
                    (pool,) = self._pools(snapshot, [query], allowed, n, options.exact)
            if options.refine and len(ids):
                rows = snapshot.signatures(ids), snapshot.addresses(ids)
                order = refine(distances, self.method.metric.distances(*rows))[: options.k]
                return ids[order], distances[order]
            return ids, distances

        n = wanted + sum(record.count for record in excluded)
        pools = self._pools(snapshot, queries, allowed, n, options.exact)
        return [rank(query, pool, n) for query, pool in zip(queries, pools, strict=True)]

    def _pools(
        self,
        snapshot: Snapshot,
        queries: Sequence[Query],
        allowed: filters.Allowed,
        n: int,
        exact: bool,
    ) -> Iterator[Rows]:
        """For each query, its n nearest allowed rows or, from a scan, all of them."""
        asked = [query.signatures for query in queries]
        found: list[Rows | None] = [None] * len(asked)
        if not exact and (lookup := self.keeper.lookup(snapshot, self.method)):
            found = lookup.nearest(snapshot, asked, allowed, n, lookup.shortlist.effort)
        if all(found):
            return filter(None, found)
        ids, rest = allowed.ids(), [a for a, rows in zip(asked, found, strict=True) if not rows]
        scans = scan_each(snapshot, self.method, rest, ids)
        return (rows or (ids, next(scans)) for rows in found)

    def _poses(self, snapshot: Snapshot, query: Query, ids: Ids) -> list[Pose]:
        if query.poses is None or len(query.poses) == 1:
            return [query.poses[0] if query.poses else _AS_IT_IS] * len(ids)
        distances = self.method.metric.distances(query.signatures, snapshot.addresses(ids))
        return [query.poses[i] for i in distances.argmin(axis=0).tolist()]
