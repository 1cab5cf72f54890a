"""From ranked rows to hits: scores, grouping, `refine` and paging, for every kind of source."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat

import numpy as np

from grainseek.images import Box
from grainseek.query import grouping
from grainseek.query.hit import Hit
from grainseek.query.poses import Pose
from grainseek.query.refine import refine, shortlist_length
from grainseek.query.request import Request
from grainseek.query.resolve import AS_IT_IS, resolve
from grainseek.query.view import Query, Ranked, Rows, Table, View, weighted
from grainseek.runtime.arrays import Floats, Ids


def answer(view: View, request: Request) -> list[list[Hit]]:
    """The whole path: a list of hits for each of the request's queries."""
    return hits_of(view, resolve(view, request), request)


def hits_of(view: View, queries: Sequence[Query], request: Request) -> list[list[Hit]]:
    if not queries:
        return []
    ranked, chosen = select(view, queries, request)
    poses = [
        pose
        for query, (ids, _) in zip(queries, chosen, strict=True)
        for pose in _poses(view, ranked.table, query, request, ids)
    ]
    if len(chosen) == 1:
        return [hits(view, ranked.table, *chosen[0], poses)]
    ids, distances = map(np.concatenate, zip(*chosen, strict=True))  # fewer steps for a batch
    every = iter(hits(view, ranked.table, ids, distances, poses))
    return [[*islice(every, len(own))] for own, _ in chosen]


def select(view: View, queries: Sequence[Query], request: Request) -> tuple[Ranked, list[Rows]]:
    """The rows that each query's hits show, in order."""
    # What `refine` sees does not depend on the offset, so that pages fit together.
    refined = shortlist_length(request.k) if request.refine else 0
    wanted = max(request.offset + request.k, refined)
    ranked = view.rank(queries, request, wanted)
    table, by = ranked.table, grouping.kind(request, ranked)
    page = slice(request.offset, request.offset + request.k)

    def choose(lists: Iterator[Rows]) -> Rows:
        for ids, distances in lists:
            close = _scoring(view, distances, request.min_score) if request.min_score else len(ids)
            chosen = grouping.distinct(table, ids[:close], by, wanted)
            enough, ids, distances = close < len(ids), ids[chosen], distances[chosen]
            if enough or len(ids) == wanted:
                break
        if refined and len(head := ids[:refined]):
            metric = weighted(view.method, request).metric
            between = metric.distances(table.signatures(head), table.addresses(head))
            order = np.append(refine(distances[:refined], between), np.arange(len(head), len(ids)))
            ids, distances = ids[order], distances[order]
        return ids[page], distances[page]

    return ranked, [*map(choose, ranked.lists)]


def hits(
    view: View, table: Table, ids: Ids, distances: Floats, poses: Sequence[Pose] = ()
) -> list[Hit]:
    """Made a column at a time, since a thousand of them cost more than finding them."""
    if not len(ids):
        return []
    places, near = table.places(ids), distances.tolist()
    keys, metas = zip(*table.labels(places[:, 0].tolist()), strict=True)
    boxes: Iterable[Box | None] = repeat(None)
    if places[:, 3].any():
        boxes = [(x, y, w, h) if w else None for _, x, y, w, h in places.tolist()]
    columns = keys, near, map(view.scale.score, near), boxes, metas
    found = [*map(Hit, *columns, strict=False)]
    for hit, pose in zip(found, poses, strict=False):
        if pose is not AS_IT_IS:
            hit.angle, hit.zoom = pose.angle, pose.zoom
            hit.mirrored, hit.part = pose.mirrored, pose.part
    return found


def _scoring(view: View, distances: Floats, least: float) -> int:
    """How many of the rising distances score at least that."""
    return bisect_right(distances, -least, key=lambda distance: -view.scale.score(float(distance)))


def _poses(view: View, table: Table, query: Query, request: Request, ids: Ids) -> list[Pose]:
    if query.poses is None or len(query.poses) == 1:
        return [query.poses[0] if query.poses else AS_IT_IS] * len(ids)
    each = weighted(view.method, request).metric.distances(query.signatures, table.addresses(ids))
    if query.penalties is not None:
        each *= query.penalties[:, None]
    return [query.poses[i] for i in each.argmin(axis=0).tolist()]
