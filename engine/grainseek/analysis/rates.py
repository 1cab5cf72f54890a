"""From each image's ranked neighbors to the figures that the texture literature reports."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.intp]

# Precision and recall are taken at this many depths for each class's worth of hits.
_POINTS = 16


@dataclass(frozen=True)
class ClassScore:
    """One class. An image alone in its class is never a query, so that class has no rates."""

    name: str
    images: int
    retrieval_rate: float | None
    nearest_neighbor_accuracy: float | None
    assigned: dict[str, int]
    """Its row of the confusion matrix: how many of its images had each class as nearest."""


@dataclass(frozen=True)
class Scores:
    """Means over the queries, in percent. A query's class has c images."""

    images: int
    classes: int
    retrieval_rate: float
    """The share of the query's class among its c - 1 nearest other images."""
    retrieval_rate_with_query: float
    """The same among its c nearest images, of which the first is the query itself."""
    nearest_neighbor_accuracy: float
    per_class: tuple[ClassScore, ...]
    precision: tuple[float, ...]
    recall: tuple[float, ...]
    """With `precision`, a curve: point i counts the nearest (i + 1) / 16 of c - 1 images."""


def score(
    names: Sequence[str], labels: Numbers, rankings: Iterable[tuple[int, Numbers]], depth: int = 1
) -> Scores:
    """Score (image, its nearest other images in order) pairs, holding one pair at a time.

    Image i is of class `names[labels[i]]`. The curve runs to `depth` times c - 1 hits.
    """
    sizes = np.bincount(labels, minlength=len(names))
    steps = np.arange(1, _POINTS * depth + 1)
    queries, found = np.zeros((2, len(names)), np.int64)
    precision, recall = np.zeros((2, len(steps)))
    assigned: list[Counter[str]] = [Counter() for _ in names]
    for image, nearest in rankings:
        own = labels[image]
        others = sizes[own] - 1
        if not others:
            continue
        so_far = np.concatenate([[0], np.cumsum(labels[nearest] == own)])
        asked = np.minimum(-(-steps * others // _POINTS), len(labels) - 1)
        right = so_far[np.minimum(asked, len(nearest))]
        precision += right / asked
        recall += right / others
        queries[own] += 1
        found[own] += right[_POINTS - 1]
        assigned[own].update(names[label] for label in labels[nearest[:1]])
    per_class = tuple(
        ClassScore(
            name,
            int(size),
            float(100 * hits / (size - 1) / count) if count else None,
            float(100 * row[name] / count) if count else None,
            dict(sorted(row.items())),
        )
        for name, size, count, hits, row in zip(names, sizes, queries, found, assigned, strict=True)
    )
    percent = 100 / int(queries.sum())
    return Scores(
        len(labels),
        len(names),
        float(percent * recall[_POINTS - 1]),
        float(percent * ((found + queries) / sizes).sum()),
        percent * sum(row[name] for name, row in zip(names, assigned, strict=True)),
        per_class,
        tuple((percent * precision).tolist()),
        tuple((percent * recall).tolist()),
    )
