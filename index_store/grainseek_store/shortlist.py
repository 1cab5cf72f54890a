"""The shortlist file: a FAISS index over the rows below a mark, with the arrays that go with it.

It is derived from the database, so one that is missing, damaged or another generation's is just
not there. It holds an XXH3-64 of the rest, the length of an .npz, the .npz, then FAISS's bytes.
"""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64
lazy import faiss

from grainseek_store import layout
from grainseek_store.store import Generation

Arrays = dict[str, NDArray[Any]]

NAME = "shortlist.faiss"


def write(generation: Generation, arrays: Arrays, index: Any) -> None:

    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    with layout.replacing(generation.path / NAME) as file:
        file.write(bytes(8) + packed.tell().to_bytes(8, "little") + packed.getvalue())
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
        digest = _digest(generation, file)
        file.seek(0)
        file.write(digest)


def read(generation: Generation) -> tuple[Arrays, Any] | None:
    try:
        with (generation.path / NAME).open("rb") as file:
            # FAISS trusts what it reads, so nothing is parsed before all is checked.
            if file.read(8) != _digest(generation, file):
                return None

            file.seek(8)
            packed = io.BytesIO(file.read(int.from_bytes(file.read(8), "little")))
            arrays = dict(np.load(packed, allow_pickle=False))
            return arrays, faiss.read_index(faiss.PyCallbackIOReader(file.read))
    except OSError, RuntimeError:  # the second: a FAISS too old for the file
        return None


def _digest(generation: Generation, file: Any) -> bytes:
    file.seek(8)
    return bytes(hashlib.file_digest(file, partial(xxh3_64, generation.id.encode())).digest())


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep FAISS to the calling thread: OpenMP's own threads would hang a forked child.

    The setting belongs to that thread alone, and is put back.
    """

    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
