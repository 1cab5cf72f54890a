"""The space that FAISS works in: a method's embedding, cut down to its main directions."""

from dataclasses import dataclass

import numpy as np

from grainseek.families.block import Floats
from grainseek.methods.base import Method

_DIMENSIONS = (16, 32, 48, 64, 96, 128)
_KEPT = 0.8  # of the squared distance from a typical row to its neighbor
_STEP = 1024  # rows embedded at once, so that the temporaries stay in cache


@dataclass(frozen=True, eq=False)
class Space:
    reference: Floats
    """The signature around which the embedding is most faithful."""
    center: Floats
    axes: Floats

    def points(self, method: Method, signatures: Floats) -> Floats:
        if len(signatures) > _STEP:
            parts = np.array_split(signatures, -(-len(signatures) // _STEP))
            return np.concatenate([self.points(method, part) for part in parts])
        return (method.metric.embed(signatures, self.reference) - self.center) @ self.axes


def learn_space(method: Method, sample: Floats, rng: np.random.Generator) -> Space:
    """Principal components, as many as it takes to tell neighbors apart."""
    reference = np.median(sample, axis=0)
    points = method.metric.embed(sample, reference)
    center = np.median(points, axis=0)
    points -= center
    # A few far-off rows, such as blank images, must not choose the directions.
    lengths = np.linalg.norm(points, axis=1, keepdims=True) + 1e-20
    tamed = points * np.minimum(1, np.quantile(lengths, 0.9) / lengths)
    axes = np.linalg.eigh((tamed.T @ tamed).astype(np.float64))[1][:, ::-1].astype(np.float32)

    probes, others = points[:256], points[256:]
    nearest = (lengths[256:, 0] ** 2 - 2 * probes @ others.T).argmin(axis=1)
    energy = np.cumsum(((probes - others[nearest]) @ axes) ** 2, axis=1)
    share = np.mean((energy + 1e-20) / (energy[:, -1:] + 1e-20), axis=0)
    size = next((n for n in _DIMENSIONS if share[:n][-1] >= _KEPT), _DIMENSIONS[-1])
    # A random rotation evens out the variance, since every dimension gets the same four bits.
    turn = np.linalg.qr(rng.normal(size=(size, size)))[0].astype(np.float32)
    return Space(reference, center, axes[:, :size] @ turn[: len(axes)])
