"""`color` and `gray`: the fits of `color_fits`, compared along learned axes.

A signature is 64 whitened coordinates, then the fitted numbers from which they were computed. A
distance reads only the start, in blocks that a query can weigh apart:

    pattern coordinates | color coordinates | stamp | brightness | layer-2 Weibulls | the rest

The stamp stands for the weights. Rows that share it differ by nothing there, and a row with
another is derived again. The weights of version 1 mix color into all 64, and leave no stamp.
"""

import zlib
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from grainseek.errors import GrainseekError, UsageError
from grainseek.families.block import Metric
from grainseek.families.normal import if_known, whitened
from grainseek.families.weibull import weibulls
from grainseek.methods import color_fits
from grainseek.methods.base import Method, Weights
from grainseek.methods.color_fits import COLUMNS
from grainseek.runtime.arrays import Floats
from grainseek_jit import kernel

VERSION = 2
AREA = 256 * 256
WHITENED = 64
COORDINATES = WHITENED - 1  # the last place is the stamp's

# The distance at which two images are as likely to show one surface as not
SAME_SURFACE = frozendict(color=0.26, gray=0.17)

# A crop of an image that was shrunk looks too large, and a smaller copy too small.
ZOOMS = (1.0, 0.5, 0.5**0.5, 2**0.5, 2.0)


def features(fitted: Floats) -> Floats:
    """How unevenly layer 1 is spread over directions, whichever they are; then `fitted`."""
    a, b, c, d = fitted[:, COLUMNS["layer 1"]].reshape(-1, 8, 4).transpose(2, 0, 1)
    uneven = np.concatenate([(a - c) ** 2 + (b - d) ** 2, (a - b + c - d) ** 2], axis=1)
    return np.concatenate([np.log(uneven + 0.04) / 2, fitted], axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Weighing:
    """The weights, and the signatures and distances that they give."""

    axes: Floats
    """(features, n), and `origin` (n,): the projection."""
    origin: Floats
    groups: Floats
    """(n,), rising: each axis's group. A group's point is scaled onto a sphere."""
    mix: Floats
    """(n, coordinates): from the spheres to a signature."""
    brightness: Floats
    weibulls: Floats
    colors_from: Floats | None = None
    """The first group and the first coordinate that hold color. Version 1 has none."""

    @property
    def weights(self) -> dict[str, Floats]:
        """As `build` takes them."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @cached_property
    def stamp(self) -> np.float32:
        """A hash between 4 and 8, where no coordinate lies. NaN, for version 1, equals none."""
        if self.colors_from is None:
            return np.float32("nan")
        digest = zlib.crc32(b"".join(a.tobytes() for a in (self.axes, self.origin, self.mix)))
        return np.float32(4 + digest % 2**23 / 2**21)

    def signatures(self, fitted: Floats) -> Floats:
        """A gray image lies at the center of the colors' spheres, equally far from every color,
        so that pattern alone ranks colored images for it."""
        radii = np.ones((len(fitted), int(self.groups[-1]) + 1), np.float32)
        if fitted.shape[1] == COLUMNS["colors"].stop:
            first = -1 if self.colors_from is None else int(self.colors_from[0])
            radii[:, first:] = color_fits.colorfulness(fitted)
        points = _whiten(features(fitted), radii, self.axes, self.origin, self.groups, self.mix)
        points[:, self.mix.shape[1] :] = self.stamp
        return np.concatenate([points, fitted], axis=1)

    def stale(self, signatures: Floats) -> NDArray[np.bool_]:
        return np.asarray(signatures[:, COORDINATES] != self.stamp)

    def metric(self, color: float = 1.0, lightness: float = 1.0) -> Metric:
        if color == 1:
            normals = [whitened(WHITENED)]
        elif self.colors_from is None:
            raise UsageError(
                "this index's weights do not keep color apart from pattern. Run "
                "`grainseek compact --reweigh` on it once, which needs no images."
            )
        else:
            patterns = int(self.colors_from[1])
            normals = [whitened(patterns), whitened(COORDINATES - patterns, color), whitened(1)]
        light = if_known(lightness * float(self.brightness[0]))
        return Metric([*normals, light, weibulls(self.weibulls)])


@kernel
def _whiten(
    features: Floats, radii: Floats, axes: Floats, origin: Floats, groups: Floats, mix: Floats
) -> Floats:
    """Project on `axes`, scale each group of coordinates to its radius, and apply `mix`.

    Not a matrix library's product, whose rounding would depend on how many rows come together.
    """
    out = np.zeros((len(features), WHITENED), np.float32)
    for n in range(len(features)):
        point, squares = -origin, np.zeros(radii.shape[1], np.float32)
        for i in range(len(axes)):
            step, axis = features[n, i], axes[i]
            for j in range(len(point)):
                point[j] += step * axis[j]
        for j in range(len(point)):
            squares[int(groups[j])] += point[j] * point[j]
        for j in range(len(point)):
            group, axis, row = int(groups[j]), mix[j], out[n]
            step = point[j] * radii[n, group] / np.sqrt(squares[group])
            for k in range(len(axis)):
                row[k] += step * axis[k]
    return out


def _check(name: str, weights: Weights, width: int) -> None:
    """Weights may come from an index, and the kernels check no bounds."""
    groups = weights.get("groups", np.empty(0, np.float32))
    shapes = {
        "axes": (features(np.zeros((1, width), np.float32)).shape[1], groups.size),
        "origin": (groups.size,),
        "groups": (groups.size,),
        "mix": (groups.size, WHITENED),
        "brightness": (1,),
        "weibulls": (color_fits.LAYER_2_BANDS,),
    }
    if "colors_from" in weights:
        shapes |= {"mix": (groups.size, COORDINATES), "colors_from": (2,)}
    if not (
        groups.size
        and {key: value.shape for key, value in weights.items()} == shapes
        and 0 <= groups.min() <= groups.max() == groups[-1] < groups.size
        and all(0 < start < WHITENED for start in weights.get("colors_from", ()))
    ):
        raise GrainseekError(
            f"these weights are not those of {name} up to version {VERSION}; upgrade Grainseek"
        )


def build(name: str, weights: Weights | None) -> Method:
    if weights is None:
        with (files(__package__) / f"{name}-{VERSION}.npz").open("rb") as file:
            weights = dict(np.load(file))
    weights = {key: np.array(value, np.float32, order="C") for key, value in weights.items()}
    colored = name == "color"
    end = COLUMNS["colors"].stop if colored else COLUMNS["colors"].start
    _check(name, weights, end)
    weighing = Weighing(**weights)

    def metric_for(color: float, lightness: float) -> Metric:
        if color > 1 and not colored:
            raise UsageError("the method gray keeps no color to insist on; index with color")
        return weighing.metric(color if colored else 1, lightness)

    return Method(
        name,
        VERSION if "colors_from" in weights else 1,
        AREA,
        partial(color_fits.transform, colored=colored),
        color_fits.measure,
        weighing.metric(),
        weights=weights,
        zooms=ZOOMS,
        lenient=True,
        same_surface=SAME_SURFACE[name],
        reweigh=lambda signatures: weighing.signatures(signatures[:, WHITENED:]),
        stale=weighing.stale,
        metric_for=metric_for,
        kept=end - COLUMNS["layer 2"].stop,  # these count only through the whitened coordinates
        finish=lambda sums: weighing.signatures(color_fits.fitted(sums)),
    )
