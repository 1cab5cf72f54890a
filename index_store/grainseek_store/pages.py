"""The damage that LMDB would meet with SIGBUS or in silence, looked for when a file is opened."""

import os
import struct
from pathlib import Path
from typing import Any

import numpy as np
lazy from lmdb.verify import VerifyError, verify

_HEAD = struct.Struct("<Q2xHH2x")  # a page's number, its kind, and where its offsets end
_BRANCH, _LEAF = 1, 2
_COMMIT_AT = 144  # in each of the first two pages
_REACH = 1 << 16  # of an offset


def extent(env: Any) -> int:
    """How many bytes of the data file are in use."""
    return int((env.info()["last_pgno"] + 1) * env.stat()["psize"])


def structural_fault(generation: Path) -> str | None:
    """The first fault in all of a file's pages. This does not go through LMDB, and takes time."""

    try:
        return next(iter(verify(str(generation))), None)
    except VerifyError as error:
        return str(error)


def evident_fault(env: Any, generation: Path) -> str | None:
    """What a glance at the file shows. A writer's pages in flux do not count."""
    for _ in range(3):
        commit = env.info()["last_txnid"]
        fault = _glance(env, generation)
        if not fault or (commit == env.info()["last_txnid"] and fault == _glance(env, generation)):
            return fault
    return None


def _glance(env: Any, generation: Path) -> str | None:
    used, page = extent(env), env.stat()["psize"]
    with open(generation / "data.mdb", "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        # LMDB need not write free pages at the end, and the writer may not have padded them yet.
        if size < used and (size < used // 2 or structural_fault(generation)):
            return "cut short"
        # With one of these altered, LMDB would quietly go back to the commit before.
        first = file.read(2 * page)
        a, b = (struct.unpack_from("<Q", first, at + _COMMIT_AT)[0] for at in (0, page))
        if abs(a - b) != 1:
            return "altered at its start"
        # An altered offset in one of the last pages could lead past the end of the file.
        start = max(0, min(size, used) - _REACH) // page
        tail = os.pread(file.fileno(), used - start * page, start * page)
    for at in range(0, len(tail) - page + 1, page):
        number, kind, end = _HEAD.unpack_from(tail, at)
        if number == start + at // page and kind in (_BRANCH, _LEAF) and _HEAD.size < end <= page:
            offsets = np.frombuffer(tail, "<u2", (end - _HEAD.size) // 2, at + _HEAD.size)
            if offsets.max(initial=0) > page - 8:
                return f"altered in page {number}"
    return None
