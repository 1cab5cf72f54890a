"""Label an image by a vote of its nearest neighbors in an index."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

from grainseek.errors import UsageError
from grainseek.images import ImageInput
from grainseek.index import Index
from grainseek.search.options import Hit, Options, Selection
from grainseek.search.queries import from_images
from grainseek_store.columns import value_text


@dataclass(frozen=True)
class Vote:
    label: str
    neighbors: int
    share: float
    """From 0 to 1. A neighbor weighs 1 / distance**2, so a large class cannot outvote a match."""


@dataclass(frozen=True)
class Classification:
    label: str | None
    """None if no labelled image passes the filters and `min_score`."""
    votes: tuple[Vote, ...]
    """The winner first."""
    neighbors: tuple[Hit, ...]


def classify(
    index: Index,
    image: ImageInput,
    k: int = 5,
    *,
    label: str | None = None,
    region: Sequence[int] | None = None,
    any_rotation: bool = False,
    any_scale: bool = False,
    **selection: Unpack[Selection],
) -> Classification:
    """The vote of the k nearest images that have a label.

    An image's label is its value for the metadata key `label`, or else the name of its folder.
    """
    searcher, options = index.searcher, Options(k, **selection)
    poses = any_rotation, any_scale
    query = from_images(searcher.method, searcher.settings, image, region, (), (), *poses)
    with searcher.generation.snapshot() as snapshot:
        while True:
            hits = searcher.search(snapshot, query, options)
            voters = [(name, hit) for hit in hits if (name := label_of(hit, label))][:k]
            if len(voters) == k or len(hits) < options.k:
                break
            options = replace(options, k=8 * options.k)
        if not voters and len(hits) >= snapshot.counts.images > 0:
            lack = "lies in a folder" if label is None else f"has the metadata key {label!r}"
            raise UsageError(f"{index.path}: no image {lack}. Give the key that holds the labels.")
    votes = _count(voters)
    return Classification(votes[0].label if votes else None, votes, tuple(h for _, h in voters))


def label_of(hit: Hit, label: str | None) -> str:
    """Empty if the image has none."""
    if label is None:
        return os.path.basename(os.path.dirname(hit.key))
    return "" if hit.meta.get(label) is None else value_text(hit.meta[label])


def _count(voters: Sequence[tuple[str, Hit]]) -> tuple[Vote, ...]:
    weights: dict[str, list[float]] = {}
    for name, hit in voters:
        weights.setdefault(name, []).append(max(hit.distance, 1e-9) ** -2)
    total = sum(map(sum, weights.values()))
    votes = (Vote(name, len(own), sum(own) / total) for name, own in weights.items())
    return tuple(sorted(votes, key=lambda vote: -vote.share))
