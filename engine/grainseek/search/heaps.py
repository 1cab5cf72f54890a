"""The least few of many rows, for kernels: a heap of keys, with the greatest first.

A key is a distance's bits, which sort as it does since it is not negative, then an id.
"""

from typing import Any

import numpy as np

from grainseek.runtime.arrays import Floats, Ids
from grainseek_jit import brief, inline, kernel

VACANT = 0x7F800000_FFFFFFFF  # infinitely far, and no row's id


@inline
def key_of(distance: float, row: int) -> np.int64:
    return np.int64(np.float32(distance).view(np.int32)) << 32 | row


@inline
def distance_of(key: np.int64) -> Any:
    return np.int32(key >> 32).view(np.float32)


@inline
def id_of(key: np.int64) -> Any:
    return key & 0xFFFFFFFF


@brief
def vacant(size: int) -> Ids:
    heap = np.empty(size, np.int64)
    for i in range(size):
        heap[i] = VACANT
    return heap


@inline
def sink(heap: Ids, size: int, at: int, key: np.int64) -> None:
    """Put a key in place of the one at `at`, and let it sink to where it belongs."""
    child = 2 * at + 1
    while child < size:
        child += child + 1 < size and heap[child + 1] > heap[child]
        if heap[child] <= key:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key


@kernel
def push(heap: Ids, keys: Ids) -> None:
    for key in keys:
        if key < heap[0]:
            sink(heap, len(heap), 0, key)


@brief
def unpack(heap: Ids, distances: Floats) -> int:
    """Turn a heap into its ids, nearest first, and say how many there are."""
    count = 0
    for size in range(len(heap) - 1, -1, -1):
        key = heap[0]
        sink(heap, size, 0, heap[size])
        heap[size], distances[size] = id_of(key), distance_of(key)
        count += key != VACANT
    return count
