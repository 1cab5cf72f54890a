"""Running each kernel once, so that no later call has to compile or load one."""

from dataclasses import replace

import numpy as np

from grainseek.images import MIN_SIDE, Reading
from grainseek.methods.base import addresses_of
from grainseek.query.refine import refine
from grainseek.query.request import Request, Signatures
from grainseek.query.resolve import of_image
from grainseek.query.select import answer
from grainseek.search.local import Local
from grainseek.search.shortlist import probing
from grainseek.search.shortlist.space import Space
from grainseek.tiling.tiles import rows_of
from grainseek_store.rows import pack


def warm(source: Local, writable: bool) -> None:
    method, tile = source.method, source.settings.tile and MIN_SIDE
    plain = replace(source.settings, reading=Reading(), tile=tile, stride=None, level=0)
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    for pixels in (noise, noise / 256):  # a kernel is compiled for each type of sample
        of_image(method, plain, pixels, Request(any_scale=True))
        pixels[:24, :24] = 0  # a plain corner, for the kernels that find backdrops
        rows = of_image(method, plain, pixels, Request(any_rotation=True)).signatures
        if writable:
            signatures, boxes = rows_of(method, plain, pixels)
            pack(0, signatures, np.zeros(len(signatures), np.int64), boxes)
    between = method.distances(rows, rows)
    refine(between[0], between)
    # An index without a shortlist may grow one.
    center = np.zeros(method.metric.dimensions, np.float32)
    Space(rows[0], center, np.zeros((len(center), 16), np.float32)).points(method, rows)
    method.metric.distances_apart(rows[:1], addresses_of(rows), np.array([len(rows)]))
    probing.warm()
    source.read(answer, Request(sample=Signatures(rows[:1])))
