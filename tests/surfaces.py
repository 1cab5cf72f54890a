"""Collections with known classes, made from the example photos, and their retrieval rates."""

from functools import cache

import numpy as np
from PIL import Image

import grainseek
from samples import TEXTURES
from tools.training.views import Camera, restyled, view

UPRIGHT = Camera(turn=0, nudge=0.5, light=0.5, blur=0.4, noise=0.4, jpeg=0.5)
TURNED = Camera(turn=1, nudge=1, zoom=0.3, light=0.2, blur=0.3, noise=0.3)


@cache
def photos(kind):
    """In brown, so that restyling gives them other colors."""
    grays = (Image.open(path).convert("L") for path in sorted((TEXTURES / kind).iterdir()))
    dyed = (np.uint8(np.asarray(gray)[..., None] * [1, 0.8, 0.6]) for gray in grays)
    return [*map(Image.fromarray, dyed)]


@cache
def views(surfaces, each, camera=TURNED):
    """`color`'s signatures of views of restyled surfaces, and each one's surface."""
    rng, kinds = np.random.default_rng(0), ("brick", "grass", "gravel")
    shown = (restyled(photos(kinds[n % 3])[:2], rng) for n in range(surfaces))
    images = (view(one, 96, camera, rng) for one in shown for _ in range(each))
    rows = grainseek.method("color").signatures(images)
    rows.flags.writeable = False
    return rows, np.arange(surfaces).repeat(each)


def retrieval_rate(method, rows, labels, asked):
    """Of the rows in the mask `asked`, among the others. Classes have one size."""
    rows = rows[:, : method.width]
    nearest = method.distances(rows[asked], rows[~asked]).argsort(axis=1)
    found = labels[~asked][nearest[:, : np.count_nonzero(labels[~asked] == labels[0])]]
    return 100 * np.mean(found == labels[asked, None])
