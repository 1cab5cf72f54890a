"""Places as GeoJSON, one file an image: in pixels for QuPath, or on the map for QGIS."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from grainseek.analysis.regions import Ring
from grainseek.errors import UsageError
from grainseek.images import Box, facts

_START = '{"type": "FeatureCollection", "generator": "Grainseek"'
_LONGEST_NAME = 50  # characters, which are 200 bytes at most
_ORANGE = (250, 140, 20)


@dataclass(frozen=True)
class Mark:
    """A place to outline: `rings`, or else `box`, or else all of the image."""

    key: str
    name: str
    kind: str
    """QuPath's class."""
    properties: Mapping[str, Any] = field(default_factory=dict)
    box: Box | None = None
    rings: Sequence[Ring] = ()
    color: tuple[int, int, int] = _ORANGE
    file: bool = True
    """False for a key that is only a name, and must not be opened."""


def check_folder(folder: str) -> None:
    if not folder or (os.path.lexists(folder) and not os.path.isdir(folder)):
        raise UsageError(f"{folder}: not a folder. GeoJSON takes one, for a file an image.")


def write_geojson(folder: str, marks: Iterable[Mark], images: Iterable[str] = ()) -> list[Path]:
    """Write NAME.geojson for each image that has marks, and for each of `images` in any case.

    Nothing is written if one of those names is taken by a file from another program.
    """
    check_folder(folder)
    by_image = defaultdict[str, list[Mark]](list, {image: [] for image in images})
    for mark in marks:
        by_image[mark.key].append(mark)
    paths = [Path(folder, name + ".geojson") for name in _names([*by_image])]
    for path in filter(Path.exists, paths):
        with path.open("rb") as file:
            if file.read(len(_START)) != _START.encode():
                raise UsageError(
                    f"{path}: not written by Grainseek. Move it, or give a new folder."
                )
    texts = [json.dumps(collection(key, own)) for key, own in by_image.items()]
    os.makedirs(folder, exist_ok=True)
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text + "\n")
    return paths


def collection(key: str, marks: Sequence[Mark]) -> dict[str, Any]:
    """One image's marks, in its coordinate system if it has one."""
    about = facts(key) if all(mark.file for mark in marks) else None
    whole, transform = ((0, 0, *about.size), about.transform) if about else (None, None)
    head: dict[str, Any] = json.loads(_START + "}")
    if about and transform and about.crs:
        name = re.sub(r"^EPSG:", "urn:ogc:def:crs:EPSG::", about.crs)
        head["crs"] = {"type": "name", "properties": {"name": name}}
    features = [_feature(mark, mark.box or whole, transform) for mark in marks]
    return {**head, "image": key, "features": features}


def _feature(mark: Mark, box: Box | None, transform: Sequence[float] | None) -> dict[str, Any]:
    rings = mark.rings or ([_corners(box)] if box else [])
    placed = [_wound(_placed(ring, transform), hole=n > 0) for n, ring in enumerate(rings)]
    numbers = {
        name: value for name, value in mark.properties.items() if type(value) in (int, float)
    }
    properties = {
        **mark.properties,
        "key": mark.key,
        "box": box,
        "name": mark.name,
        "objectType": "annotation",
        "classification": {"name": mark.kind, "color": mark.color},
        "measurements": numbers,
    }
    geometry = {"type": "Polygon", "coordinates": placed} if placed else None
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _corners(box: Box) -> Ring:
    x, y, w, h = box
    return (x, y), (x + w, y), (x + w, y + h), (x, y + h), (x, y)


def _placed(ring: Ring, transform: Sequence[float] | None) -> list[tuple[float, float]]:
    a, b, c, d, e, f = transform or (1, 0, 0, 0, 1, 0)
    return [(a * x + b * y + c, d * x + e * y + f) for x, y in ring]


def _wound(ring: list[tuple[float, float]], hole: bool) -> list[tuple[float, float]]:
    """GeoJSON's outlines run counterclockwise, and its holes clockwise."""
    clockwise = sum((x1 - x0) * (y1 + y0) for (x0, y0), (x1, y1) in pairwise(ring)) > 0
    return ring if clockwise == hole else ring[::-1]


def _names(keys: list[str]) -> list[str]:
    """Each image's own name, made harmless. Those that would be alike get a hash of their key."""
    names = [
        re.sub(r"^[.-]|[^\w.+ -]", "_", os.path.basename(key)[-_LONGEST_NAME:]) for key in keys
    ]
    counts = Counter(name.casefold() for name in names)
    return [
        name if name and counts[name.casefold()] == 1 else f"{name}-{_hash(key)}"
        for name, key in zip(names, keys, strict=True)
    ]


def _hash(key: str) -> str:
    return xxh3_64_hexdigest(key.encode("utf-8", "surrogatepass"))[:8]
