"""Places that other tools open. rasterio, which is GDAL, is the independent reader."""

import csv
import io
import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.features import rasterize
from scipy.ndimage import gaussian_filter
from typer.testing import CliRunner

import grainseek
from grainseek.analysis.geojson import Mark, write_geojson
from grainseek.analysis.grid import Grid
from grainseek.analysis.regions import regions
from grainseek.cli.app import app

TURNED = rasterio.Affine(30, 4, 500_000, 3, -30, 4_100_000)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAINSEEK_CACHE", "cache")


def run(*words):
    done = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def saved(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name)
    return name


def texture(kind, shape=(48, 48)):
    grain = np.random.default_rng([kind, *shape]).normal(size=shape)
    grain = gaussian_filter(grain, (0.7, 1.6) if kind % 2 else (1.6, 0.7))
    return (128 + 40 * grain / grain.std()).clip(0, 255).astype(np.uint8)


def scene():
    """Texture 3, with a ring of texture 4 around an island of it."""
    pixels, ring = texture(3, (512, 640)), np.zeros((512, 640), bool)
    ring[32:480, 64:512], ring[176:336, 208:368] = True, False
    return np.where(ring, texture(4, ring.shape), pixels), ring


def geotiff(name, pixels, crs="EPSG:32618", transform=TURNED):
    Path(name).parent.mkdir(exist_ok=True)
    shape = {"height": len(pixels), "width": pixels.shape[1], "count": 1, "dtype": "uint8"}
    with rasterio.open(name, "w", "GTiff", crs=crs, transform=transform, **shape) as file:
        file.write(pixels, 1)
    return name


def burned(features, shape, transform=rasterio.Affine.identity()):  # noqa: B008
    return rasterize([one["geometry"] for one in features], shape, transform=transform) > 0


@pytest.mark.parametrize("seed", range(20))
def test_regions_cover_their_cells_exactly_and_no_ring_touches_itself(seed):
    chosen = np.random.default_rng(seed).random((9, 12)) < 0.4 + seed / 50
    grid = Grid(np.arange(12) * 4, np.arange(9) * 4, (4, 4), (48, 36))
    found = regions(grid, chosen, chosen.astype(np.float32))
    masks = [
        burned([{"geometry": {"type": "Polygon", "coordinates": r.rings}}], (36, 48)) for r in found
    ]
    assert np.array_equal(sum(masks), np.kron(chosen, np.ones((4, 4))))
    assert [mask.sum() for mask in masks] == [region.area for region in found]
    assert all(len(set(ring)) == len(ring) - 1 for region in found for ring in region.rings)


@pytest.mark.parametrize("crs", ["EPSG:32618", "EPSG:4326"])
def test_hits_lie_where_rasterio_puts_their_pixels(crs):
    pixels, _ = scene()
    transform = TURNED if crs == "EPSG:32618" else rasterio.Affine(1e-4, 0, -75, 0, -1e-4, 40)
    geotiff("scenes/a.tif", pixels, crs, transform), saved("scenes/b.png", pixels)
    run("index", "i", "scenes", "--tile", 128, "--method", "nwst")
    sample = saved("sample.png", texture(4, (128, 128)))
    out = run("search", "i", sample, "--places", "-k", 6, "--json", "--geojson", "out")
    hits = [*map(json.loads, out.splitlines())]
    with rasterio.open("scenes/a.tif") as file:
        for name, to_map in (("a.tif", file.transform), ("b.png", rasterio.Affine.identity())):
            written = json.loads(Path(f"out/{name}.geojson").read_text())
            boxes = [hit["box"] for hit in hits if hit["key"].endswith(name)]
            assert len(boxes) == 3 and ("crs" in written) == (name == "a.tif")
            for feature, (x, y, w, h) in zip(written["features"], boxes, strict=True):
                corners = sorted(to_map @ (x + i, y + j) for i in (0, w) for j in (0, h))
                ring = sorted(feature["geometry"]["coordinates"][0][:4])
                assert np.allclose(ring, corners, rtol=1e-12)
                assert feature["properties"]["objectType"] == "annotation"
            for (x, y, w, h), (u, v, _, _) in combinations(boxes, 2):
                assert abs(x - u) >= w or abs(y - v) >= h
        named = json.loads(Path("out/a.tif.geojson").read_text())["crs"]["properties"]["name"]
        assert rasterio.CRS.from_user_input(named) == file.crs


def test_a_heat_maps_region_has_its_hole():
    pixels, ring = scene()
    words = saved("s.png", texture(4, (128, 128))), geotiff("a.tif", pixels), "--method", "nwst"
    rows = [*csv.DictReader(io.StringIO(run("heatmap", *words, "--geojson", "out", "--csv")))]
    (feature,) = json.loads(Path("out/a.tif.geojson").read_text())["features"]
    covered = burned([feature], ring.shape, TURNED)
    assert covered[ring].mean() > 0.5 and covered[~ring].mean() < 0.02
    best = max(rows, key=lambda row: float(row["similarity"]))
    assert ring[int(best["y"]) + 32, int(best["x"]) + 32]


@pytest.mark.parametrize("tile", [(), ("--tile", 64)])
def test_a_class_map_gives_each_class_its_area_and_leaves_out_the_glass(tile):
    for label, seed in (("=moss", 4), ("rock", 3)):
        for n, part in enumerate(np.split(texture(seed, (64, 384)), 6, axis=1)):
            saved(f"labelled/{label}/{n}.png", part)
    pixels, ring = scene()
    slide = saved("slide.png", np.pad(pixels, [(0, 0), (0, 320)], constant_values=240))
    run("index", "i", "labelled", "--method", "nwst", *tile)
    out = run("classify", "i", slide, "--map", "map.png", "--geojson", "out", "--csv")
    rows = {row["label"]: row for row in csv.DictReader(io.StringIO(out))}
    assert float(rows["'=moss"]["share"]) == pytest.approx(ring.mean(), abs=0.08)
    assert sum(int(row["area"]) for row in rows.values()) == pytest.approx(ring.size, rel=0.04)
    features = json.loads(Path("out/slide.png.geojson").read_text())["features"]
    moss = burned([f for f in features if f["properties"]["label"] == "=moss"], (512, 960))
    assert moss.sum() == int(rows["'=moss"]["area"]) and np.mean(moss[:, :640] == ring) > 0.9
    picture = np.asarray(Image.open("map.png")).astype(int)[:512]
    assert np.array_equal(picture[..., 0] > picture[..., 2], moss)


def test_a_class_map_shrinks_the_image_as_the_labelled_ones_were():
    def enlarged(pixels):
        return np.asarray(Image.fromarray(pixels).resize(np.array(pixels.shape[::-1]) * 2))

    for label, seed in (("moss", 4), ("rock", 3)):
        saved(f"labelled/{label}/0.png", enlarged(texture(seed, (256, 256))))
    pixels, ring = scene()
    found = grainseek.class_map("labelled", enlarged(pixels), tile=128)
    shares = {one.label: one.share for one in found.shares}
    assert found.grid.tile == (128, 128) and shares["moss"] == pytest.approx(ring.mean(), abs=0.1)


def test_files_get_harmless_distinct_names_and_replace_only_their_own():
    keys = ["a/x.tif", "b/X.tif", "../../up", "..", "dir/", "\udcff\0\n", "é" * 400]
    marks = [Mark(key, "hit", "Hit", box=(0, 0, 8, 8), file=False) for key in keys]
    for _ in range(2):
        paths = write_geojson("out", marks)
    assert sorted(paths) == sorted(Path("out").iterdir())
    assert [json.loads(path.read_text())["image"] for path in paths] == keys
    paths[2].write_text(theirs := '{"type": "FeatureCollection", "features": []}')
    with pytest.raises(grainseek.UsageError, match="not written by Grainseek"):
        write_geojson("out", marks)
    assert paths[2].read_text() == theirs


def test_users_text_stays_text_in_every_table():
    index = grainseek.Index.create("i", "nwst")
    for seed, key in enumerate(["=1+1", "@cmd", "+2", '-x,"y"\n']):
        index.add(key, texture(seed), {"=note": '=HYPERLINK("x")'})
    for words in (("search", "i", "--key", "=1+1"), ("outliers", "i")):
        cells = {cell for row in csv.reader(io.StringIO(run(*words, "--csv"))) for cell in row}
        assert {"'@cmd", '\'-x,"y"\n', '\'=HYPERLINK("x")'} <= cells
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def outliers_of(pixels):
    index = grainseek.Index.create("i", "nwst", tile=64)
    index.sync(Path(saved("slides/a.png", pixels)).parent)
    return [one.box for one in grainseek.outliers(index, 5)]


@pytest.mark.parametrize("glass", [240, 5])
def test_background_is_no_oddity(glass):
    rng = np.random.default_rng(0)
    pixels = rng.normal(glass, 2, (512, 640)).clip(0, 255).astype(np.uint8)
    for y, x in rng.integers(0, 500, (12, 2)):
        pixels[y : y + 5, x : x + 8] = 255 - glass
    pixels[100:420, 100:420] = texture(3, (320, 320))
    pixels[250:290, 250:290] = texture(4, (40, 40))
    boxes = outliers_of(pixels)
    assert all(80 <= x <= 380 and 80 <= y <= 380 for x, y, _, _ in boxes)
    assert any(x < 270 < x + w and y < 270 < y + h for x, y, w, h in boxes)


@pytest.mark.parametrize("surface", ["fabric with a hole", "white panel with a scratch"])
def test_a_plain_part_that_is_no_background_still_counts(surface):
    if surface.startswith("fabric"):
        pixels = texture(3, (512, 512))
        pixels[245:295, 245:295] = 255
    else:
        pixels = np.random.default_rng(0).normal(230, 2, (512, 512)).astype(np.uint8)
        pixels[268:271, 255:285] = 60
    x, y, w, h = outliers_of(pixels)[0]
    assert x < 285 and x + w > 255 and y < 285 and y + h > 255


def test_plain_snow_on_a_map_keeps_its_share():
    snow = np.random.default_rng(0).normal(240, 3, (256, 256)).clip(0, 255).astype(np.uint8)
    index = grainseek.Index.create("i", "nwst", tile=64)
    index.add("snow/0", snow), index.add("rock/0", texture(3, (128, 128)))
    pixels = np.hstack([snow, texture(3, (256, 256))])
    on_map = grainseek.class_map(index, geotiff("a.tif", pixels), 1)
    assert [one.share for one in on_map.shares] == pytest.approx([0.5, 0.5], abs=0.07)
    assert grainseek.class_map(index, pixels, 1).shares[0].share > 0.9
