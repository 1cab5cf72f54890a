"""What an alpha band means: it cuts a picture out, or it is itself the picture."""

from dataclasses import dataclass, replace

import numpy as np

from grainseek.images.decoding.raster import Samples, both
from grainseek.images.decoding.tones import Tone, neighbors, survey_step
from grainseek.images.geometry.masks import outline
from grainseek.images.picture import Array, Mask

_FAINT = 0.1  # of the image's greatest alpha; fainter pixels are left out
_EVEN = 2  # levels: ink that deviates less than this has no pattern of its own
_GLANCE = 500  # pixels
_PALE = 208  # lighter ink is laid on black


@dataclass(frozen=True)
class Opacity:
    full: float  # the image's greatest alpha
    ground: int | None = None  # the gray that a drawing is laid on

    def cut_out(self, samples: Samples) -> Samples:
        if samples.alpha is None:
            return samples
        faint = _FAINT * self.full
        visible = samples.alpha > (int(faint) if samples.alpha.dtype.kind == "u" else faint)
        return replace(samples, valid=both(samples.valid, visible))

    def laid_on_ground(self, pixels: Array, alpha: Array) -> Array:
        """(H, W, C) pixels as they look on the ground."""
        assert self.ground is not None
        share = shares(alpha, self.full)[..., None]
        laid: Array = pixels * share + self.ground * (1 - share)
        return np.rint(laid).astype(np.uint8) if pixels.dtype == np.uint8 else laid


def is_opaque(alpha: Array) -> bool:
    return alpha.dtype.kind == "u" and bool(alpha.min() == np.iinfo(alpha.dtype).max)


def shares(alpha: Array, greatest: float) -> Array:
    """Alpha from 0 to 1. Wide types often hold 0 to 1 or 0 to 255, so the type does not tell."""
    full = next((full for full in (1, 255, 1023, 4095, 65535) if greatest <= full), greatest)
    return np.asarray(np.clip(np.nan_to_num(alpha / np.float32(full)), 0, 1), np.float32)


def survey(parts: list[Samples], tone: Tone) -> Opacity:
    """Judge the alpha of an image, given whole or as a few windows."""
    full = _greatest(parts)
    gain = 255 / (tone.white - tone.black)
    if _plainly_textured(parts, full, gain) or all(
        part.alpha is None or part.alpha.min() == full for part in parts
    ):
        return Opacity(full)
    return Opacity(full, _ground_for(visible(parts), full, tone))


def visible(parts: list[Samples]) -> list[Samples]:
    return [*map(Opacity(_greatest(parts)).cut_out, parts)]


def _greatest(parts: list[Samples]) -> float:
    alphas = [part.alpha for part in parts if part.alpha is not None]
    return max((float(np.fmax.reduce(alpha, axis=None, initial=0)) for alpha in alphas), default=0)


def _plainly_textured(parts: list[Samples], full: float, gain: float) -> bool:
    """Whether a few hundred pixels already show a photo, as they do in most cut-outs."""
    here, right, _ = neighbors(survey_step(parts, _GLANCE))
    for part in parts:
        if part.alpha is not None and part.valid is None:
            seen = np.minimum(part.alpha[here], part.alpha[right]) > full / 2
            ink, beside = (part.values[at][seen][:, 0] * np.float32(gain) for at in (here, right))
            changes = np.count_nonzero(np.abs(ink - beside) > 0.5)
            if changes > max(32, len(ink) / 4) and ink.std() >= 2 * _EVEN:
                return True
    return False


def _ground_for(parts: list[Samples], full: float, tone: Tone) -> int | None:
    """White or black, if the image is plain ink whose pattern lies in its alpha; else None."""
    gain, step = 255 / (tone.white - tone.black), survey_step(parts)
    here, *beside = neighbors(step)
    inks, steps, edges, bodies = [], [], 0.0, []
    for part in parts:
        if part.alpha is None or part.valid is None or not 0 < full < np.inf:
            return None
        alpha = np.nan_to_num(part.alpha[here] / np.float32(full))
        seen = part.valid[here] & (alpha > 0.5)  # fainter colors are rounded coarsely
        inks.append(part.values[here][seen].astype(np.float32))
        bodies.append(alpha > 0.9)
        for near in beside:
            other = np.nan_to_num(part.alpha[near] / np.float32(full))
            edges += 255 * float(np.abs(other - alpha).sum())
            pairs = (part.valid[near] & (other > 0.5))[seen]
            change = np.abs(part.values[near][seen][pairs] - inks[-1][pairs])
            steps.append(change.max(axis=1) * gain)
    ink, changes = (np.concatenate(inks) - tone.black) * gain, np.concatenate(steps)
    if not len(ink) or edges <= changes.sum():
        return None
    if np.count_nonzero(changes > 0.5) > len(changes) / 10 and ink.std(axis=0).max() >= _EVEN:
        return None
    color = ink.mean(axis=0)
    if color.max() > 64 and color.min() < 240 and _is_swatch(np.vstack(bodies)):
        return None
    return 0 if color.mean() > _PALE else 255


def _is_swatch(body: Mask) -> bool:
    """Whether a shape is one solid piece: a sample of its color, more than a drawing."""
    bounds = np.count_nonzero(body.any(axis=0)) * np.count_nonzero(body.any(axis=1))
    return bool(np.count_nonzero(body) > 0.7 * bounds and outline(body) < 1.1)
