"""The values that pass between files and methods, and the limits on them."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
lazy from PIL.Image import Image

from grainseek.errors import UsageError
from grainseek.images.lengths import parse_length

REVISION = 2  # of the reading rules. Raise it when a file would give other pixels than before
MIN_SIDE = 32
MAX_PIXELS = 200_000_000  # of anything that is decoded whole
SUFFIXES = frozenset(  # of files that are tried whatever they hold
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tga", ".dds"}
    | {".tif", ".tiff", ".btf", ".tf8", ".svs", ".ndpi", ".qptiff", ".bif", ".ptif", ".lsm"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"}
    | {".heic", ".heif", ".hif", ".jxl", ".exr", ".psd", ".psb"}
)

type Array = NDArray[Any]
type Mask = NDArray[np.bool_]
type Box = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class Picture:
    """Pixels ready for a method. Their memory may be the caller's own: never write to it.

    `pixels` is C-contiguous, (H, W) or (H, W, 3), uint8 or float32, on a scale of 0 to 255.
    `valid` is False at transparent and no-data pixels, or None when there are none.
    `white_known` is False when the scale is a guess, so that absolute brightness means nothing.
    `box` is the (x, y, w, h) that the pixels cover in the upright original.
    `complete` is False when the file lacks its end, and was read by what it has.
    `pixel_size` is the meters across one pixel of the original, if its file records that.
    """

    pixels: Array
    valid: Mask | None
    white_known: bool
    box: Box
    complete: bool = True
    pixel_size: float | None = None

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    def rounded(self) -> Array:
        """A copy of the pixels as uint8."""
        whole = self.pixels.dtype == np.uint8  # NumPy would round these slowly, through float16
        return (self.pixels if whole else np.rint(self.pixels)).astype(np.uint8)

    def cut(self, x: int, y: int, w: int, h: int) -> Picture:
        """A part of the picture, given in its own pixels."""
        window = np.s_[y : y + h, x : x + w]
        left, top, width, height = self.box
        box = scale_box((x, y, w, h), width / self.width, height / self.height)
        return Picture(
            np.ascontiguousarray(self.pixels[window]),
            None if self.valid is None else mask_or_none(self.valid[window]),
            self.white_known,
            (left + box[0], top + box[1], box[2], box[3]),
            self.complete,
            self.pixel_size,
        )


type ImageInput = (
    str | os.PathLike[str] | os.PathLike[bytes] | bytes | IO[bytes] | Image | Array | Picture
)


@dataclass(frozen=True)
class Reading:
    """How an index reads every image, queries included.

    `range` is the (black, white) of samples deeper than 8 bits. `bands` picks one band as gray or
    three as red, green and blue, counting from 1. `crop` is the margins to cut from the upright
    image, in pixels: (left, top, right, bottom); without it, an information bar is cut.
    `pixel_size` is the scale at which images are tiled: meters, or text such as "0.5um".
    """

    range: tuple[float, float] | None = None
    bands: tuple[int, ...] | None = None
    crop: tuple[int, int, int, int] | None = None
    pixel_size: float | None = None

    def __post_init__(self) -> None:
        if self.range is not None:
            ends = _numbers(self.range)
            if len(ends) != 2 or ends[0] >= ends[1]:
                raise UsageError(f"range {self.range}: give black then white, such as 0,4095")
            object.__setattr__(self, "range", ends)
        if self.bands is not None:
            bands = whole_numbers(self.bands)
            if len(bands) not in (1, 3) or min(bands) < 1:
                raise UsageError(f"bands {self.bands}: give one band or three, counting from 1")
            object.__setattr__(self, "bands", bands)
        if self.crop is not None:
            crop = whole_numbers(self.crop)
            if len(crop) != 4 or min(crop) < 0:
                raise UsageError(
                    f"crop {self.crop}: give the pixels to cut at the left, top, right and bottom,"
                    " such as 0,0,0,60"
                )
            object.__setattr__(self, "crop", crop)
        if self.pixel_size is not None:
            object.__setattr__(self, "pixel_size", parse_length("pixel size", self.pixel_size))

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON holds them."""
        fields = vars(self).items()
        return {name: list(one) if isinstance(one, tuple) else one for name, one in fields}

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Reading:
        return cls(**{name: settings.get(name) for name in vars(AS_IS)})


def _numbers(values: Any) -> tuple[float, ...]:
    """The values as floats, or none unless all are finite numbers."""
    try:
        return tuple(map(float, values)) if all(map(math.isfinite, values)) else ()
    except TypeError, OverflowError:
        return ()


def whole_numbers(values: Any) -> tuple[int, ...]:
    """The values as ints, or none unless all are whole numbers."""
    numbers = _numbers(values)
    return tuple(map(int, numbers)) if all(n.is_integer() for n in numbers) else ()


AS_IS = Reading()
UNCROPPED = Reading(crop=(0, 0, 0, 0))


def overlap(a: Box, b: Box) -> Box:
    x, y = max(a[0], b[0]), max(a[1], b[1])
    right, bottom = min(a[0] + a[2], b[0] + b[2]), min(a[1] + a[3], b[1] + b[3])
    return x, y, max(0, right - x), max(0, bottom - y)


def scale_box(box: Box, across: float, down: float) -> Box:
    """Scale a box by its edges, so that boxes that touch still touch."""
    x, y, w, h = box
    left, top = round(x * across), round(y * down)
    return left, top, round((x + w) * across) - left, round((y + h) * down) - top


def mask_or_none(valid: Mask | None) -> Mask | None:
    return None if valid is None or valid.all() else np.ascontiguousarray(valid)


def blanked(pixels: Array, valid: Mask | None) -> Array:
    """Zero the invalid pixels, so that nothing hidden there can have an effect."""
    if valid is None:
        return pixels
    return np.where(valid if pixels.ndim == 2 else valid[..., None], pixels, pixels.dtype.type(0))
