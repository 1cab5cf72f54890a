"""The scalability test: how an index, or corpora made from a folder, do on this machine."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grainseek import methods
from grainseek.analysis import corpus
from grainseek.analysis.probe import Probe, probe
from grainseek.build.walk import Walk
from grainseek.errors import GrainseekError, ImageError, UsageError
from grainseek.images import Picture, read
from grainseek.images.drawings import is_drawing
from grainseek.index import Index
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats
from grainseek.runtime.progress import Progress, silent
from grainseek.runtime.threads import batched, in_order

SIZES = (1_000, 10_000, 100_000)
REAL = 200_000  # signatures to extract at most; larger corpora are filled with synthesized ones
QUERIES = 200

_PHOTOS = 500  # held in memory at most
_PHOTO_AREA = 1 << 19
_STEP = 200  # signatures a job
_COMMIT = 100_000


@dataclass(frozen=True)
class Result:
    method: str
    signatures: int
    queries: str
    """Where the queries came from."""
    disk_bytes: int
    search: Probe
    synthesized: int = 0
    extract_per_second: float | None = None
    """Crops made and described, on every core."""
    store_per_second: float | None = None
    """Signatures committed, with the shortlist's training."""
    files_per_second: float | None = None
    """The folder's own files, decoded and described on every core."""


@dataclass(frozen=True)
class Projection:
    """Estimates, in proportion to the largest corpus measured."""

    images: int
    build_seconds: float
    disk_bytes: int
    memory_bytes: int | None


def bench_index(
    path: str | os.PathLike[str], queries: int = QUERIES, clients: Sequence[int] = ()
) -> Result:
    """Measure an index, with its own rows as queries and each one's image left out."""
    with Index.open(path) as index:
        survey, facts = index.survey(), index.info()
        if not len(ids := survey.sample(queries)):
            raise GrainseekError(f"{path}: the index is empty, so there is nothing to measure")
        own = [hit.key for hit in survey.hits(ids, np.zeros(len(ids), np.float32))]
        rows = survey.signatures(ids)
        # A tiled index's files are slides or maps, which nobody searches by whole.
        files = [] if facts["tile"] else sorted(filter(os.path.isfile, index.files_among(own)))
    del survey  # its map would keep pages in the cache
    measured = probe(Path(path), rows, own if facts["images"] > 1 else (), files, clients)
    return Result(facts["method"], facts["signatures"], "own rows", facts["disk_bytes"], measured)


def bench_folder(
    folder: str | os.PathLike[str],
    sizes: Sequence[int] = SIZES,
    method: str = methods.DEFAULT,
    *,
    queries: int = QUERIES,
    real: int = REAL,
    clients: Sequence[int] = (),
    scratch: str | None = None,
    progress: Progress = silent,
    skipped: Callable[[str], None] = lambda message: None,
) -> Iterator[Result]:
    """Build and measure a corpus of each size from crops, rotations and zooms of a folder."""
    if min(*sizes, queries, real - 1) < 1:
        raise UsageError("sizes and counts must be positive")
    chosen = methods.method(method)
    photos, files, files_rate = _photos(os.fspath(folder), chosen, skipped)
    held = photos[2::5]  # a fifth of the images give queries, and nothing to the corpus
    kept = [photo for i, photo in enumerate(photos) if i % 5 != 2]
    asked = corpus.extract(chosen, held or kept, 4 * queries, [0])[::4]
    source = f"crops of {len(held)} unseen images" if held else "crops of the same images"

    start = time.perf_counter()
    rows = _extract(chosen, kept, min(max(sizes), real), progress)
    extract_rate = len(rows) / (time.perf_counter() - start)
    for size in sorted(set(sizes)):
        with tempfile.TemporaryDirectory(prefix="grainseek-", dir=scratch) as place:
            with Index.create(place, method) as index:
                seconds = fill(index, rows, size, progress)
                disk = index.info()["disk_bytes"]
            progress(f"measuring {size:,}", 0, None)
            rates = extract_rate, size / seconds, files_rate
            measured = probe(Path(place), asked, (), files[2::5] or files, clients)
        yield Result(method, size, source, disk, measured, max(size - len(rows), 0), *rates)


def project(result: Result, images: int) -> Projection:
    if result.files_per_second is None or result.store_per_second is None:
        raise UsageError("a projection needs a folder of images, to time their extraction")
    growth, memory = images / result.signatures, result.search.memory_bytes
    return Projection(
        images,
        images / result.files_per_second + images / result.store_per_second,
        round(result.disk_bytes * growth),
        None if memory is None else round(memory * growth),
    )


def fill(index: Index, rows: Floats, size: int, progress: Progress = silent) -> float:
    """Add `size` rows, synthesizing those past the real ones. Returns the seconds in the index."""
    seconds = 0.0
    with index.bulk(progress):
        for first in range(0, size, _COMMIT):
            last = min(first + _COMMIT, size)
            some = rows[first:last]
            if missing := last - first - len(some):
                some = np.concatenate([some, corpus.synthesize(rows, missing, [2, first])])
            keys = [f"crop-{i}" for i in range(first, last)]
            start = time.perf_counter()
            index.add_signatures(keys, some)
            seconds += time.perf_counter() - start
            progress("storing", last, size)
        start = time.perf_counter()
    return seconds + time.perf_counter() - start


def _photos(
    folder: str, method: Method, skipped: Callable[[str], None]
) -> tuple[list[Picture], list[str], float]:
    """Images spread over a folder, their files, and how many such files are indexed in a second."""
    files = [path for path in Walk([os.path.abspath(folder)]).paths() if not is_drawing(path)]
    photos, readable = [], []
    for path in files[:: -(-len(files) // _PHOTOS) or 1]:
        try:
            photos.append(read(path, area=_PHOTO_AREA))
            readable.append(path)
        except ImageError as error:
            skipped(str(error))
    if not photos:
        raise GrainseekError(f"{folder}: no readable images here")
    method.signatures(photos[:20])  # compiling is no part of the rate
    start = time.perf_counter()
    count = sum(map(len, in_order(method.signatures, batched(readable, 8))))
    return photos, readable, count / (time.perf_counter() - start)


def _extract(method: Method, photos: Sequence[Picture], count: int, progress: Progress) -> Floats:
    def job(first: int) -> Floats:
        return corpus.extract(method, photos, min(_STEP, count - first), [1, first])

    rows, firsts = np.empty((count, method.width), np.float32), range(0, count, _STEP)
    for first, some in zip(firsts, in_order(job, firsts), strict=True):
        rows[first : first + len(some)] = some
        progress("extracting", first + len(some), count)
    return rows
