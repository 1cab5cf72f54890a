"""A query as a set of signatures: the image as it is, then in other poses.

Some poses need a transform of their own, and are `shots`. Under `color` and `gray`, each shot's
fitted numbers then give more, as if it had been turned, relit or sharpened.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import repeat
from warnings import warn

from grainseek.images import ImageInput, Picture, Reader, Reading, facts, name_of, tile_zoom
from grainseek.methods.base import Method
from grainseek.methods.color_poses import Change, changed
from grainseek.query.shots import ANGLES, Shot, slanted, tile_shots, turned, whole_shots
from grainseek.query.shots import Pose as Pose
from grainseek.runtime.arrays import Floats

# Penalties, which multiply. Of two equally near rows, the one that needs less excuse comes first.
_ZOOMED, _PART, _TURNED, _SHARPENED = 1.1, 1.1, 1.1, 1.15
_RELIT = {0.0: 1.0, 0.06: 1.15, 0.13: 1.25}  # by the size of the warmth
# Two views of one surface differ by chance about this much, so no factor alone would keep a turned
# match behind an upright one. The weights of version 1 leave no room for it.
_TURN_TOLL = 0.03

_FEW = (*(Change(a) for a in (0, 90, 45, 135)), *(Change(warmth=w) for w in (0.06, -0.06)))
_MANY = (
    *_FEW,
    *(Change(warmth=w) for w in (0.13, -0.13)),
    *(Change(90, warmth=w) for w in (0.06, -0.06)),
    Change(sharpened=True),
)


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
    whole: bool = False,
) -> Variants:
    """The signatures of a query, which is scored by its least distance over them.

    `tile`, `level` and `whole` are the index's settings. Against tiles, or with a `region`, only
    the method's zooms and the poses asked for are tried: the odd part may be the point.
    """
    as_whole = not tile or (whole and region is None)
    lenient = method.lenient and as_whole and region is None
    scales = _scales(source, reading, level) if tile else ()
    # Half steps of a turn are only estimated from fitted numbers, unless all zooms are asked for.
    turns = () if not (any_rotation and method.lenient) else ANGLES
    turns = turns[::2] if any_scale and not tile else turns
    toll = _TURN_TOLL if method.version > 1 else 0.0
    poses: list[Pose] = []
    changes: list[tuple[Change, ...]] = []

    def shots(reader: Reader) -> Iterator[tuple[Shot, tuple[Change, ...]]]:
        """Each with its penalty, and with the changes that leniency allows it."""
        if as_whole:
            taken = whole_shots(method, reader, region, any_scale, lenient)
            yield from _excused(taken, any_scale) if lenient else zip(taken, repeat(()))
            if scales == (1,) and reader.kept[2] * reader.kept[3] <= method.area:
                return  # those were at the tiles' resolution too
        for scale in scales:
            taken = tile_shots(method, reader, region, any_scale, tile or 0, scale)
            yield from zip(taken, repeat(()))

    def warped(shot: Shot) -> Iterable[Shot]:
        if not any_rotation or turns == ANGLES:
            return [shot]
        return [shot, slanted(*shot, ANGLES[1])] if turns else turned(*shot)

    def pictures(reader: Reader) -> Iterator[Picture]:
        for shot, allowed in shots(reader):
            for pose, picture in warped(shot):
                colored = picture.pixels.ndim == 3 and method.name != "gray"
                changes.append(_changes(turns, allowed, colored))
                poses.extend(_posed(pose, changes[-1], any_rotation, toll))
                yield picture

    with Reader(source, reading) as reader:
        signatures = method.describe(pictures(reader))
    if len(poses) > len(signatures):
        signatures = method.reweigh(changed(signatures, tuple(changes)))
    return Variants(signatures, tuple(poses))


def _excused(shots: Iterator[Shot], any_scale: bool) -> Iterator[tuple[Shot, tuple[Change, ...]]]:
    """The likeliest shots, the plain one and those of a part, are changed in more ways."""
    plain, _ = first = next(shots)
    yield first, _MANY
    for pose, picture in shots:
        if pose.part == plain.part and pose.zoom != 1:
            yield (replace(pose, penalty=1.0 if any_scale else _ZOOMED), picture), _FEW
        else:
            yield (replace(pose, penalty=_PART), picture), _MANY


@cache
def _changes(
    turns: tuple[float, ...], allowed: tuple[Change, ...], colored: bool
) -> tuple[Change, ...]:
    """Those for one shot, starting with none. No light gives color to a gray picture."""
    asked = (Change(angle, mirrored) for mirrored in (False, True) for angle in turns)
    every = dict.fromkeys([Change(), *asked, *allowed])
    return tuple(change for change in every if colored or not change.warmth)


@lru_cache(256)
def _posed(
    pose: Pose, changes: tuple[Change, ...], free_turns: bool, toll: float
) -> tuple[Pose, ...]:
    def after(change: Change) -> Pose:
        cost = pose.penalty * _RELIT[abs(change.warmth)] * (_SHARPENED if change.sharpened else 1)
        angle = (change.angle + (-pose.angle if change.mirrored else pose.angle)) % 180
        mirrored = pose.mirrored != change.mirrored
        new = Pose(angle, pose.zoom, mirrored, cost, pose.part, change.warmth, change.sharpened)
        if free_turns or not change.angle:
            return new
        return replace(new, penalty=cost * _TURNED, toll=toll)

    return tuple(map(after, changes))


def _scales(source: ImageInput, reading: Reading, level: int) -> tuple[float, ...]:
    """The zooms that may bring a sample to the resolution of an index's tiles."""
    if isinstance(source, Picture) or not (level or reading.pixel_size):
        return (1.0,)
    about, zoom = facts(source), tile_zoom(source, reading, level)
    if reading.pixel_size and not about.pixel_size:
        warn(
            f"{name_of(source)}: records no pixel size, so it is taken to be at the index's scale",
            stacklevel=2,
        )
    # A flat sample may be a screenshot of the level, or cut from a file at full size.
    return (zoom,) if reading.pixel_size or about.levels > 1 else (1.0, zoom)
