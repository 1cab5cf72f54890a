"""What `color` and `gray` fit to an image. Nothing here depends on the learned weights.

Every number but the brightness is unchanged when all pixels are multiplied by a constant.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from grainseek.families import normal, weibull
from grainseek.families.special import log
from grainseek.methods.base import Pixels
from grainseek.methods.luma import luma, pixel_map
from grainseek.runtime.arrays import Doubles, Floats
from grainseek.runtime.simd import ahead, full, load_some, pointer, sqrt, store, store_some, total
from grainseek.transforms.jets import SCALES, jets, opponents
from grainseek.transforms.maps import Maps
from grainseek.transforms.scattering import ORIENTATIONS, Scattering, scatter
from grainseek_jit import kernel

LAYER_2_BANDS, _SQUARE_BANDS = 18, 12
LAYER_1_BANDS = 4 * ORIENTATIONS
FINE_BANDS = 3 * ORIENTATIONS
_SHAPES = 5 * SCALES + 1


def _laid_out(widths: dict[str, int]) -> dict[str, slice]:
    ends = zip(widths.items(), accumulate(widths.values()), strict=True)
    return {name: slice(end - width, end) for (name, width), end in ends}


def _triangle(side: int) -> int:
    return side * (side + 1) // 2


# Among the "colors": two chromas against brightness, their strength, the same against contrast,
# and two log covariances of luma and chromas.
COLORS = _laid_out({"hue": 2, "saturation": 1, "chroma": 2, "spreads": 2 * _triangle(3)})

# The fitted numbers, in the order in which a signature holds them. `gray` has no "colors".
COLUMNS = _laid_out(
    {
        "brightness": 2,
        "layer 2": 2 * LAYER_2_BANDS,
        "layer 1": 2 * LAYER_1_BANDS,
        "dependence": _triangle(FINE_BANDS),
        "shapes": _SHAPES + _triangle(_SHAPES),
        "alignment": 4 * SCALES,
        "contrast": 1,
        "colors": COLORS["spreads"].stop,
    }
)

# What `measure` hands to `fitted`.
_SUMS = _laid_out(
    {
        "mean": 1,
        "deviation": 1,
        "white known": 1,
        "square": 2 * _SQUARE_BANDS,
        "oblique": 2 * (LAYER_2_BANDS - _SQUARE_BANDS),
        "layer 1": 2 * LAYER_1_BANDS,
        "dependence": FINE_BANDS**2,
        "usual shape": _SHAPES,
        "shape spread": _SHAPES**2,
        "alignment": 4 * SCALES,
        "usual colors": 2 * 3,
        "color spreads": 2 * 3**2,
    }
)

_COARSE, _FINE = Scattering(depth=2), Scattering(depth=1, scales=3, pooling=2)

# In units of the image's deviation, the responses below which there is nothing but rounding.
_FAINT_WAVELET, _FAINT_JET = 0.002, 0.06
FAINT_CHROMA = 0.003  # a ratio of squares

# Among the "colors", those that a gray image leaves at their least.
_CHROMA_VARIANCES = np.flatnonzero(np.diag([0, 1, 1])[np.triu_indices(3)])
_CHROMAS = np.array([COLORS["saturation"].start, *(COLORS["spreads"].start + _CHROMA_VARIANCES)])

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
    return np.array(ordered[:_SQUARE_BANDS], np.int64), np.array(ordered[_SQUARE_BANDS:], np.int64)


_SQUARE, _OBLIQUE = _layer_2_paths()


def transform(pixels: Pixels, colored: bool) -> list[Maps]:
    planes = luma(pixels)
    maps = [pixel_map(planes), *scatter(planes, _COARSE, _FINE), jets(planes)]
    return [*maps, opponents(pixels, planes)] if colored else maps


def measure(samples: Sequence[Floats], white_known: bool) -> Doubles:
    """The sums of `_SUMS`, from the samples of `transform`'s maps."""
    pixels, coarse, fine, derivatives, *colors = samples
    mean, variance = normal.moments(pixels, pixels.shape[2])
    deviation = np.sqrt(np.maximum(variance[:, 0], 0) + (0.004 * (mean + 0.5)) ** 2)
    units = (1 / deviation[:, 0]).astype(np.float32)
    first, logs = (
        _layer_1(coarse, units, LAYER_1_BANDS, False),
        _layer_1(fine, units, FINE_BANDS, True),
    )
    shapes, alignment = _shapes(derivatives, mean[:, 0].astype(np.float32), units)
    parts: list[Floats | Doubles] = [
        mean,
        deviation,
        np.full(mean.shape, float(white_known)),
        weibull.fit(_ratios(coarse, units, _SQUARE)),
        weibull.fit(_ratios(coarse, units, _OBLIQUE)),
        weibull.fit(first),
        normal.moments(logs, logs.shape[2])[1],
        *normal.moments(shapes, derivatives.shape[2]),
        alignment,
    ]
    for opponent in colors:
        parts += normal.moments(opponent.reshape(-1, 3, opponent.shape[2]), opponent.shape[2])
    return np.concatenate([part.reshape(len(mean), -1) for part in parts], axis=1)


def fitted(sums: Doubles) -> Floats:
    """The numbers of `COLUMNS`, from those of `measure`."""
    n, part = len(sums), {name: sums[:, columns] for name, columns in _SUMS.items()}
    mean, deviation, known = part["mean"], part["deviation"], part["white known"]
    second = np.concatenate([part[name].reshape(n, 2, -1) for name in ("square", "oblique")], 2)
    level = mean + 0.5
    parts: list[Floats | Doubles] = [
        np.where(known, mean / 255, 0.5),
        known,
        *_eased(second),
        *_eased(part["layer 1"].reshape(n, 2, -1)),
        normal.log_covariance(part["dependence"].reshape(n, FINE_BANDS, -1), 0.002),
        part["usual shape"],
        normal.log_covariance(part["shape spread"].reshape(n, _SHAPES, -1), 0.001),
        np.log(part["alignment"] + 0.06**2) / 2,
        np.log(deviation / level),
    ]
    if part["usual colors"].size:
        chroma = part["usual colors"].reshape(n, 2, 3)[:, 0, 1:]  # of the smoothed planes
        spreads = part["color spreads"].reshape(n, 2, 3, 3)
        luma_variances = spreads[..., :1, :1] + (0.003 * level[..., None, None]) ** 2
        parts.append(color_numbers(chroma / level, deviation / level, spreads / luma_variances))
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _eased(weibulls: Doubles) -> tuple[Doubles, Doubles]:
    log_scales, log_shapes = weibulls.swapaxes(0, 1)
    return log_scales, -0.5 * np.log(np.exp(-2 * log_shapes) + SHAPE_LIMIT**-2)


def color_numbers(hue: Doubles, contrast: Doubles, spreads: Doubles) -> Doubles:
    """Those of `COLORS`, from the mean chromas and luma's deviation, both over the mean luma, and
    the (n, 2, 3, 3) covariances of the opponent colors and of their detail, over their luma's."""
    saturation = (hue * hue).sum(axis=1, keepdims=True)
    parts = [
        hue / (saturation + 0.01) ** 0.25,
        np.log(saturation + FAINT_CHROMA),
        np.arcsinh(hue / contrast),
        normal.log_covariance(spreads.reshape(-1, 3, 3), FAINT_CHROMA).reshape(len(hue), -1),
    ]
    return np.concatenate(parts, axis=1)


def colorfulness(fitted: Floats) -> Floats:
    """(n, 1): 0 for a gray image, rising smoothly to 1 at a chroma of about a tenth of the luma."""
    saturation_and_variances = fitted[:, COLUMNS["colors"]].take(_CHROMAS, axis=1)
    excess = np.maximum(saturation_and_variances - np.log(FAINT_CHROMA), 0)
    chroma = excess.sum(axis=1, keepdims=True)
    return np.asarray(1 - np.exp(-chroma / 0.7), np.float32)


@kernel
def _layer_1(samples: Floats, units: Floats, bands: int, logs: bool) -> Floats:
    """The bands after the empty path's, in units of the image's deviation; or their logs."""
    size = bands * samples.shape[2]
    out = np.empty((len(samples), bands, samples.shape[2]), np.float32)
    for n in range(len(samples)):
        source, to = pointer(samples[n, 1]), pointer(out[n])
        for i in range(0, size, 16):
            x = load_some(source, i, size - i, full(0.0, 16)) * units[n] + _FAINT_WAVELET
            store_some(to, i, size - i, log(x) if logs else x)
    return out


@kernel
def _ratios(samples: Floats, units: Floats, paths: NDArray[np.int64]) -> Floats:
    """Layer 2, normalized as `nwst` does, with each group of paths pooled into one band."""
    images, _, count = samples.shape
    groups, members, _ = paths.shape
    out = np.empty((images, groups, members, count), np.float32)
    to, zero = pointer(out), full(0.0, 16)
    for n in range(images):
        faint = np.float32(_FAINT_WAVELET) / units[n]
        for g in range(groups):
            for m in range(members):
                band, over = (
                    pointer(samples[n, paths[g, m, 0]]),
                    pointer(samples[n, paths[g, m, 1]]),
                )
                for i in range(0, count, 16):
                    above, below = (
                        load_some(band, i, count - i, zero),
                        load_some(over, i, count - i, zero),
                    )
                    store_some(to, i, count - i, (above + faint) / (below + faint))
                to = ahead(to, count)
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
    pitch, zero = (count + 15) // 16 * 16 + 16, full(0.0, 16)
    out = np.empty((images, bands, pitch), np.float32)
    alignment = np.empty((images, 4 * SCALES), np.float32)
    for n in range(images):
        unit = units[n]
        for scale in range(SCALES):
            jet = ahead(pointer(samples), (n * bands + 5 * scale) * count)
            to = ahead(pointer(out), (n * bands + 5 * scale) * pitch)
            sc2 = ss2 = sc4 = ss4 = lc2 = ls2 = lc4 = ls4 = zero
            for i in range(0, count, 16):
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
        grays = ahead(pointer(samples), ((n + 1) * bands - 1) * count)
        tones = ahead(pointer(out), ((n + 1) * bands - 1) * pitch)
        for i in range(0, count, 16):
            tone = (load_some(grays, i, count - i, zero) - means[n]) * unit
            store(tones, i, tone / sqrt(tone * tone * 0.25 + 1.0))
    return out, alignment
