"""Exact distances from a query to stored rows, and the nearest of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from grainseek.methods.base import Method
from grainseek.query.view import Query
from grainseek.query.view import Rows as Rows
from grainseek.runtime.arrays import Floats, Ids
from grainseek.runtime.threads import batched
from grainseek_jit import brief, inline
from grainseek_store.snapshot import Snapshot

_STEP = 1 << 13  # rows whose addresses are found, and read ahead, at once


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
    snapshot: Snapshot, method: Method, queries: Sequence[Query], ids: Ids
) -> Iterator[Floats]:
    """`scan` for several queries. Short scans are made in one call, so that threads overlap."""
    if len(ids) <= _STEP and 1 < len(queries) == sum([len(one.signatures) for one in queries]):
        rows = np.concatenate([one.signatures for one in queries])
        return iter(method.metric.distances(rows, snapshot.addresses(ids)))
    return (scan(snapshot, method, one.signatures, ids, one.penalties) for one in queries)


def best(ids: Ids, distances: Floats, n: int) -> Rows:
    """The n nearest, in order. Of equally near rows, the one added first comes first."""
    n = int(min(n, len(ids)))
    nearest, least = np.empty(n, np.int64), np.empty(n, np.float32)
    if n:
        _select(ids, distances, nearest, least)
    return nearest, least


@brief
def _select(ids: Ids, distances: Floats, heap: Ids, least: Floats) -> None:
    """A key is a distance's bits, which sort as it does since it is not negative, then an id.

    `heap` keeps the least keys so far, with their greatest first, and ends as their ids.
    """
    n = len(heap)
    for i in range(n):
        heap[i] = 2**63 - 1
    for i in range(len(ids)):
        key = np.int64(np.float32(distances[i]).view(np.int32)) << 32 | ids[i]
        if key < heap[0]:
            _replace_first(heap, n, key)
    for size in range(n - 1, -1, -1):
        key = heap[0]
        _replace_first(heap, size, heap[size])
        heap[size], least[size] = key & 0xFFFFFFFF, np.int32(key >> 32).view(np.float32)


@inline
def _replace_first(heap: Ids, size: int, key: np.int64) -> None:
    at, child = 0, 1
    while child < size:
        if child + 1 < size and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= key:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key
