"""Files to pixels: decoding, scaling, and telling a surface from what surrounds it.

Names load on first use, so that `Reading` or `SUFFIXES` costs no decoder and no numba.
"""

from grainseek.images.decoding.formats import UNSUPPORTED, is_image
from grainseek.images.decoding.streams import held
from grainseek.images.lengths import format_length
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
lazy from grainseek.images.header_facts import Facts, facts, is_complete, kept, size
lazy from grainseek.images.plane import Plane
lazy from grainseek.images.reader import Reader, read
lazy from grainseek.images.scales import open_plane, tile_zoom
lazy from grainseek.images.viewing import Appearance, Viewer, appearance, digest, thumbnail

__all__ = [
    "MAX_PIXELS", "MIN_SIDE", "REVISION", "SUFFIXES", "UNSUPPORTED", "Appearance", "Box", "Facts",
    "ImageInput", "Picture", "Plane", "Reader", "Reading", "Viewer", "appearance",
    "digest", "facts", "format_length",
    "held", "is_complete", "is_image", "kept", "name_of", "open_plane", "read", "size", "surface",
    "thumbnail", "tile_zoom", "warp",
]  # fmt: skip
