"""Bring samples of any depth to the scale of 0 to 255, finding white where no file states it."""

from dataclasses import dataclass

import numpy as np

from grainseek.images.decoding.raster import Coding, Samples
from grainseek.images.decoding.shaper import encode_light
from grainseek.images.picture import Array, blanked

_SURVEYED = 250_000  # pixels, evenly spread, that decide a scale
_STRETCHED_TO = (65535, 65280, 16383, 4095, 1023)  # where converters put the 255 of 8-bit data
_NARROW = 25  # gray data is stretched if its bulk spans under one part in this many of its peak,
_ORDINARY = 10  # until it spans one part in this many, as an ordinary texture's does
_NARROW_IN_COLOR = 60  # a photo of a plain surface has more contrast than this
_AROUND = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]).T


@dataclass(frozen=True)
class Tone:
    """The sample values that become 0 and 255."""

    black: float
    white: float
    known: bool = True
    eight_bit: bool = False  # the samples are 8-bit values in a wider type
    usual: tuple[float, float] | None = None  # the range of all but outliers, if white is a guess


def survey(parts: list[Samples], coding: Coding) -> Tone:
    """Judge the scale of an image, given whole or as a few windows."""
    step = survey_step(parts)
    spread = [_valid_values(p, step) for p in parts]
    if not any(values.size for values in spread):
        step, spread = 1, [_valid_values(p, 1) for p in parts]
    values = np.concatenate(spread)
    if not values.size:
        return Tone(0, 255, known=False)
    if not coding.linear and (white := _eight_bit_white(values)):
        return Tone(0, white, eight_bit=True)

    paired = np.concatenate([_paired_values(p, step) for p in parts])
    paired = np.sort(paired if paired.size else values)
    low, middle, peak = _quantiles(paired, 0.001, 0.5, 0.999)
    if peak <= low:  # a few marks on an even ground: they are the picture
        low, peak = float(values.min()), float(values.max())
    black = 0.0
    if low < 0:
        black = max(float(values.min()), low - (peak - low) / 2)
    elif peak > low:
        gray = all(_is_gray(part.values[::step, ::step]) for part in parts)
        black = _pedestal(paired, peak, _NARROW if gray else _NARROW_IN_COLOR)
    if coding.white_stated or ((coding.profile or coding.linear) and black <= 0):
        # The file states its white, which holds unless the values have little to do with it.
        white = 1 if values.dtype.kind == "f" else 2**coding.bits - 1
        if -white / 16 < low and middle <= white < peak * (256 if coding.linear else 16):
            return Tone(0, white)
    # White is the brightest sample that is no outlier, so that ordinary highlights are not clipped.
    ceiling = peak + (peak - black)
    white = float(values[values <= ceiling].max())
    return Tone(black, white if white > black else black + 255, known=False, usual=(low, peak))


def survey_step(parts: list[Samples], pixels: int = _SURVEYED) -> int:
    """An odd step between the pixels that are looked at, so as not to keep time with a pattern."""
    return max(1, int((sum(p.values[..., 0].size for p in parts) / pixels) ** 0.5)) | 1


def neighbors(step: int) -> tuple[tuple[slice, slice], ...]:
    """Slices for some evenly spread pixels, for those to their right, and for those below."""
    return np.s_[:-1:step, :-1:step], np.s_[:-1:step, 1::step], np.s_[1::step, :-1:step]


def apply(tone: Tone, samples: Samples, linear: bool) -> Array:
    """(H, W, C) uint8 or float32 pixels. Values beyond black and white are clipped."""
    values = blanked(samples.values, samples.valid)
    wide = np.float64 if values.dtype.itemsize > 2 else np.float32
    gain = 255 / (tone.white - tone.black)
    pixels: Array = np.subtract(values, tone.black, dtype=wide, order="C")
    pixels *= gain
    if tone.usual:
        _mend_hot_pixels(pixels, *((value - tone.black) * gain for value in tone.usual))
    np.clip(pixels, 0, 255, out=pixels)
    if tone.eight_bit:
        return np.asarray(np.rint(pixels, out=pixels), np.uint8)
    pixels = pixels.astype(np.float32, copy=False)
    return encode_light(pixels) if linear else pixels


def _pedestal(ordered: Array, peak: float, parts: int) -> float:
    """Black for data that varies little far above zero, as temperatures and heights do."""
    measured = ordered[ordered > 0]  # an undeclared border of zeros is no measurement
    if not measured.size:
        return 0.0
    low, start, end = _quantiles(measured, 0.001, 0.1, 0.9)
    bulk = end - start or peak - low  # a hot object may lie far above it
    narrow = low > peak / 2 and 0 < bulk < peak / parts
    return min(low - bulk, peak - _ORDINARY * bulk) if narrow else 0.0


def _is_gray(values: Array) -> bool:
    return bool((values == values[..., :1]).all()) if values.shape[2] > 1 else True


def _valid_values(part: Samples, step: int) -> Array:
    values = part.values[::step, ::step]
    return (values if part.valid is None else values[part.valid[::step, ::step]]).ravel()


def _paired_values(part: Samples, step: int) -> Array:
    """The second brightest of each 2 x 2 pixels: a lone hot pixel drops out, a line stays."""
    corners = (*neighbors(step), np.s_[1::step, 1::step])
    a, b, c, d = (part.values[corner] for corner in corners)
    paired: Array = np.maximum(np.minimum(a, b), np.minimum(c, d))
    np.maximum(paired, np.minimum(np.maximum(a, b), np.maximum(c, d)), out=paired)
    if part.valid is not None:
        paired = paired[np.all([part.valid[corner] for corner in corners], axis=0)]
    return paired.ravel()


def _quantiles(ordered: Array, *shares: float) -> list[float]:
    return [float(ordered[round(share * (len(ordered) - 1))]) for share in shares]


def _eight_bit_white(values: Array) -> float | None:
    """The white under which every value is a whole 8-bit level, if that cannot be chance."""
    low, high = float(values.min()), float(values.max())
    if low < 0:
        return None
    whites: tuple[int, ...]
    if values.dtype.kind == "f":
        whites = (1, 255, 65535)
    elif values.dtype.itemsize == 2:  # values under 256 may be a camera's dark frame
        whites = _STRETCHED_TO
    else:
        whites = (255, *_STRETCHED_TO)
    for white in whites:
        if not white / 510 < high <= white:
            continue
        slack = 0.5 * 255 / white if white > 255 else 0.07 if values.dtype == np.float16 else 1e-3
        for some in (values[:: len(values) // 64 + 1], values):
            levels = some.astype(np.float64) * (255 / white)
            if np.abs(levels - np.rint(levels)).max() > slack * 1.001:
                break
        else:
            if not 255 < white < 65280:
                return white
            # A camera's depth: few levels prove nothing, and a lone top level is hot pixels.
            used = np.unique(np.rint(levels))
            if len(used) >= 24 and (used[-1] < 255 or used[-2] > 250):
                return white
    return None


def _mend_hot_pixels(pixels: Array, low: float, peak: float) -> None:
    """Give its neighbors' median to a pixel at or above the peak that is well clear of them."""
    bright = pixels >= peak * 0.9999
    ends = bright.copy()  # without the inside of lines and areas, however large
    ends[1:-1] &= ~(bright[:-2] & bright[2:])
    ends[:, 1:-1] &= ~(bright[:, :-2] & bright[:, 2:])
    y, x, band = np.unravel_index(np.flatnonzero(ends), pixels.shape)
    rows, columns = _around(pixels, y, x)
    around = pixels[rows, columns, band[:, None]]
    median = np.sort(around, axis=1)[:, 3]
    excess = pixels[y, x, band] - median
    clear = excess > (peak - low) / 2
    if not clear.any():
        return
    # A highlight lights its neighbors too, and a line goes on. Two hot pixels may touch, no third.
    glowing = (around > (median + excess / 5)[:, None]).sum(axis=1) > 2
    lit = (median + excess / 2)[:, None]
    partner = np.arange(len(y)), around.argmax(axis=1)
    beyond = pixels[*_around(pixels, rows[partner], columns[partner]), band[:, None]]
    touching = (around > lit).sum(axis=1)
    pair = (touching == 1) & ((beyond > lit).sum(axis=1) == 1)
    lone = clear & ~glowing & ((touching == 0) | pair)
    pixels[y[lone], x[lone], band[lone]] = median[lone]


def _around(pixels: Array, y: Array, x: Array) -> tuple[Array, Array]:
    """The rows and columns of each pixel's eight neighbors, mirrored at the borders."""
    last_row, last_column = pixels.shape[0] - 1, pixels.shape[1] - 1
    rows, columns = np.abs(y[:, None] + _AROUND[0]), np.abs(x[:, None] + _AROUND[1])
    return last_row - np.abs(last_row - rows), last_column - np.abs(last_column - columns)
