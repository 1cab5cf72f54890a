"""Exact distances from a query to stored rows, and the nearest of them."""

import numpy as np

from grainseek.families.block import Floats
from grainseek.methods.base import Method
from grainseek_store.rows import Ids
from grainseek_store.snapshot import Snapshot

_PAIRS = 1 << 13  # a step: few enough that the rows stay in cache from one block to the next


def scan(snapshot: Snapshot, method: Method, query: Floats, ids: Ids) -> Floats:
    """Each row's least distance to the signatures of a query."""
    out = np.empty(len(ids), np.float32)
    step = max(_PAIRS // len(query), 256)
    for start in range(0, len(ids), step):
        distances = method.distances_at(query, snapshot.addresses(ids[start : start + step]))
        out[start : start + step] = distances[0] if len(query) == 1 else distances.min(axis=0)
    return out


def best(ids: Ids, distances: Floats, n: int) -> tuple[Ids, Floats]:
    """The n nearest, in order. Of equally near rows, the one added first comes first."""
    # The bits of a float that is not negative sort as the float does.
    keys = distances.view(np.int32).astype(np.int64) << 32 | ids
    if len(keys) > n:
        keys.partition(n)
    keys = np.sort(keys[:n])
    return keys & 0xFFFFFFFF, (keys >> 32).astype(np.int32).view(np.float32)
