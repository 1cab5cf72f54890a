"""What microscopes and scanners note in a TIFF: the size of a pixel, and an information bar."""

import math
from typing import Any

import numpy as np

from grainseek.images.decoding import geo
from grainseek.images.decoding.raster import Calibration, Raster
from grainseek.images.lengths import METERS
from grainseek.images.picture import MIN_SIDE, Array

_FEI, _ZEISS = (34680, 34682), 34118  # tags
_RESOLUTION_UNITS = {2: 0.0254, 3: 0.01}
_FINER_THAN_PRINT = 1e-5  # meters; a coarser resolution is more often a default than a measurement
_ZEISS_COLUMNS = 1024  # its first numbers are for an image of this width, whatever is stored
_LAST_ROWS = 4  # of the image may show below a bar


def calibration_of(series: Any) -> Calibration:
    key = series.keyframe
    try:
        found = geo.calibration_of(key) or Calibration(_pixel_size(series))
    except LookupError, TypeError, ValueError, ArithmeticError:
        return Calibration()  # notes that make no sense leave the pixels sound
    sound = found.pixel_size is not None and 0 < found.pixel_size < math.inf
    return found if sound else found._replace(pixel_size=None)


def _pixel_size(series: Any) -> float | None:
    key = series.keyframe
    if width := _fei(key).get("Scan", {}).get("PixelWidth"):
        return float(width)
    if zeiss := key.tags.valueof(_ZEISS):
        if "ap_image_pixel_size" in zeiss:
            _, number, unit = zeiss["ap_image_pixel_size"]
            return float(number) * METERS[unit]
        return float(zeiss[""][3]) * _ZEISS_COLUMNS / int(key.imagewidth)
    if series.mpp:  # Aperio, OME, ImageJ and other slide scanners
        return float(f"{series.mpp[0] * 1e-6:.9g}")
    size = _RESOLUTION_UNITS.get(key.resolutionunit, 1.0) / float(key.resolution[0])
    return size if size < _FINER_THAN_PRINT else None


def _fei(key: Any) -> dict[str, Any]:
    notes = [key.tags.valueof(tag) for tag in _FEI]
    return {name: part for one in notes if isinstance(one, dict) for name, part in one.items()}


def bar_of(key: Any, raster: Raster) -> int:
    """The rows at the bottom that an electron microscope's information bar takes."""
    if not any(tag in key.tags for tag in (*_FEI, _ZEISS)):
        return 0
    width, height = raster.sizes[0]
    scanned = _fei(key).get("Image", {})
    if scanned.get("ResolutionX") == width and isinstance(scanned.get("ResolutionY"), int):
        rows = height - int(scanned["ResolutionY"])
    else:
        foot = min(height // 4, width // 4)
        rows = foot and plain_bar(raster.samples(0, (0, height - foot, width, foot)).values)
    return rows if 0 < rows <= height - MIN_SIDE else 0


def plain_bar(foot: Array) -> int:
    """How many of these last rows are a bar: an even ground with a straight top, and any text."""
    rows = foot[:, :: max(1, foot.shape[1] // 512), 0]
    ground = np.sort(rows, axis=1)[:, rows.shape[1] // 2]
    even = (rows == ground[:, None]).mean(axis=1)
    starts = (even[1:] > 0.9) & ((even[:-1] <= 0.9) | (ground[1:] != ground[:-1]))
    for top in np.flatnonzero(starts) + 1:
        inside = even[top:-_LAST_ROWS]
        if len(inside) >= _LAST_ROWS and np.mean(inside > 0.5) > 0.8:
            return int(len(rows) - top)
    return 0
