"""One query against one generation of an index: shortlist or scan, then group and report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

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
        hits, scale = [], self.scale(snapshot)
        places, poses = snapshot.places(ids).tolist(), self._poses(snapshot, query, ids)
        found = snapshot.records_of([place[0] for place in places]), places, distances.tolist()
        for record, (_, x, y, w, h), distance, pose in zip(*found, poses, strict=True):
            box = (x, y, w, h) if w else None
            turn = pose.angle, pose.zoom, pose.mirrored
            hits.append(Hit(record.key, distance, scale.score(distance), box, record.meta, *turn))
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
            last = len(ids) < n or scale.score(float(distances[-1])) < options.min_score
            for record in excluded:
                keep = (ids < record.first) | (ids >= record.first + record.count)
                ids, distances = ids[keep], distances[keep]
            if query.unlike is not None:
                keep = distances < scan(snapshot, self.method, query.unlike, ids)
                ids, distances = ids[keep], distances[keep]
            chosen = list(islice(grouping.distinct(snapshot, ids, by), wanted))
            if last or len(chosen) == wanted:
                break
            n *= 4
        if options.min_score:
            chosen = [i for i in chosen if scale.score(float(distances[i])) >= options.min_score]
        if options.refine and chosen:
            rows = ids[chosen]
            between = self.method.distances_at(snapshot.signatures(rows), snapshot.addresses(rows))
            chosen = [chosen[i] for i in refine(distances[chosen], between)[: options.k]]
        return ids[chosen], distances[chosen]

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
            return [query.poses[0] if query.poses else Pose()] * len(ids)
        distances = self.method.distances_at(query.signatures, snapshot.addresses(ids))
        return [query.poses[i] for i in distances.argmin(axis=0)]
