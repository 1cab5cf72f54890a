"""The space that FAISS works in: a method's embedding, cut down to its main directions."""

from dataclasses import dataclass

import numpy as np

from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats
from grainseek.runtime.simd import full, load, pointer, store
from grainseek_jit import kernel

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
        points = np.empty((len(signatures), self.axes.shape[1]), np.float32)
        _project(method.metric.embed(signatures, self.reference), self.center, self.axes, points)
        return points


@kernel
def _project(embedded: Floats, center: Floats, axes: Floats, out: Floats) -> None:
    """(embedded - center) @ axes, for a multiple of 16 axes.

    A matrix library would start threads of its own, and round a row by the company it keeps.
    """
    width, size = axes.shape
    for n in range(len(embedded)):
        for j in range(0, size, 16):
            even = odd = full(0.0, 16)  # two sums, so that neither waits for its last term
            for i in range(width):
                term = load(pointer(axes), i * size + j, 16) * (embedded[n, i] - center[i])
                even, odd = odd, even + term
            store(pointer(out), n * size + j, even + odd)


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
