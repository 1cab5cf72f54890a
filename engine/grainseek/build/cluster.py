"""The same extraction on a Dask cluster. Workers read the files; only the caller writes."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import CancelledError
from typing import Any

from grainseek.build.extract import Batch, extract
from grainseek.build.walk import Found
from grainseek.errors import GrainseekError
from grainseek.methods.base import Method
from grainseek.settings import Settings, method_of
from grainseek_store.store import Header

_PATIENCE = 30  # seconds to wait for a first worker
_AHEAD = 4  # batches for each of the cluster's threads

_methods: dict[tuple[str, bytes], Method] = {}


def on_cluster(
    address: str, header: Header, jobs: Iterable[list[Found]]
) -> Generator[Batch, None, None]:
    """Results in the order of the jobs. Dask runs a lost worker's batches again elsewhere."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise GrainseekError("a scheduler needs Dask: pip install 'grainseek[cluster]'") from None

    try:
        with Client(address, set_as_default=False, timeout=10) as client:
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
    def __init__(self, files: list[Found]) -> None:
        self.files = files

    def __call__(self, header: Header) -> Batch:
        key = str(header.settings), header.weights
        if key not in _methods:
            _methods[key] = method_of(header, "a worker")
        return extract(_methods[key], Settings.from_dict(header.settings), self.files, alone=True)
