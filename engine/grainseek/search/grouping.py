"""Which of the nearest rows to show, so that one image, place or product appears once."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from grainseek_store.records import Meta
from grainseek_store.rows import Ids
from grainseek_store.snapshot import Snapshot

PLACE = object()  # a grouping by boxes that do not overlap


def distinct(snapshot: Snapshot, ids: Ids, by: object) -> Iterator[int]:
    """The positions of the rows that each start a group."""
    if by == "none" or (by == "image" and snapshot.counts.images == snapshot.counts.live_rows):
        yield from range(len(ids))
        return
    places = snapshot.places(ids).tolist()
    if by is PLACE:
        yield from _apart(places)
    else:
        images: set[int] = set()
        values: set[str] = set()
        for position, (image, *_) in enumerate(places):
            if image in images:
                continue
            images.add(image)
            if by != "image" and (text := group_of(snapshot.record(image).meta, str(by))):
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
