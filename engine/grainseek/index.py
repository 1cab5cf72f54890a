"""`Index`, the object that users hold. The work is done in `build` and `search`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from grainseek import methods
from grainseek.build import edits
from grainseek.build.entries import gather
from grainseek.build.export import Export as Export
from grainseek.build.export import export_all, export_of
from grainseek.build.paths import checked_path, checked_paths
from grainseek.build.report import Report
from grainseek.errors import UsageError
from grainseek.images import REVISION, ImageInput, Reading
from grainseek.learning.report import Report as Learned
from grainseek.metadata.values import checked_meta
from grainseek.methods.base import Method
from grainseek.query import checks
from grainseek.runtime.arrays import Floats
from grainseek.runtime.progress import Progress, silent
from grainseek.search.local import Follower, Local
from grainseek.search.searchable import Searchable
from grainseek.search.survey import Survey
from grainseek.settings import RECALL, Settings, growth, header_for
from grainseek_store.bundle import bundles
from grainseek_store.compaction import compact
from grainseek_store.layout import is_index as is_index
from grainseek_store.store import FORMAT, Store
from grainseek_store.writer import Entry, Writer
lazy from grainseek.build.absence import WhenAbsent
lazy from grainseek.build.cached import is_wasteful, refreshed
lazy from grainseek.build.merge import merge
lazy from grainseek.build.opening import create
lazy from grainseek.build.sheets.reading import Sheet
lazy from grainseek.build.sync import sync
lazy from grainseek.learning.switch import learn
lazy from grainseek.search.warming import warm
lazy from grainseek.tiling.tiles import rows_of
lazy from grainseek_store.check import check, shortlist_state
lazy from grainseek_store.publish import publish

PathLike = str | os.PathLike[str]


class Index(Searchable):
    """A searchable collection on disk. Many threads and processes may use it at once."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._follower = Follower(store)
        self._bulks = 0  # `bulk` blocks under way
        self.source  # noqa: B018 - fail now if the index cannot be read

    @classmethod
    def create(
        cls,
        path: PathLike,
        method: str | Method = methods.DEFAULT,
        *,
        tile: int | None = None,
        stride: int | None = None,
        whole: bool = False,
        level: int = 0,
        pixel_size: float | str | None = None,
        range: tuple[float, float] | None = None,
        bands: tuple[int, ...] | None = None,
        crop: tuple[int, int, int, int] | None = None,
        recall: float = RECALL,
    ) -> Self:
        """Make an empty, writable index in a new or empty folder.

        `method` is a name, or another index's `method` to take its weights too.
        """
        if not isinstance(method, Method):
            method = methods.method(checks.text("method", method))
        reading = Reading(range, bands, crop, pixel_size)  # type: ignore[arg-type]
        settings = Settings(method.name, reading, tile, stride, level, recall, whole)
        return cls(create(checked_path("path", path), settings, method))

    @classmethod
    def open(cls, path: PathLike, writable: bool = False) -> Self:
        return cls(Store(checked_path("path", path), checks.flag("writable", writable)))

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

        store, report = refreshed(checked_path("folder", folder), method, progress)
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
            return [*chain.from_iterable(bundle.keys() for bundle in bundles(snapshot))]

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
                "stale_images": sum(n for r, n in snapshot.revisions().items() if r < REVISION),
                "remembered_images": sum(bool(record.meta) for record in snapshot.shelf()),
                **source.settings.to_dict(),
                **source.generation.header.settings,
                **growth(source.generation.header, counts.images),
                **source.keeper.describe(snapshot, source.method),
                "signature_bytes": 4 * snapshot.width,
                "disk_bytes": source.generation.disk_bytes(),
                "format": source.generation.format,
            }

    def export(self, keys: Iterable[str] | None = None) -> Export:
        """The rows of some images, or of all. `add_signatures(*export)` puts them back."""
        with self.store.generation.snapshot() as snapshot:
            if keys is None:
                return export_all(snapshot)
            return export_of(snapshot, edits.named(snapshot, self.path, keys))

    def warmup(self) -> None:
        """Compile or load every kernel now, so that the first search is as fast as the rest."""

        warm(self.source, self.store.writable)

    # Changing

    def sync(
        self,
        *folders: PathLike | Iterable[PathLike],
        meta: PathLike | None = None,
        meta_column: str | None = None,
        prune: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> Report:
        """Follow the image files below `folders`; by default, below all that were given before.

        Metadata outlasts its file, and an absent drive's images stay, unless `prune` is set.
        `meta` is a sheet of columns to attach, and `meta_column` the one that names the files.
        `scheduler` is a Dask cluster's address.
        """
        if meta is None and meta_column is not None:
            raise UsageError("a sheet's column was named, but no sheet. Give --meta (meta=) too.")
        sheet = None if meta is None else Sheet.read(meta, meta_column)
        given = checked_paths("folder", folders)
        when_absent: WhenAbsent = "remove" if checks.flag("prune", prune) else "keep"
        with self.store.locked():
            outdated = self.method.version < methods.method(self.method.name).version
            outdated &= "images_when_learned" not in self.store.generation.header.settings
            if outdated or self.store.generation.format < FORMAT:
                self.compact(reweigh=outdated, progress=progress)
            own = self.store, self.method, self.settings
            report = sync(*own, given, when_absent, progress, workers, scheduler, sheet)
            (self.compact if 2 * report.refreshed > len(self) else self.maintain)(progress=progress)
        return report

    def add(self, key: str, image: ImageInput, meta: Mapping[str, Any] | None = None) -> None:
        """Add an image under a key of your own, replacing any that has it but a synced file."""
        key, fields, method = checks.text("key", key), checked_meta(meta), self.method
        signatures, boxes = rows_of(method, self.settings, image)
        self._add(method, [Entry(key, len(signatures), fields, None, REVISION)], signatures, boxes)

    def add_signatures(
        self,
        keys: Iterable[str],
        signatures: ArrayLike,
        meta: Sequence[Mapping[str, Any] | None] | None = None,
        boxes: ArrayLike | None = None,
    ) -> None:
        """Add a row a key, in one commit. Rows with the same key are places in one image."""
        method = self.method
        self._add(method, *gather(keys, method.checked(signatures), meta, boxes))

    def _add(
        self, method: Method, entries: list[Entry], signatures: Floats, boxes: NDArray[Any] | None
    ) -> None:
        with self._changing() as writer, self.store.generation.snapshot() as snapshot:
            if self.method is not method:  # a compaction meanwhile may have changed the weights
                signatures = self.method.reweigh(signatures)
            edits.add(snapshot, writer, entries, signatures, boxes)

    def set_meta(self, key: str, meta: Mapping[str, Any]) -> None:
        """Replace an image's metadata. Nothing is recomputed."""
        key, fields = checks.text("key", key), checked_meta(meta)
        with self._writing(), self.store.write() as writer:
            (record,) = edits.named(writer, self.path, key)
            writer.update(record, replace(record, meta=fields))

    def remove(self, *keys: str | Iterable[str]) -> int:
        """Remove images, and say how many. If one of the keys is unknown, none is removed.

        The key of a file that is gone has its remembered metadata forgotten.
        """
        names = [name for some in keys for name in checks.texts("key", some)]
        with self._changing() as writer:
            return edits.remove(writer, self.path, names)

    def compact(
        self, *, recall: float | None = None, reweigh: bool = False, progress: Progress = silent
    ) -> None:
        """Give back the space of removed images, beside any readers.

        The rewritten index may take a new `recall` target, or this release's weights.
        """
        reweigh = checks.flag("reweigh", reweigh)
        with self.store.locked():
            settings = self.settings if recall is None else replace(self.settings, recall=recall)
            method = methods.method(settings.method) if reweigh else self.method
            convert = method.reweigh if reweigh else None
            header = header_for(
                settings, method, {} if reweigh else self.store.generation.header.settings
            )
            compact(self.store, lambda new: Local(new).renew(progress), header, convert)

    def learn(
        self,
        label: str | None = None,
        *,
        by_folder: bool = False,
        reset: bool = False,
        weights_of: Method | None = None,
        also: Index | Iterable[Index] = (),
        progress: Progress = silent,
    ) -> Learned:
        """Fit the distance to the collection, and to any labels in the field `label`.

        The indexes in `also` are learned from too, and get the same metric. `reset` goes back to
        the package's weights, and `weights_of` takes those of another index's `method`.
        """
        indexes = [self, *checks.several(also)]
        if not all(isinstance(index, Index) for index in indexes):
            raise UsageError(f"also {also!r:.80}: give indexes that are open for writing")
        stores = [index.store for index in indexes]
        return learn(stores, label, by_folder, reset, weights_of, progress)

    def merge(
        self,
        *others: PathLike | Iterable[PathLike],
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> int:
        """Copy in the images of indexes built with the same options. Returns how many."""
        sources = [Store(path) for path in checked_paths("index", others)]
        with self._writing(progress):
            copied = merge(self.store, sources, checks.flag("overwrite", overwrite), progress)
            self.maintain(progress)
        return copied

    def check(self, progress: Progress = silent) -> dict[str, Any]:
        """Verify all that is stored, or raise an error that names the first fault."""

        counts = check(generation := self.store.generation, progress)
        facts = {"images": counts.images, "signatures": counts.live_rows}
        return {**facts, "shortlist": shortlist_state(generation)}

    def publish(
        self,
        path: PathLike,
        *,
        writable: bool = False,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> None:
        """Make a verified copy, beside any readers and writers. It is frozen unless `writable`.

        A copy of another index is replaced only with `overwrite`.
        """
        frozen, insist = not checks.flag("writable", writable), checks.flag("overwrite", overwrite)
        publish(self.store, checked_path("path", path), frozen, progress, insist)

    def maintain(self, progress: Progress = silent) -> None:
        """Bring the shortlist up to date, if it is due. Every change does this by itself."""
        with self.store.locked():
            if not self._bulks:
                self.source.renew(progress)

    @contextmanager
    def bulk(self, progress: Progress = silent) -> Iterator[None]:
        """Be the only writer for many changes, and train the shortlist once, at their end.

        Other threads may make changes through this same object meanwhile.
        """
        with self.store.reserved():
            with self._writing(progress):
                self._bulks += 1
            try:
                yield
            finally:
                with self.store.locked():
                    self._bulks -= 1
            self.maintain(progress)

    @contextmanager
    def _writing(self, progress: Progress = silent) -> Iterator[None]:
        """Hold the write lock. The first change to an index of an older format rewrites it."""
        with self.store.locked():
            if self.store.generation.format < FORMAT:
                self.compact(progress=progress)
            yield

    @contextmanager
    def _changing(self) -> Iterator[Writer]:
        with self._writing():
            with self.store.write() as writer:
                yield writer
            self.maintain()
