"""A query as a set of signatures: the image as it is, then zoomed, turned and mirrored."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from grainseek.images import MIN_SIDE, ImageInput, Picture, Reading, read, surface, warp
from grainseek.images.picture import Box
from grainseek.images.plane import level_zoom
from grainseek.methods.base import Method
from grainseek.runtime.arrays import Floats

# Half a turn is enough: subband magnitudes are the same upside down.
ANGLES = tuple(22.5 * step for step in range(8))
ANY_ZOOMS = tuple(2 ** (step / 2) for step in (0, -1, 1, -2, 2, -3, 3, -4, 4))

_ALIKE = 1.08  # zooms closer than this give much the same signature


@dataclass(frozen=True)
class Pose:
    """What was done to a query at its working size: mirrored, zoomed, turned counterclockwise."""

    angle: float = 0.0
    zoom: float = 1.0
    mirrored: bool = False
    penalty: float = 1.0
    """1 or more. A row's distance is the least, over poses, of this times the divergence."""
    part: Box | None = None
    """The part of the sample that was used, in the original's pixels. None for all of it."""


@dataclass(frozen=True, eq=False)
class Variants:
    """One signature a pose. The first is the plain one, which indexing the image would give."""

    signatures: Floats
    poses: tuple[Pose, ...]


def variants(
    method: Method,
    source: ImageInput,
    reading: Reading,
    *,
    region: Sequence[int] | None = None,
    any_rotation: bool = False,
    any_scale: bool = False,
    tile: int | None = None,
    level: int = 0,
    plain: bool = False,
) -> Variants:
    """The signatures of a query, which is scored by its least distance over them.

    `tile` is the tile size of a tiled index. Its rows are at full resolution, so the query is too;
    a pyramid is read at the `level` that the index tiles. A `plain` query is tried only at the
    method's zooms and in the poses asked for: no part of it is left out, and its light is kept.
    """
    area = method.area if tile is None else None
    picture = surface(
        read(source, reading, area=area, region=region, zoom=level_zoom(source, level))
    )
    room = method.area if tile is None else max(tile * tile, picture.width * picture.height)
    zooms = (*method.zooms, *(ANY_ZOOMS if any_scale else ()))
    sharper = None
    if any_scale and area and picture.box[2] > _ALIKE * picture.width:
        # Zooming in should show the detail that shrinking lost, which is worth a second reading.
        wide = round(area * max(ANY_ZOOMS) ** 2)
        sharper = surface(read(source, reading, area=wide, region=region))
    poses: list[Pose] = []

    def pictures() -> Iterator[Picture]:
        for pose, changed in posed(picture, zooms, room, any_rotation, any_scale, sharper):
            poses.append(pose)
            yield changed

    return Variants(method.describe(pictures()), tuple(poses))


def posed(
    picture: Picture,
    zooms: Sequence[float],
    room: int,
    any_rotation: bool = False,
    past_room: bool = False,
    sharper: Picture | None = None,
) -> Iterator[tuple[Pose, Picture]]:
    """A picture in each pose to try, where no row of the index covers more than `room` pixels.

    A smaller copy of an indexed image matches it by the time it fills the room, so zooming stops
    there. With `past_room` it goes on into the middle, of `sharper` if that is given.
    """
    fills = max(1.0, math.sqrt(room / (picture.width * picture.height)))
    wanted = [1.0, *(min(zoom, fills) for zoom in zooms), *(zooms if past_room else ())]
    for zoom in _distinct(wanted, least=MIN_SIDE / min(picture.width, picture.height)):
        start = sharper if sharper and zoom > 1 else picture
        head_start = (start.width / start.box[2]) / (picture.width / picture.box[2])
        zoomed = warp(_middle(start, fills / zoom), zoom=zoom / head_start)
        for angle in ANGLES[:4] if any_rotation else ANGLES[:1]:
            turned = surface(warp(zoomed, angle)) if angle else zoomed
            yield Pose(angle, zoom), turned
            if any_rotation:  # the other three cost no resampling
                yield Pose(angle + 90, zoom), warp(turned, 90)
                yield Pose(-angle % 180, zoom, True), warp(turned, mirror=True)
                yield Pose(90 - angle, zoom, True), warp(turned, 90, mirror=True)


def _distinct(zooms: Sequence[float], least: float) -> list[float]:
    kept: list[float] = []
    for zoom in (max(zoom, min(least, 1.0)) for zoom in zooms):
        if all(max(zoom / other, other / zoom) > _ALIKE for other in kept):
            kept.append(zoom)
    return kept


def _middle(picture: Picture, share: float) -> Picture:
    """The middle `share` of each side, which bounds the cost of zooming in."""
    if share >= 1:
        return picture
    w, h = (min(n, max(round(n * share), MIN_SIDE)) for n in (picture.width, picture.height))
    return picture.cut((picture.width - w) // 2, (picture.height - h) // 2, w, h)
