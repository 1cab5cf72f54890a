"""Bring samples of any depth to the scale of 0 to 255, finding white where no file states it."""

from dataclasses import dataclass

import numpy as np

from grainseek.images.decoding.raster import Samples
from grainseek.images.picture import Array, blanked

_SURVEYED = 250_000  # pixels, evenly spread, that decide a scale
_STRETCHED_TO = (65535, 65280, 16383, 4095, 1023)  # where converters put the 255 of 8-bit data
_AROUND = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]).T


@dataclass(frozen=True)
class Tone:
    """The sample values that become 0 and 255."""

    black: float
    white: float
    known: bool = True
    eight_bit: bool = False  # the samples are 8-bit values in a wider type
    usual: tuple[float, float] | None = None  # the range of all but outliers, if white is a guess


def survey(parts: list[Samples]) -> Tone:
    """Judge the scale of an image, given whole or as a few windows."""
    step = max(1, int((sum(p.values[..., 0].size for p in parts) / _SURVEYED) ** 0.5)) | 1
    spread = [_valid_values(p, step) for p in parts]
    if not any(values.size for values in spread):
        step, spread = 1, [_valid_values(p, 1) for p in parts]
    values = np.concatenate(spread)
    if not values.size:
        return Tone(0, 255, known=False)
    if white := _eight_bit_white(values):
        return Tone(0, white, eight_bit=True)

    paired = np.concatenate([_paired_values(p, step) for p in parts])
    low, peak = map(float, np.quantile(paired if paired.size else values, (0.001, 0.999)))
    if peak <= low:  # a few marks on an even ground: they are the picture
        low, peak = float(values.min()), float(values.max())
    black = 0.0
    if low < 0:
        black = max(float(values.min()), low - (peak - low) / 2)
    # White is the brightest sample that is no outlier, so that ordinary highlights are not clipped.
    ceiling = peak + (peak - black)
    white = float(values[values <= ceiling].max())
    return Tone(black, white if white > black else black + 255, known=False, usual=(low, peak))


def apply(tone: Tone, samples: Samples) -> Array:
    """(H, W, C) uint8 or float32 pixels. Values beyond black and white are clipped."""
    values = blanked(samples.values, samples.valid)
    wide = np.float64 if values.dtype.itemsize > 2 else np.float32
    gain = 255 / (tone.white - tone.black)
    with np.errstate(over="ignore"):
        pixels: Array = np.subtract(values, tone.black, dtype=wide, order="C")
        pixels *= gain
    if tone.usual:
        _mend_hot_pixels(pixels, *((value - tone.black) * gain for value in tone.usual))
    np.clip(pixels, 0, 255, out=pixels)
    if tone.eight_bit:
        return np.asarray(np.rint(pixels, out=pixels), np.uint8)
    return pixels.astype(np.float32, copy=False)


def _valid_values(part: Samples, step: int) -> Array:
    values = part.values[::step, ::step]
    return (values if part.valid is None else values[part.valid[::step, ::step]]).ravel()


def _paired_values(part: Samples, step: int) -> Array:
    """Each pixel, lowered to its right or lower neighbor: a lone hot pixel drops out."""
    here, right, below = (
        np.s_[:-1:step, :-1:step],
        np.s_[:-1:step, 1::step],
        np.s_[1::step, :-1:step],
    )
    values, valid = part.values, part.valid
    paired: Array = np.minimum(values[here], np.maximum(values[right], values[below]))
    if valid is not None:
        paired = paired[valid[here] & valid[right] & valid[below]]
    return paired.ravel().astype(np.float64)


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
    bright[1:-1] &= ~(bright[:-2] & bright[2:])  # the inside of a bright area, however large
    y, x, band = np.unravel_index(np.flatnonzero(bright), pixels.shape)
    rows = np.abs(y[:, None] + _AROUND[0])  # mirrored at the borders
    columns = np.abs(x[:, None] + _AROUND[1])
    last_row, last_column = pixels.shape[0] - 1, pixels.shape[1] - 1
    rows, columns = last_row - np.abs(last_row - rows), last_column - abs(last_column - columns)
    around = np.sort(pixels[rows, columns, band[:, None]], axis=1)
    median = around[:, 3]
    excess = pixels[y, x, band] - median
    # A real highlight lights its neighbors too. Two are excused, since hot pixels may touch.
    lone = (excess > (peak - low) / 2) & (around[:, 5] - median < excess / 5)
    pixels[y[lone], x[lone], band[lone]] = median[lone]
