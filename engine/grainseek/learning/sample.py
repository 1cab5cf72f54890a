"""The rows to learn from: a bounded number, of which none repeats another's pixels."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from grainseek.learning import graph
from grainseek.learning.graph import NO_LABEL
from grainseek.methods.base import Method
from grainseek.methods.color import COORDINATES, WHITENED
from grainseek.methods.color_fits import COLUMNS
from grainseek.query import score
from grainseek.query.request import Request
from grainseek.query.select import select
from grainseek.query.view import Query
from grainseek.runtime.arrays import Floats, Ids
from grainseek.search.local import LocalView
from grainseek_store.records import Meta
from grainseek_store.rows import Words

type LabelOf = Callable[[str, Meta], str]  # from an image's key and metadata; empty for none

MOST_ROWS = 4096
_CLUMP = 16  # rows taken around each of some that are spread over a larger index

# A copy has its original's signature but for the brightness, or after resizing and compression, a
# near one with the same brightness. Among many near or equally bright rows, that may be chance.
_EXACT, _RESAVED, _SAME_BRIGHTNESS, _FEW = 0.004, 0.2, 0.0006, 6


@dataclass(frozen=True, eq=False)
class Sample:
    signatures: Floats
    labels: Ids
    owners: Ids
    """The same number for the rows of one image."""
    images: int
    """In the whole collection."""

    def __getitem__(self, chosen: NDArray[Any]) -> Sample:
        rows = self.signatures[chosen], self.labels[chosen], self.owners[chosen]
        return Sample(*rows, self.images)

    def folds(self, count: int) -> Ids:
        """Each class's images go to the folds in turn. A class of one image parts its tiles."""
        folds, turn = np.zeros(len(self.labels), np.int64), 0
        for label in np.unique(self.labels[self.labels != NO_LABEL]):
            own = np.flatnonzero(self.labels == label)
            images, units = np.unique(self.owners[own], return_inverse=True)
            units = units if len(images) > 1 else np.arange(len(own))
            folds[own], turn = (units + turn) % count, turn + int(units.max()) + 1
        return folds


def sample_of(views: Sequence[LocalView], stock: Method, label_of: LabelOf | None) -> Sample:
    """Each index has its share. The signatures are `stock`'s, whatever the indexes have learned."""
    total = sum(view.snapshot.counts.live_rows for view in views)
    parts, owners, names, start = [], [], [], 0
    for view in views:
        snapshot = view.snapshot
        room = -(-MOST_ROWS * snapshot.counts.live_rows // max(total, 1))
        ids = _chosen(view, room, label_of)
        ids = ids[[*_apart(snapshot.places(ids))]]
        firsts = snapshot.places(ids)[:, 0].astype(np.int64)
        parts.append(stock.reweigh(snapshot.signatures(ids)))
        owners.append(start + firsts)
        start += snapshot.counts.rows
        names += [label_of(*own) if label_of else "" for own in snapshot.labels(firsts.tolist())]
    signatures = np.concatenate(parts)
    numbers = {name: number for number, name in enumerate(sorted({"", *names}), NO_LABEL)}
    labels = np.array([numbers[name] for name in names], np.int64)
    images = sum(view.snapshot.counts.images for view in views)
    return Sample(signatures, labels, np.concatenate(owners), images)[
        _originals(signatures, labels)
    ]


def _chosen(view: LocalView, room: int, label_of: LabelOf | None) -> Ids:
    """In a large index, rows drawn at random would have no near neighbors among them."""
    snapshot = view.snapshot
    if snapshot.counts.live_rows <= room:
        return snapshot.live()
    labelled = _labelled(view, room, label_of) if label_of else np.empty(0, np.int64)
    clumps = -(-(room - len(labelled)) // _CLUMP)
    if clumps <= 0:
        return np.sort(labelled)
    seeds = np.append(labelled[: clumps // 2], score.sample(snapshot, clumps))[:clumps]
    queries = [Query(row[None]) for row in snapshot.signatures(seeds)]
    found = select(view, queries, Request(k=_CLUMP, places=True))[1]
    return np.unique(np.concatenate([labelled, *(ids for ids, _ in found)]))


def _labelled(view: LocalView, room: int, label_of: LabelOf) -> Ids:
    """Rows in random order: as many of each class, or several each of some if there are many."""
    classes: dict[str, list[int]] = defaultdict(list)  # first row, count, first row, count, ...
    for record in view.snapshot.records():
        if name := label_of(record.key, record.meta):
            classes[name] += record.first, record.count
    share = sum(sum(own[1::2]) for own in classes.values()) / view.snapshot.counts.live_rows
    room = math.ceil(room * max(share, 0.5))  # the unlabelled rest of the index must be heard too
    rng, each = np.random.default_rng(0), max(4, room // max(len(classes), 1))
    names, drawn = [*classes], [np.empty(0, np.int64)]
    for number in rng.permutation(len(names)):
        firsts, counts = np.reshape(classes[names[number]], (-1, 2)).T
        ends = counts.cumsum()
        places = rng.choice(ends[-1], min(each, ends[-1], room), replace=False)
        images = np.searchsorted(ends, places, "right")
        drawn.append(firsts[images] + places - (ends - counts)[images])
        if not (room := room - len(places)):
            break
    return rng.permutation(np.concatenate(drawn))


def _apart(places: Words) -> Iterator[int]:
    """The rows, given in order, that overlap no earlier tile which was kept."""
    kept, image = np.empty((len(places), 4), np.int64), -1
    for position, (owner, x, y, w, h) in enumerate(places.tolist()):
        if owner != image:
            image, count = owner, 0
        if count and (kept[:count] < (x + w, y + h, -x, -y)).all(axis=1).any():
            continue
        kept[count], count = (x, y, -x - w, -y - h), count + 1
        yield position


def _originals(signatures: Floats, labels: Ids) -> Ids:
    """One row of each set of copies; a labelled one if there is any."""
    points = signatures[:, :COORDINATES]
    light = signatures[:, WHITENED + COLUMNS["brightness"].start]
    distances = graph.all_divergences(points, points)
    near, as_bright = distances < _RESAVED, np.abs(light - light[:, None]) < _SAME_BRIGHTNESS
    telling = (near.sum(axis=1) <= _FEW) & (as_bright.sum(axis=1) <= _FEW + len(light) / 20)
    copies = (distances < _EXACT) | (near & as_bright & telling & telling[:, None])
    sets = connected_components(csr_array(copies), directed=False)[1]
    order = np.argsort(labels == NO_LABEL, kind="stable")
    return np.sort(order[np.unique(sets[order], return_index=True)[1]])
