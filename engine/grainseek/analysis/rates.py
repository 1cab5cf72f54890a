"""From each image's ranked neighbors to the figures that the texture literature reports."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.intp]

RATES = (
    *("retrieval_rate", "retrieval_rate_with_query"),
    *("nearest_neighbor_accuracy", "balanced_accuracy"),
)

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
    """Means over the queries, in percent. A query can find c - 1 other images of its class."""

    images: int
    classes: int
    retrieval_rate: float
    """The share of the query's class among its c - 1 nearest other images."""
    retrieval_rate_with_query: float
    """The same among its c nearest images, of which the first is the query itself."""
    nearest_neighbor_accuracy: float
    balanced_accuracy: float
    """The mean of the classes' nearest-neighbor accuracies, so that each class weighs alike."""
    per_class: tuple[ClassScore, ...]
    precision: tuple[float, ...]
    recall: tuple[float, ...]
    """With `precision`, a curve: point i counts the nearest (i + 1) / 16 of c - 1 images."""


def score(
    names: Sequence[str],
    labels: Numbers,
    rankings: Iterable[tuple[int, Numbers]],
    depth: int = 1,
    others: Numbers | None = None,
) -> Scores:
    """Score (image, its nearest other images in order) pairs, holding one pair at a time.

    Image i is of class `names[labels[i]]`, of which it may find `others[i]`: by default, all but
    itself. The curve runs to `depth` times that many hits.
    """
    sizes = np.bincount(labels, minlength=len(names))
    others = sizes[labels] - 1 if others is None else others
    steps = np.arange(1, _POINTS * depth + 1)
    queries, found, with_query = np.zeros((3, len(names)))
    precision, recall = np.zeros((2, len(steps)))
    assigned: list[Counter[str]] = [Counter() for _ in names]
    for image, nearest in rankings:
        own, wanted = labels[image], others[image]
        if not wanted:
            continue
        so_far = np.concatenate([[0], np.cumsum(labels[nearest] == own)])
        asked = np.minimum(-(-steps * wanted // _POINTS), len(nearest))
        right = so_far[asked]
        precision += right / asked
        recall += right / wanted
        queries[own] += 1
        found[own] += right[_POINTS - 1] / wanted
        with_query[own] += (right[_POINTS - 1] + 1) / (wanted + 1)
        assigned[own].update(names[label] for label in labels[nearest[:1]])
    per_class = tuple(
        ClassScore(
            name,
            int(size),
            float(100 * hits / count) if count else None,
            float(100 * row[name] / count) if count else None,
            dict(sorted(row.items())),
        )
        for name, size, count, hits, row in zip(names, sizes, queries, found, assigned, strict=True)
    )
    percent, accuracies = 100 / int(queries.sum()), (c.nearest_neighbor_accuracy for c in per_class)
    return Scores(
        len(labels),
        len(names),
        float(percent * found.sum()),
        float(percent * with_query.sum()),
        percent * sum(row[name] for name, row in zip(names, assigned, strict=True)),
        fmean(accuracy for accuracy in accuracies if accuracy is not None),
        per_class,
        tuple((percent * precision).tolist()),
        tuple((percent * recall).tolist()),
    )
