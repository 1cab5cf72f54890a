"""Rewriting an index without its removed rows. LMDB cannot shrink a file in place."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from grainseek_store import layout
from grainseek_store.records import Record, Shelved
from grainseek_store.snapshot import Snapshot
from grainseek_store.store import Generation, Header, Store
from grainseek_store.writer import Entry

Convert = Callable[[NDArray[np.float32]], NDArray[np.float32]]

_BATCH = 20_000  # images a commit


def copy_images(
    source: Snapshot,
    target: Generation,
    convert: Convert | None = None,
    records: Iterator[Record] | None = None,
) -> None:
    """Add the images of a snapshot, by default all, to a generation, in order."""
    with target.snapshot() as before, target.write() as writer:
        writer.set_roots(sorted({*before.roots(), *source.roots()}))
        for note in source.notes():
            writer.put_note(*note)
        for record, waiting in source.shelved():
            if record.meta:
                writer.remember(Shelved(replace(record, first=0, count=0), waiting))
    records = records or source.records()
    while True:
        batch, rows = [], 0
        for record in islice(records, _BATCH):
            batch.append(record)
            if (rows := rows + record.count) >= _BATCH:
                break
        if not batch:
            return
        signatures, boxes = source.rows_of(batch)
        with target.write() as writer:
            entries = [*map(Entry.of, batch)]
            writer.add(entries, convert(signatures) if convert else signatures, boxes)


def compact(
    store: Store,
    prepare: Callable[[Generation], None],
    header: Header | None = None,
    convert: Convert | None = None,
) -> None:
    """Write the next generation, let `prepare` add derived files to it, and switch to it.

    Readers keep the old files open until they next look at the pointer.
    """
    with store.locked():
        old = store.generation
        path = layout.following(old.path)
        try:
            new = Generation.create(path, header or old.header)
            with old.snapshot() as snapshot:
                copy_images(snapshot, new, convert)
            prepare(new)
            layout.point_to(path)
        finally:
            current = layout.current(store.folder)
            for generation in store.folder.glob(f"{layout.GENERATION}*"):
                if generation != current:
                    shutil.rmtree(generation, ignore_errors=True)
