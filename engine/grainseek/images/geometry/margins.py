"""Tell a frame or a backdrop from the flat areas of a texture itself.

Both start from a plain color at the picture's border. A frame ends at a straight, sharp edge. A
backdrop surrounds one textured piece, and its color lies flat nowhere within that piece. Grounds
of patterns fail the second test; shadows and highlights have no sharp edge.
"""

import numpy as np

from grainseek.images.geometry.masks import dilated, eroded, outline, reached
from grainseek.images.picture import Array, Mask
from grainseek_jit import brief, kernel

_LUMA = np.array([0.3, 0.59, 0.11], np.float32)  # JPEG keeps luma cleaner than chroma
_CORNERS = (np.s_[:4, :4], np.s_[:4, -4:], np.s_[-4:, :4], np.s_[-4:, -4:])
_RINGING = 12  # pixels: how far JPEG spreads an edge into a flat area


def margins(pixels: Array) -> Mask | None:
    """The pixels of one frame or one backdrop, or None, at once, for an ordinary texture."""
    places = _plain_places(pixels if pixels.ndim == 3 else pixels[..., None])
    if not places:
        return None
    sides = [side for side in range(4) if places >> side & 1]
    for color in _distinct([_from_side(pixels, side)[0] for side in sides]):
        if (found := _frame(_gaps(pixels, color), sides)) is not None:
            return found
    corners = [_CORNERS[corner] for corner in range(4) if places >> 4 + corner & 1]
    patches = [pixels[corner].reshape(16, *pixels.shape[2:]) for corner in corners]
    for color in _distinct(patches):
        gaps = _gaps(pixels, color)
        noise = min(float(gaps[corner].mean()) for corner in corners)
        if (found := _backdrop(gaps, noise)) is not None:
            return found
    return None


@brief
def _plain_places(pixels: Array) -> int:
    """A bit for each side (top, bottom, left, right), then each corner, that may be plain.

    Such a place varies far less than it differs from the inside, judging by 32 pixels of each.
    """
    height, width, bands = pixels.shape
    reach = (height if height < width else width) // 64 + 1
    samples = np.empty((3, 32), np.float32)
    inside = np.empty((3, 32), np.float32)
    rough, sure, likely = 0.0, 0, 0
    for place in range(-1, 8):
        for i in range(32):
            if place < 0:  # a Fibonacci lattice, which no stripes or checks line up with
                y, x = (2 * i + 5) * height // 72, (i * 13 % 32 * 2 + 5) * width // 72
            elif place < 2:
                y, x = (height - 1) * place, (width - 1) * i // 31
            elif place < 4:
                y, x = (height - 1) * i // 31, (width - 1) * (place - 2)
            else:
                y, x = i // 8 * reach * 2 // 3, i % 8 * reach // 3
                y = height - 1 - y if place & 2 else y
                x = width - 1 - x if place & 1 else x
            for band in range(3):
                samples[band, i] = pixels[y, x, band if bands == 3 else 0]
        noise, gap = 0.0, 0.0
        for band in range(3):
            weight, mean = _LUMA[band] / 32, 0.0
            for i in range(32):
                mean += samples[band, i] / 32
            for i in range(32):
                if place < 0:
                    inside[band, i] = samples[band, i]
                noise += weight * abs(samples[band, i] - mean)
                gap += weight * abs(inside[band, i] - mean)
        if place < 0:
            rough = noise
        elif gap > 1 and (
            (noise < 8 and noise < 0.12 * gap + 0.1 * rough)
            if place < 4
            else (noise < 3 and noise < 0.03 * gap)
        ):
            likely |= 1 << place
            if noise < (0.06 * gap if place < 4 else 0.7):
                sure |= 1 << place
    # A noisy place counts only in company: all four sides, or three corners.
    if likely & 15 == 15:
        sure |= 15
    if (likely >> 4 & 1) + (likely >> 5 & 1) + (likely >> 6 & 1) + (likely >> 7) >= 3:
        sure |= likely & 240
    return sure


def _frame(gaps: Array, sides: list[int]) -> Mask | None:
    """Plain bars along some of the given sides."""
    height, width = gaps.shape
    means = gaps.mean(axis=1), gaps.mean(axis=0)
    cuts = [_bar(means[s // 2][:: -1 if s & 1 else 1]) if s in sides else 0 for s in range(4)]
    top, bottom, left, right = cuts
    inner = gaps[top : height - bottom, left : width - right]
    if not any(cuts) or min(inner.shape) < 8:
        return None
    # Stripes and the ground between dots end in a bar too, but their color comes back inside.
    patterned = eroded(inner <= 1 + 2 * min(means[0].min(), means[1].min())).mean() > 0.08
    ruled = patterned and all(inner.mean(axis=i).min() < 0.1 * inner.mean() for i in (0, 1))
    frame = np.zeros(gaps.shape, bool)
    for side in (side for side in sides if cuts[side]):
        noise = float(_from_side(gaps, side)[: cuts[side]].mean())
        lines = _from_side(inner, side)[:24]
        step, covered = lines[1:4].mean(), (lines[1:4] > 1 + 3 * noise).mean()
        if all(cuts):
            fits = not patterned or (covered > 0.4 and not ruled)
        else:  # a lone bar might be a shadow, so it must be cleaner
            along, across = (np.abs(np.diff(lines[1:], axis=i)).mean() for i in (1, 0))
            textured = along > 0.1 + 0.1 * across  # or else more stripes
            fits = textured and covered > 0.5 and not patterned and step > 20 * noise
        if fits:
            blended = noise > 0 or lines[0].mean() < 0.7 * step  # the line after the bar
            _from_side(frame, side)[: cuts[side] + int(blended)] = True
    return frame if frame.any() else None


def _bar(means: Array) -> int:
    """How many lines from a side keep the plain color, if a sharp step follows."""
    limit = min(max(2.5 * means[0], 0.15 * np.sort(means)[len(means) * 7 // 8]), 24.0)
    depth = int(np.argmax(means > limit))
    if not depth or depth + 4 > len(means):
        return 0
    step, further = means[depth + 1], means[depth + 1 : depth + 17].mean()
    contrast = 5 if depth > 2 else 20  # the fewer lines, the less they prove
    noise = means[:depth].mean()
    sharp = step > 0.65 * further or means[depth] > 6 * noise + 16
    return depth if sharp and step > contrast * noise + 1 else 0


def _backdrop(gaps: Array, noise: float) -> Mask | None:
    """A plain area of any outline that lies against the border."""
    plain = gaps <= 1 + 3.5 * noise
    clean = noise < 0.3  # drawn or masked; a photographed one must pass stricter tests
    least = gaps.size * (0.01 if clean else 0.04)
    if np.count_nonzero(plain) < least or not (clean or _surrounds(gaps <= 32 + 3.5 * noise)):
        return None
    flat = eroded(plain)
    core = dilated(flat & reached(plain), 1)
    area = np.count_nonzero(core)
    if not least < area < core.size - 256:
        return None

    # Grow through JPEG's ringing, and one pixel more for a blended edge.
    contrast = float(gaps[~core].mean())
    near = dilated(core, _RINGING)
    close = gaps <= min(0.3 * contrast, 32) + 3.5 * noise
    grown = dilated(eroded(near & reached(close)), 1) | core
    if grown.all():
        return None
    bays, share = outline(~grown), area / gaps.size
    drawn = clean and share > 0.02 and outline(~core) < 1.06
    if not (drawn or (bays < 1.35 if clean else bays < 1.15 and _surrounds(grown))):
        return None
    backdrop = dilated(grown | _cusps(close, core), 1)
    piece = ~dilated(backdrop, 1)
    size = np.count_nonzero(piece)
    if size < 64 or np.count_nonzero(flat & piece) >= size * (0.1 if bays < 1.1 else 0.03):
        return None  # its color lies flat within the piece too

    sharpness = np.median(gaps[~(piece | backdrop)]) / contrast
    if clean:  # the more regular the outline, the less the edge has to prove
        fits = (
            (drawn and np.median(gaps[dilated(core, 1) & ~core]) > 5)
            or (bays < 1.15 and sharpness > (0.2 if bays < 1.03 else 0.5))
            or (bays < 1.35 and share > 0.1 and sharpness > (0.2 if share > 0.25 else 0.7))
        )
    else:
        fits = sharpness > 0.7
    textured = fits and (np.diff(gaps, axis=1) != 0)[piece[:, 1:]].mean() > 0.2
    return backdrop if textured else None


def _surrounds(mask: Mask) -> bool:
    return sum(bool(mask[corner].all()) for corner in _CORNERS) >= 3


def _distinct(places: list[Array]) -> list[Array]:
    """The median color of each run of pixels, without near repeats."""
    colors: list[Array] = []
    for place in places:
        color = np.sort(place, axis=0)[len(place) // 2].astype(np.float32)
        if all(np.abs(color - other).max() > 2 for other in colors):
            colors.append(color)
    return colors


def _gaps(pixels: Array, color: Array) -> Array:
    """How far each pixel is from a color, in levels."""
    if pixels.ndim == 2:
        return np.asarray(np.abs(pixels - color))
    gaps = np.empty(pixels.shape[:2], np.float32)
    _color_gaps(pixels.reshape(-1), color[0], color[1], color[2], gaps.reshape(-1))
    return gaps


@kernel
def _color_gaps(rgb: Array, red: float, green: float, blue: float, out: Array) -> None:
    for i in range(len(out)):
        r, g, b = np.float32(rgb[3 * i]), np.float32(rgb[3 * i + 1]), np.float32(rgb[3 * i + 2])
        out[i] = abs(r - red) * _LUMA[0] + abs(g - green) * _LUMA[1] + abs(b - blue) * _LUMA[2]


def _from_side(array: Array, side: int) -> Array:
    """A view whose rows run along a side, and count from it."""
    return (array.swapaxes(0, 1) if side > 1 else array)[:: -1 if side & 1 else 1]


def _cusps(mask: Mask, core: Mask) -> Mask:
    """Runs from the corners along the sides, where a round piece leaves only a thin wedge."""
    cusps = np.zeros_like(mask)
    for side in range(4):
        runs, found, starts = (_from_side(array, side) for array in (mask, cusps, core))
        for edge in (np.s_[:, :_RINGING], np.s_[:, -_RINGING:]):
            found[edge] |= np.logical_and.accumulate(runs[edge], axis=0) & starts[edge][0]
    return cusps
