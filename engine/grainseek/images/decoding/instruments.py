"""What microscopes and scanners note in a TIFF: the size of a pixel, and an information bar."""

import math
from typing import Any

from grainseek.images.decoding import geo
from grainseek.images.decoding.bars import Rows, plain_bar
from grainseek.images.decoding.raster import Calibration
from grainseek.images.lengths import METERS
from grainseek.images.picture import MIN_SIDE

_FEI, _ZEISS = (34680, 34682), 34118  # tags
_PLAIN = ("uniform", "generic")  # kinds of file
_RESOLUTION_UNITS = {2: 0.0254, 3: 0.01}
_FINER_THAN_PRINT = 1e-5  # meters; a coarser resolution is more often a default than a measurement
_ZEISS_COLUMNS = 1024  # its first numbers are for an image of this width, whatever is stored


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
    if series.kind not in _PLAIN and series.mpp:  # Aperio, OME, ImageJ and other slide scanners
        return float(f"{series.mpp[0] * 1e-6:.9g}")
    size = _RESOLUTION_UNITS.get(key.resolutionunit, 1.0) / float(key.resolution[0])
    return size if size < _FINER_THAN_PRINT else None


def _fei(key: Any) -> dict[str, Any]:
    notes = [key.tags.valueof(tag) for tag in _FEI]
    return {name: part for one in notes if isinstance(one, dict) for name, part in one.items()}


def bar_of(key: Any, rows: Rows) -> int | None:
    """The rows at the bottom that an electron microscope's bar takes. None for other files."""
    if not any(tag in key.tags for tag in (*_FEI, _ZEISS)):
        return None
    width, height = key.imagewidth, key.imagelength
    scanned = _fei(key).get("Image", {})
    if scanned.get("ResolutionX") == width and isinstance(scanned.get("ResolutionY"), int):
        count = int(height - scanned["ResolutionY"])
    else:
        count = plain_bar(rows, width, height) if min(width, height) > 2 * MIN_SIDE else 0
    return count if 0 < count <= height - MIN_SIDE else 0
