import io
import pickle

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from grainseek import GrainseekError, method, methods
from grainseek.errors import UsageError
from grainseek.images import Picture, Reading
from grainseek.methods import color, color_fits
from grainseek.methods.color_fits import COLUMNS
from grainseek.query.poses import variants
from grainseek.transforms.jets import jets
from grainseek.transforms.scattering import Scattering
from samples import TEXTURES

GRAYS = [np.asarray(Image.open(file).convert("L")) for file in sorted(TEXTURES.glob("*/*"))]
RED, BLUE = (1, 0.6, 0.45), (0.5, 0.7, 1)


def dyed(gray, dye):
    return np.rint(gray[..., None] * np.array(dye)).astype(np.uint8)


def first(name, query, images):
    chosen = method(name)
    tried = variants(chosen, query, Reading()).signatures
    return chosen.distances(tried, chosen.signatures(images)).min(axis=0).argmin()


def fitted(pixels, part):
    return method("color").signatures([pixels])[0, color.WHITENED :][COLUMNS[part]]


def as_jpeg(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=60)
    return file.getvalue()


def test_a_signature_fits_in_2000_bytes():
    assert method("gray").width < method("color").width <= 500


def test_color_tells_colorways_apart_and_gray_does_not():
    images = [dyed(GRAYS[0], BLUE), dyed(GRAYS[1], RED), dyed(GRAYS[7], RED)]
    assert first("color", dyed(GRAYS[0], RED), images) == 1
    assert first("gray", dyed(GRAYS[0], RED), images) == 0


def test_a_gray_image_is_equally_far_from_every_colorway():
    dyes = [np.array(dye) / np.dot(dye, [0.299, 0.587, 0.114]) for dye in (RED, BLUE, (0.3, 1, 0))]
    dim = GRAYS[0] // 2
    rows = method("color").signatures([dim, *(dyed(dim, dye) for dye in dyes)])
    distances = method("color").distances(rows[0], rows[1:])
    assert np.ptp(distances) < 0.1 * distances.mean()
    assert first("color", GRAYS[8], [dyed(gray, RED) for gray in GRAYS]) == 8


def test_gray_pixels_in_three_bands_have_the_same_signature():
    flat, banded = (
        Picture(p, None, True, (0, 0, 1, 1)) for p in (GRAYS[3], dyed(GRAYS[3], [1] * 3))
    )
    np.testing.assert_array_equal(*method("color").describe([flat, banded]))


@pytest.mark.parametrize("name", ["color", "gray"])
@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: Image.fromarray(pixels).reduce(2),
        lambda pixels: np.rint(0.8 * pixels).astype(np.uint8),
        lambda pixels: pixels.astype(np.uint16) * 13 + 5,
        lambda pixels: pixels * np.float32(0.0137),
        as_jpeg,
    ],
    ids=["half size", "darker", "12 bits", "float", "JPEG"],
)
def test_a_copy_finds_its_original_among_its_kind(name, change):
    images = [dyed(gray, RED) for gray in GRAYS]
    assert [first(name, change(images[i]), images) for i in (2, 9, 15)] == [2, 9, 15]


def test_brightness_counts_only_where_white_is_known():
    def distance(white_known):
        pictures = [
            Picture(GRAYS[0] * np.float32(g), None, white_known, (0, 0, 1, 1)) for g in (1, 0.4)
        ]
        return method("color").distances(*method("color").describe(pictures))[0, 0]

    assert distance(False) < 0.001 < 0.03 < distance(True)


@pytest.mark.parametrize("name", ["color", "gray"])
def test_blank_and_striped_images_rank_behind_a_textures_own_kind(name):
    noise = np.random.default_rng(0).integers(2, size=(96, 96), dtype=np.uint8)
    stripes = np.tile(np.uint8([0] * 4 + [255] * 4), (96, 12))
    odd = [0 * noise, 0 * noise + 255, noise, noise + 128, stripes, dyed(0 * noise + 200, BLUE)]
    distances = method(name).distances(*map(method(name).signatures, (GRAYS, GRAYS + odd)))
    assert np.isfinite(distances).all()
    assert distances.argsort(axis=1)[:, :4].max() < len(GRAYS)


def test_a_row_does_not_depend_on_its_batch():
    images = [dyed(gray[:64, :80], BLUE) for gray in GRAYS[:5]]
    alone = [method("color").signatures([image])[0] for image in images]
    np.testing.assert_array_equal(method("color").signatures(images), alone)


@pytest.mark.parametrize("name", ["color", "gray"])
def test_new_weights_need_no_images(name):
    rng, old = np.random.default_rng(0), method(name)
    weights = dict(old.weights)
    weights["axes"] = weights["axes"] * rng.uniform(0.9, 1.1, weights["axes"].shape)
    new, images = methods.build(name, weights), [dyed(gray, RED) for gray in GRAYS[::6]]
    assert not np.allclose(old.signatures(images), new.signatures(images), atol=0.01)
    np.testing.assert_array_equal(new.reweigh(old.signatures(images)), new.signatures(images))


def version_1(name):
    weights = dict(method(name).weights)
    del weights["colors_from"]
    weights["mix"] = np.hstack([weights["mix"], weights["mix"][:, :1]])[:, ::-1]
    return methods.build(name, weights)


@pytest.mark.parametrize("name", ["color", "gray"])
def test_signatures_of_other_weights_give_right_distances(name):
    images, package = [dyed(gray, RED) for gray in GRAYS[::5]], method(name)
    doubled = methods.build(name, {**package.weights, "mix": 2 * package.weights["mix"]})
    chosen = [package, doubled, version_1(name)]
    assert [m.version for m in chosen] == [2, 2, 1]
    held = np.concatenate([m.signatures(images) for m in chosen])
    before = held.copy()
    for m in chosen:
        np.testing.assert_array_equal(m.checked(held), np.tile(m.signatures(images), (3, 1)))
    np.testing.assert_array_equal(held, before)


def test_color_and_lightness_are_weighed_apart_from_pattern():
    def level(dye):
        return np.array(dye) / np.dot(dye, [0.299, 0.587, 0.114])

    dim = GRAYS[0] * 0.6
    images = [dyed(dim, level(RED)), dyed(dim, level(BLUE)), dyed(dim / 2, level(RED))]
    rows = method("color").signatures(images)

    def apart(*emphasis):
        return method("color").weighted(*emphasis).distances(rows[0], rows[1:])[0]

    assert apart(0, 0).max() < 0.01
    assert apart(1, 0)[1] < 0.02 < 0.3 < apart(1, 0)[0]
    assert apart(0, 1)[0] < 0.01 < 0.03 < apart(0, 1)[1]
    parts = apart(0, 0), apart(1, 0) - apart(0, 0), apart(0, 1) - apart(0, 0)
    np.testing.assert_allclose(apart(3, 0.5), np.dot([1, 3, 0.5], parts), rtol=1e-4)
    assert method("color").weighted(1, 1) is method("color")


@pytest.mark.parametrize("weight", [-1, float("nan"), float("inf"), "2", None, [1]])
def test_a_weight_is_a_small_number(weight):
    with pytest.raises(UsageError, match="give a weight from 0"):
        method("color").weighted(lightness=weight)


def test_what_cannot_be_weighed_says_why():
    for chosen, cause in (
        (method("nwst"), "fixed by its definition"),
        (method("gray"), "no color"),
        (version_1("color"), "--reweigh"),
    ):
        with pytest.raises(UsageError, match=cause):
            chosen.weighted(color=2)
    assert version_1("color").weighted(lightness=0).emphasis == (1, 0)


def test_a_method_survives_pickling():
    for chosen in (method("nwst"), method("color").weighted(0, 2), version_1("gray")):
        copy, rows = pickle.loads(pickle.dumps(chosen)), chosen.signatures(GRAYS[::9])
        np.testing.assert_array_equal(copy.signatures(GRAYS[::9]), rows)
        np.testing.assert_array_equal(copy.distances(rows, rows), chosen.distances(rows, rows))


def test_weights_of_another_shape_are_refused():
    good = method("color").weights
    for bad in ({}, method("gray").weights, {**good, "groups": good["groups"] - 1}):
        with pytest.raises(GrainseekError, match="not those of color"):
            methods.build("color", bad)


def test_whitened_coordinates_equal_matrix_products():
    weights, row = method("gray").weights, method("gray").signatures(GRAYS[:1])
    x = color.features(row[:, color.WHITENED :])[0].astype(float)
    point = x @ weights["axes"] - weights["origin"]
    groups = weights["groups"].astype(int)
    expected = point / np.sqrt(np.bincount(groups, point**2))[groups] @ weights["mix"]
    np.testing.assert_allclose(row[0, : color.COORDINATES], expected, atol=1e-4)


def test_layer_2_equals_scipys_fit_of_the_pooled_paths():
    plane, scattering = GRAYS[7].astype(np.float32), Scattering()
    bands = dict(zip(scattering.paths, scattering(plane[None]).samples()[0], strict=True))
    faint = 0.002 * plane.std()
    ratios = [(bands[(0, n), (1, n)] + faint) / (bands[(1, n),] + faint) for n in range(4)]
    k, _, scale = stats.weibull_min.fit(np.ravel(ratios), floc=0)
    expected = [scale, (k**-2 + color_fits.SHAPE_LIMIT**-2) ** -0.5]
    assert np.exp(fitted(GRAYS[7], "layer 2")[[0, 18]]) == pytest.approx(expected, rel=2e-3)


def test_shapes_and_alignment_equal_their_formulas():
    plane = GRAYS[0][:61, :75].astype(np.float32)
    maps = jets(plane[None]).samples()[0].astype(float) / plane.std()
    x, y, blob, a, b = maps[:20].reshape(4, 5, -1).swapaxes(0, 1)
    slope, line = x + 1j * y, a + 1j * b
    size = np.sqrt(abs(slope) ** 2 + abs(line) ** 2 + blob**2 + 0.06**2)
    doubled = np.exp(2j * np.angle(slope)) * (slope != 0)
    shares = [abs(slope), blob, abs(line), (line * doubled.conj()).real] / size
    means = np.vstack([shares.mean(axis=2), np.log(size).mean(axis=1) / 2]).T.ravel()
    np.testing.assert_allclose(fitted(GRAYS[0][:61, :75], "shapes")[:20], means, atol=2e-3)
    turns = [(z / size) ** power for z in (doubled * abs(slope), line) for power in (1, 2)]
    aligned = np.log(abs(np.mean(turns, axis=2)).T.ravel() ** 2 + 0.06**2) / 2
    np.testing.assert_allclose(fitted(GRAYS[0][:61, :75], "alignment"), aligned, atol=2e-3)
