"""The empty glass around a specimen, the dark of a stage, and the no-data around a scene."""

import numpy as np
lazy from scipy import ndimage

from grainseek.images import MIN_SIDE, ImageInput, Picture, Reader, Reading, facts
from grainseek.images.picture import Mask
from grainseek.runtime.arrays import Doubles, Ids

_PER_TILE = 16  # pixels of the overview along a tile
_OVERVIEW = 256**2, 3000**2  # its least and most pixels
_DARK, _LIGHT = 60, 170  # gray levels between which no color is a background
_NEAR = 10  # gray levels from the background's color, in every band
_PLAIN = 6  # the most that it deviates at full size
_BORDER = 0.1  # of the image's border, that it covers at least
_SPECIMEN = 4  # tiles that lie clear of it, at least


def background_shares(image: ImageInput, reading: Reading, boxes: Ids) -> Doubles:
    """How much of each of an image's tiles is background.

    That is one plain color, light or dark, which reaches the border and leaves room for a specimen.
    So a plain patch in a fabric is none, and nor is a white panel around a scratch.
    """
    with Reader(image, reading) as reader:
        area = np.prod(reader.kept[2:], dtype=float) * (_PER_TILE / boxes[0, 2:].min()) ** 2
        overview = reader.read(area=int(np.clip(area, *_OVERVIEW)))
        empty = np.zeros(overview.pixels.shape[:2], np.bool_)
        if overview.valid is not None:
            empty = ~overview.valid
        glass = _commonest_extreme(overview, empty)
        glass &= not facts(image).transform  # on a map, plain snow or sea is the land itself
        glass = _wide(glass, np.prod(boxes[0, 2:]) * glass.size / np.prod(reader.kept[2:]))
        if _reaches_border(glass | empty) and _is_plain(reader, overview, glass, boxes[0, 2:]):
            shares = _shares(overview, glass | empty, boxes)
            if np.count_nonzero(shares < 0.25) >= _SPECIMEN:
                return shares
    return _shares(overview, empty, boxes)


def _commonest_extreme(overview: Picture, empty: Mask) -> Mask:
    """The pixels that have the commonest of the light and the dark colors."""
    pixels = np.atleast_3d(overview.rounded()).astype(np.int16)
    gray = pixels.sum(axis=2) // pixels.shape[2]
    counts = np.bincount(gray[~empty], minlength=256)
    counts[_DARK:_LIGHT] = 0
    if not counts.any():
        return np.zeros_like(empty)
    color = np.median(pixels[(gray == counts.argmax()) & ~empty], axis=0).astype(np.int16)
    return np.asarray((np.abs(pixels - color) <= _NEAR).all(axis=2) & ~empty)


def _wide(mask: Mask, least: float) -> Mask:
    """Its connected parts of at least so many pixels. Smaller gaps belong to the tissue."""
    labels, _ = ndimage.label(mask)
    return np.asarray(mask & (np.bincount(labels.ravel()) >= least)[labels])


def _reaches_border(mask: Mask) -> bool:
    return bool(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() >= _BORDER)


def _is_plain(reader: Reader, overview: Picture, glass: Mask, tile: Ids) -> bool:
    """Any fine texture looks plain in an overview, so a few places are read at full size."""
    (left, top, width, height), (w, h) = overview.box, np.maximum(tile // 2, MIN_SIDE).tolist()
    xs, ys = np.linspace(left, left + width - w, 40), np.linspace(top, top + height - h, 40)
    probes = np.array([(x, y, w, h) for y in ys for x in xs], np.int64)
    probes = probes[_shares(overview, glass, probes) > 0.98]
    chosen = probes[:: max(1, len(probes) // 5)].tolist()
    deviations = [reader.read(region=box).pixels.std(axis=(0, 1)).max() for box in chosen]
    return bool(deviations) and bool(np.median(deviations) <= _PLAIN)


def _shares(overview: Picture, mask: Mask, boxes: Ids) -> Doubles:
    """How much of each box of the original the mask covers."""
    sums = (
        np.pad(mask, [(1, 0), (1, 0)]).cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)
    )
    size = np.array([overview.width, overview.height])
    scale, corners = size / overview.box[2:], boxes[:, :2] - overview.box[:2]
    start = np.clip(np.rint(corners * scale), 0, size - 1).astype(int)
    end = np.clip(np.rint((corners + boxes[:, 2:]) * scale), start + 1, size).astype(int)
    (x0, y0), (x1, y1) = start.T, end.T
    covered = sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]
    return np.asarray(covered / ((x1 - x0) * (y1 - y0)))
