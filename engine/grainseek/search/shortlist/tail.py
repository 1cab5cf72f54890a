"""The rows added since a shortlist was saved. They have no codes, so they are ranked exactly."""

from typing import NamedTuple

import numpy as np

from grainseek.runtime.arrays import Ids


class Tail(NamedTuple):
    """Sorted by cell. After the last cell's come those that every search must rank."""

    ids: Ids
    starts: Ids

    @classmethod
    def of(cls, first: int, cells: Ids, every: int) -> Tail:
        """From the cell of each row from `first` on, which is `every` where none fits."""
        order = np.argsort(cells.astype(np.min_scalar_type(every)), kind="stable")
        return cls(order + first, np.searchsorted(cells[order], np.arange(every + 2)))

    @property
    def strays(self) -> int:
        return int(self.starts[-1] - self.starts[-2])
