"""Which of the nearest rows to show, so that one image, place or product appears once."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from grainseek.runtime.arrays import Ids
from grainseek_store.records import Meta
from grainseek_store.snapshot import Snapshot

PLACE = object()  # a grouping by boxes that do not overlap


def distinct(snapshot: Snapshot, ids: Ids, by: object, most: int) -> slice | list[int]:
    """The positions of the first rows that each start a group."""
    if by == "none" or (by == "image" and snapshot.counts.images == snapshot.counts.live_rows):
        return slice(min(most, len(ids)))
    places = snapshot.places(ids).tolist()
    starts = _apart(places) if by is PLACE else _new_values(snapshot, places, str(by))
    return list(islice(starts, min(most, len(ids))))


def _new_values(snapshot: Snapshot, places: Sequence[Sequence[int]], by: str) -> Iterator[int]:
    images: set[int] = set()
    values: set[str] = set()
    for position, (image, *_) in enumerate(places):
        if image in images:
            continue
        images.add(image)
        if by != "image" and (text := group_of(snapshot.record(image).meta, by)):
            if text in values:
                continue
            values.add(text)
        yield position


def group_of(meta: Meta, field: str) -> str | None:
    """None for an image without the field, which is a group of its own."""
    value = meta.get(field)
    return None if value is None or value == "" else json.dumps(value, sort_keys=True)


def _apart(places: Sequence[Sequence[int]]) -> Iterator[int]:
    shown, count = np.empty((4, len(places)), np.int64), 0
    for position, (_, x, y, w, h) in enumerate(places):
        left, top, right, bottom = shown[:, :count]
        if not ((left < x + w) & (x < right) & (top < y + h) & (y < bottom)).any():
            shown[:, count] = x, y, x + w, y + h
            count += 1
            yield position
