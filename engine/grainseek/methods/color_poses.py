"""What `color_fits` would have fitted to a changed image, worked out with no transform."""

from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grainseek.methods.color import COORDINATES, WHITENED
from grainseek.methods.color_fits import COLORS, COLUMNS, FAINT_CHROMA, FINE_BANDS, color_numbers
from grainseek.runtime.arrays import Doubles, Floats
from grainseek.transforms.scattering import ORIENTATIONS

_STEP = 180 / ORIENTATIONS
_LUMA = np.array([0.299, 0.587, 0.114])
_OPPONENTS = np.array([_LUMA, np.array([0, 0, 1]) - _LUMA, np.array([1, 0, 0]) - _LUMA])


class Change(NamedTuple):
    """Sharpened, relit, mirrored, then turned counterclockwise."""

    angle: float = 0.0
    mirrored: bool = False
    warmth: float = 0.0
    """Red is multiplied by e to this power, and blue divided by it."""
    sharpened: bool = False


def _columns(first: str, last: str) -> slice:
    return slice(WHITENED + COLUMNS[first].start, WHITENED + COLUMNS[last].stop)


# Of a signature: all its fitted numbers that depend on direction, on the light's color, on focus.
DIRECTED = _columns("layer 1", "dependence")
COLORED = _columns("colors", "colors")
PATTERNED = _columns("layer 2", "contrast")


def changed(signatures: Floats, changes: tuple[tuple[Change, ...], ...]) -> Floats:
    """Each signature after each of its own changes. They still need `Method.reweigh`."""
    plan = _plan(changes)
    rows = signatures[plan.sources]
    if plan.sharpened:
        down, up, shift = _sharpening()
        rows[plan.sharpened, PATTERNED] += rows[plan.sharpened, PATTERNED] @ down @ up + shift
    for turning, some in plan.turned:
        rows[some, DIRECTED] = rows[some, DIRECTED] @ turning
    if plan.relit:
        rows[plan.relit, COLORED] = _relit(signatures, plan.sources[plan.relit], plan.lights)
    return rows


def tolled(signatures: Floats, tolls: Sequence[float]) -> Floats:
    """A query's signatures, each further from every row by its toll. The first has none.

    All rows of an index share their stamp, so a step away from it adds the same to each distance.
    """
    rows = signatures.copy()
    rows[:, COORDINATES] = rows[0, COORDINATES] + np.sqrt(2 * np.array(tolls))
    return rows


class _Plan(NamedTuple):
    """For each new row, its signature; then the rows that each kind of change applies to."""

    sources: NDArray[np.intp]
    sharpened: list[int]
    turned: list[tuple[Floats, NDArray[np.intp]]]
    relit: list[int]
    lights: Doubles
    """For each relit row, a matrix on luma, blue less luma and red less luma."""


@lru_cache(64)
def _plan(changes: tuple[tuple[Change, ...], ...]) -> _Plan:
    every = [change for own in changes for change in own]
    turns: dict[tuple[float, bool], list[int]] = {}
    for row, change in enumerate(every):
        if change.angle or change.mirrored:
            turns.setdefault((change.angle, change.mirrored), []).append(row)
    gains = np.exp(np.outer([change.warmth for change in every if change.warmth], [1, 0, -1]))
    return _Plan(
        np.arange(len(changes)).repeat([len(own) for own in changes]),
        [row for row, change in enumerate(every) if change.sharpened],
        [(_turning(*turn), np.array(rows)) for turn, rows in turns.items()],
        [row for row, change in enumerate(every) if change.warmth],
        _OPPONENTS * gains[:, None] @ np.linalg.inv(_OPPONENTS),
    )


@cache
def _sharpening() -> tuple[Floats, Floats, Floats]:
    """A regression from slightly blurred surfaces to sharp ones: tools/training/fit_sharpening."""
    with (files(__package__) / "sharpening.npz").open("rb") as file, np.load(file) as saved:
        return saved["down"], saved["up"], saved["shift"]


@cache
def _turning(angle: float, mirrored: bool) -> Floats:
    """A turn by a multiple of 45 degrees shifts each scale's four orientations, and a mirror
    reverses them. Between those, their first harmonic turns on, and their second, whose phase
    four samples cannot tell, stays."""
    steps, before = angle / _STEP, np.arange(ORIENTATIONS) * (-1 if mirrored else 1)
    gaps = np.arange(ORIENTATIONS) - before[:, None]
    slow, fast = np.cos(np.pi / 2 * (gaps + steps)), np.cos(np.pi * (gaps + np.floor(steps)))
    shift = np.round((1 + 2 * slow + fast) / 4, 9)
    bands = (COLUMNS["layer 1"].stop - COLUMNS["layer 1"].start) // ORIENTATIONS
    fine = np.kron(np.eye(FINE_BANDS // ORIENTATIONS), shift)
    rows, columns = np.triu_indices(FINE_BANDS)
    units = np.eye(len(rows))[:, _symmetric(FINE_BANDS)]
    dependence = (fine.T @ units @ fine)[:, rows, columns]
    beside = np.zeros((ORIENTATIONS * bands, len(rows)))
    whole = np.block([[np.kron(np.eye(bands), shift), beside], [beside.T, dependence]])
    return whole.astype(np.float32)


@cache
def _symmetric(side: int) -> NDArray[np.intp]:
    """Where each element of a symmetric matrix lies in its upper triangle."""
    places = np.zeros((side, side), np.intp)
    places[np.triu_indices(side)] = range(side * (side + 1) // 2)
    return np.maximum(places, places.T)


def _relit(signatures: Floats, chosen: NDArray[np.intp], lights: Doubles) -> Doubles:
    """The `COLORED` numbers of the chosen signatures, each under its light."""
    colors = signatures[:, COLORED].astype(float)
    contrast = np.exp(signatures[:, _columns("contrast", "contrast")], dtype=float)
    hue = np.sinh(colors[:, COLORS["chroma"]]) * contrast
    triangles = colors[:, COLORS["spreads"]].reshape(len(colors), 2, -1)
    logs, axes = np.linalg.eigh(triangles[..., _symmetric(3)])
    variances = np.maximum(np.exp(logs) - FAINT_CHROMA, 1e-9)
    before = ((axes * variances[..., None, :]) @ axes.mT)[chosen]
    after = lights[:, None] @ before @ lights[:, None].mT
    means = lights[..., 0] + np.matvec(lights[..., 1:], hue[chosen])
    spreads = after * (before[..., :1, :1] / after[..., :1, :1])
    return color_numbers(means[:, 1:] / means[:, :1], contrast[chosen], spreads)
