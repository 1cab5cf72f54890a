"""Files to pixels: decoding, scaling, and telling a surface from what surrounds it.

Names load on first use, so that `Reading` or `SUFFIXES` costs no decoder and no numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

from grainseek.images.picture import MAX_PIXELS, MIN_SIDE, SUFFIXES, Box, Picture, Reading, Source

if TYPE_CHECKING:
    from grainseek.images.plane import Plane, open_plane, size
    from grainseek.images.reader import read, thumbnail
    from grainseek.images.sources import name_of
    from grainseek.images.surfaces import surface
    from grainseek.images.warps import warp

__all__ = [
    "MAX_PIXELS", "MIN_SIDE", "SUFFIXES", "Box", "Picture", "Plane", "Reading", "Source",
    "name_of", "open_plane", "read", "size", "surface", "thumbnail", "warp",
]  # fmt: skip

_HOMES = {
    "Plane": "plane",
    "name_of": "sources",
    "open_plane": "plane",
    "read": "reader",
    "size": "plane",
    "surface": "surfaces",
    "thumbnail": "reader",
    "warp": "warps",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]
