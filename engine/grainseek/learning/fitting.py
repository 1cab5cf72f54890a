"""From a sample of a collection to weights, or to the reason why there should be none."""

from typing import NamedTuple

import numpy as np

from grainseek.learning import graph
from grainseek.learning.graph import NO_LABEL, all_divergences, divergences
from grainseek.learning.report import Report
from grainseek.learning.sample import Sample
from grainseek.learning.weights import extended, points, scaled
from grainseek.methods.color import COORDINATES, SAME_SURFACE, WHITENED, Weighing
from grainseek.methods.color_fits import COLUMNS
from grainseek.runtime.arrays import Floats, Ids

ROUNDS = 2  # each finds the neighbors again, under the metric of the one before
FOLDS = 3

# The learned part's share of the distance. The rest keeps the nearest hit as often right as it was.
_MOST_SHARE, _MOST_WITH_LABELS, _LEAST_SHARE = 0.7, 0.95, 0.1

# Median differences between rows of like pattern, past which they are different products
_OTHER_COLOR, _OTHER_BRIGHTNESS, _OTHER_PATTERN = 0.17, 0.07, 0.2

TOO_LITTLE = "Too few images have a close neighbor or share a label to learn from."
CATALOGUE = (
    "Images of like pattern differ in color or lightness, as in a catalogue with one photo a "
    "product, where learning would lose first hits."
)
NO_GAIN = "What the labels teach did no better on images held out."


class _Fit(NamedTuple):
    weighing: Weighing | None
    pairs: float = 0.0
    share: float = 0.0
    reason: str | None = None


def fit(stock: Weighing, sample: Sample) -> tuple[Weighing | None, Report]:
    """The sample's signatures are `stock`'s."""
    rows, labels = sample.signatures, sample.labels
    weighing, pairs, share, reason = _fit(stock, rows, labels)
    before, after = _cross_validate(stock, sample)
    if weighing and before is not None and after is not None and after < before:
        weighing, share, reason = None, 0.0, NO_GAIN
    if weighing:
        learned = points(weighing, weighing.signatures(rows[:, WHITENED:]))
        weighing = scaled(weighing, _stretch(points(stock, rows), learned))
    known = labels[labels != NO_LABEL]
    facts = len(rows), round(pairs), len(known), len(np.unique(known)), round(share, 2)
    return weighing, Report(weighing is not None, reason, sample.images, *facts, before, after)


def share_of(pairs: float, labels: Ids) -> float:
    """How much of the distance to learn, given how many close pairs some rows have."""
    share = _MOST_SHARE * min(1, 1.5 * pairs / len(labels)) * pairs / (pairs + 40)
    known = labels[labels != NO_LABEL]
    classes = len(np.unique(known))
    repeats = len(known) - classes if classes > 1 else 0
    most = _MOST_SHARE + (_MOST_WITH_LABELS - _MOST_SHARE) * len(known) / len(labels)
    return max(share, most * repeats / (repeats + 20))


def _fit(stock: Weighing, rows: Floats, labels: Ids) -> _Fit:
    if len(rows) < 4:
        return _Fit(None, reason=TOO_LITTLE)
    start = points(stock, rows)
    neighbors = graph.nearest(start)
    pairs, limit, reason = graph.close_pairs(start, neighbors), graph.reach(start, neighbors), None
    if share_of(pairs, np.full_like(labels, NO_LABEL)) >= _LEAST_SHARE and _is_catalogue(
        stock, rows
    ):
        pairs, limit, reason = 0.0, -np.inf, CATALOGUE
    if (share := share_of(pairs, labels)) < _LEAST_SHARE:
        return _Fit(None, pairs, reason=reason or TOO_LITTLE)
    weighing = extended(stock, rows, graph.evidence(neighbors, start, limit, labels), share)
    for _ in range(ROUNDS - 1 if pairs and NO_LABEL in labels else 0):
        neighbors = graph.nearest(points(weighing, weighing.signatures(rows[:, WHITENED:])))
        weighing = extended(stock, rows, graph.evidence(neighbors, start, limit, labels), share)
    return _Fit(weighing, pairs, share)


def _is_catalogue(stock: Weighing, rows: Floats) -> bool:
    """Color and lightness are witnesses that pattern did not choose.

    Photos of one surface, or of one kind of land or tissue, agree in them. Products that merely
    look alike do not, and a metric that drew those together would confuse them.
    """
    assert stock.colors_from is not None
    patterns = int(stock.colors_from[1])
    pattern, color = rows[:, :patterns], rows[:, patterns:COORDINATES]
    light = rows[:, WHITENED + COLUMNS["brightness"].start]
    alike = graph.nearest(np.ascontiguousarray(pattern), 3).T
    if np.median(divergences(color, color[alike])) > _OTHER_COLOR:
        return True
    loose = np.median(divergences(pattern, pattern[alike])) > _OTHER_PATTERN
    return bool(loose and np.median(np.abs(light - light[alike])) > _OTHER_BRIGHTNESS)


def _cross_validate(stock: Weighing, sample: Sample) -> tuple[float | None, float | None]:
    """Retrieval rates before and after, of labelled rows that were not learned from."""
    rows, labels, folds = sample.signatures, sample.labels, sample.folds(FOLDS)
    known, before, after = labels != NO_LABEL, [], []
    for fold in range(FOLDS):
        held = known & (folds == fold)
        gallery = known & ~held
        asked = held & np.isin(labels, labels[gallery])
        if asked.any() and len(np.unique(labels[gallery])) > 1:
            learned = _fit(stock, rows[~held], labels[~held]).weighing or stock
            for weighing, shares in ((stock, before), (learned, after)):
                own = points(weighing, weighing.signatures(rows[:, WHITENED:]))
                distances = all_divergences(own[asked], own[gallery])
                shares.append(retrieved(distances, labels[asked], labels[gallery]))
    if not before:
        return None, None
    return 100 * float(np.concatenate(before).mean()), 100 * float(np.concatenate(after).mean())


def retrieved(distances: Floats, asked: Ids, gallery: Ids) -> Floats:
    """For each query, its class's share of as many nearest rows as the gallery has of it."""
    same = asked[:, None] == gallery
    sizes = same.sum(axis=1)
    farthest = np.sort(distances)[np.arange(len(asked)), sizes - 1]
    among = distances <= farthest[:, None]
    return np.asarray((same & among).sum(axis=1) / among.sum(axis=1), np.float32)


def _stretch(stock: Floats, learned: Floats) -> float:
    """The factor by which as many pairs pass for one surface as did before, so scores hold."""
    probes = np.arange(0, len(stock), 1 + len(stock) // 512)

    def pairs(own: Floats) -> Floats:
        distances = all_divergences(own[probes], own)
        distances[np.arange(len(probes)), probes] = np.inf
        return distances.ravel()

    before = pairs(stock)
    rank = max(int(np.count_nonzero(before < SAME_SURFACE)), len(probes) // 2)
    old, new = (np.partition(own, rank)[rank] for own in (before, pairs(learned)))
    return float(np.clip(old / max(new, 1e-6), 0.5, 8))
