"""The package's weights, with a learned sphere beside those of pattern and those of color.

Each is learned from its own fitted numbers and lands in its own coordinates, so a query can still
weigh color. A signature keeps its width, and the distance its blocks.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from grainseek.learning.fisher import discriminant
from grainseek.learning.graph import Evidence
from grainseek.methods import color, color_fits
from grainseek.methods.color import COORDINATES, WHITENED, Weighing
from grainseek.methods.color_fits import COLUMNS
from grainseek.runtime.arrays import Floats, Ids


@dataclass(frozen=True)
class _Sphere:
    axes: int
    weight: float
    softness: float
    """0 puts every image at unit length; more keeps some trace of its length."""


_PATTERN, _COLOR = _Sphere(40, 1.0, 0.001), _Sphere(10, 0.35, 0.5)

# The variance, beside the collection's own, of each of the package's coordinates. It keeps room for
# the ways in which a query, or a later image, can differ from all that were learned from.
_UNSEEN = 0.005


def points(weighing: Weighing, signatures: Floats) -> Floats:
    """Points whose half squared distances are the divergences, all but the Weibulls'."""
    if weighing.stale(signatures).any():
        signatures = weighing.signatures(signatures[:, WHITENED:])
    light = signatures[:, WHITENED + COLUMNS["brightness"].start, None]
    return np.hstack([signatures[:, :COORDINATES], light * np.sqrt(weighing.brightness)])


def extended(stock: Weighing, signatures: Floats, evidence: Evidence, share: float) -> Weighing:
    """Weights in which what is learned from some of `stock`'s signatures makes up `share`."""
    assert stock.colors_from is not None
    fitted = signatures[:, WHITENED:]
    features, (first_group, patterns) = color.features(fitted), stock.colors_from.astype(int)
    is_pattern = stock.groups < first_group

    def block(
        sphere: _Sphere, used: Ids, old: Ids, coordinates: slice, radii: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The axes, origin, groups and mix of the old spheres and a new one."""
        found, origin = discriminant(features[:, used], evidence, sphere.axes)
        axes = np.zeros((features.shape[1], sphere.axes + 1), np.float32)
        axes[used, :-1], origin = found, np.append(origin, np.float32(sphere.softness**0.5))
        new = features @ axes - origin
        new *= radii / np.linalg.norm(new, axis=1, keepdims=True)

        part = share * float(radii.mean())  # gray images say nothing about color
        kept, gain = math.sqrt(1 - part), math.sqrt(2 * sphere.weight * part)
        both = np.hstack([kept * signatures[:, coordinates], gain * new])
        width = coordinates.stop - coordinates.start
        spread = both.T @ both / len(both) + np.diag(_UNSEEN * (np.arange(both.shape[1]) < width))
        leading = np.linalg.eigh(spread)[1][:, ::-1][:, :width]
        return (
            np.hstack([stock.axes[:, old], axes]),
            np.append(stock.origin[old], origin),
            np.append(stock.groups[old], np.full(len(origin), stock.groups[old[-1]] + 1)),
            np.vstack(
                [kept * stock.mix[old, coordinates] @ leading[:width], gain * leading[width:]]
            ),
        )

    def used_by(old: Ids) -> Ids:
        return np.flatnonzero(stock.axes[:, old].any(axis=1))

    old, whole = np.flatnonzero(is_pattern), np.ones((len(fitted), 1), np.float32)
    blocks = [block(_PATTERN, used_by(old), old, slice(0, patterns), whole)]
    if fitted.shape[1] == COLUMNS["colors"].stop:
        old, radii = np.flatnonzero(~is_pattern), color_fits.colorfulness(fitted)
        blocks.append(block(_COLOR, used_by(old), old, slice(patterns, COORDINATES), radii))
    axes, origins, groups, mixes = zip(*blocks, strict=True)
    arrays = {
        "axes": np.hstack(axes),
        "origin": np.concatenate(origins),
        "groups": np.concatenate([own + before for before, own in enumerate(groups)]),
        "mix": block_diag(*mixes),
        "weibulls": stock.weibulls * (1 - share),
        "colors_from": [first_group + 1, patterns],
    }
    return replace(stock, **{k: np.ascontiguousarray(v, np.float32) for k, v in arrays.items()})


def scaled(weighing: Weighing, factor: float) -> Weighing:
    """Weights under which every distance is that many times as long."""
    return replace(
        weighing,
        mix=weighing.mix * math.sqrt(factor),
        brightness=weighing.brightness * factor,
        weibulls=weighing.weibulls * factor,
    )


def recolored(weighing: Weighing, weight: float) -> Weighing:
    """Weights under which color counts that many times, and distances are about as long."""
    assert weighing.colors_from is not None
    if weight == 1:
        return weighing
    is_color = np.arange(COORDINATES) >= weighing.colors_from[1]
    gains = np.where(is_color, weight, 1) / (1 + (weight - 1) * is_color.mean())
    return replace(weighing, mix=weighing.mix * np.sqrt(gains, dtype=np.float32))
