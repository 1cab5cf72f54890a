"""Fisher's discriminants, for classes that only a graph and some labels hint at."""

import numpy as np
import scipy.linalg

from grainseek.learning.graph import Evidence, averaging
from grainseek.runtime.arrays import Floats

_SMOOTHING = 5  # steps
_RIDGE = 0.06
_TOTAL = 0.1  # of the total scatter joins that between classes, for differences that none explains
_TAPER = 16  # axes, over which their weight falls by e


def discriminant(features: Floats, evidence: Evidence, count: int) -> tuple[Floats, Floats]:
    """Axes (features, count) and an origin, which take a typical row to a point of length 1.

    Each row is split into where its surface lies and how it strays from there. The first is its
    class's mean as far as its class is known, and otherwise its neighborhood's.
    """
    graph, members = evidence.ties, evidence.members
    mean, deviation = features.mean(axis=0), np.sqrt(features.var(axis=0) + 1e-4)
    standard = (features - mean) / deviation
    # The points will be scaled onto a sphere, so odd rows get no more say than the others.
    x = standard / (np.linalg.norm(standard, axis=1, keepdims=True) + 1e-6)
    x *= np.float32(x.shape[1] ** 0.5)

    surfaces, step = x, averaging(graph)
    for _ in range(_SMOOTHING):
        surfaces = (surfaces + step @ surfaces) / 2
    known = members.sum(axis=1, keepdims=True)
    centers = members.T @ x / members.sum(axis=0)[:, None]
    surfaces = members @ centers + (1 - known) * surfaces

    degrees, strays = graph.sum(axis=1), x - surfaces
    across_ties = x.T @ (degrees[:, None] * x - graph @ x) / (degrees.sum() + 1e-6)
    doubt = 1 - 0.85 * evidence.labelled  # labels vouch for more axes, and need fewer safeguards
    within = (
        0.8 * doubt * across_ties
        + (1 - 0.8 * doubt) * _scatter(strays)
        + _RIDGE * np.eye(x.shape[1])
    )
    between = _scatter(surfaces) + _TOTAL * doubt * _scatter(x)
    ratios, axes = (a[..., ::-1][..., :count] for a in scipy.linalg.eigh(between, within))

    # Left as they are, the few best axes would outvote all others.
    ratios = np.maximum(ratios, 0)
    axes = axes * ratios**0.7 / (1 + ratios) * np.exp(-np.arange(len(ratios)) * doubt / _TAPER)
    length = np.median(np.linalg.norm(standard @ axes, axis=1)) + 1e-6
    axes = (axes / deviation[:, None] / length).astype(np.float32)
    return axes, mean @ axes


def _scatter(rows: Floats) -> Floats:
    return rows.T @ rows / np.float32(len(rows))
