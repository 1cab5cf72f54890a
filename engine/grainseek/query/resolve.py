"""From a request's examples, which are images, keys or signatures, to queries."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grainseek.errors import MissingKeyError, UsageError
from grainseek.images import Box, ImageInput
from grainseek.methods.base import Method
from grainseek.methods.color_poses import tolled
from grainseek.query import keys
from grainseek.query.poses import Pose, variants
from grainseek.query.request import Example, Request, Signatures, Stored
from grainseek.query.view import Query, View
from grainseek.runtime.arrays import Floats
from grainseek.settings import Settings

AS_IT_IS = Pose()


def resolve(view: View, request: Request) -> list[Query]:
    sample = request.sample
    if request.within:
        keys.require(view, request.within)
    needs_pixels = request.region or request.any_rotation or request.any_scale
    if isinstance(sample, Signatures):
        if needs_pixels:
            raise UsageError("region, any_rotation and any_scale need an image, not signatures")
        rows = view.method.checked(sample.rows)
        queries = [Query(rows[i : i + 1]) for i in range(len(rows))]
    elif isinstance(sample, Stored) and needs_pixels:
        path = keys.path_of(*keys.require(view, [sample.key]))
        queries = [
            of_image(view.method, view.settings, path, request, request.region or sample.tile)
        ]
    elif sample is None:
        raise UsageError("give an image to search for")
    else:
        queries = [_of_example(view, sample, request, request.region)]
    if liked := [_of_example(view, example, request) for example in request.like]:
        queries = [(_blended if request.blend else _joined)([one, *liked]) for one in queries]
    if request.unlike:
        unliked = _joined([_of_example(view, example, request) for example in request.unlike])
        for query in queries:
            query.unlike = unliked
    return queries


def of_image(
    method: Method,
    settings: Settings,
    image: ImageInput,
    request: Request,
    region: Box | None = None,
) -> Query:
    """An image in every pose that the request and the index call for."""
    posed = variants(
        method,
        image,
        settings.reading,
        region=region,
        any_rotation=request.any_rotation,
        any_scale=request.any_scale,
        tile=settings.tile,
        level=settings.level,
        whole=settings.whole,
    )
    return _posed(posed.signatures, posed.poses)


def _of_example(view: View, example: Example, request: Request, region: Box | None = None) -> Query:
    if not isinstance(example, Stored):
        return of_image(view.method, view.settings, example, request, region)
    (rows,) = view.signatures_of([example])
    if not len(rows):
        (record,) = keys.require(view, [example.key])
        (rows,) = view.signatures_of([Stored(record.key, example.tile)])
    if not len(rows):
        raise MissingKeyError(f"{example.key}: has no tile at {example.tile}")
    return Query(rows)


def _posed(signatures: Floats, poses: tuple[Pose, ...]) -> Query:
    penalties, tolls = [pose.penalty for pose in poses], [pose.toll for pose in poses]
    signatures = tolled(signatures, tolls) if any(tolls) else signatures
    return Query(signatures, poses, np.array(penalties, np.float32) if max(penalties) > 1 else None)


def _joined(queries: Sequence[Query]) -> Query:
    """Whichever is nearest counts. A hit's `part` is only ever of the first, the sample."""
    first, *others = (one.poses or (AS_IT_IS,) * len(one.signatures) for one in queries)
    poses = (*first, *(replace(pose, part=None) for some in others for pose in some))
    return _posed(np.concatenate([one.signatures for one in queries]), poses)


def _blended(queries: Sequence[Query]) -> Query:
    """The mean of the examples, in each pose of any of them. What only one of them has fades.

    An example that lacks a pose lends the nearest that it has, and a stored one its rows' mean.
    """
    tables, poses = [], dict[Pose, Pose]()
    for query in queries:
        own = query.poses or (AS_IT_IS,)
        rows = query.signatures if query.poses else query.signatures.mean(axis=0, keepdims=True)
        kinds = [_kind(pose, own[0]) for pose in own]
        tables.append(dict(zip(kinds[::-1], rows[::-1], strict=True)))  # the first of a kind stays
        for kind, pose in zip(kinds, own, strict=True):
            poses.setdefault(kind, pose if query is queries[0] else replace(pose, part=None))

    def lent(table: dict[Pose, Floats], kind: Pose) -> Floats:
        nearest = kind, replace(kind, zoom=1.0, part=None), AS_IT_IS
        return next(table[one] for one in nearest if one in table)

    means = [np.mean([lent(table, kind) for table in tables], axis=0) for kind in poses]
    return _posed(np.array(means), tuple(poses.values()))


def _kind(pose: Pose, plain: Pose) -> Pose:
    """What poses of different examples have in common. All dominant surfaces are one kind."""
    if pose.part == plain.part:
        return replace(pose, penalty=1.0, part=None)
    return replace(pose, penalty=1.0, zoom=1.0, part=(0, 0, 0, 0))
