"""An index's rows as plain lists and arrays."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Floats
from grainseek_store.bundle import bundles
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot


class Export(NamedTuple):
    """One entry a row, in the order of `add_signatures`' arguments."""

    keys: list[str]
    signatures: Floats
    meta: list[dict[str, Any]]
    boxes: NDArray[np.uint32]


def export_of(snapshot: Snapshot, records: Sequence[Record]) -> Export:
    signatures, boxes = snapshot.rows_of(records)
    owners = [record for record in records for _ in range(record.count)]
    return Export([r.key for r in owners], signatures, [r.meta for r in owners], boxes)


def export_all(snapshot: Snapshot) -> Export:
    keys, metas, ids = [], [], snapshot.live()
    for bundle in bundles(snapshot):
        keys += _by_row(bundle.keys(), bundle.counts)
        metas += _by_row(bundle.metas(), bundle.counts)
    return Export(keys, snapshot.signatures(ids), metas, snapshot.places(ids)[:, 1:])


def _by_row[T](values: list[T], counts: NDArray[np.int64]) -> list[T]:
    if counts.sum() == len(values):
        return values
    return [*chain.from_iterable(map(repeat, values, counts.tolist(), strict=True))]
