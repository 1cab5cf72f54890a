"""Work on every core. The kernels release the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, Self

from grainseek.errors import UsageError
from grainseek.runtime.stopping import checkpoint


class _Sliceable(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, part: slice, /) -> Self: ...


def cores() -> int:
    """How many cores this process may use."""
    return os.process_cpu_count() or 1


def batched[S: _Sliceable](items: S, size: int) -> Iterator[S]:
    """Slices of `size` items, then the rest. An array's are views."""
    return (items[i : i + size] for i in range(0, len(items), size))


def in_order[A, B](
    work: Callable[[A], B], jobs: Iterable[A], workers: int | None = None
) -> Iterator[B]:
    """`map` on threads, a few jobs ahead at most, so that memory does not grow with the jobs."""
    workers = cores() if workers is None else workers
    if workers < 1:
        raise UsageError(f"workers {workers}: give at least 1")
    if workers == 1:
        for job in jobs:
            checkpoint()
            yield work(job)
        return
    pool = ThreadPoolExecutor(workers, thread_name_prefix="grainseek")
    running: deque[Future[B]] = deque()
    try:
        for job in jobs:
            checkpoint()
            running.append(pool.submit(work, job))
            if len(running) > 3 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
