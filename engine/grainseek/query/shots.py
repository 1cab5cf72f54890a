"""The pictures of a sample that a query transforms: zoomed, turned, or cut to a part."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from grainseek.images import MIN_SIDE, Box, Picture, Reader, surface, warp
from grainseek.images.geometry.dominant import dominant
from grainseek.images.geometry.masks import stretched
from grainseek.images.geometry.surfaces import filled
from grainseek.images.picture import scale_box
from grainseek.methods.base import Method
from grainseek.runtime.stopping import checkpoint

# Half a turn is enough: subband magnitudes are the same upside down.
ANGLES = tuple(22.5 * step for step in range(8))
ANY_ZOOMS = tuple(2 ** (step / 2) for step in (0, -1, 1, -2, 2, -3, 3, -4, 4))

_ALIKE = 1.08  # zooms closer than this give much the same signature
# The zooms of a sample that fills the working size. Beside a piece, the whole is unlikely to match.
_OF_A_PHOTO, _BESIDE_A_PIECE = (1.0, 0.65, 0.42), (1.0, 0.6)
_LARGEST_PIECE = 1.8  # zoom
_MOST_PIXELS = 1024 * 1024  # that are compared with tiles; a transform takes 70 bytes for each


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
    warmth: float = 0.0
    """Red was multiplied by e to this power, and blue divided by it."""
    sharpened: bool = False
    toll: float = 0.0
    """Added to the divergence, before the penalty."""


type Shot = tuple[Pose, Picture]


def whole_shots(
    method: Method, reader: Reader, region: Sequence[int] | None, any_scale: bool, lenient: bool
) -> Iterator[Shot]:
    """At the working size. A `lenient` query adds its dominant surface."""
    frame = reader.read(area=method.area, region=region)
    picture = method.isolate(frame) if lenient else surface(frame)
    piece, zooms, sharper = dominant(frame) if lenient else None, method.zooms, None
    if any_scale:
        zooms += ANY_ZOOMS
    elif lenient and frame.width * frame.height * _ALIKE**2 > method.area:
        zooms = _BESIDE_A_PIECE if piece else _OF_A_PHOTO
    if any_scale and picture.box[2] > _ALIKE * picture.width:
        # Zooming in should show the detail that shrinking lost, which is worth a second reading.
        sharper = surface(reader.read(area=round(method.area * max(ANY_ZOOMS) ** 2), region=region))
    part = None if picture.box == frame.box else picture.box
    for zoom, shot in zoomed(picture, zooms, method.area, any_scale, sharper):
        yield Pose(zoom=zoom, part=part), shot
    if piece:
        yield from _piece_shots(reader, piece, method.area)


def _piece_shots(reader: Reader, piece: Picture, room: int) -> Iterator[Shot]:
    """As large as if it filled the frame, since a catalogue's photo does. A small one is as
    likely a scrap as far away, and costs little, so it is also tried as it is."""
    fills = min(0.95 * math.sqrt(room / (piece.width * piece.height)), _LARGEST_PIECE)
    if fills > _ALIKE:
        larger = reader.read(region=piece.box, zoom=fills * piece.width / piece.box[2])
        yield Pose(zoom=fills, part=piece.box), filled(_masked_like(larger, piece))
    if not _ALIKE < fills < _LARGEST_PIECE:
        yield Pose(part=piece.box), filled(piece)


def tile_shots(
    method: Method,
    reader: Reader,
    region: Sequence[int] | None,
    any_scale: bool,
    tile: int,
    scale: float,
) -> Iterator[Shot]:
    """At the tiles' resolution, which is `scale` times the sample's. Of a large one, the middle."""
    most = max(tile * tile, _MOST_PIXELS)
    middle = _middle_of_large(reader, region, most / scale**2, method.area)
    picture = surface(reader.read(region=middle or region, zoom=scale))
    room = max(tile * tile, picture.width * picture.height)
    zooms = (*method.zooms, *(ANY_ZOOMS if any_scale else ()))
    for zoom, shot in zoomed(picture, zooms, room, any_scale):
        yield Pose(zoom=zoom, part=middle), shot


def _middle_of_large(
    reader: Reader, region: Sequence[int] | None, most: float, area: int
) -> Box | None:
    """A box of `most` pixels amid the surface; or None, if the sample has no more than that."""
    box = reader.kept if region is None else region
    if len(box) != 4 or box[2] * box[3] <= most:  # the reader says what is wrong with a region
        return None
    small = surface(reader.read(area=area, region=region))
    left, top, width, height = small.box
    w = min(width, max(MIN_SIDE, round(max(math.sqrt(most), most / height))))
    h = min(height, max(MIN_SIDE, round(most / w)))
    x, y = small.width // 2, small.height // 2
    if small.valid is not None:
        ys, xs = small.valid.nonzero()
        nearest = ((xs - x) ** 2 + (ys - y) ** 2).argmin()
        x, y = int(xs[nearest]), int(ys[nearest])
    x, y, _, _ = scale_box((x, y, 0, 0), width / small.width, height / small.height)
    return (
        left + min(max(x - w // 2, 0), width - w),
        top + min(max(y - h // 2, 0), height - h),
        w,
        h,
    )


def zoomed(
    picture: Picture,
    zooms: Sequence[float],
    room: int,
    past_room: bool = False,
    sharper: Picture | None = None,
) -> Iterator[tuple[float, Picture]]:
    """A picture at each zoom to try, where no row of the index covers more than `room` pixels.

    A smaller copy of an indexed image matches it by the time it fills the room, so zooming stops
    there. With `past_room` it goes on into the middle, of `sharper` if that is given.
    """
    fills = max(1.0, math.sqrt(room / (picture.width * picture.height)))
    wanted = [1.0, *(min(zoom, fills) for zoom in zooms), *(zooms if past_room else ())]
    for zoom in _distinct(wanted, least=MIN_SIDE / min(picture.width, picture.height)):
        checkpoint()
        start = sharper if sharper and zoom > 1 else picture
        head_start = (start.width / start.box[2]) / (picture.width / picture.box[2])
        start = _middle(start, fills / zoom)
        if start.valid is None or zoom == head_start:
            yield zoom, warp(start, zoom=zoom / head_start)
        else:  # what is not valid has been filled, so filters may run across it
            yield (
                zoom,
                _masked_like(warp(replace(start, valid=None), zoom=zoom / head_start), start),
            )


def _masked_like(picture: Picture, other: Picture) -> Picture:
    """Under the mask of a picture of the same box, at another size."""
    if other.valid is None:
        return picture
    valid = stretched(other.valid, (picture.width, picture.height))
    return replace(picture, valid=valid if picture.valid is None else valid & picture.valid)


def slanted(pose: Pose, picture: Picture, angle: float) -> Shot:
    checkpoint()
    return replace(pose, angle=angle), surface(warp(picture, angle)) if angle else picture


def turned(pose: Pose, picture: Picture) -> Iterator[Shot]:
    """At each of `ANGLES`, and mirrored too."""
    for angle in ANGLES[:4]:
        _, shot = first = slanted(pose, picture, angle)
        yield first
        # The other three cost no resampling.
        yield replace(pose, angle=angle + 90), warp(shot, 90)
        yield replace(pose, angle=-angle % 180, mirrored=True), warp(shot, mirror=True)
        yield replace(pose, angle=90 - angle, mirrored=True), warp(shot, 90, mirror=True)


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
