"""Changes to fitted numbers, against fitting the changed pixels."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from grainseek import method
from grainseek.images import read, surface, warp
from grainseek.methods.color_poses import Change, changed
from samples import TEXTURES

COLOR = method("color")
BRICK, GRASS = (Image.open(TEXTURES / kind / f"{kind}-1.png") for kind in ("brick", "grass"))
SHEARED = BRICK.transform((96, 96), Image.Transform.AFFINE, (0.9, 0.4, 0, 0, 1, 0), Image.BICUBIC)


def gap_left(before, change, after):
    """The share of the distance between two images that remains after the change."""
    own, wanted = COLOR.signatures([before]), COLOR.signatures([after])
    gaps = COLOR.distances(COLOR.reweigh(changed(own, ((Change(), change),))), wanted)
    return gaps[1, 0] / gaps[0, 0]


@pytest.mark.parametrize(
    ("angle", "mirrored", "most"),
    [(90, False, 0.15), (90, True, 0.3), (45, False, 0.5), (135, False, 0.5), (67.5, False, 0.7)],
)
def test_turning(angle, mirrored, most):
    after = surface(warp(read(SHEARED), angle, mirror=mirrored))
    assert gap_left(SHEARED, Change(angle, mirrored), after) < most


@pytest.mark.parametrize("warmth", [0.13, -0.06])
def test_relighting(warmth):
    pixels = np.asarray(BRICK)[..., None] * [0.6, 0.5, 0.3] + np.asarray(GRASS)[..., None] * 0.2
    before, after = (np.uint8(pixels * np.exp([w, 0, -w]) + 0.5) for w in (0, warmth))
    assert gap_left(before, Change(warmth=warmth), after) < 0.05


@pytest.mark.parametrize(("image", "most"), [(BRICK, 0.95), (GRASS, 0.6)])  # bricks blur little
def test_sharpening(image, most):
    assert (
        gap_left(image.filter(ImageFilter.GaussianBlur(0.7)), Change(sharpened=True), image) < most
    )
