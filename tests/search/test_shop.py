"""Customers' photos against a small catalogue."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

from grainseek import Index, method
from grainseek.images import Reading
from grainseek.query.poses import variants
from image_files import tiff
from samples import TEXTURES

TINTS = {"red": (1, 0.6, 0.5), "sand": (1, 0.9, 0.6), "blue": (0.5, 0.7, 1)}


def photo(kind, tint, number=1, size=(320, 320)):
    gray = Image.open(TEXTURES / kind / f"{kind}-{number}.png").resize(size, Image.BICUBIC)
    return np.uint8(np.asarray(gray)[..., None] * np.multiply(TINTS[tint], 0.85))


PRODUCTS = {f"{t} {k}": photo(k, t) for k in ("brick", "grass", "gravel") for t in TINTS}


def stocked(path, **settings):
    index = Index.create(path / "shop.idx", **settings)
    for key, pixels in PRODUCTS.items():
        index.add(key, pixels)
    return index


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with stocked(tmp_path_factory.mktemp("shop")) as index:
        yield index


def on_a_table(pixels):
    scene = photo("brick", "blue", 2, (520, 440))
    scene[40:360, 170:490] = pixels
    return scene


def test_a_sample_on_a_table_is_found_and_its_place_given(shop):
    hit = shop.search(on_a_table(PRODUCTS["red gravel"]))[0]
    assert hit.key == "red gravel"
    assert hit.part == pytest.approx((170, 40, 320, 320), abs=36)


def test_a_distance_is_the_least_over_poses_of_penalty_times_divergence(shop):
    sample = on_a_table(PRODUCTS["sand grass"])
    tried, hits = variants(shop.method, sample, Reading()), shop.search(sample, k=9)
    each = shop.method.distances(
        tried.signatures, shop.method.signatures([PRODUCTS[hit.key] for hit in hits])
    )
    expected = np.min([(d + p.toll) * p.penalty for d, p in zip(each, tried.poses, strict=True)], 0)
    assert [hit.distance for hit in hits] == pytest.approx(sorted(expected), rel=1e-4)


def test_a_turned_sample_is_found_but_an_upright_match_wins(tmp_path):
    other = photo("brick", "red", 2)
    with Index.create(tmp_path / "grain.idx") as index:
        index.add("across", np.rot90(PRODUCTS["red brick"]).copy())
        index.add("grass", PRODUCTS["red grass"])
        assert [(hit.key, hit.angle) for hit in index.search(other, k=1)] == [("across", 90)]
        index.add("upright", PRODUCTS["red brick"])
        assert index.search(other)[0].key == "upright"
        for color in (0, 1, 3):
            assert 0.03 < index.search(PRODUCTS["red brick"], color=color)[1].distance < 0.08


@pytest.mark.parametrize(
    ("name", "options"),
    [("nwst", {}), ("color", {"tile": 64}), ("color", {"region": (0, 0, 520, 440)})],
)
def test_where_the_odd_part_may_be_the_point_there_are_only_zooms(name, options):
    poses = variants(method(name), on_a_table(PRODUCTS["red gravel"]), Reading(), **options).poses
    assert {(p.angle, p.penalty, p.part, p.warmth, p.sharpened) for p in poses} == {
        (0, 1, None, 0, False)
    }


def test_a_blend_finds_what_examples_share_in_either_order(shop):
    a, b = photo("gravel", "red", 2), on_a_table(photo("gravel", "blue", 3))
    one, other = shop.search(a, like=b, blend=True), shop.search(b, like=a, blend=True)
    assert "gravel" in one[0].key
    assert [hit.distance for hit in one] == pytest.approx([hit.distance for hit in other], rel=1e-4)


def test_one_index_answers_whole_photos_and_close_ups(tmp_path):
    with stocked(tmp_path, tile=96, whole=True) as index:
        whole = index.search(on_a_table(PRODUCTS["red gravel"]), k=20)
        close = index.search(PRODUCTS["sand brick"][96:192, 144:240].copy())[0]
    assert whole[0].key == "red gravel"
    assert sorted(hit.key for hit in whole) == sorted(PRODUCTS)
    assert (close.key, close.box) == ("sand brick", (144, 96, 96, 96))


@pytest.mark.parametrize("name", ["color", "nwst"])
def test_a_large_sample_meets_tiles_by_its_middle(name):
    sample = np.tile(PRODUCTS["red grass"], (10, 12, 1))
    variants(method(name), sample[:200, :200].copy(), Reading(), tile=128)
    tracemalloc.start()
    try:
        tried = variants(method(name), sample, Reading(), tile=128)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert tried.poses[0].part == pytest.approx((1408, 1088, 1024, 1024), abs=16)
    assert peak < 150e6


def test_a_sample_is_brought_to_the_pixel_size_of_the_index():
    reading, nwst, gray = Reading(pixel_size="1um"), method("nwst"), PRODUCTS["red grass"][..., 0]
    fine = tiff(gray, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    halved = Image.fromarray(gray).resize((160, 160), Image.LANCZOS)
    with pytest.warns(UserWarning, match="records no pixel size"):
        expected = variants(nwst, halved, reading, tile=64).signatures
    np.testing.assert_allclose(
        variants(nwst, fine, reading, tile=64).signatures, expected, atol=0.03
    )
