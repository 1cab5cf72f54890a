"""Rows: a signature each, at a fixed width, packed into blocks that kernels read in place.

A row is 32-bit words: the signature, its image's id, a box (x, y, width, height; all 0 for a
whole image), and a checksum of those and of the row's id.
"""

import ctypes
import mmap
from typing import Any

import numpy as np
from numba import extending, types
from numpy.typing import NDArray

from grainseek_jit import inline, kernel

Ids = NDArray[np.int64]
Words = NDArray[np.uint32]

TRAILER = 6  # words after the signature

# Large enough that a million rows are a few thousand blocks; small enough to rewrite on each add.
BLOCK_BYTES = 128 * 1024 - 16


def rows_per_block(width: int) -> int:
    return BLOCK_BYTES // (4 * (width + TRAILER))


def pack(first: int, signatures: NDArray[np.float32], owners: Ids, boxes: Any) -> Words:
    width = signatures.shape[1]
    words = np.zeros((len(signatures), width + TRAILER), np.uint32)
    words[:, :width] = signatures.view(np.uint32)
    words[:, width] = owners
    if boxes is not None:
        words[:, width + 1 : width + 5] = boxes
    _stamp(words, first)
    return words


def read_ahead(blocks: Ids) -> None:
    """Ask for whole blocks from disk. The map is set for scattered reads, which a scan is not."""
    advise, size = ctypes.CDLL(None).madvise, ctypes.c_size_t(BLOCK_BYTES)
    for address in blocks.tolist():
        advise(ctypes.c_void_p(address - address % mmap.PAGESIZE), size, mmap.MADV_WILLNEED)


def _words_at(_: Any, address: Any) -> Any:
    kind = types.CPointer(types.uint32)
    return kind(address), lambda c, builder, s, a: builder.inttoptr(a[0], c.get_value_type(kind))


words_at: Any = extending.intrinsic(_words_at)


@inline
def _checksum(row: Any, count: int, number: int) -> np.uint32:
    total = np.uint64(number + 1)
    for i in range(count):
        total += np.uint64(row[i]) * np.uint64(np.uint32((2 * i + 1) * 0x9E3779B1))
    total = (total ^ (total >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.uint32(total >> np.uint64(32))


@kernel
def _stamp(words: Words, first: int) -> None:
    for i in range(len(words)):
        words[i, -1] = _checksum(words_at(words[i].ctypes.data), words.shape[1] - 1, first + i)


@kernel
def locate(
    ids: Ids, blocks: Ids, per_block: int, words: int, checked: NDArray[np.bool_], out: Ids
) -> int:
    """Write each row's address to `out`. Returns the id of a damaged row, or -1.

    A row's checksum is tested the first time that the process uses it, and noted in `checked`.
    """
    for i in range(len(ids)):
        block, place = divmod(np.uint32(ids[i]), np.uint32(per_block))
        out[i] = blocks[block] + np.int64(place) * 4 * words
        if not checked[ids[i]]:
            row = words_at(out[i])
            if row[words - 1] != _checksum(row, words - 1, ids[i]):
                return int(ids[i])
            checked[ids[i]] = True
    return -1


@kernel
def gather(addresses: Ids, start: int, out: Words) -> None:
    """Copy the words from `start` on, as many as `out` is wide, from each row."""
    for i in range(len(addresses)):
        row, to = words_at(addresses[i] + 4 * start), out[i]
        for j in range(len(to)):
            to[j] = row[j]
