"""Running each kernel once, so that no later call has to compile or load one."""

from dataclasses import replace

import numpy as np

from grainseek.images import MIN_SIDE, Reading
from grainseek.query.refine import refine
from grainseek.query.request import Request, Signatures
from grainseek.query.resolve import of_image
from grainseek.query.select import answer
from grainseek.query.view import Query
from grainseek.search.heaps import vacant
from grainseek.search.local import Local, LocalView
from grainseek.search.scan import offer, posed
from grainseek.search.shortlist.cells import PANEL, Cells
from grainseek.search.shortlist.probing import Effort, poses_cost, probe
from grainseek.search.shortlist.space import Space
from grainseek.search.shortlist.tail import Tail
from grainseek.tiling.tiles import rows_of
from grainseek_store.rows import pack


def warm(source: Local, writable: bool) -> None:
    method, tile = source.method, source.settings.tile and MIN_SIDE
    plain = replace(source.settings, reading=Reading(), tile=tile, stride=None, level=0)
    noise = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    gray = noise[..., 0].copy()
    for pixels in (gray, gray / 256, noise, noise / 256):  # each type has kernels of its own
        of_image(method, plain, pixels, Request(any_scale=True))
        pixels[:36, :36] = 0  # a plain corner, for the kernels that find backdrops
        of_image(method, plain, pixels, Request(any_rotation=True))
        pixels[:24] = 0  # and a plain side, for those that find masks
        rows = of_image(method, plain, pixels, Request(any_rotation=True)).signatures
        if writable:
            signatures, boxes = rows_of(method, plain, pixels)
            pack(0, signatures, np.zeros(len(signatures), np.int64), boxes)
    between = method.distances(rows, rows)
    refine(between[0], between)
    source.read(_rank_nothing, Query(rows))
    source.read(answer, Request(sample=Signatures(rows[:1])))


def _rank_nothing(view: LocalView, query: Query) -> None:
    """By a scan, and through an empty shortlist, since an index without one may grow one."""
    metric, none, hits = view.method.metric, np.empty(0, np.int64), vacant(1)
    offer(metric.distance_table, *posed(query), none, none, hits)
    center, panel = np.zeros(metric.dimensions, np.float32), np.zeros((1, 16, PANEL), np.float32)
    space = Space(query.signatures[0], center, np.zeros((len(center), 16), np.float32))
    space.points(view.method, query.signatures)
    metric.embed(query.signatures, space.reference)
    shortlist = space, Cells(panel, panel, none, none, none, 1.0), Tail.of(0, none, 0)
    given = posed(query), np.ones(16, np.float32), shortlist, view.snapshot.placement
    tables, mask = (metric.embedding_table, metric.distance_table), np.empty(0, np.bool_)
    probe(tables, *given, mask, Effort(0.0, 2), poses_cost(1), hits)
