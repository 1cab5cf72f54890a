"""Measuring one index, in a process of its own so that memory and caches are the index's alone.

Memory, reads and cold latency come from Linux's /proc, and are None elsewhere.
"""

import ctypes
import json
import mmap
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np

from grainseek.analysis.clients import rates
from grainseek.errors import GrainseekError, UsageError
from grainseek.index import Index
from grainseek.query.hit import Hit
from grainseek.query.request import Request, Signatures
from grainseek.runtime.arrays import Floats
from grainseek.runtime.threads import cores, in_order

K = 10
_COLD_QUERIES = 20
_FILES = 30
_MOST_CLIENTS = 256
_LINUX = sys.platform == "linux"


@dataclass(frozen=True)
class Probe:
    """Latencies are of one `search_signatures` call with one signature, in milliseconds."""

    recall: float
    p50_ms: float
    p99_ms: float
    exact_ms: float
    cold_ms: float | None
    cold_read_bytes: int | None
    queries_per_second: dict[str, float]
    """By the number of threads."""
    clients_per_second: dict[str, float]
    """Searches, by the number of processes."""
    image_ms: float | None
    """The median of a whole search from an image file, if there are files."""
    image_clients_per_second: dict[str, float]
    open_ms: float
    memory_bytes: int | None
    """Private memory, above that of the same process with an empty index."""


def probe(
    path: Path,
    queries: Floats,
    own: Sequence[str] = (),
    files: Sequence[str] = (),
    clients: Sequence[int] = (),
) -> Probe:
    """`own` is each query's key, if the queries come from the index; that image is left out.

    `files` are samples to search by, and `clients` the numbers of processes to try.
    """
    if not all(0 < count <= _MOST_CLIENTS for count in clients):
        raise UsageError(f"clients: give numbers from 1 to {_MOST_CLIENTS}")
    asked = json.dumps([own, files[:_FILES], sorted({*clients} or {1, cores()})])
    with tempfile.TemporaryDirectory() as scratch:
        np.save(Path(scratch, "queries.npy"), queries)
        command = [sys.executable, "-P", "-m", __name__, str(path), scratch]
        done = subprocess.run(command, input=asked, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise GrainseekError(f"{path}: the measuring process failed: {cause}")
    return Probe(**json.loads(done.stdout))


def recall(found: Sequence[Sequence[Hit]], truth: Sequence[Sequence[Hit]]) -> float:
    """A hit counts if its exact distance is at most that of the last true one."""
    pairs = zip(found, truth, strict=True)
    right = sum(hit.distance <= true[-1].distance for hits, true in pairs for hit in hits)
    return right / wanted if (wanted := sum(map(len, truth))) else 1.0


def proc_number(file: str, name: str) -> int:
    lines = Path("/proc/self", file).read_text().splitlines() if _LINUX else []
    return next((int(line.split()[1]) for line in lines if line.startswith(name + ":")), 0)


def evict(index: Index) -> None:
    """Drop an index from the page cache. Pages stay while mapped, so unmap ours first."""
    data = (index.survey().data_file).resolve()
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        if line.endswith(bytes(data)):
            start, end = (int(text, 16) for text in line.split()[0].split(b"-"))
            span = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
            ctypes.CDLL(None).madvise(*span, mmap.MADV_DONTNEED)
    with data.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _measure(
    path: str, scratch: Path, own: Sequence[str], files: Sequence[str], clients: Sequence[int]
) -> Probe:
    queries = np.load(scratch / "queries.npy")

    def ask(i: int, exact: bool = False) -> tuple[list[Hit], float]:
        start = time.perf_counter()
        hits = index.search_signatures(queries[i : i + 1], K, exact=exact, exclude=own[i : i + 1])
        return hits[0], 1e3 * (time.perf_counter() - start)

    with Index.open(path) as index:
        name = index.settings.method
    with Index.create(scratch / "empty", name) as index:
        import faiss  # noqa: F401 - its own memory is no cost of this index

        index.add_signatures(["one"], queries[:1])
        index.warmup()
    baseline, start = proc_number("status", "RssAnon"), time.perf_counter()
    index = Index.open(path)
    ask(0)
    open_ms, every = 1e3 * (time.perf_counter() - start), range(len(queries))

    cold = []
    for i in every[:_COLD_QUERIES] if _LINUX else ():
        evict(index)
        before = proc_number("io", "read_bytes")
        cold.append((ask(i)[1], proc_number("io", "read_bytes") - before))
    with (index.survey().data_file).open("rb") as file:
        while file.read(1 << 20):  # warm again
            pass
    found = [ask(i)[0] for i in every]
    memory = 1024 * (proc_number("status", "RssAnon") - baseline)
    truth = list(in_order(lambda i: ask(i, exact=True)[0], every))
    exact_ms = min(ask(0, exact=True)[1] for _ in range(3))
    p50, p99 = np.percentile([ask(i)[1] for i in every], [50, 99])

    by_threads = {}
    for threads in sorted({min(2**n, cores()) for n in range(cores().bit_length() + 1)}):
        start = time.perf_counter()
        count = sum(in_order(lambda _: len([ask(i) for i in every]), range(threads), threads))
        by_threads[str(threads)] = count / (time.perf_counter() - start)
    rows = [Request(sample=Signatures(queries[i : i + 1]), exclude=own[i : i + 1]) for i in every]
    samples = [Request(sample=file) for file in files]
    image_ms = [1e3 * min(repeat(partial(index.answer, s), number=1, repeat=2)) for s in samples]
    by_clients, by_image = rates(index, [rows, samples], clients)
    cold_ms, read = np.median(cold, axis=0) if cold else (None, None)
    return Probe(
        recall(found, truth),
        p50,
        p99,
        exact_ms,
        cold_ms,
        None if read is None else int(read),
        by_threads,
        by_clients,
        float(np.median(image_ms)) if files else None,
        by_image,
        open_ms,
        max(memory, 0) if _LINUX else None,
    )


if __name__ == "__main__":
    print(json.dumps(asdict(_measure(sys.argv[1], Path(sys.argv[2]), *json.load(sys.stdin)))))
