"""From a distance to a score between 0 and 1.

Under `color` and `gray` it says how likely a hit is the same surface, in any index. The papers'
distances have no such scale, so their score is calibrated on the index's own.
"""

import math
from dataclasses import dataclass

import numpy as np

from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats, Ids
from grainseek.settings import Settings
from grainseek_store.snapshot import Snapshot

SAMPLE = 256
_PROBES = 48

_SLOPE = 4  # half the distance makes the same surface 16 times as likely
_STEADY_TILE, _TILE_POWER = 128, 0.75  # smaller tiles' fits are noisier, and so farther apart


@dataclass(frozen=True)
class Scale:
    """A log-logistic curve, which is 1/2 at `middle`."""

    middle: float = 1.0
    slope: float = 1.0

    def score(self, distance: float) -> float:
        return 1 / (1 + math.pow(distance / self.middle, self.slope))


def sample(snapshot: Snapshot, size: int = SAMPLE) -> Ids:
    """Live rows spread over the index, and mostly the same ones from one commit to the next."""
    rows, live = snapshot.counts.rows, snapshot.counts.live_rows
    span = 1 << rows.bit_length()
    tries = min(span, 2 * size * span // max(live, 1))
    ids = np.arange(tries) * (int(span * 0.6180339887) | 1) % span  # visits no id twice
    ids = ids[ids < rows]
    return (ids if snapshot.alive is None else ids[snapshot.alive[ids]])[:size]


def calibrate(method: Method, settings: Settings, signatures: Floats) -> Scale:
    """The method's own scale, if it has one. Otherwise 0.9 at the median distance to a nearest
    neighbor in the sample, and 0.1 at that of any pair."""
    if method.same_surface:
        tile = _STEADY_TILE if settings.whole else min(settings.tile or math.inf, _STEADY_TILE)
        return Scale(method.same_surface * (_STEADY_TILE / tile) ** _TILE_POWER, _SLOPE)
    rows = method.distances(signatures[:_PROBES], signatures)
    apart = [row[row > 0] for row in rows if row.any()]  # copies say nothing about scale
    if not apart:
        return Scale()
    far = _median(np.concatenate(apart))
    near = min(_median(np.array([row.min() for row in apart])), far / 4)
    return Scale(math.sqrt(near * far), math.log(81) / math.log(far / near))


def _median(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
