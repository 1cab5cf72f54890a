"""Where a GeoTIFF's pixels lie on the map, and in which coordinate system."""

import math
from typing import Any

from grainseek.images.decoding.raster import Calibration

_USER_DEFINED, _GEOGRAPHIC, _POINT = 32767, 2, 2
_DEGREE = 111_195  # meters along a great circle
_LINEAR_UNITS = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937, 9030: 1852.0, 9036: 1000.0}
_PROJECTIONS = {  # GeoTIFF's codes, and PROJ's names
    1: "tmerc", 7: "merc", 8: "lcc", 9: "lcc", 10: "laea", 11: "aea", 12: "aeqd", 13: "eqdc",
    14: "stere", 16: "sterea", 17: "eqc", 18: "cass", 21: "ortho", 22: "poly", 23: "robin",
    24: "sinu", 28: "cea",
}  # fmt: skip
_PARAMETERS = {  # PROJ's names, and the keys that may hold each
    "lat_0": ("FalseOriginLat", "NatOriginLat", "CenterLat"),
    "lon_0": ("FalseOriginLong", "NatOriginLong", "CenterLong"),
    "lat_1": ("StdParallel1", "NatOriginLat"),
    "lat_2": ("StdParallel2",),
    "lat_ts": ("StdParallel1",),
    "k_0": ("ScaleAtNatOrigin", "ScaleAtCenter"),
    "x_0": ("FalseOriginEasting", "FalseEasting"),
    "y_0": ("FalseOriginNorthing", "FalseNorthing"),
}
_DATUMS = {4326: "WGS84", 4269: "NAD83", 4267: "NAD27"}


def calibration_of(page: Any) -> Calibration | None:
    keys = page.geotiff_tags or {}
    transform = _transform(page, keys.get("GTRasterTypeGeoKey") == _POINT)
    if transform is None:
        return None
    a, b, _, d, e, f = transform
    side = math.sqrt(abs(a * e - b * d))
    meters = None
    if keys.get("GTModelTypeGeoKey") == _GEOGRAPHIC:
        latitude = f + (d * page.imagewidth + e * page.imagelength) / 2
        meters = side * _DEGREE * math.sqrt(abs(math.cos(math.radians(latitude))))
    elif "GTModelTypeGeoKey" in keys:
        meters = side * _unit(keys)
    return Calibration(meters, transform, _crs(keys))


def _transform(page: Any, by_centers: bool) -> tuple[float, ...] | None:
    scale, tie, matrix = (page.tags.valueof(tag) for tag in (33550, 33922, 34264))
    if scale is not None and tie is not None:
        a, b, d, e = scale[0], 0.0, 0.0, -abs(scale[1])
        c, f = tie[3] - tie[0] * a, tie[4] - tie[1] * e
    elif matrix is not None:
        a, b, _, c, d, e, _, f = matrix[:8]
    else:
        return None
    if by_centers:
        c, f = c - (a + b) / 2, f - (d + e) / 2
    transform = tuple(map(float, (a, b, c, d, e, f)))
    return transform if all(map(math.isfinite, transform)) else None


def _unit(keys: dict[str, Any]) -> float:
    named = _LINEAR_UNITS.get(keys.get("ProjLinearUnitsGeoKey", 9001), 1.0)
    return float(keys.get("ProjLinearUnitSizeGeoKey", named))


def _crs(keys: dict[str, Any]) -> str | None:
    """An EPSG code, or else a PROJ string where the projection is a common one."""
    geographic = keys.get("GTModelTypeGeoKey") == _GEOGRAPHIC
    code = int(keys.get("GeographicTypeGeoKey" if geographic else "ProjectedCSTypeGeoKey", 0))
    if 0 < code < _USER_DEFINED:
        return f"EPSG:{code}"
    projection, earth = "+proj=longlat" if geographic else _projection(keys), _earth(keys)
    return projection and earth and f"{projection} {earth}"


def _projection(keys: dict[str, Any]) -> str | None:
    half, zone = divmod(int(keys.get("ProjectionGeoKey", 0)), 100)
    if half in (160, 161) and 1 <= zone <= 60:
        return f"+proj=utm +zone={zone}{' +south' * (half == 161)} +to_meter={_unit(keys)}"
    name = _PROJECTIONS.get(keys.get("ProjCoordTransGeoKey", 0))
    if name is None:
        return None
    parts = [f"+proj={name}", f"+to_meter={_unit(keys)}"]
    for parameter, holders in _PARAMETERS.items():
        found = [keys[key] for key in (f"Proj{one}GeoKey" for one in holders) if key in keys]
        unit = _unit(keys) if parameter in ("x_0", "y_0") else 1
        parts += [f"+{parameter}={float(value) * unit}" for value in found[:1]]
    return " ".join(parts)


def _earth(keys: dict[str, Any]) -> str | None:
    if datum := _DATUMS.get(keys.get("GeographicTypeGeoKey", 0)):
        return f"+datum={datum}"
    if "GeogSemiMajorAxisGeoKey" not in keys:
        return None
    major = float(keys["GeogSemiMajorAxisGeoKey"])
    if flattening := keys.get("GeogInvFlatteningGeoKey"):
        return f"+a={major} +rf={float(flattening)}"
    return f"+a={major} +b={float(keys.get('GeogSemiMinorAxisGeoKey', major))}"
