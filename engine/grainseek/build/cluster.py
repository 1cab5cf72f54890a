"""The same extraction on a Dask cluster. Workers read the files; only the caller writes."""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

lazy from distributed import KilledWorker

from grainseek.build.extract import Batch, extract
from grainseek.build.walk import ImageFile
from grainseek.errors import GrainseekError
from grainseek.methods.base import Method
from grainseek.runtime.scheduler import connect
from grainseek.settings import Settings, method_of
from grainseek_store.store import Header

_PATIENCE = 30  # seconds to wait for a first worker
_AHEAD = 4  # batches for each of the cluster's threads

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

_methods: dict[tuple[str, bytes], Method] = {}
_running: set[int] = set()  # threads


def on_cluster(address: str, header: Header, jobs: Iterable[list[ImageFile]]) -> Generator[Batch]:
    """Results in the order of the jobs. Dask runs a lost worker's batches again elsewhere."""
    client = connect(address)

    try:
        with client:
            client.wait_for_workers(1, timeout=_PATIENCE)
            shared = client.submit(Header, header.width, header.settings, header.weights)
            running: deque[Any] = deque()
            for number, job in enumerate(jobs):
                if number % 16 == 0:  # workers come and go
                    ahead = _AHEAD * max(1, sum(client.nthreads().values()))
                # As one object, or Dask would search every file's fields for other tasks.
                running.append(client.submit(_Job(job), shared, pure=False, priority=-number))
                while len(running) > ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    except (OSError, ValueError, ImportError, KilledWorker, CancelledError) as error:
        raise GrainseekError(
            f"scheduler {address}: {error}. Check that it runs, with workers that have Grainseek; "
            "a rerun goes on from here."
        ) from None


class _Job:
    def __init__(self, files: list[ImageFile]) -> None:
        self.files = files

    def __call__(self, header: Header) -> Batch:
        key = str(header.settings), header.weights
        if key not in _methods:
            _methods[key] = method_of(header, "a worker")
        settings = Settings.from_dict(header.settings)
        with _reusing_memory():
            return extract(_methods[key], settings, self.files, alone=True)


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Suspend, while any job runs, the setting by which Dask makes glibc return freed memory.

    With it, every image pays for its working memory again in page faults: a third of its time.
    """
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if trim.isdecimal() else None
    if mallopt is None or "MALLOC_MMAP_THRESHOLD_" in os.environ:
        yield
        return
    _running.add(threading.get_ident())
    mallopt(_M_TRIM_THRESHOLD, 64 << 20), mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    try:
        yield
    finally:
        _running.discard(threading.get_ident())
        if not _running:
            mallopt(_M_TRIM_THRESHOLD, int(trim)), mallopt(_M_MMAP_THRESHOLD, 128 << 10)
