"""Exact distances from a query to stored rows, and the nearest of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from grainseek.families.block import least_within
from grainseek.methods.base import Method
from grainseek.query.view import Query
from grainseek.query.view import Rows as Rows
from grainseek.runtime.arrays import Addresses, Floats, Ids
from grainseek.runtime.threads import batched
from grainseek.search.heaps import distance_of, key_of, sink, unpack, vacant
from grainseek_jit import brief, inline, kernel
from grainseek_store.snapshot import Snapshot

_STEP = 1 << 13  # rows whose addresses are found, and read ahead, at once
_RUN = 96  # rows whose first block stays in the first-level cache from one pose to the next
_ONE = np.ones(1, np.float32)


def scan(
    snapshot: Snapshot, method: Method, query: Floats, ids: Ids, penalties: Floats | None = None
) -> Floats:
    """Each row's least distance to the signatures of a query, each times its penalty."""
    if len(ids) > _STEP:
        steps = batched(ids, _STEP)
        return np.concatenate([scan(snapshot, method, query, some, penalties) for some in steps])
    each = method.metric.distances(query, snapshot.addresses(ids), least=penalties is None)
    least: Floats = each[0] if penalties is None else (each * penalties[:, None]).min(axis=0)
    return least


def scan_each(
    snapshot: Snapshot, method: Method, queries: Sequence[Query], ids: Ids, n: int
) -> Iterator[Rows]:
    """For each query, rows among which are its n nearest. Those are mostly all the rows.

    Under `color` and `gray` the first block rules out most rows, which pays for several poses.
    """
    if len(ids) <= _STEP and 1 < len(queries) == sum([len(one.signatures) for one in queries]):
        rows = np.concatenate([one.signatures for one in queries])  # one call, so threads overlap
        return ((ids, own) for own in method.metric.distances(rows, snapshot.addresses(ids)))
    return (
        (ids, scan(snapshot, method, one.signatures, ids, one.penalties))
        if len(one.signatures) == 1 or not method.lenient
        else _nearest(snapshot, method, one, ids, n)
        for one in queries
    )


def _nearest(snapshot: Snapshot, method: Method, query: Query, ids: Ids, n: int) -> Rows:
    hits, given = vacant(min(n, len(ids))), (method.metric.distance_table, *posed(query))
    for some in batched(ids, _STEP):
        offer(*given, snapshot.addresses(some), some, hits)
    return in_order(hits)


def posed(query: Query) -> tuple[Floats, Floats]:
    """A query's signatures and penalties. Copies, or read-only ones would be compiled for anew."""
    signatures, penalties = np.array(query.signatures, np.float32, order="C"), query.penalties
    if penalties is None:
        return signatures, _ONE.repeat(len(signatures))
    return signatures, np.array(penalties, np.float32)


@kernel
def offer(
    table: Addresses, signatures: Floats, penalties: Floats, rows: Addresses, ids: Ids, hits: Ids
) -> None:
    """Put those of some rows on a heap of hits that belong there."""
    for first in range(0, len(ids), _RUN):
        run, bar = slice(first, first + _RUN), distance_of(hits[0])
        _push_rows(hits, ids[run], least_within(table, signatures, penalties, rows[run], bar), bar)


def best(ids: Ids, distances: Floats, n: int) -> Rows:
    """The n nearest, in order. Of equally near rows, the one added first comes first."""
    hits = vacant(int(min(n, len(ids))))
    if len(hits):
        _select(hits, ids, distances)
    return in_order(hits)


def in_order(hits: Ids) -> Rows:
    distances = np.empty(len(hits), np.float32)
    count = unpack(hits, distances)
    return (hits, distances) if count == len(hits) else (hits[:count], distances[:count])


@brief
def _select(hits: Ids, ids: Ids, distances: Floats) -> None:
    _push_rows(hits, ids, distances, np.inf)


@inline
def _push_rows(hits: Ids, ids: Ids, distances: Floats, bar: float) -> None:
    for i in range(len(ids)):
        key = key_of(distances[i], ids[i])
        if key < hits[0] and distances[i] <= bar:
            sink(hits, len(hits), 0, key)
