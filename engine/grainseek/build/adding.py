"""Computing and storing the files that an index lacks."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

from grainseek.build.commits import Commits
from grainseek.build.extract import Batch, batches, extract
from grainseek.build.large import add_large, resumable
from grainseek.build.paths import key_of
from grainseek.build.report import Report
from grainseek.build.walk import ImageFile
from grainseek.errors import ImageError
from grainseek.methods.base import Method
from grainseek.runtime.progress import Progress
from grainseek.runtime.threads import cores, in_order
from grainseek.settings import Settings
from grainseek_store.records import key_bytes
from grainseek_store.store import Store
lazy from grainseek.build.cluster import on_cluster

_BATCH, _TILED_BATCH, _CLUSTER_FACTOR = 64, 8, 8  # files
_FACTOR = "factor:"  # notes of a file that the index's level shrinks so many times


def add_files(
    store: Store,
    method: Method,
    settings: Settings,
    files: list[ImageFile],
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
    report: Report,
) -> None:
    if not files:
        return
    with store.generation.snapshot() as snapshot:
        begun = resumable(snapshot)
    first = [file for file in files if begun and file.path == begun.key]
    rest = [file for file in files if file not in first]
    most = _TILED_BATCH if settings.tile else _BATCH
    if scheduler is None:
        jobs = batches(rest, min(most, 1 + len(rest) // (4 * (workers or cores()))))
        results = _closable(in_order(partial(extract, method, settings), jobs, workers))
    else:
        jobs = batches(rest, min(most * _CLUSTER_FACTOR, 1 + len(rest) // 64))
        results = on_cluster(scheduler, store.generation.header, jobs)

    def add_each(large: list[ImageFile]) -> None:
        for file in large:
            commits.flush()
            try:
                add_large(store, method, settings, file, workers, progress, report)
            except (ImageError, OSError) as error:
                failed = Batch()
                failed.refuse(file.path, error)
                commits.take(failed)

    with closing(results), Commits(store, report) as commits:
        add_each(first)
        done, later = 0, []
        for batch in results:
            commits.take(batch)
            later += batch.large
            progress("Indexing", done := done + len(batch), len(rest) - len(later))
        add_each(later)
    if report.factors:
        _recall_factors(store, report)


def _recall_factors(store: Store, report: Report) -> None:
    """Add those of the files that earlier syncs brought, so that a difference always shows."""
    with store.generation.snapshot() as snapshot, store.write() as writer:
        for name, path in snapshot.notes(_FACTOR):
            if snapshot.find(key := key_of(path)):
                report.factors.setdefault(name.removeprefix(_FACTOR), key)
        for factor, key in report.factors.items():
            writer.put_note(_FACTOR + factor, key_bytes(key))


def _closable(results: Iterator[Batch]) -> Generator[Batch]:
    yield from results
