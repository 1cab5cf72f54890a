"""Files to pixels: decoding, scaling, and telling a surface from what surrounds it.

Names load on first use, so that `Reading` or `SUFFIXES` costs no decoder and no numba.
"""

from grainseek.images.picture import (
    MAX_PIXELS,
    MIN_SIDE,
    REVISION,
    SUFFIXES,
    Box,
    ImageInput,
    Picture,
    Reading,
)
lazy from grainseek.images.decoding.sources import name_of
lazy from grainseek.images.geometry.surfaces import surface
lazy from grainseek.images.geometry.warps import warp
lazy from grainseek.images.plane import Plane, open_plane, size
lazy from grainseek.images.reader import read, thumbnail

__all__ = [
    "MAX_PIXELS",
    "MIN_SIDE",
    "REVISION",
    "SUFFIXES",
    "Box",
    "ImageInput",
    "Picture",
    "Plane",
    "Reading",
    "name_of",
    "open_plane",
    "read",
    "size",
    "surface",
    "thumbnail",
    "warp",
]  # fmt: skip
