"""The images, or tiles, that are least like any other."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from grainseek.analysis.given import opened
from grainseek.analysis.inspection.parts import Parts, Skipped, warned
from grainseek.errors import ImageError, MissingKeyError, UsageError
from grainseek.images import Box
from grainseek.index import Index, PathLike
from grainseek.metadata.conditions import Filter, Under, Where
from grainseek.query import checks
from grainseek.query.hit import Hit
from grainseek.query.request import Request
from grainseek.query.view import Rows
from grainseek.runtime.arrays import Floats, Ids
from grainseek.runtime.progress import Progress, silent
from grainseek.runtime.threads import batched, in_order
from grainseek.search.survey import Survey
lazy from grainseek.analysis.background import background_shares
lazy from grainseek.analysis.inspection.inspector import Finding, Inspector
lazy from grainseek.analysis.inspection.report import inspect

_BATCH = 32  # rows a job
_AROUND = 24  # rows a search
_SAMPLE = 500  # rows that give the median
_EMPTY = 1 / 3  # of a tile: with this much background, it is no candidate
_UNSEEN, _GLANCED, _SEARCHED = range(3)


@dataclass(frozen=True)
class Outlier:
    key: str
    distance: float
    """The mean of the exact distances to `nearest`."""
    ratio: float
    """That distance, over the median for a sample of the images or tiles."""
    box: Box | None
    meta: dict[str, Any]
    nearest: tuple[Hit, ...]


@dataclass(frozen=True, eq=False)
class _Around:
    """What a search from one row tells."""

    nearest: Ids
    """Those that share no pixel with it."""
    distances: Floats
    bounds: Rows
    """See `_bounds`, for the rows that it found."""

    @property
    def mean(self) -> float:
        """Negative if there is nothing to compare with."""
        return float(self.distances.mean()) if len(self.distances) else -1.0


@overload
def outliers(
    index: Index | PathLike,
    k: int | None = ...,
    *,
    neighbors: int | None = ...,
    under: Under | None = ...,
    where: Where | None = ...,
    progress: Progress = ...,
) -> list[Outlier]: ...
@overload
def outliers(
    index: Parts,
    k: int | None = ...,
    *,
    against: Parts | Inspector,
    false_alarms: float | None = ...,
    under: Under | None = ...,
    where: Where | None = ...,
    progress: Progress = ...,
    skipped: Skipped = ...,
) -> list[Finding]: ...
def outliers(
    index: Any,
    k: int | None = None,
    *,
    against: Parts | Inspector | None = None,
    false_alarms: float | None = None,
    neighbors: int | None = None,
    under: Under | None = None,
    where: Where | None = None,
    progress: Progress = silent,
    skipped: Skipped = warned,
) -> list[Outlier] | list[Finding]:
    """The 10 or k rows that are farthest from their nearest others, farthest first.

    With `against`, every image or the k worst, by how far it lies from those good ones. Then
    `skipped` gets the error of each image that cannot be read; by default, it warns.
    """
    k = None if k is None else checks.whole(1)("k", k)
    check_options(against, false_alarms, neighbors)
    if against is not None:
        passing = Filter.of(under, where)
        return inspect(index, against, false_alarms, passing, progress, skipped).findings[:k]
    neighbors = 3 if neighbors is None else checks.whole(1)("neighbors", neighbors)
    with opened(index, progress) as own:
        return _farthest(own, k or 10, neighbors, under, where, progress)


def check_options(against: object, false_alarms: float | None, neighbors: int | None) -> None:
    if against is None and false_alarms is not None:
        raise UsageError("a rate of false alarms needs good images to inspect against")
    if against is not None and neighbors is not None:
        raise UsageError(
            "neighbors are for comparing a collection with itself, not against another"
        )


def _farthest(
    index: Index,
    k: int,
    neighbors: int,
    under: Under | None,
    where: Where | None,
    progress: Progress,
) -> list[Outlier]:
    """Tiles that overlap are not each other's neighbors, and only the worst of them is reported.

    `under` and `where` choose both the candidates and what they are compared with.
    """
    survey = index.survey()
    request = Request(under, where, k=max(_AROUND, neighbors + 1), group_by="none")

    def look(rows: Ids, exact: bool = False) -> list[_Around]:
        asked = request.but(exact=exact)
        found = zip(rows.tolist(), survey.nearest(survey.signatures(rows), asked), strict=True)
        return [_around(survey, row, near, neighbors, asked) for row, near in found]

    def glance(rows: Ids) -> list[Rows]:
        near = survey.glance(survey.signatures(rows), request.filter, request.k)
        return _bounds(survey, [ids for ids, _ in near], neighbors)

    def tighten(ids: Ids, found: Floats) -> None:
        known = ids < len(bounds)  # others were added meanwhile
        np.minimum.at(bounds, ids[known], found[known])

    def glance_at_many(rows: Ids) -> None:
        for some in chain.from_iterable(in_order(glance, batched(rows, _BATCH))):
            tighten(*some)
        seen[rows] = _GLANCED

    def look_at_many(rows: Ids) -> list[float]:
        means = []
        for around in chain.from_iterable(in_order(look, batched(rows, _BATCH))):
            tighten(*around.bounds)
            means.append(around.mean)
        bounds[rows], seen[rows] = np.minimum(bounds[rows], means), _SEARCHED
        return means

    # Any few rows give an upper bound on a row's distance to its nearest. So a glance bounds all
    # that it finds, and most rows are never searched from. A row that still leads after a glance,
    # its own search and an exact scan is the true leader.
    ids = np.random.default_rng(0).permutation(survey.rows(request.filter))
    if tiled := survey.settings.tile is not None:
        ids = ids[survey.places(ids)[:, 3] > 0]  # not the rows of whole images
    bounds = np.full(ids.max(initial=-1) + 1, np.inf)
    seen = np.full(len(bounds), _UNSEEN, np.int8)
    typical = float(np.median([mean for mean in look_at_many(ids[:_SAMPLE]) if mean > 0] or [1]))
    scanned: dict[int, _Around] = {}
    found: list[Outlier] = []
    cleared: set[int] = set()  # the images whose background has been left out
    while len(ids) and len(found) < k:
        row = int(ids[bounds[ids].argmax()])
        if seen[row] != _SEARCHED:
            waiting = ids[seen[ids] == seen[row]]
            wave = max(4 * _BATCH, len(waiting) // 100)
            step = glance_at_many if seen[row] == _UNSEEN else look_at_many
            step(waiting[np.argsort(-bounds[waiting], kind="stable")[:wave]])
            progress("finding neighbors", int(np.count_nonzero(seen != _UNSEEN)), None)
        elif tiled and (image := int(survey.places(np.array([row]))[0, 0])) not in cleared:
            cleared.add(image)
            ids = np.setdiff1d(ids, _background(index, survey, row), assume_unique=True)
        elif row not in scanned:
            (scanned[row],) = look(np.array([row]), exact=True)
            bounds[row] = scanned[row].mean
        elif bounds[row] < 0:
            break
        else:
            if hit := survey.hits(np.array([row]), np.zeros(1, np.float32)):
                (own,), around = hit, scanned[row]
                nearest = tuple(survey.hits(around.nearest, around.distances))
                ratio = around.mean / typical
                found.append(Outlier(own.key, around.mean, ratio, own.box, own.meta, nearest))
            ids = np.setdiff1d(ids, _overlapped(survey, row), assume_unique=True)
    return found


def _around(survey: Survey, row: int, near: Rows, neighbors: int, request: Request) -> _Around:
    own = np.array([row])
    while True:
        ids, distances = near
        places = survey.places(np.append(ids, row))
        apart = (ids != row) & ~_overlapping(places[-1:], places[:-1])[0]
        others = np.flatnonzero(apart)[:neighbors]
        if len(ids) < request.k or len(others) == neighbors:
            break
        request = request.but(k=4 * request.k)
        (near,) = survey.nearest(survey.signatures(own), request)
    (bounds,) = _bounds(survey, [ids[: max(_AROUND, neighbors + 1)]], neighbors)
    return _Around(ids[others], distances[others], bounds)


def _bounds(survey: Survey, groups: list[Ids], neighbors: int) -> list[Rows]:
    """Each row's mean distance to the nearest few in its group: infinite if they are too few."""
    bounds: list[Rows] = []
    for ids, (places, between) in zip(groups, survey.between(groups), strict=True):
        between[_overlapping(places, places)] = np.inf
        np.fill_diagonal(between, np.inf)
        sums = np.sort(between, axis=1)[:, :neighbors].sum(axis=1)
        bounds.append((ids, sums / np.float32(neighbors)))
    return bounds


def _background(index: Index, survey: Survey, row: int) -> Ids:
    """The tiles of a row's image that background makes odd. None, unless its file is there."""
    if (record := survey.image_of(row)) is not None:
        ids = np.arange(record.first, record.first + record.count)
        boxes = survey.places(ids)[:, 1:].astype(np.int64)
        ids, boxes = ids[boxes[:, 2] > 0], boxes[boxes[:, 2] > 0]
        with suppress(ImageError, MissingKeyError):
            shares = background_shares(index.path_of(record.key), survey.settings.reading, boxes)
            return ids[shares >= _EMPTY]
    return np.empty(0, np.int64)


def _overlapped(survey: Survey, row: int) -> Ids:
    """The row, and those of its image that share a pixel with it."""
    if (record := survey.image_of(row)) is None:
        return np.array([row])
    ids = np.arange(record.first, record.first + record.count)
    places = survey.places(ids)
    return ids.compress((ids == row) | _overlapping(places[ids == row], places)[0])


def _overlapping(a: NDArray[np.uint32], b: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Which of the places `a` meet which of `b`. A place is (image, x, y, w, h)."""
    meets: NDArray[np.bool_] = a[:, None, 0] == b[:, 0]
    for at in (1, 2):
        meets &= a[:, None, at] < b[:, at] + b[:, at + 2]
        meets &= b[:, at] < a[:, None, at] + a[:, None, at + 2]
    return meets
