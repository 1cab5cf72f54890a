"""From a sample of a collection to weights, or to the reason why there should be none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grainseek.learning import graph
from grainseek.learning.graph import NO_LABEL, all_divergences, divergences
from grainseek.learning.report import Report
from grainseek.learning.sample import Sample
from grainseek.learning.weights import extended, points, recolored, scaled
from grainseek.methods.color import COORDINATES, WHITENED, Weighing
from grainseek.methods.color_fits import COLUMNS
from grainseek.runtime.arrays import Floats, Ids

ROUNDS = 2  # each finds the neighbors again, under the metric of the one before
FOLDS = 3
_MOST_QUERIES = 600  # a fold
_COLOR_WEIGHTS = (1.0, 0.4, 2.5, 6.0)  # that labels may choose from

# The learned part's share of the distance. The rest keeps the nearest hit as often right as it was.
_MOST_SHARE, _MOST_WITH_LABELS, _LEAST_SHARE = 0.7, 0.95, 0.1

# Where a catalogue's labels gain no first hits, they name kinds, within which products must stay
# apart. Those come closer all the same, so distances are stretched, lest they score as one surface.
_MOST_IN_A_CATALOGUE, _CATALOGUE_STRETCH = 0.35, 1.15

# Median differences between rows of like pattern, past which they are different products
_OTHER_COLOR, _OTHER_BRIGHTNESS, _OTHER_PATTERN = 0.17, 0.07, 0.2
_MANY_IMAGES = 64  # which may be products; then one tile stands for each, since its others agree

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
    is_catalogue: bool = False


class Rates(NamedTuple):
    """In percent."""

    retrieval: float
    first_hit: float


def fit(stock: Weighing, sample: Sample) -> tuple[Weighing | None, Report]:
    """The sample's signatures are `stock`'s."""
    rows, labels = sample.signatures, sample.labels
    weighing, pairs, share, is_catalogue = _fit(stock, sample)
    reason = CATALOGUE if is_catalogue else TOO_LITTLE
    before, after, color = _cross_validate(stock, sample, 1.0, _COLOR_WEIGHTS)
    if weighing and is_catalogue and not (before and after and after.first_hit > before.first_hit):
        weighing, _, share, _ = _fit(stock, sample, _MOST_IN_A_CATALOGUE)
        weighing = weighing and scaled(weighing, _CATALOGUE_STRETCH)
        before, after, _ = _cross_validate(stock, sample, _MOST_IN_A_CATALOGUE, [1.0])
    elif weighing:
        weighing = recolored(weighing, color)
    if weighing and before and after and after.retrieval < before.retrieval:
        weighing, share, reason = None, 0.0, NO_GAIN
    known = labels[labels != NO_LABEL]
    return weighing, Report(
        changed=weighing is not None,
        reason=None if weighing else reason,
        images=sample.images,
        signatures=len(rows),
        pairs=round(pairs),
        labelled=len(known),
        classes=len(np.unique(known)),
        share=round(share, 2),
        rate_before=before and before.retrieval,
        rate_after=after and after.retrieval,
    )


def share_of(pairs: float, labels: Ids) -> float:
    """How much of the distance to learn, given how many close pairs some rows have."""
    share = _MOST_SHARE * min(1, 1.5 * pairs / len(labels)) * pairs / (pairs + 40)
    known = labels[labels != NO_LABEL]
    classes = len(np.unique(known))
    repeats = len(known) - classes if classes > 1 else 0
    most = _MOST_SHARE + (_MOST_WITH_LABELS - _MOST_SHARE) * len(known) / len(labels)
    return max(share, most * repeats / (repeats + 20))


def _fit(stock: Weighing, sample: Sample, most: float = 1.0) -> _Fit:
    rows, labels = sample.signatures, sample.labels
    if len(rows) < 4:
        return _Fit(None)
    start = points(stock, rows)
    neighbors = graph.nearest(start)
    pairs, limit = graph.close_pairs(start, neighbors, labels), graph.reach(start, neighbors)
    tempting = share_of(pairs, np.full_like(labels, NO_LABEL)) >= _LEAST_SHARE
    if is_catalogue := tempting and _is_catalogue(stock, sample):
        pairs, limit = 0.0, -np.inf
    if (share := min(share_of(pairs, labels), most)) < _LEAST_SHARE:
        return _Fit(None, pairs, 0.0, is_catalogue)
    weighing = extended(stock, rows, graph.evidence(neighbors, start, limit, labels), share)
    for _ in range(ROUNDS - 1 if pairs and NO_LABEL in labels else 0):
        neighbors = graph.nearest(points(weighing, rows))
        weighing = extended(stock, rows, graph.evidence(neighbors, start, limit, labels), share)
    return _Fit(weighing, pairs, share, is_catalogue)


def _is_catalogue(stock: Weighing, sample: Sample) -> bool:
    """Color and lightness are witnesses that pattern did not choose.

    Photos of one surface, or of one kind of land or tissue, agree in them. Products that merely
    look alike do not, and a metric that drew those together would confuse them.
    """
    assert stock.colors_from is not None
    firsts = np.unique(sample.owners, return_index=True)[1]
    rows = sample.signatures[firsts] if len(firsts) >= _MANY_IMAGES else sample.signatures
    patterns = int(stock.colors_from[1])
    pattern, color = rows[:, :patterns], rows[:, patterns:COORDINATES]
    light = rows[:, WHITENED + COLUMNS["brightness"].start]
    alike = graph.nearest(np.ascontiguousarray(pattern), 3).T
    if np.median(divergences(color, color[alike])) > _OTHER_COLOR:
        return True
    loose = np.median(divergences(pattern, pattern[alike])) > _OTHER_PATTERN
    return bool(loose and np.median(np.abs(light - light[alike])) > _OTHER_BRIGHTNESS)


def _cross_validate(
    stock: Weighing, sample: Sample, most: float, colors: Sequence[float]
) -> tuple[Rates | None, Rates | None, float]:
    """Rates before and after, for labelled rows that were not learned from; and which weight for
    color gives the latter. Another than the first must be clearly better."""
    rows, labels, folds = sample.signatures, sample.labels, sample.folds(FOLDS)
    known, sizes, results = labels != NO_LABEL, [], []
    for fold in range(FOLDS):
        held = known & (folds == fold)
        gallery = np.flatnonzero(known & ~held)
        asked = np.flatnonzero(held & np.isin(labels, labels[gallery]))
        if len(asked) and len(np.unique(labels[gallery])) > 1:
            asked = asked[:: 1 + len(asked) // _MOST_QUERIES]
            learned = _fit(stock, sample[~held], most).weighing or stock
            each = [points(stock, rows), *(points(recolored(learned, w), rows) for w in colors)]
            distances = (all_divergences(own[asked], own[gallery]) for own in each)
            results.append([rates(own, labels[asked], labels[gallery]) for own in distances])
            sizes.append(len(asked))
    if not results:
        return None, None, colors[0]
    before, *after = np.average(results, axis=0, weights=sizes).tolist()
    best = int(np.argmax([rate - (n > 0) for n, (rate, _) in enumerate(after)]))
    return Rates(*before), Rates(*after[best]), colors[best]


def rates(distances: Floats, asked: Ids, gallery: Ids) -> Rates:
    """From each query's distances to a gallery that holds its class, and the classes of both."""
    same, each = asked[:, None] == gallery, np.arange(len(asked))
    among = distances <= np.sort(distances)[each, same.sum(axis=1) - 1, None]
    shares, first = (same & among).sum(axis=1) / among.sum(axis=1), distances.argmin(axis=1)
    return Rates(100 * float(shares.mean()), 100 * float(same[each, first].mean()))
