import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

from grainseek.images import read
from grainseek.images.geometry.cells import add_layer
from grainseek.images.geometry.dominant import dominant, unstaged
from grainseek.transforms.maps import Maps
from samples import TEXTURES

PIECE = np.s_[30:170, 70:260]
LABEL = np.s_[40:80, 150:220]


def used(part):
    """Which pixels of a 280 x 210 picture a part of it holds."""
    mask, (x, y, w, h) = np.zeros((210, 280), bool), part.box
    mask[y : y + h, x : x + w] = True if part.valid is None else part.valid
    return mask


def assert_only(part, place):
    mask = used(part)
    assert mask[place].mean() > 0.75
    assert mask[place].sum() > 0.99 * mask.sum()


def shadowed(pixels):
    shade = Image.new("L", (280, 210), 255)
    shade.paste(150, (76, 38, 266, 178))
    page = np.array(shade.filter(ImageFilter.GaussianBlur(5)).convert("RGB"))
    page[PIECE] = pixels[PIECE]
    return page


@pytest.mark.parametrize("gap", [1, 3, 8])
def test_a_layer_equals_scipys_correlation(gap):
    rng = np.random.default_rng(gap)
    inputs, taps, bias = (rng.standard_normal(s, "f") for s in ((7, 19, 16), (3, 3, 16, 16), 16))
    add_layer(inputs, 0.0, taps, bias, gap, out := np.ones_like(inputs))
    spread = np.zeros((2 * gap + 1, 2 * gap + 1, 16, 16))
    spread[::gap, ::gap] = taps
    for k in (0, 9):
        planes = [
            ndimage.correlate(inputs[..., i].clip(0), spread[..., i, k], mode="constant")
            for i in range(16)
        ]
        np.testing.assert_allclose(out[..., k], 1 + bias[k] + sum(planes), atol=1e-4)


@pytest.mark.parametrize(("step", "reach"), [(1, 0), (2, 2), (8, 4)])
def test_samples_under_a_mask_equal_scipys_erosion(step, reach):
    rng = np.random.default_rng(step)
    valid = ndimage.gaussian_filter(rng.normal(size=(101, 150)), 6) > -0.05
    clear = ndimage.minimum_filter(valid, 2 * reach + 1, mode="nearest")[::step, ::step]
    values = rng.standard_normal((2, 3, *clear.shape), "f")
    assert 0.3 < clear.mean() < 0.95
    np.testing.assert_array_equal(
        Maps(values, (step, step), reach).samples(valid), values[..., clear]
    )


def test_plain_textures_are_all_surface():
    for file in sorted(TEXTURES.glob("*/*.png")):
        picture = read(file)
        assert dominant(picture) is None
        assert unstaged(picture) is picture


def test_a_sample_off_center_on_a_table(texture):
    scene = texture(210, 280, seed=1, grain=3)[..., ::-1].copy()
    scene[PIECE] = texture(210, 280)[PIECE]
    assert_only(dominant(read(scene)), PIECE)
    assert used(unstaged(read(scene))).all()


def test_a_label_is_masked_in_a_query_and_kept_in_an_index(texture):
    scene = texture(210, 280)
    scene[LABEL] = 245
    mask = used(dominant(read(scene)))
    assert mask.mean() > 0.85
    assert not mask[LABEL].any()
    assert used(unstaged(read(scene))).all()
    assert used(unstaged(read(shadowed(np.roll(scene, (40, -20), (0, 1))))))[80:120, 130:200].all()


def test_staging_is_cut_off(texture):
    assert_only(unstaged(read(shadowed(texture(210, 280)))), PIECE)
    draw = ImageDraw.Draw(page := Image.fromarray(texture(210, 280)))
    draw.rectangle((0, 180, 280, 210), "white")
    draw.text((8, 186), "No. 4711 oak", "black", ImageFont.load_default(16))
    assert_only(unstaged(read(page)), np.s_[:180])
