"""`Index`, the object that users hold. The work is done in `build` and `search`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from grainseek import methods
from grainseek.build.entries import checked_key, checked_meta, gather
from grainseek.build.report import Report
from grainseek.errors import MissingKeyError
from grainseek.images import ImageInput, Reading
from grainseek.runtime.arrays import Floats
from grainseek.runtime.progress import Progress, silent
from grainseek.search.local import Follower, Local
from grainseek.search.searchable import Searchable
from grainseek.search.survey import Survey
from grainseek.settings import RECALL, Settings, header_for
from grainseek_store.compaction import compact
from grainseek_store.layout import is_index as is_index
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot
from grainseek_store.state import expand
from grainseek_store.store import FORMAT, Store
from grainseek_store.writer import Entry, Writer
lazy from grainseek.build.cached import is_wasteful, refreshed
lazy from grainseek.build.merge import merge
lazy from grainseek.build.opening import create
lazy from grainseek.build.sync import sync
lazy from grainseek.search.warming import warm
lazy from grainseek.tiling.tiles import rows_of
lazy from grainseek_store.check import check, shortlist_state
lazy from grainseek_store.publish import publish

PathLike = str | os.PathLike[str]


class Export(NamedTuple):
    """One entry a row, in the order of `add_signatures`' arguments."""

    keys: list[str]
    signatures: Floats
    meta: list[dict[str, Any]]
    boxes: NDArray[np.uint32]


class Index(Searchable):
    """A searchable collection on disk. Many threads and processes may use it at once."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._follower = Follower(store)
        self._bulk = False
        self.source  # noqa: B018 - fail now if the index cannot be read

    @classmethod
    def create(
        cls,
        path: PathLike,
        method: str = methods.DEFAULT,
        *,
        tile: int | None = None,
        stride: int | None = None,
        level: int = 0,
        range: tuple[float, float] | None = None,
        bands: tuple[int, ...] | None = None,
        crop: tuple[int, int, int, int] | None = None,
        recall: float = RECALL,
    ) -> Self:
        """Make an empty, writable index in a new or empty folder."""

        reading = Reading(range, bands, crop)
        return cls(create(path, Settings(method, reading, tile, stride, level, recall)))

    @classmethod
    def open(cls, path: PathLike, writable: bool = False) -> Self:
        return cls(Store(path, writable))

    @classmethod
    def of_folder(
        cls,
        folder: PathLike,
        method: str = methods.DEFAULT,
        *,
        progress: Progress = silent,
        reported: Callable[[Report], object] = lambda report: None,
    ) -> Self:
        """A plain folder's read-only index, kept in the user's cache and brought up to date."""

        store, report = refreshed(folder, method, progress)
        with cls(store) as index:
            (index.compact if is_wasteful(store) else index.maintain)(progress=progress)
        reported(report)
        return cls.open(store.folder)

    def close(self) -> None:
        """Let go of the files. Every change is on disk already."""
        self._follower.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens it again."""
        return type(self).open, (self.path, self.writable)

    @property
    def source(self) -> Local:
        return self._follower.current()

    @property
    def writable(self) -> bool:
        return self.store.writable

    @property
    def path(self) -> Path:
        return self.store.folder

    def survey(self) -> Survey:
        """The index row by row, for the analyses."""
        return Survey(self.source)

    def keys(self) -> list[str]:
        """Every image's key, oldest first."""
        with self.store.generation.snapshot() as snapshot:
            return [record.key for record in snapshot.records()]

    def info(self) -> dict[str, Any]:
        """What `grainseek info` shows."""
        source = self.source
        with source.generation.snapshot() as snapshot:
            counts = snapshot.counts
            return {
                "path": str(self.path),
                "images": counts.images,
                "signatures": counts.live_rows,
                "removed_signatures": counts.rows - counts.live_rows,
                **source.generation.header.settings,
                **source.keeper.describe(snapshot, source.method),
                "signature_bytes": 4 * snapshot.width,
                "disk_bytes": source.generation.disk_bytes(),
                "format": FORMAT,
            }

    def export(self, keys: Iterable[str] | None = None) -> Export:
        """The rows of some images, or of all. `add_signatures(*export)` puts them back."""
        with self.store.generation.snapshot() as snapshot:
            records = [*snapshot.records()] if keys is None else self._find_all(snapshot, keys)
            ids = expand(*np.array([(r.first, r.count) for r in records], int).reshape(-1, 2).T)
            owners = [record for record in records for _ in range(record.count)]
            names, metas = [r.key for r in owners], [r.meta for r in owners]
            return Export(names, snapshot.signatures(ids), metas, snapshot.places(ids)[:, 1:])

    def warmup(self) -> None:
        """Compile or load every kernel now, so that the first search is as fast as the rest."""

        warm(self.source, self.store.writable)

    # Changing

    def sync(
        self,
        *folders: PathLike,
        meta: PathLike | None = None,
        prune: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> Report:
        """Follow the image files below `folders`; by default, below all that were given before.

        The images of a missing or empty folder stay, unless `prune` confirms their removal.
        `meta` is a CSV file of columns to attach, and `scheduler` a Dask cluster's address.
        """

        with self.store.locked():
            own = self.store, self.method, self.settings
            report = sync(
                *own, folders, "remove" if prune else "keep", progress, workers, scheduler, meta
            )
            self.maintain(progress)
        return report

    def add(self, key: str, image: ImageInput, meta: Mapping[str, Any] | None = None) -> None:
        """Add an image under a key of your own, replacing any that has it."""

        entry = Entry(checked_key(key), 0, checked_meta(meta))
        method = self.method
        signatures, boxes = rows_of(method, self.settings, image)
        with self._changing() as writer:
            if self.method is not method:  # a compaction meanwhile may have changed the weights
                signatures = self.method.reweigh(signatures)
            writer.add([entry._replace(rows=len(signatures))], signatures, boxes)

    def add_signatures(
        self,
        keys: Iterable[str],
        signatures: ArrayLike,
        meta: Sequence[Mapping[str, Any] | None] | None = None,
        boxes: ArrayLike | None = None,
    ) -> None:
        """Add a row a key, in one commit. Rows with the same key are places in one image."""
        rows = gather(keys, self.method.checked(signatures), meta, boxes)
        with self._changing() as writer:
            writer.add(*rows)

    def set_meta(self, key: str, meta: Mapping[str, Any]) -> None:
        """Replace an image's metadata. Nothing is recomputed."""
        with self.store.write() as writer:
            record = self._find(writer, key)
            writer.update(record, replace(record, meta=checked_meta(meta)))

    def remove(self, *keys: str) -> None:
        """Remove images. If one of the keys is not in the index, none is removed."""
        with self._changing() as writer:
            for record in self._find_all(writer, dict.fromkeys(keys)):
                writer.remove(record)

    def compact(
        self, *, recall: float | None = None, reweigh: bool = False, progress: Progress = silent
    ) -> None:
        """Give back the space of removed images, beside any readers.

        The rewritten index may take a new `recall` target, or this release's weights.
        """
        with self.store.locked():
            settings = self.settings if recall is None else replace(self.settings, recall=recall)
            method = methods.method(settings.method) if reweigh else self.method
            convert = method.reweigh if reweigh else None
            compact(
                self.store,
                lambda new: Local(new).renew(progress),
                header_for(settings, method),
                convert,
            )

    def merge(self, *others: PathLike, overwrite: bool = False, progress: Progress = silent) -> int:
        """Copy in the images of indexes built with the same options. Returns how many."""

        with self.store.locked():
            copied = merge(self.store, [Store(other) for other in others], overwrite, progress)
            self.maintain(progress)
        return copied

    def check(self, progress: Progress = silent) -> dict[str, Any]:
        """Verify all that is stored, or raise an error that names the first fault."""

        counts = check(generation := self.store.generation, progress)
        facts = {"images": counts.images, "signatures": counts.live_rows}
        return {**facts, "shortlist": shortlist_state(generation)}

    def publish(
        self, path: PathLike, *, writable: bool = False, progress: Progress = silent
    ) -> None:
        """Make a verified copy, beside any readers and writers. It is frozen unless `writable`."""

        publish(self.store, path, not writable, progress)

    def maintain(self, progress: Progress = silent) -> None:
        """Bring the shortlist up to date, if it is due. Every change does this by itself."""
        with self.store.locked():
            if not self._bulk:
                self.source.renew(progress)

    @contextmanager
    def bulk(self, progress: Progress = silent) -> Iterator[None]:
        """Be the only writer for many changes, and train the shortlist once, at their end."""
        with self.store.locked():
            outer, self._bulk = self._bulk, True
            try:
                yield
            finally:
                self._bulk = outer
            self.maintain(progress)

    @contextmanager
    def _changing(self) -> Iterator[Writer]:
        with self.store.locked():
            with self.store.write() as writer:
                yield writer
            self.maintain()

    def _find(self, source: Snapshot | Writer, key: str) -> Record:
        if (record := source.find(checked_key(key))) is None:
            raise MissingKeyError(f"{self.path}: no image has the key {key!r}")
        return record

    def _find_all(self, source: Snapshot | Writer, keys: Iterable[str]) -> list[Record]:
        return [self._find(source, key) for key in ([keys] if isinstance(keys, str) else keys)]
