"""Label an image by a vote of its nearest neighbors in an index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from grainseek.analysis.given import opened
from grainseek.errors import UsageError
from grainseek.images import ImageInput
from grainseek.index import PathLike
from grainseek.metadata.labels import label_of
from grainseek.query import checks, select
from grainseek.query.hit import Hit
from grainseek.query.request import Options, Request
from grainseek.query.resolve import resolve
from grainseek.query.view import View
from grainseek.search.searchable import Searchable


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
    index: Searchable | PathLike,
    image: ImageInput,
    k: int = 5,
    *,
    label: str | None = None,
    **options: Unpack[Options],
) -> Classification:
    """The vote of the k nearest images that have a label.

    An image's label is its value for the metadata key `label`, or else the name of its folder.
    """
    request = Request(sample=image, k=k, **options)
    if isinstance(index, Searchable):
        return classified(index, request, label)
    with opened(index) as own:
        return classified(own, request, label)


def classified(index: Searchable, request: Request, label: str | None) -> Classification:
    label = None if label is None else checks.text("label", label)
    voters, hits = index.source.read(_voters, request, label)
    if not voters and hits >= len(index) > 0:
        lack = "lies in a folder" if label is None else f"has the metadata key {label!r}"
        raise UsageError(f"no image in the index {lack}. Give the key that holds the labels.")
    votes = count_votes(voters)
    return Classification(votes[0].label if votes else None, votes, tuple(h for _, h in voters))


def _voters(view: View, request: Request, label: str | None) -> tuple[list[tuple[str, Hit]], int]:
    """The nearest hits that have a label, and how many hits were looked through for them."""
    queries, k = resolve(view, request), request.k
    while True:
        (hits,) = select.hits_of(view, queries, request)
        voters = [(name, hit) for hit in hits if (name := label_of(hit.key, hit.meta, label))][:k]
        if len(voters) == k or len(hits) < request.k:
            return voters, len(hits)
        request = request.but(k=8 * request.k)


def count_votes(voters: Sequence[tuple[str, Hit]]) -> tuple[Vote, ...]:
    weights: dict[str, list[float]] = {}
    for name, hit in voters:
        weights.setdefault(name, []).append(max(hit.distance, 1e-9) ** -2)
    total = sum(map(sum, weights.values()))
    votes = (Vote(name, len(own), sum(own) / total) for name, own in weights.items())
    return tuple(sorted(votes, key=lambda vote: -vote.share))
