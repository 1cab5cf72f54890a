"""The space that FAISS works in: a method's embedding, cut down to its main directions."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grainseek.errors import UsageError
from grainseek.families.block import embed
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Addresses, Floats
from grainseek.runtime.simd import full, load, pointer, store, total
from grainseek.runtime.threads import batched
from grainseek_jit import kernel

# No fewer than 64 are kept, even where rows vary in fewer: a query may differ in any.
_DIMENSIONS = (64, 80, 96, 112, 128)
_KEPT = 0.8  # of the squared distance from a typical row to its neighbor
_STEP = 1024  # rows embedded at once, so that the temporaries stay in cache


class Space(NamedTuple):
    reference: Floats
    """The signature around which the embedding is most faithful."""
    center: Floats
    axes: Floats
    """(embedding, a multiple of 16), orthonormal. What a query may weigh has axes of its own."""

    def points(self, method: Method, signatures: Floats) -> Floats:
        table, signatures = method.metric.embedding_table, np.ascontiguousarray(signatures)
        return np.concatenate([place(table, some, self)[0] for some in batched(signatures, _STEP)])

    def weights(self, method: Method, asked: Method, only_known: bool) -> Floats:
        """By axis, how many times it counts for `asked`. With `only_known`, none is optional."""
        gains = _gains(method, asked, self.reference) * ~(method.metric.optional & only_known)
        return np.asarray(gains @ self.axes**2, np.float32)


@kernel
def place(table: Addresses, signatures: Floats, space: Space) -> tuple[Floats, Floats]:
    """The signatures' points, and their squared distances from the space.

    A matrix library would start threads of its own, and round a row by the company it keeps.
    """
    embedded, (width, size) = embed(table, signatures, space.reference), space.axes.shape
    points, beyond = (
        np.empty((len(embedded), size), np.float32),
        np.empty(len(embedded), np.float32),
    )
    for n in range(len(embedded)):
        rest = 0.0
        for i in range(width):
            embedded[n, i] -= space.center[i]
            rest += embedded[n, i] ** 2
        for j in range(0, size, 16):
            even = odd = full(0.0, 16)  # two sums, so that neither waits for its last term
            for i in range(width):
                even, odd = odd, even + load(pointer(space.axes), i * size + j, 16) * embedded[n, i]
            store(pointer(points), n * size + j, even + odd)
            rest -= total((even + odd) * (even + odd))
        beyond[n] = max(rest, 0.0)
    return points, beyond


def _gains(method: Method, asked: Method, reference: Floats) -> Floats:
    """By dimension of the embedding, how many times as much it counts for `asked`."""
    probes = reference + np.array([[1], [2]], np.float32)
    usual, now = ((m.metric.embed(probes, reference) ** 2).sum(axis=0) for m in (method, asked))
    return np.asarray(np.divide(now, usual, out=np.ones_like(now), where=usual > 0))


def _traits(method: Method, reference: Floats) -> NDArray[np.bool_]:
    """The dimensions of the embedding whose weight depends on the query."""
    traits = method.metric.optional
    for emphasis in ((0, 1), (1, 0)):
        with suppress(UsageError):  # the method cannot weigh that
            traits |= _gains(method, method.weighted(*emphasis), reference) == 0
    return traits


def learn_space(method: Method, sample: Floats) -> Space:
    """The traits, then principal components of the rest: as many as tell neighbors apart."""
    reference = np.median(sample, axis=0)
    embedded, traits = method.metric.embed(sample, reference), _traits(method, reference)
    center = np.median(embedded, axis=0)
    points = (embedded - center)[:, ~traits]
    # A few far-off rows, such as blank images, must not choose the directions.
    lengths = np.linalg.norm(points, axis=1, keepdims=True) + 1e-20
    tamed = points * np.minimum(1, np.quantile(lengths, 0.9) / lengths)
    main = np.linalg.eigh((tamed.T @ tamed).astype(np.float64))[1][:, ::-1].astype(np.float32)

    probes, others = points[:256], points[256:]
    nearest = (lengths[256:, 0] ** 2 - 2 * probes @ others.T).argmin(axis=1)
    energy = np.cumsum(((probes - others[nearest]) @ main) ** 2, axis=1)
    share = np.mean((energy + 1e-20) / (energy[:, -1:] + 1e-20), axis=0)
    needed = traits.sum() + np.count_nonzero(share < _KEPT) + 1
    size = next((n for n in _DIMENSIONS if n >= needed), _DIMENSIONS[-1])
    size = min(size, -(-len(center) // 16) * 16)
    own = np.eye(len(center), dtype=np.float32)
    axes = np.hstack([own[:, traits], own[:, ~traits] @ main, np.zeros((len(own), 16), np.float32)])
    return Space(reference, center, np.ascontiguousarray(axes[:, :size]))
