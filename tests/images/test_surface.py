import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_gradient_magnitude, maximum_filter

from grainseek.images import Picture, read, surface
from grainseek.images.geometry import masks

Y, X = np.indices((128, 128))
RADIUS = np.hypot(X - 63.5, Y - 63.5)
FRAME = np.maximum(abs(X - 63.5), abs(Y - 63.5)) > 58
SURROUNDS = {
    "frame": FRAME,
    "round": RADIUS > 64,
    "small round": RADIUS > 30,
    "corner": X + Y < 60,
    "square corner": (X > 90) & (Y > 90),
    "half": X > 66,
    "letterbox": abs(Y - 64) > 45,
}
PATTERNS = {
    "flat": X < 0,
    "halves": X < 64,
    "stripes": X // 11 % 2 == 0,
    "wide stripes": Y // 43 % 2 == 0,
    "slanted stripes": (X + Y) // 30 % 2 == 0,
    "checks": (X // 16 + Y // 16) % 2 == 0,
    "large checks": (X // 43 + Y // 43) % 2 == 0,
    "dots": np.hypot(X % 32 - 16, Y % 32 - 16) < 7,
    "four dots": np.hypot(X % 64 - 32, Y % 64 - 32) < 20,
    "squares": (abs(X % 32 - 16) < 8) & (abs(Y % 32 - 16) < 8),
    "grid": (X % 20 == 9) | (Y % 20 == 9),
}


def jpeg(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=75)
    return file.getvalue()


def kept(picture):
    x, y, w, h = picture.box
    mask = np.zeros((128, 128), bool)
    mask[y : y + h, x : x + w] = True if picture.valid is None else picture.valid
    return mask


@pytest.mark.parametrize("form", [np.asarray, jpeg])
@pytest.mark.parametrize("color", [(255, 255, 255), (0, 0, 0), (20, 60, 200)])
@pytest.mark.parametrize("name", SURROUNDS)
def test_surrounds_are_left_out(name, color, form, texture):
    outside, pixels = SURROUNDS[name], texture(128, 128)
    pixels[outside] = color
    mask = kept(surface(read(form(pixels))))
    assert mask[outside].mean() < 0.01
    assert mask[~outside].mean() > 0.8


def test_a_photographed_backdrop_is_left_out(texture):
    paper = np.random.default_rng(0).normal(235, 2, (128, 128, 3)).astype(np.uint8)
    mask = kept(surface(read(np.where(RADIUS[..., None] > 50, paper, texture(128, 128)))))
    assert mask[RADIUS < 46].all()
    assert not mask[RADIUS > 50].any()


def test_a_frame_is_cut_exactly_even_from_a_pattern(texture):
    checks = np.where(PATTERNS["checks"], 30, 255).astype(np.uint8)
    for pixels in (texture(128, 128), checks):
        pixels[FRAME] = 255
        picture = surface(read(pixels))
        assert picture.valid is None
        assert picture.box == (6, 6, 116, 116)
        np.testing.assert_array_equal(picture.pixels, pixels[6:-6, 6:-6])


def test_surrounds_of_several_colors(texture):
    pixels = texture(128, 128)
    pixels[SURROUNDS["corner"]], pixels[FRAME] = 0, 255
    assert not kept(surface(read(pixels)))[FRAME | SURROUNDS["corner"]].any()


@pytest.mark.parametrize("form", [np.asarray, jpeg])
@pytest.mark.parametrize("name", PATTERNS)
def test_patterns_stay_whole(name, form):
    picture = read(form(np.where(PATTERNS[name], 30, 255).astype(np.uint8)))
    assert surface(picture) is picture


def test_saturated_shadows_and_highlights_stay(texture):
    for seed in range(30):
        harsh = np.clip((texture(128, 128, seed, grain=3) - 120.0) * 4 + 120, 0, 255)
        picture = read(harsh.astype(np.uint8))
        assert surface(picture) is picture


def test_the_fill_makes_no_edge_and_ignores_hidden_values(texture):
    pixels, valid = texture(128, 128)[..., 0], RADIUS < 64
    first, second = (
        surface(Picture(np.where(valid, pixels, hidden), valid, True, (0, 0, 128, 128)))
        for hidden in (0, 255)
    )
    np.testing.assert_array_equal(first.pixels, second.pixels)
    np.testing.assert_array_equal(first.pixels[valid], pixels[valid])
    rim = abs(RADIUS - 63) < 3
    filled, true = (gaussian_gradient_magnitude(p * 1.0, 1)[rim] for p in (first.pixels, pixels))
    assert filled.mean() == pytest.approx(true.mean(), rel=0.15)


def test_any_mask_is_filled_from_valid_pixels_and_keeps_the_least_side():
    random = np.random.default_rng(0)
    for share in (0.001, 0.01, 0.5, 0.99):
        valid = random.random((70, 90)) < share
        valid[:, 20:] = False
        valid[69, 0] = True
        picture = surface(Picture(valid * np.float32(9), valid, True, (0, 0, 90, 70)))
        assert (picture.pixels == 9).all()
        assert picture.width == 32 <= picture.height
        assert picture.valid.sum() == valid.sum()


@pytest.mark.parametrize("shape", [(1, 1), (9, 70), (67, 33)])
def test_mask_kernels_equal_scipy_and_numpy(shape):
    noise = np.random.default_rng(0).random(shape)
    for radius in (1, 12):
        expected = maximum_filter(noise < 0.01, 2 * radius + 1, mode="constant")
        np.testing.assert_array_equal(masks.dilated(noise < 0.01, radius), expected)
    mask = noise < 0.9
    runs = [np.rot90(np.logical_and.accumulate(np.rot90(mask, n)), -n) for n in range(4)]
    np.testing.assert_array_equal(masks.reached(mask), np.any(runs, axis=0))
