"""What `color` and `gray` fit to an image. Nothing here depends on the learned weights.

Every number but the brightness is unchanged when all pixels are multiplied by a constant.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from grainseek.families import normal, weibull
from grainseek.families.block import Floats
from grainseek.families.normal import Doubles
from grainseek.families.special import log
from grainseek.methods.base import Pixels
from grainseek.methods.luma import luma, pixel_map
from grainseek.simd import ahead, full, load_some, pointer, sqrt, store, total
from grainseek.transforms.jets import SCALES, jets, opponents
from grainseek.transforms.maps import Maps
from grainseek.transforms.scattering import Scattering
from grainseek_store.jit import kernel

LAYER_2_BANDS = 18

# The fitted numbers, in the order in which a signature holds them. `gray` has no "colors".
_WIDTHS = {
    "brightness": 2,
    "layer 2": 2 * LAYER_2_BANDS,
    "layer 1": 2 * 16,
    "dependence": 78,
    "shapes": 21 + 231,
    "alignment": 4 * SCALES,
    "contrast": 1,
    "colors": 5 + 6 + 6,
}
COLUMNS = {
    name: slice(end - width, end)
    for (name, width), end in zip(_WIDTHS.items(), accumulate(_WIDTHS.values()), strict=True)
}

_COARSE, _FINE = Scattering(depth=2), Scattering(depth=1, scales=3, pooling=2)

# In units of the image's deviation, the responses below which there is nothing but rounding.
_FAINT_WAVELET, _FAINT_JET = 0.002, 0.06
_FAINT_CHROMA = 0.003  # a ratio of squares

# A Weibull's divergence grows as exp(k * ln scale), so a regular pattern, whose k is huge, would
# be far from its own copies. Shapes are eased toward this limit: 1 / k**2 gains 1 / limit**2.
SHAPE_LIMIT = 6.0


def _layer_2_paths() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Paths as (band, divisor), grouped by their two scales and the angle between their wavelets.

    There are 12 groups of 4 paths at 0 or 90 degrees, and 6 groups of 8 at 45 degrees.
    """
    groups: dict[tuple[int, ...], list[tuple[int, int]]] = {}
    for band, path in enumerate(_COARSE.paths):
        if len(path) == 2:
            (j1, l1), (j2, l2) = path
            members = groups.setdefault(((0, 2, 1, 2)[(l2 - l1) % 4], j1, j2), [])
            members.append((band, _COARSE.paths.index(path[1:])))
    ordered = [groups[key] for key in sorted(groups)]
    return np.array(ordered[:12], np.int64), np.array(ordered[12:], np.int64)


_SQUARE, _OBLIQUE = _layer_2_paths()


def transform(pixels: Pixels, colored: bool) -> list[Maps]:
    planes = luma(pixels)
    maps = [pixel_map(planes), _COARSE(planes), _FINE(planes), jets(planes)]
    return [*maps, opponents(pixels, planes)] if colored else maps


def fit(samples: Sequence[Floats], white_known: bool) -> Floats:
    """The numbers of `COLUMNS`, from the samples of `transform`'s maps."""
    pixels, coarse, fine, derivatives, *colors = samples
    mean, variance = normal.moments(pixels, pixels.shape[2])
    level = mean + 0.5
    deviation = np.sqrt(np.maximum(variance[:, 0], 0) + (0.004 * level) ** 2)
    units = (1 / deviation[:, 0]).astype(np.float32)

    first = coarse[:, 1:17] * units[:, None, None] + np.float32(_FAINT_WAVELET)
    square = weibull.fit(_ratios(coarse, units, _SQUARE))
    oblique = weibull.fit(_ratios(coarse, units, _OBLIQUE))
    second = np.concatenate([square[:, :12], oblique[:, :6], square[:, 12:], oblique[:, 6:]], 1)

    logs = np.log(fine[:, 1:] * units[:, None, None] + np.float32(_FAINT_WAVELET))
    _, dependence = normal.moments(logs, logs.shape[2])

    shapes, alignment = _shapes(derivatives, mean[:, 0].astype(np.float32), units)
    usual_shape, shape_spread = normal.moments(shapes, derivatives.shape[2])

    parts: list[Floats | Doubles] = [
        mean / 255 if white_known else np.full_like(mean, 0.5),
        np.full_like(mean, white_known),
        _eased(second),
        _eased(weibull.fit(first)),
        normal.log_covariance(dependence, 0.002),
        usual_shape,
        normal.log_covariance(shape_spread, 0.001),
        np.log(alignment + 0.06**2) / 2,
        np.log(deviation / level),
        *(_colors(colors[0], level, deviation) if colors else ()),
    ]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _eased(weibulls: Floats) -> Floats:
    log_k = weibulls[:, weibulls.shape[1] // 2 :]
    log_k[:] = -0.5 * np.log(np.exp(-2 * log_k.astype(np.float64)) + SHAPE_LIMIT**-2)
    return weibulls


def _colors(samples: Floats, level: Doubles, deviation: Doubles) -> list[Doubles]:
    """Mean chroma against brightness and against contrast, then a normal of the opponent colors
    and one of their detail, each in units of its luma's deviation."""
    means, spreads = normal.moments(samples.reshape(-1, 3, samples.shape[2]), samples.shape[2])
    chroma = means[::2, 1:]
    hue = chroma / level
    saturation = (hue * hue).sum(axis=1, keepdims=True)
    luma_variance = spreads[:, 0, 0] + (0.003 * level.repeat(2)) ** 2
    logs = normal.log_covariance(spreads / luma_variance[:, None, None], _FAINT_CHROMA)
    return [
        hue / (saturation + 0.01) ** 0.25,
        np.log(saturation + _FAINT_CHROMA),
        np.arcsinh(chroma / deviation),
        logs.reshape(len(samples), -1),
    ]


def colorfulness(fitted: Floats) -> Floats:
    """(n, 1): 0 for a gray image, rising smoothly to 1 at a chroma of about a tenth of the luma."""
    saturation_and_variances = fitted[:, COLUMNS["colors"]][:, [2, 8, 10]]
    chroma = (saturation_and_variances - np.log(_FAINT_CHROMA)).clip(0).sum(axis=1, keepdims=True)
    return np.asarray(1 - np.exp(-chroma / 0.7), np.float32)


@kernel
def _ratios(samples: Floats, units: Floats, paths: NDArray[np.int64]) -> Floats:
    """Layer 2, normalized as `nwst` does, with each group of paths pooled into one band."""
    images, _, count = samples.shape
    groups, members, _ = paths.shape
    out = np.empty((images, groups, members, count), np.float32)
    for n in range(images):
        faint = np.float32(_FAINT_WAVELET) / units[n]
        for g in range(groups):
            for m in range(members):
                band, over, to = (
                    samples[n, paths[g, m, 0]],
                    samples[n, paths[g, m, 1]],
                    out[n, g, m],
                )
                for i in range(count):
                    to[i] = (band[i] + faint) / (over[i] + faint)
    return out.reshape(images, groups, members * count)


@kernel
def _shapes(samples: Floats, means: Floats, units: Floats) -> tuple[Floats, Floats]:
    """The local shape at each sample of `jets`, in 21 numbers that do not turn with the image.

    At each scale: the shares of slope, of blob (signed) and of line in the local energy; the
    line's share signed by how it lies to the slope; and the energy's log. Last, the gray level.
    Rows of the first result are padded past the samples' count. The second is, for the slope and
    the line at each scale, the squared length of the mean of its doubled and quadrupled direction.
    """
    images, bands, count = samples.shape
    pitch, zero = (count + 15) // 16 * 16 + 16, full(0.0, 8)
    out = np.empty((images, bands, pitch), np.float32)
    alignment = np.empty((images, 4 * SCALES), np.float32)
    for n in range(images):
        unit = units[n]
        for scale in range(SCALES):
            jet = ahead(pointer(samples), (n * bands + 5 * scale) * count)
            to = ahead(pointer(out), (n * bands + 5 * scale) * pitch)
            sc2 = ss2 = sc4 = ss4 = lc2 = ls2 = lc4 = ls4 = zero
            for i in range(0, count, 8):
                x = load_some(jet, i, count - i, zero) * unit
                y = load_some(jet, count + i, count - i, zero) * unit
                blob = load_some(jet, 2 * count + i, count - i, zero) * unit
                a = load_some(jet, 3 * count + i, count - i, zero) * unit
                b = load_some(jet, 4 * count + i, count - i, zero) * unit
                slope2, line2 = x * x + y * y + 1e-8, a * a + b * b
                energy = slope2 + line2 + blob * blob + _FAINT_JET**2
                share, over_slope = 1.0 / sqrt(energy), 1.0 / sqrt(slope2)
                cos, sin = (x * x - y * y) * over_slope * share, 2.0 * x * y * over_slope * share
                store(to, i, slope2 * over_slope * share)
                store(to, pitch + i, blob * share)
                store(to, 2 * pitch + i, sqrt(line2) * share)
                store(to, 3 * pitch + i, (a * cos + b * sin) * over_slope)
                store(to, 4 * pitch + i, log(energy) * 0.25)
                a, b = a * share, b * share
                sc2, ss2, sc4, ss4 = (
                    sc2 + cos,
                    ss2 + sin,
                    sc4 + cos * cos - sin * sin,
                    ss4 + cos * sin,
                )
                lc2, ls2, lc4, ls4 = lc2 + a, ls2 + b, lc4 + a * a - b * b, ls4 + a * b
            for k, (c, s) in enumerate(((sc2, ss2), (sc4, ss4 * 2), (lc2, ls2), (lc4, ls4 * 2))):
                alignment[n, 4 * scale + k] = (total(c) ** 2 + total(s) ** 2) / count**2
        grays, tones = samples[n, bands - 1], out[n, bands - 1]
        for i in range(count):
            tone = (grays[i] - means[n]) * unit
            tones[i] = tone / np.sqrt(np.float32(1) + tone * tone * np.float32(0.25))
    return out, alignment
