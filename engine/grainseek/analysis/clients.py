"""Searches a second under concurrent clients. Each is a process, as a service's workers are."""

import itertools
import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing.synchronize import Barrier

from grainseek.index import Index
from grainseek.query.request import Request

_ROUND = 0.5  # seconds
_PATIENCE = 600  # seconds that a client waits for the others

_together: list[Barrier] = []  # in a client


def rates(
    index: Index, kinds: Sequence[Sequence[Request]], counts: Sequence[int]
) -> list[dict[str, float]]:
    """For each list of requests, searches a second by the number of clients that repeat it."""
    most = max(counts)
    barrier = multiprocessing.Barrier(most, timeout=_PATIENCE)
    with ProcessPoolExecutor(most, initializer=_join, initargs=(barrier,)) as pool:
        clients = [*pool.map(partial(_client, index, kinds, counts), range(most))]
    totals = map(sum, zip(*clients, strict=True))
    return [{str(count): next(totals) for count in counts} if kind else {} for kind in kinds]


def _join(barrier: Barrier) -> None:
    _together.append(barrier)


def _client(
    index: Index, kinds: Sequence[Sequence[Request]], counts: Sequence[int], number: int
) -> list[float]:
    """This client's rate in each round."""
    found = []
    for requests in filter(None, kinds):
        index.answer(requests[0])  # loads the kernels
        asked = itertools.islice(itertools.cycle(requests), 7 * number, None)
        for count in counts:
            _together[0].wait()
            start, done = time.perf_counter(), 0
            while number < count and time.perf_counter() - start < _ROUND:
                index.answer(next(asked))
                done += 1
            found.append(done and done / (time.perf_counter() - start))
    return found
