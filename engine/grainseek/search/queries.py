"""Making a query from examples: images, or rows that the index already has."""

from collections.abc import Sequence

import numpy as np

from grainseek.errors import UsageError
from grainseek.images import ImageInput
from grainseek.methods.base import Method
from grainseek.query.poses import Variants, variants
from grainseek.runtime.arrays import Floats
from grainseek.search.searcher import Query
from grainseek.settings import Settings
from grainseek_store.records import Record
from grainseek_store.snapshot import Snapshot

_MOST_TILES = 16  # that stand for a tiled image, evenly spread


def from_images(
    method: Method,
    settings: Settings,
    image: ImageInput,
    region: Sequence[int] | None = None,
    like: Sequence[ImageInput] = (),
    unlike: Sequence[ImageInput] = (),
    any_rotation: bool = False,
    any_scale: bool = False,
) -> Query:
    """`region` is a part of `image`; the other examples count whole."""
    if not all(isinstance(examples, list | tuple) for examples in (like, unlike)):
        raise UsageError("like and unlike are lists of images")

    def posed(source: ImageInput, part: Sequence[int] | None = None) -> Variants:
        flags = {"any_rotation": any_rotation, "any_scale": any_scale}
        return variants(
            method,
            source,
            settings.reading,
            region=part,
            tile=settings.tile,
            level=settings.level,
            **flags,
        )

    liked = [posed(image, region), *map(posed, like)]
    return Query(
        np.concatenate([one.signatures for one in liked]),
        tuple(pose for one in liked for pose in one.poses),
        np.concatenate([posed(source).signatures for source in unlike]) if unlike else None,
    )


def from_records(snapshot: Snapshot, like: Sequence[Record], unlike: Sequence[Record]) -> Query:
    def signatures(records: Sequence[Record]) -> Floats:
        steps = [range(r.first, r.first + r.count, -(-r.count // _MOST_TILES)) for r in records]
        return snapshot.signatures(np.array([row for rows in steps for row in rows]))

    return Query(signatures(like), unlike=signatures(unlike) if unlike else None)
