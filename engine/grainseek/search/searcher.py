"""One query against one generation of an index: shortlist or scan, then group and report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from grainseek.families.block import Floats
from grainseek.methods.base import Method
from grainseek.progress import Progress
from grainseek.search import filters, grouping, score
from grainseek.search.options import Hit, Options
from grainseek.search.refine import refine, shortlist_length
from grainseek.search.scan import best, scan
from grainseek.search.shortlist.upkeep import Keeper
from grainseek.search.variants import Pose
from grainseek.settings import Settings, method_of
from grainseek_store.rows import Ids
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Generation

Nearest = Callable[[int], tuple[Ids, Floats]]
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

    def hits(self, snapshot: Snapshot, query: Query, ids: Ids, distances: Floats) -> list[Hit]:
        hits, score = [], self.scale(snapshot).score
        places, poses = snapshot.places(ids).tolist(), self._poses(snapshot, query, ids)
        found = snapshot.labels([place[0] for place in places]), places, distances.tolist(), poses
        for (key, meta), (_, x, y, w, h), distance, pose in zip(*found, strict=True):
            box, turn = (x, y, w, h) if w else None, (pose.angle, pose.zoom, pose.mirrored)
            hits.append(Hit(key, distance, score(distance), box, meta, *turn))
        return hits

    def rank(self, snapshot: Snapshot, query: Query, options: Options) -> tuple[Ids, Floats]:
        """The rows that `search` reports, in its order, and their distances."""
        allowed = filters.allowed(snapshot, options.under, options.where)
        excluded = [record for key in options.exclude if (record := snapshot.find(key))]
        by = options.group_by or (grouping.PLACE if allowed.one_image else "image")
        scale = self.scale(snapshot)
        nearest = self._nearest(snapshot, query.signatures, allowed, options.exact)
        wanted = shortlist_length(options.k) if options.refine else options.k
        n = wanted + sum(record.count for record in excluded)
        while True:  # widen until enough groups are left
            ids, distances = nearest(n)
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
        if options.refine and len(ids):
            between = self.method.metric.distances(
                snapshot.signatures(ids), snapshot.addresses(ids)
            )
            order = refine(distances, between)[: options.k]
            return ids[order], distances[order]
        return ids, distances

    def _nearest(
        self, snapshot: Snapshot, query: Floats, allowed: filters.Allowed, exact: bool
    ) -> Nearest:
        """A function from n to the n nearest allowed rows. It scans once at most."""
        scanned: list[tuple[Ids, Floats]] = []
        lookup = None if exact else self.keeper.lookup(snapshot, self.method)

        def nearest(n: int) -> tuple[Ids, Floats]:
            if not scanned:
                found = lookup and lookup.nearest(
                    snapshot, query, allowed, n, lookup.shortlist.effort
                )
                if found:
                    return found
                ids = allowed.ids()
                scanned.append((ids, scan(snapshot, self.method, query, ids)))
            return best(*scanned[0], n)

        return nearest

    def _poses(self, snapshot: Snapshot, query: Query, ids: Ids) -> list[Pose]:
        if query.poses is None or len(query.poses) == 1:
            return [query.poses[0] if query.poses else _AS_IT_IS] * len(ids)
        distances = self.method.metric.distances(query.signatures, snapshot.addresses(ids))
        return [query.poses[i] for i in distances.argmin(axis=0).tolist()]
