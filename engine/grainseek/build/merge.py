"""Copying the images of some indexes into another, without recomputing."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from grainseek.build.entries import Rows, same_rows
from grainseek.build.report import Report
from grainseek.build.sheets.attaching import attach
from grainseek.errors import GrainseekError, UsageError
from grainseek.runtime.progress import Progress
from grainseek.settings import Settings, method_of
from grainseek_store.compaction import Convert, copy_images
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Store


class _Part(NamedTuple):
    """An index, with the way from its weights to the target's."""

    snapshot: Snapshot
    convert: Convert | None = None

    @property
    def folder(self) -> Path:
        return self.snapshot.database.path.parent

    def rows_of(self, record: Record) -> Rows:
        signatures, boxes = self.snapshot.rows_of([record])
        return self.convert(signatures) if self.convert else signatures, boxes


def check_alike(stores: Sequence[Store]) -> None:
    """Signatures can be compared only if they were made in the same way, weights apart."""
    first = _options(stores[0])
    for store in stores[1:]:
        for name, other in _options(store).items():
            if name != "recall" and other != first[name]:
                raise UsageError(
                    f"{store.folder}: its {name.replace('_', ' ')} is {other}, but that of "
                    f"{stores[0].folder} is {first[name]}. Build them with the same options."
                )


def _options(store: Store) -> dict[str, Any]:
    return Settings.from_dict(store.generation.header.settings).to_dict()


def merge(target: Store, sources: Sequence[Store], overwrite: bool, progress: Progress) -> int:
    """Returns how many images were copied. The caller holds the target's write lock."""
    check_alike([target, *sources])
    if any(source.folder.samefile(target.folder) for source in sources):
        raise UsageError(f"{target.folder}: cannot be merged into itself")
    header = target.generation.header
    reweigh = method_of(header, target.folder).reweigh
    with ExitStack() as stack:
        parts = []
        for source in sources:
            generation = source.generation
            method_of(generation.header, source.folder)  # refuses a later release's
            convert = None if generation.header.weights == header.weights else reweigh
            parts.append(_Part(stack.enter_context(generation.snapshot()), convert))
        if not overwrite:
            with target.generation.snapshot() as own:
                _check_clashes([_Part(own), *parts])
        total, done, copied = sum(part.snapshot.counts.images for part in parts), 0, 0

        def wanted(source: _Part) -> Iterator[Record]:
            nonlocal done, copied
            records = source.snapshot.records()
            while some := [record for _, record in zip(range(1000), records, strict=False)]:
                with target.generation.snapshot() as own:
                    kept = [new for record in some if (new := _to_copy(own, source, record))]
                copied += len(kept)
                progress("Merging", done := done + len(some), total)
                yield from kept

        for part in parts:
            copy_images(part.snapshot, target.generation, part.convert, wanted(part))
    _reunite(target)
    attach(target, None, Report())  # rows of a sheet that waited for these files
    return copied


def _to_copy(own: Snapshot, source: _Part, record: Record) -> Record | None:
    """None for an image that is there already, so that a rerun goes on from where it stopped."""
    there = own.find(record.key)
    if there is None or not _same_image(_Part(own), there, source, record):
        return record
    meta = there.meta | record.meta
    gains = meta != there.meta or record.revision > there.revision
    return replace(record, meta=meta, file=record.file or there.file) if gains else None


def _reunite(store: Store) -> None:
    """A file that was gone from one index may be present in another, without its metadata."""
    with store.generation.snapshot() as snapshot, store.write() as writer:
        for shelved in snapshot.shelved():
            gone, there = shelved.record, writer.find(shelved.record.key)
            if not (there and there.file and gone.file):
                continue
            if shelved.waiting or there.file.content == gone.file.content:
                writer.update(there, replace(there, meta=gone.meta | there.meta))
                writer.forget(shelved)


def _same_image(a: _Part, one: Record, b: _Part, other: Record) -> bool:
    if one.file and other.file:
        # Other rules for reading may find other tiles.
        as_many = one.count == other.count or one.revision != other.revision
        return one.file.content == other.file.content and as_many
    return same_rows(a.rows_of(one), b.rows_of(other))


def _check_clashes(parts: Sequence[_Part]) -> None:
    for i, later in enumerate(parts):
        others = [part for part in parts[:i] if part.snapshot.counts.images]
        for record in later.snapshot.records() if others else ():
            for earlier in others:
                if (old := earlier.snapshot.find(record.key)) and not (
                    _same_image(earlier, old, later, record)
                    and old.meta | record.meta == record.meta | old.meta
                ):
                    raise GrainseekError(
                        f"{record.key}: differs between {earlier.folder} and "
                        f"{later.folder}; nothing was merged. Remove it from one, "
                        "or give --overwrite to keep the later."
                    )
