"""Which rows probably show one surface: a graph of near neighbors, and labels spread along it.

Rows are points whose half squared distance is their divergence.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, diags_array, eye_array

from grainseek.runtime.arrays import Floats, Ids

NO_LABEL = -1

_NEIGHBORS = 12
_ONE_SIDED = 0.03  # the strength of a tie that is not returned, beside 1 / sqrt(rank * rank)
_NEAR, _FADE = 0.35, 0.15  # a tie counts whole up to this distance, and fades over that much more
_FARTHEST = 0.6
_SPREAD = 10  # steps that a label takes along the ties
_BLOCK = 512  # rows whose distances to all others are held at once


class Evidence(NamedTuple):
    ties: csr_array
    members: Floats
    """(rows, classes): how surely each row is of each class."""
    labelled: float
    """The share of the rows whose class was given."""


def divergences(a: Floats, b: Floats) -> Floats:
    """Between rows that correspond."""
    return np.asarray(((a - b) ** 2).sum(axis=-1) / 2)


def all_divergences(a: Floats, b: Floats) -> Floats:
    """From each row of one to each of the other."""
    out = a @ -b.T
    out += (b * b).sum(axis=1) / 2
    out += (a * a).sum(axis=1, keepdims=True) / 2
    return np.asarray(out)


def nearest(points: Floats, count: int = _NEIGHBORS) -> Ids:
    """Each row's nearest others, in order."""
    count, found = min(count, len(points) - 1), []
    for first in range(0, len(points), _BLOCK):
        distances = all_divergences(points[first : first + _BLOCK], points)
        np.fill_diagonal(distances[:, first:], np.inf)
        some = np.argpartition(distances, count - 1)[:, :count]
        found.append(np.take_along_axis(some, np.take_along_axis(distances, some, 1).argsort(), 1))
    return np.concatenate(found)


def close_pairs(points: Floats, neighbors: Ids, labels: Ids) -> float:
    """How many pairs are near, among each other's six nearest, and not labelled apart."""
    ranks = _matrix(neighbors[:, :6], 1)
    i, j = (ranks * ranks.T).tocoo().coords
    near = _nearness(divergences(points[i], points[j]), _NEAR)
    return float(near[_may_match(labels[i], labels[j])].sum() / 2)


def reach(points: Floats, neighbors: Ids) -> float:
    """The distance up to which a tie counts. Small images are noisy, so all theirs are longer."""
    usual = np.median(divergences(points, points[neighbors[:, 0]]))
    return float(np.clip(1.4 * usual, _NEAR, _FARTHEST))


def evidence(neighbors: Ids, stock: Floats, limit: float, labels: Ids) -> Evidence:
    """Two rows are tied more strongly the higher each ranks the other.

    Whatever metric found the neighbors, a tie needs them within `limit` as `stock` points, so
    that a learned metric cannot confirm its own mistakes. Unlike labels are never tied.
    """
    ranks = _matrix(neighbors, np.arange(1, neighbors.shape[1] + 1) ** -0.5)
    graph = (ranks * ranks.T + _ONE_SIDED * (ranks + ranks.T)).tocoo()
    i, j = graph.coords
    graph.data *= _nearness(divergences(stock[i], stock[j]), limit)
    graph.data *= _may_match(labels[i], labels[j])
    ties = graph.tocsr()
    return Evidence(ties, _memberships(ties, labels), float(np.mean(labels != NO_LABEL)))


def averaging(graph: csr_array) -> csr_array:
    """The matrix that gives each row its neighbors' mean. A row with no ties keeps its own."""
    looped = graph + eye_array(graph.shape[0], dtype=np.float32) * 1e-3
    return diags_array(1 / looped.sum(axis=1)) @ looped


def _memberships(graph: csr_array, labels: Ids) -> Floats:
    """Labels spread along the ties, and the one that reaches a row best gains on the others."""
    known = labels != NO_LABEL
    given = (labels[:, None] == np.unique(labels[known])).astype(np.float32)
    spread, step = given, averaging(graph)[~known]
    for _ in range(_SPREAD):
        spread[~known] = step @ spread
    sure = np.minimum(1, 3 * spread.sum(axis=1, keepdims=True))
    return np.asarray(sure * spread**2 / ((spread**2).sum(axis=1, keepdims=True) + 1e-20))


def _matrix(neighbors: Ids, values: ArrayLike) -> csr_array:
    rows, count = neighbors.shape
    data, starts = np.full(neighbors.shape, values, np.float32).ravel(), count * np.arange(rows + 1)
    return csr_array((data, neighbors.flatten(), starts), (rows, rows))


def _may_match(a: Ids, b: Ids) -> NDArray[np.bool_]:
    return np.asarray((a == b) | (np.minimum(a, b) == NO_LABEL))


def _nearness(distances: Floats, limit: float) -> Floats:
    return np.asarray(np.clip((limit + _FADE - distances) / _FADE, 0, 1), np.float32)
