"""Rows with identical signatures. FAISS holds one of each group, or they would fill a shortlist."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from grainseek.runtime.arrays import Floats, Ids
from grainseek.search.scan import best

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

_LEAST = 4  # fewer identical rows than this do no harm


def hashes_of(signatures: Floats) -> Hashes:
    odd = (
        np.random.default_rng(0).integers(2**63, size=signatures.shape[1], dtype=np.uint64) * 2 + 1
    )
    return np.asarray(np.einsum("ij,j->i", signatures.view(np.uint32), odd, dtype=np.uint64))


@dataclass(frozen=True, eq=False)
class Twins:
    """Sorted by hash, then by id. A group's first row is its leader, the one in FAISS."""

    ids: Ids = field(default_factory=lambda: np.empty(0, np.int64))
    hashes: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))

    @cached_property
    def _starts(self) -> Ids:
        return np.unique(self.hashes, return_index=True)[1]

    @cached_property
    def _groups(self) -> dict[int, Ids]:
        return {int(group[0]): group for group in np.split(self.ids, self._starts)[1:]}

    def joined_by(self, ids: Ids, hashes: Hashes) -> tuple[Twins, Ids]:
        """These twins with newer rows among them, and those of the rows that FAISS should hold."""
        every, keys = np.concatenate([self.ids, ids]), np.concatenate([self.hashes, hashes])
        order = np.argsort(keys, kind="stable")
        sizes = np.unique(keys[order], return_counts=True)[1]
        order = order[np.repeat(sizes >= _LEAST, sizes)]
        twins = Twins(every[order], keys[order])
        return twins, ids[~np.isin(ids, np.delete(twins.ids, twins._starts))]

    def stand_in(self, allowed: Mask) -> Mask:
        """The mask for FAISS, in which a leader is allowed if any of its group is."""
        if len(self.ids):
            leads = np.logical_or.reduceat(allowed[self.ids], self._starts)
            allowed = allowed.copy()
            allowed[self.ids[self._starts]] = leads
        return allowed

    def expand(
        self, ids: Ids, distances: Floats, allowed: Mask | None, n: int
    ) -> tuple[Ids, Floats]:
        """The n nearest rows, once each leader has made way for its group's allowed rows."""
        groups = self._groups
        if not groups or groups.keys().isdisjoint(ids.tolist()):
            return ids, distances
        rows = [groups.get(row, ids[i : i + 1]) for i, row in enumerate(ids.tolist())]
        rows = [(some if allowed is None else some[allowed[some]])[:n] for some in rows]
        return best(np.concatenate(rows), np.repeat(distances, [len(some) for some in rows]), n)
