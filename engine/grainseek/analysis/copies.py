"""Whether two files hold one picture. Where they differ and that is not sure, they do not."""

import filecmp
import math

import numpy as np

from grainseek.analysis.differences import brought_to, explained, share_detail
from grainseek.analysis.sketches import may_be_stretched
from grainseek.errors import ImageError
from grainseek.images import MAX_PIXELS, Appearance, Facts, appearance, digest, facts

_BAND_PIXELS = 4_000_000  # that are compared at a time
_USUAL_STEP = 14.0  # of a lossy codec that does not tell its own: that of a JPEG at quality 45
_WIDE = 1.1  # times the gamut of sRGB
_STRETCH = 3  # times the contrast; 14-bit data gains 4
_RGB = (1, 2, 3)  # bands, which come with no profile applied
_WHITE, _BLACK = 255, 0


def is_copy(a: str, b: str) -> bool:
    try:
        if filecmp.cmp(a, b, shallow=False):
            return True
    except OSError as error:
        raise ImageError(f"{error.filename}: {error.strerror}") from None
    one, other = facts(a), facts(b)
    width, height = map(min, one.size, other.size, strict=True)
    if max(one.pages, other.pages) > 1 or width * height > MAX_PIXELS or _apart(one, other):
        return False
    exact = one.step == other.step == 0 and one.size == other.size
    colors = max(one.bands - one.alpha, other.bands - other.alpha)
    if colors > 3 or (exact and min(one.bits, other.bits) > 8):
        return exact and digest(a) == digest(b)  # they hold more than a screen shows
    size = width, height
    deep = one.bits > 8, other.bits > 8
    seen = appearance(a, size), appearance(b, size)
    if all(deep) and not all(view.white_known for view in seen):
        return False  # each is shown on a scale of its own, which hides how their values differ
    if _same(*seen, one, other):
        if one.gamut != other.gamut or one.gamut <= _WIDE:
            return True
        # Colors beyond sRGB were clipped, and may differ.
        return _same(appearance(a, size, bands=_RGB), appearance(b, size, bands=_RGB), one, other)
    if not (_is_stretched(*seen) or _is_stretched(*seen[::-1])) or all(deep):
        return False
    ours, theirs = (appearance(path, size, guess_white=True) for path in (a, b))
    return _same(ours, theirs, one, other)


def _is_stretched(deep: Appearance, export: Appearance) -> bool:
    """A smaller change of contrast is more likely another exposure, or another shade."""
    return may_be_stretched(deep) and bool(export.pixels.std() > _STRETCH * deep.pixels.std())


def _same(a: Appearance, b: Appearance, one: Facts, other: Facts) -> bool:
    """Whether two views differ by no more than their files' own codings explain."""
    exact = one.step == other.step == 0 and one.size == other.size
    if exact and (one.bits > 8, one.gamut) == (other.bits > 8, other.gamut):
        return _equal(a, b)
    pixels = math.prod(a.pixels.shape[:2])
    step = math.hypot(_step(one, pixels), _step(other, pixels))
    if one.gamut != other.gamut:
        step = 2 * step + 4  # a change of primaries magnifies noise, and adds its own
    elif one.bits != other.bits:
        step += 2  # rounding to 8 bits leaves bands in smooth parts
    resized = one.size != other.size
    # A master may be so plain that its export kept none of its grain.
    plain = not resized and (one.bits > 8) != (other.bits > 8) and a.white_known and b.white_known
    return _alike(a, b, step, resized, may_be_plain=plain)


def _apart(one: Facts, other: Facts) -> bool:
    """Whether they are maps of different places."""
    if not (one.transform and other.transform):
        return False
    ours, theirs = (
        np.reshape(transform, (2, 3)) @ [[0, width], [0, height], [1, 1]]
        for transform, (width, height) in ((one.transform, one.size), (other.transform, other.size))
    )
    pixel = np.abs(np.diff(ours)).max() / max(min(one.size, other.size))
    return one.crs != other.crs or bool(np.abs(ours - theirs).max() > pixel)


def _grounds(a: Appearance, b: Appearance) -> tuple[int, ...]:
    """A cut-out's export lies on white. Two cut-outs have to agree in their white parts too."""
    return (_WHITE,) if a.alpha is None or b.alpha is None else (_WHITE, _BLACK)


def _equal(a: Appearance, b: Appearance) -> bool:
    if (a.alpha is None) == (b.alpha is None):
        return all(np.array_equal(a.on(ground), b.on(ground)) for ground in _grounds(a, b))
    first, second = a.on(_WHITE), b.on(_WHITE)  # programs round their blends either way
    near = (np.maximum(first, second) - np.minimum(first, second)).max() <= 1
    return bool(near and np.ptp(first) > 1)  # a white drawing is not a blank page


def _alike(a: Appearance, b: Appearance, step: float, resized: bool, may_be_plain: bool) -> bool:
    rows, width, shared = min(_sound_rows(a), _sound_rows(b)), a.pixels.shape[1], may_be_plain
    if min(rows, width) < 16:
        return False
    bands = min(-(-rows * width // _BAND_PIXELS), rows // 16)
    for ground in _grounds(a, b):
        ours, theirs = (np.array_split(one.on(ground)[:rows], bands) for one in (a, b))
        for our_band, their_band in zip(ours, theirs, strict=True):
            first, second = our_band.astype(np.float32), their_band.astype(np.float32)
            if not a.white_known:
                first = brought_to(first, second)
            elif not b.white_known:
                second = brought_to(second, first)
            if not explained(first, second, step, resized):
                return False
            shared = shared or share_detail(first, second)
    return shared


def _sound_rows(seen: Appearance) -> int:
    """All, or those of an incomplete file that its missing rows do not reach."""
    if seen.complete or seen.alpha is None:
        return len(seen.pixels)
    return int((seen.alpha == 255).all(axis=1).sum())


def _step(facts: Facts, pixels: int) -> float:
    """Shrinking to so many pixels averages a codec's noise away."""
    step = _USUAL_STEP if facts.step is None else facts.step
    return step * math.sqrt(pixels / math.prod(facts.size))


def worth(facts: Facts) -> tuple[int, int, float, bool, bool]:
    """What a file holds, for choosing among copies: more sorts later."""
    pixels = math.prod(facts.size)
    return pixels, facts.bits, max(facts.gamut, _WIDE), facts.alpha, facts.step == 0
