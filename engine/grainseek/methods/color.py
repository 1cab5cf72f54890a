"""`color` and `gray`: the fits of `color_fits`, compared along learned axes.

A signature is 64 whitened coordinates, then the fitted numbers from which they were computed. A
distance reads only the start: those coordinates, the brightness and the layer-2 Weibulls.
"""

from functools import partial
from importlib.resources import files

import numpy as np

from grainseek.errors import GrainseekError
from grainseek.families.block import Metric
from grainseek.families.normal import if_known, whitened
from grainseek.families.weibull import weibulls
from grainseek.methods import color_fits
from grainseek.methods.base import Method, Weights
from grainseek.methods.color_fits import COLUMNS
from grainseek.runtime.arrays import Doubles, Floats
from grainseek_jit import kernel

VERSION = 1
AREA = 256 * 256
WHITENED = 64

# A crop of an image that was shrunk looks too large, and a smaller copy too small.
ZOOMS = (1.0, 0.5, 0.5**0.5, 2**0.5, 2.0)


def features(fitted: Floats) -> Floats:
    """How unevenly layer 1 is spread over directions, whichever they are; then `fitted`."""
    a, b, c, d = fitted[:, COLUMNS["layer 1"]].reshape(-1, 8, 4).transpose(2, 0, 1)
    uneven = np.concatenate([(a - c) ** 2 + (b - d) ** 2, (a - b + c - d) ** 2], axis=1)
    return np.concatenate([np.log(uneven + 0.04) / 2, fitted], axis=1, dtype=np.float32)


def weighed(fitted: Floats, weights: Weights) -> Floats:
    """Signatures from fitted numbers.

    Each group of coordinates lies on a sphere. A gray image lies at the center of the colors'
    sphere, equally far from every color, so that pattern alone ranks colored images for it.
    """
    radii = np.ones((len(fitted), int(weights["groups"][-1]) + 1), np.float32)
    if fitted.shape[1] == COLUMNS["colors"].stop:
        radii[:, -1:] = color_fits.colorfulness(fitted)
    learned = (weights[name] for name in ("axes", "origin", "groups", "mix"))
    return np.concatenate([_whiten(features(fitted), radii, *learned), fitted], axis=1)


@kernel
def _whiten(
    features: Floats, radii: Floats, axes: Floats, origin: Floats, groups: Floats, mix: Floats
) -> Floats:
    """Project on `axes`, scale each group of coordinates to its radius, and apply `mix`.

    Not a matrix library's product, whose rounding would depend on how many rows come together.
    """
    out = np.zeros((len(features), mix.shape[1]), np.float32)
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
            for k in range(len(row)):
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
    shaped = groups.size and {key: value.shape for key, value in weights.items()} == shapes
    if not (shaped and 0 <= groups.min() <= groups.max() == groups[-1] < groups.size):
        raise GrainseekError(
            f"these weights are not those of {name}, version {VERSION}; index the images again"
        )


def build(name: str, weights: Weights | None) -> Method:
    if weights is None:
        with (files(__package__) / f"{name}-{VERSION}.npz").open("rb") as file:
            weights = dict(np.load(file))
    learned = {key: np.array(value, np.float32) for key, value in weights.items()}
    colored = name == "color"
    end = COLUMNS["colors"].stop if colored else COLUMNS["colors"].start
    _check(name, learned, end)

    def finish(sums: Doubles) -> Floats:
        return weighed(color_fits.fitted(sums), learned)

    def reweigh(signatures: Floats) -> Floats:
        return weighed(signatures[:, WHITENED:], learned)

    brightness = if_known(float(learned["brightness"][0]))
    metric = Metric([whitened(WHITENED), brightness, weibulls(learned["weibulls"])])
    kept = end - COLUMNS["layer 2"].stop  # these count only through the whitened coordinates
    transform = partial(color_fits.transform, colored=colored)
    return Method(
        name,
        VERSION,
        AREA,
        transform,
        color_fits.measure,
        metric,
        weights=learned,
        zooms=ZOOMS,
        reweigh=reweigh,
        kept=kept,
        finish=finish,
    )
