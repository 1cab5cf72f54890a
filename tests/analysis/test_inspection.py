import csv
import io
import json
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from typer.testing import CliRunner

import grainseek
from grainseek.analysis.inspection import bank, traits
from grainseek.cli.app import app
from grainseek.images import read

SPOT = np.s_[70:90, 30:50]


def cloth(seed, shape=(128, 96)):
    rng = np.random.default_rng(seed)
    grain = gaussian_filter(rng.normal(size=shape), (0.8, 1.6))
    pixels = (128 + 20 * grain / grain.std()) * rng.uniform(0.9, 1.1)
    return (pixels[..., None] * (1, 0.9, 0.7)).clip(0, 255).astype(np.uint8)


def spoiled(seed, fault="crack"):
    pixels = cloth(seed)
    match fault:
        case "crack":
            pixels[range(65, 95), range(25, 55)] = pixels[range(66, 96), range(25, 55)] = 20
        case "tint":
            pixels[SPOT][..., 2] += 20
        case "hole":
            pixels[SPOT] = 255
        case "weave":
            pixels[SPOT] = pixels[SPOT].transpose(1, 0, 2).copy()
    return pixels


def covers_spot(box):
    x, y, w, h = box
    return x < 50 and x + w > 30 and y < 90 and y + h > 70


@pytest.fixture(scope="module")
def inspector():
    return grainseek.Inspector([cloth(seed) for seed in range(39)])


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAINSEEK_CACHE", "cache")
    images = {f"good/{n}.png": cloth(n) for n in range(20)}
    images |= {f"new/{n}.png": cloth(50 + n) for n in range(3)}
    images |= {f"new/=bad{n}.png": spoiled(60 + n) for n in range(11)}
    for name, pixels in images.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(name)


@pytest.mark.parametrize("fault", ["crack", "tint", "hole", "weave"])
def test_a_fault_is_flagged_where_it_is(inspector, fault):
    found = inspector.check(spoiled(100, fault))
    assert found.flagged and covers_spot(found.box)
    assert found.nearest.box[2:] == found.box[2:] and 0 <= int(found.nearest.key) < 39
    field = inspector.field(spoiled(100, fault))
    assert field[SPOT].max() > found.threshold > np.median(field[:30])
    assert json.loads(json.dumps(asdict(found)))["flagged"] is True


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_is_flagged(inspector, level):
    assert inspector.check(np.full((128, 96), level, np.uint8)).flagged


def test_the_rate_of_false_alarms_holds_on_unseen_good_images():
    images, flagged = [cloth(seed, (64, 64)) for seed in range(200)], {0.02: [], 0.1: [], 0.3: []}
    for start in range(0, 190, 19):
        own = grainseek.Inspector(images[start : start + 19])
        unseen = [own.check(one).distance for one in (images[start + 19 :] + images[:start])[::3]]
        for rate, shares in flagged.items():
            shares.append(np.mean(np.array(unseen) > own.threshold(rate)))
    for rate, shares in flagged.items():
        assert rate / 4 < np.mean(shares) < rate + 0.05


def test_copies_and_order_of_good_images_change_little(inspector):
    good = [cloth(seed) for seed in range(39)]
    assert grainseek.Inspector(good[::-1]).distances == pytest.approx(inspector.distances, 1e-3)
    assert grainseek.Inspector(good * 2).threshold() == pytest.approx(inspector.threshold(), 0.1)
    with pytest.raises(grainseek.UsageError, match="1 different good"):
        grainseek.Inspector(good[:1] * 5)


def test_large_images_get_coarser_tiles_too_and_boxes_in_their_own_pixels():
    own = grainseek.Inspector([cloth(seed, (401, 523)) for seed in range(4)])
    pixels = cloth(9, (401, 523))
    pixels[-30:, -30:] = 0
    x, y, w, h = own.check(pixels).box
    assert own.lens.octaves == 2 and 493 < x + w <= 523 and 371 < y + h <= 401
    with pytest.raises(grainseek.ImageError, match="needs 64 a side"):
        own.check(cloth(0, (40, 40)))


def test_the_nearest_tile_is_that_of_brute_force():
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(2, 75, 20)).astype(np.float32)
    owners = np.arange(75) // 25
    own = bank.Bank(points, owners, np.zeros((75, 4), int), ())
    squares = cdist(queries, points, "sqeuclidean") + 1e9 * (owners == 1)
    gaps = (cdist(points, points, "sqeuclidean") + 1e9 * (owners == owners[:, None])).min(axis=1)
    strangeness, nearest = own.strangeness(queries, without=1)
    assert nearest.tolist() == squares.argmin(axis=1).tolist()
    expected = squares.min(axis=1) / np.sqrt(gaps + np.median(gaps))[nearest]
    assert strangeness == pytest.approx(expected, 1e-4)


def test_a_tiles_tones_are_those_of_its_smoothed_pixels():
    pixels = cloth(0, (96, 128))[..., 0].copy()
    smooth = gaussian_filter(pixels.astype(float), 1)[::2, ::2]
    smooth *= 128 / smooth.mean()
    for tiling in traits.tilings(read(pixels), 1):
        for point, (x, y, w, h) in zip(tiling.points, tiling.boxes // 2, strict=True):
            part = smooth[y : y + h, x : x + w]
            assert point[116:119] == pytest.approx([part.mean(), part.max(), -part.min()], abs=1.5)


def test_folders_and_indexes_give_the_same_rows(folders):
    found = grainseek.outliers("new", against="good")
    assert len(found) == 14 and all("bad" in one.key and one.flagged for one in found[:11])
    assert [one.distance for one in found] == sorted((one.distance for one in found), reverse=True)
    new, good = (grainseek.Index.create(f"{name}.idx", "nwst") for name in ("new", "good"))
    new.sync("new"), good.sync("good")
    assert grainseek.outliers(new, against="good.idx") == found
    assert grainseek.outliers("new.idx", 2, against=grainseek.Inspector(good)) == found[:2]
    new.set_meta(found[3].key, {"lot": 7})
    assert grainseek.outliers(new, against=good, where="lot=7") == [found[3]]


def test_an_index_without_files_is_inspected_by_its_signatures(folders):
    new, good = (grainseek.Index.create(f"{n}.idx", "nwst", tile=32) for n in ("new", "good"))
    for seed in range(20):
        good.add(str(seed), cloth(seed))
    new.add("bad", spoiled(30)), new.add("fine", cloth(31))
    for against in (good, "good"):
        bad, fine = grainseek.outliers(new, against=against)
        assert (bad.key, bad.flagged, fine.flagged) == ("bad", True, False) and covers_spot(bad.box)
    other = grainseek.Index.create("other.idx", "nwst", tile=64)
    other.add("bad", spoiled(30))
    with pytest.raises(grainseek.UsageError, match="same options"):
        grainseek.outliers(other, against=good)


def test_the_command_lists_draws_and_names_what_it_cannot_read(folders, tmp_path):
    (tmp_path / "new/broken.png").write_bytes(b"\x89PNG and no more")
    words = ["outliers", "new", "--against", "good", "--false-alarms", "1%", "--csv"]
    for _ in range(2):  # the sheet of the first run is no part to inspect
        done = CliRunner().invoke(app, [*words, "--sheet", "new/sheet.png", "--geojson", "places"])
    rows = [*csv.DictReader(io.StringIO(done.stdout))]
    assert [row["flagged"] for row in rows] == ["true"] * 11 + ["false"] * 3
    assert done.exit_code == 1 and "broken.png" in done.stderr and "99 good images" in done.stderr
    assert Image.open("new/sheet.png").height // 300 == len([*tmp_path.glob("places/*")]) == 11
    assert CliRunner().invoke(app, [*words, "--sheet", "good/0.png"]).exit_code != 0
    assert np.array_equal(Image.open("good/0.png"), cloth(0))
    with pytest.warns(UserWarning, match="broken.png"):
        grainseek.outliers("new", against="good")


@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, "5%", float("nan")])
def test_a_rate_is_a_share(inspector, rate):
    with pytest.raises(grainseek.UsageError, match="false_alarms"):
        inspector.check(cloth(0), rate)
