"""Whether resizing and compression explain all that differs between two pictures.

Both come at the resolution of the smaller file. They are halved and their difference is blurred,
which leaves little of a codec's noise and nearly all of a changed letter. That is held against
what a codec and a resampler can have done: over the whole picture, and at each place.
"""

import math

import numpy as np
from PIL import Image
from scipy.ndimage import correlate1d

from grainseek.runtime.arrays import Floats

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_CHROMA = np.array([[-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]], np.float32)

# Levels are of 255. The limits are the most that copies were seen to reach, with a little to spare.
_ROUNDING = 0.1  # levels that 8-bit pixels leave
_CODEC = 0.051  # levels for each unit of a quantizer's step: 1 / sqrt(12), times the blur's gain
_RESIZED = 0.15  # of the contrast
_ALIASED = 0.06  # of it, once softening and sharpening are taken out
_CLIPPED = 0.03  # of it, near black and white
_WHOLE = 1.4  # times the explained noise, over the picture
_PLACE = 8.0  # and at its worst place
_SHIFT = 0.3  # pixels, here; 0.6 in the file
_UNSHARED = 0.7  # of the pictures' detail; unrelated ones differ by 1.4
_COARSE = 128  # pixels a side, at most, at which detail is compared


def explained(a: Floats, b: Floats, step: float, resized: bool) -> bool:
    """For (h, w, 3) pictures. `step` is their quantizers' together, at low frequencies."""
    first, second = _halved(a @ LUMA, resized), _halved(b @ LUMA, resized)
    middle = (first + second) / 2
    smooth, (down, across) = _blurred(middle), np.gradient(middle)
    sharpness = middle - smooth
    contrast = _blurred(np.hypot(down, across) + 2 * np.abs(sharpness))
    difference = _blurred(first - second)

    brighter = float(difference.mean())
    if abs(brighter) > 0.6 + step / 10 + 0.06 * contrast.mean():
        return False
    difference -= brighter
    noise = math.hypot(_ROUNDING, _CODEC * step)
    slack = _RESIZED * contrast if resized else _CLIPPED * contrast * _near_clipping(a)
    if rms(difference) > _WHOLE * math.hypot(noise, rms(slack)):
        return False

    # A resampler softens or sharpens, and its overshoot is clipped at black and at white.
    causes: list[Floats] = [*map(_blurred, (down, across, sharpness)), contrast]
    causes.append(np.asarray(contrast * (smooth / 128 - 1), np.float32))
    shift, rest = _fitted(difference, np.reshape(causes, (len(causes), -1)))
    if shift > _SHIFT or rms(rest) > _WHOLE * math.hypot(noise, _ALIASED * rms(contrast)):
        return False
    blocks = min(8, max(2, min(rest.shape) // 8))  # a second photo differs in its light
    if rms(scaled(rest, blocks, blocks)) > 0.6 + step / 8 + 0.01 * rms(contrast):
        return False
    energy = np.square(contrast)
    uneven = math.sqrt(np.vdot(np.square(rest), energy) / (np.vdot(energy, energy) + 1e-3))
    allowed = np.hypot(noise + 0.15, min(1.6 * uneven, 0.1) * contrast)
    if (np.abs(rest) > _PLACE * allowed).any():
        return False
    tints = ([_halved(picture @ axis, resized) for picture in (a, b)] for axis in _CHROMA)
    return all(_same_tint(ours, theirs, step, contrast) for ours, theirs in tints)


def share_detail(a: Floats, b: Floats) -> bool:
    """Two plain pictures differ by very little, and are no copies for that."""
    grays = a @ LUMA, b @ LUMA
    finest = min(max(min(a.shape[:2]) // 4, 16), _COARSE)
    for side in {finest, 16}:
        first, second = (detail(scaled(gray, side, side)) for gray in grays)
        if rms(first - second) + 0.02 < _UNSHARED * (rms(first) + rms(second)) / 2:
            return True
    return False


def brought_to(deep: Floats, other: Floats) -> Floats:
    """Deep data with no known white, on the scale of another view of it."""
    gain = other.std() / max(float(deep.std()), 1e-3)
    return np.asarray((deep - deep.mean()) * gain + other.mean(), np.float32)


def _halved(plane: Floats, resized: bool) -> Floats:
    """Resamplers differ at the very rim, so that is then left out."""
    half = scaled(plane, plane.shape[1] // 2, plane.shape[0] // 2)
    return half[1:-1, 1:-1] if resized else half


def _near_clipping(picture: Floats) -> Floats:
    """Where a codec's ringing is cut off at black or white, and so no longer averages out."""
    extreme = (np.abs(picture - 127.5) > 123).astype(np.float32) @ np.ones(3, np.float32)
    return np.minimum(4 * _blurred(_halved(extreme, resized=False)), 1)


def _fitted(difference: Floats, causes: Floats) -> tuple[float, Floats]:
    """By least squares, the shift that the first two causes stand for, and what none explains."""
    gram = (causes @ causes.T).astype(np.float64)
    ridge = np.full(len(gram), 0.05 * difference.size)
    ridge[:2] += 0.05 * (gram[0, 0] + gram[1, 1])  # along stripes, no shift can be told
    amounts = np.linalg.solve(gram + np.diag(ridge), causes @ difference.ravel())
    fitted = amounts.astype(np.float32) @ causes
    return math.hypot(*amounts[:2]), difference - fitted.reshape(difference.shape)


def _same_tint(first: Floats, second: Floats, step: float, contrast: Floats) -> bool:
    """Codecs keep color more coarsely than light, and smear it across edges."""
    difference, edges = _blurred(first - second), np.hypot(*np.gradient((first + second) / 2))
    excess = difference / (0.5 + 0.12 * step + 0.2 * edges + 0.04 * contrast)
    overall = abs(difference.mean()) <= 0.6 + 0.15 * step
    return bool(overall and rms(excess) <= 1.2 and np.abs(excess).max() <= 5.5)


def _blurred(plane: Floats) -> Floats:
    taps = 0.25, 0.5, 0.25
    return np.asarray(correlate1d(correlate1d(plane, taps, 0), taps, 1))


def detail(gray: Floats) -> Floats:
    """The Laplacian, which smooth shading does not reach."""
    return (
        4 * gray[1:-1, 1:-1] - gray[:-2, 1:-1] - gray[2:, 1:-1] - gray[1:-1, :-2] - gray[1:-1, 2:]
    )


def scaled(plane: Floats, width: int, height: int) -> Floats:
    return np.asarray(Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR))


def rms(values: Floats) -> float:
    return math.sqrt(np.vdot(values, values) / values.size)
