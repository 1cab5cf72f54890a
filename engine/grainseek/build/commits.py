"""Storing batches as they arrive, in commits large enough to be cheap and a few seconds apart."""

import time

import numpy as np

from grainseek.build.changes import drawing_note
from grainseek.build.extract import Batch
from grainseek.build.report import Report
from grainseek.images import REVISION
from grainseek_store.records import File, Record
from grainseek_store.store import Store
from grainseek_store.writer import Entry, Writer

SECONDS = 3.0  # of work that a kill may cost
_BYTES = 16 << 20  # of signatures that may wait


class Commits:
    """A context manager: whatever waits is stored on the way out, after Ctrl-C too."""

    def __init__(self, store: Store, report: Report) -> None:
        self._store, self._report = store, report
        self._waiting: list[Batch] = []
        self._bytes, self._since = 0, time.monotonic()

    def __enter__(self) -> Commits:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()

    def take(self, batch: Batch) -> None:
        self._waiting.append(batch)
        self._bytes += sum(part.nbytes for part in batch.signatures)
        if self._bytes > _BYTES or time.monotonic() - self._since > SECONDS:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting, report = self._waiting, [], self._report
        self._bytes, self._since = 0, time.monotonic()
        for batch in waiting:
            report.skipped |= batch.unreadable | batch.undecodable
            report.take_observations(batch.seen)
        if not any(batch.files or batch.undecodable or batch.drawings for batch in waiting):
            return
        with self._store.write() as writer:
            for batch in waiting:
                self._leave_out(writer, batch)
            files = [file for batch in waiting for file in batch.files]
            earlier = writer.earlier([path for path, _, _ in files])
            entries = [
                Entry(path, rows, earlier[path].meta if path in earlier else {}, file, REVISION)
                for path, rows, file in files
            ]
            if entries:
                boxes = [part for batch in waiting for part in batch.boxes]
                signatures = np.concatenate([part for b in waiting for part in b.signatures])
                writer.add(entries, signatures, np.concatenate(boxes) if boxes else None)
        for path, _, file in files:
            count(report, earlier.get(path), file)

    def _leave_out(self, writer: Writer, batch: Batch) -> None:
        """What these files showed is gone. A spoiled file's metadata waits for a sound copy."""
        for path in [*batch.undecodable, *(file.path for file in batch.drawings)]:
            if record := writer.find(path):
                writer.shelve(record, waiting=path in batch.undecodable)
                self._report.removed += 1
                self._report.remembered += bool(record.meta)
        for file in batch.drawings:
            writer.put_note(*drawing_note(file))


def count(report: Report, earlier: Record | None, file: File) -> None:
    """Enter a file that was computed."""
    if not (earlier and earlier.count and earlier.file):
        report.added += 1
    elif earlier.revision < REVISION and earlier.file.content == file.content:
        report.refreshed += 1
    else:
        report.changed += 1
