"""Copying the images of some indexes into another, without recomputing."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from grainseek.errors import GrainseekError, UsageError
from grainseek.runtime.progress import Progress
from grainseek_store.compaction import copy_images
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Store


def check_alike(stores: Sequence[Store]) -> None:
    """Signatures can be compared only if they were made in the same way."""
    first = stores[0].generation.header
    for store in stores[1:]:
        header = store.generation.header
        for name, value in first.settings.items():
            if name != "recall" and (other := header.settings[name]) != value:
                raise UsageError(
                    f"{store.folder}: its {name.replace('_', ' ')} is {other}, but that of "
                    f"{stores[0].folder} is {value}. Build them with the same options."
                )
        if header.weights != first.weights:
            raise UsageError(
                f"{store.folder}: its weights differ from those of {stores[0].folder}. "
                "Run `grainseek compact --reweigh` on both."
            )


def merge(target: Store, sources: Sequence[Store], overwrite: bool, progress: Progress) -> int:
    """Returns how many images were copied. The caller holds the target's write lock."""
    check_alike([target, *sources])
    if any(source.folder.samefile(target.folder) for source in sources):
        raise UsageError(f"{target.folder}: cannot be merged into itself")
    with ExitStack() as stack:
        snapshots = [stack.enter_context(source.generation.snapshot()) for source in sources]
        if not overwrite:
            with target.generation.snapshot() as own:
                _check_clashes([own, *snapshots])
        total, done, copied = sum(snapshot.counts.images for snapshot in snapshots), 0, 0

        def wanted(source: Snapshot) -> Iterator[Record]:
            nonlocal done, copied
            records = source.records()
            while some := [record for _, record in zip(range(1000), records, strict=False)]:
                with target.generation.snapshot() as own:
                    kept = [new for record in some if (new := _to_copy(own, source, record))]
                copied += len(kept)
                progress("Merging", done := done + len(some), total)
                yield from kept

        for snapshot in snapshots:
            copy_images(snapshot, target.generation, records=wanted(snapshot))
    return copied


def _to_copy(own: Snapshot, source: Snapshot, record: Record) -> Record | None:
    """None for an image that is there already, so that a rerun goes on from where it stopped."""
    if (there := own.find(record.key)) is None or not _same_image(own, there, source, record):
        return record
    meta = there.meta | record.meta
    return None if meta == there.meta else replace(record, meta=meta)


def _same_image(a: Snapshot, one: Record, b: Snapshot, other: Record) -> bool:
    if one.file and other.file:
        return (one.file.content, one.count) == (other.file.content, other.count)
    return all(map(np.array_equal, a.rows_of([one]), b.rows_of([other]), strict=False))


def _check_clashes(snapshots: Sequence[Snapshot]) -> None:
    for i, later in enumerate(snapshots):
        others = [snapshot for snapshot in snapshots[:i] if snapshot.counts.images]
        for record in later.records() if others else ():
            for earlier in others:
                if (old := earlier.find(record.key)) and not (
                    _same_image(earlier, old, later, record)
                    and old.meta | record.meta == record.meta | old.meta
                ):
                    raise GrainseekError(
                        f"{record.key}: differs between {earlier.database.path.parent} and "
                        f"{later.database.path.parent}; nothing was merged. Remove it from one, "
                        "or give --overwrite to keep the later."
                    )
