import json

import numpy as np
import pytest
import tifffile
from PIL import Image

import grainseek
from collection import built, computed, contents, put, texture
from grainseek import GrainseekError, Index
from grainseek.build import commits, extract
from grainseek.methods import METHODS
from grainseek.tiling import tiles, windows
from samples import grainseek_command


def patchwork(rows, columns, side=64):
    cells = [[texture(y * columns + x, (side, side)) for x in range(columns)] for y in range(rows)]
    return np.block(cells)


def saved(folder, pixels, name="slide.tif", **options):
    folder.mkdir(exist_ok=True)
    tifffile.imwrite(folder / name, pixels, **options)
    return folder / name


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"kymatio", "nwst3", "wst3", "wst"}))
def test_a_tile_is_fitted_on_its_window_of_the_whole_transform(tmp_path, name):
    method, pixels = grainseek.method(name), texture(0, (150, 203))
    index = Index.create(tmp_path / "idx", name, tile=70)
    index.add("key", pixels, {"a": 1})
    rows, maps = index.export(), method.transform(pixels[None])
    for box, signature in zip(rows.boxes.tolist(), rows.signatures, strict=True):
        expected = method.finish(method.fit([m.window(*box).samples() for m in maps], True))[0]
        np.testing.assert_allclose(signature, expected, rtol=1e-4, atol=1e-4)
    ends = (rows.boxes[:, :2] + rows.boxes[:, 2:]).max(axis=0)
    assert (np.array([203, 150]) - ends < tiles.grid_of(method)).all()
    assert (len(index), index.meta("key")) == (1, {"a": 1})


@pytest.mark.parametrize(("block", "tile"), [(128, 64), (2048, 67), (2048, 300)])
def test_the_seams_of_blocks_and_strips_do_not_show(tmp_path, monkeypatch, block, tile):
    saved(tmp_path / "in", texture(1, (400, 675)))
    whole = built(tmp_path / "one", tmp_path / "in", tile=tile)
    monkeypatch.setattr(tiles, "_BLOCK", block)
    monkeypatch.setattr(windows, "_STRIP_PIXELS", 0)
    parts = built(tmp_path / "many", tmp_path / "in", tile=tile).export()
    hits = [found[0] for found in whole.search_signatures(parts.signatures, 1)]
    assert [list(hit.box) for hit in hits] == parts.boxes.tolist()
    assert min(hit.score for hit in hits) > 0.97


def test_a_region_finds_its_place_and_one_slide_gives_distinct_places(tmp_path):
    slide = saved(tmp_path / "in", patchwork(3, 4, 128))
    index = built(tmp_path / "idx", slide.parent, tile=128, stride=70)
    assert index.settings.stride == 64
    hits = index.search(slide, 4, region=(256, 128, 128, 128))
    assert hits[0].box == (256, 128, 128, 128) and len(hits) == 4
    corners = np.array([hit.box[:2] for hit in hits])
    assert (np.abs(corners[:, None] - corners).max(axis=2) + 128 * np.eye(4) >= 128).all()
    for name in "ab":
        index.add(name, texture(ord(name), (200, 200)), {"product": "same"})
    found = {by: len(index.search(slide, 9, group_by=by)) for by in (None, "none", "product")}
    assert found == {None: 3, "none": 9, "product": 2}


def test_blank_tiles_are_counted_and_hidden_pixels_have_no_effect(tmp_path):
    rgba = np.dstack([*[texture(2, (128, 256))] * 3, np.full((128, 256), 255, np.uint8)])
    rgba[:, :64, :3] = 240 + np.random.default_rng(0).integers(2, size=(128, 64, 1))
    rgba[:, 168:, 3] = 0
    other = rgba.copy()
    other[:, 168:, :3] = 7
    (tmp_path / "in").mkdir()
    for name, pixels in (("a", rgba), ("b", other), ("flat", np.full((99, 99), 9, np.uint8))):
        Image.fromarray(pixels).save(tmp_path / f"in/{name}.png")
    index = Index.create(tmp_path / "idx", "nwst", tile=64, stride=64)
    report = index.sync(tmp_path / "in")
    assert report.blank_tiles == 4 + 4 + 4
    assert report.skipped == {str(tmp_path / "in/flat.png"): "every tile is blank"}
    a, b = (index.export([str(tmp_path / f"in/{name}.png")]) for name in "ab")
    assert set(a.boxes[:, 0]) == {64, 128} and (a.signatures == b.signatures).all()
    with pytest.raises(GrainseekError, match="blank"):
        index.add("flat", np.zeros((99, 99), np.uint8))


def test_boxes_are_in_the_originals_pixels_at_any_level(tmp_path):
    half = patchwork(3, 3, 128)
    (tmp_path / "in").mkdir()
    with tifffile.TiffWriter(slide := tmp_path / "in/slide.tif") as file:
        file.write(half.repeat(2, axis=0).repeat(2, axis=1), subifds=1, tile=(64, 64))
        file.write(half, subfiletype=1, tile=(64, 64))
    index = built(tmp_path / "idx", slide.parent, tile=128, level=1)
    assert index.search(half[128:256, 256:])[0].box == (512, 256, 256, 256)
    assert index.search(slide, region=(512, 256, 256, 256))[0].box == (512, 256, 256, 256)
    heat = grainseek.heatmap(slide, slide, "nwst", region=(512, 256, 256, 256), tile=128, level=1)
    assert heat.best == (512, 256, 256, 256)


@pytest.mark.parametrize("meanwhile", ["nothing", "move", "compact", "add", "edit"])
def test_a_large_file_resumes_where_it_stopped(tmp_path, monkeypatch, meanwhile):
    slide = saved(tmp_path / "in", patchwork(6, 6), tile=(64, 64))
    monkeypatch.setattr(tiles, "_BLOCK", 128)
    monkeypatch.setattr(extract, "LARGE", 100_000)
    monkeypatch.setattr(commits, "SECONDS", 0)

    def interrupt(task, done, total):
        if task.startswith("Tiling") and done == 5:
            raise KeyboardInterrupt

    index = Index.create(tmp_path / "idx", "nwst", tile=64)
    with pytest.raises(KeyboardInterrupt):
        index.sync(slide.parent, progress=interrupt)
    begun = index.check()["signatures"]
    assert 0 < begun < 121
    put(slide.parent / "a.bmp", 1)
    if meanwhile == "move":
        slide.rename(slide.with_name("moved.tif"))
    elif meanwhile == "compact":
        index.compact()
    elif meanwhile == "add":
        index.add("key", texture(2))
        index.remove("key")
    elif meanwhile == "edit":
        saved(slide.parent, patchwork(6, 6)[::-1], tile=(64, 64))
    index.sync()
    assert computed(index) == 122 + {"add": begun + 1, "edit": begun}.get(meanwhile, 0)
    monkeypatch.setattr(extract, "LARGE", 10**9)
    assert contents(index) == contents(built(tmp_path / "whole", slide.parent, tile=64))
    assert index.sync().unchanged == index.check()["images"] == 2


def test_a_heat_map_lies_over_the_texture(tmp_path):
    wall, moss = texture(3, (400, 600)), texture(4, (400, 600))
    wall[200:, 100:300] = moss[200:, 100:300]
    wall[:80, 500:] = 200
    sample, image = saved(tmp_path, moss[:128, 400:528], "s.tif"), saved(tmp_path, wall, "w.tif")
    heat = grainseek.heatmap(sample, image, "nwst")
    field = heat.field()
    assert field.shape == wall.shape and np.isnan(heat.distances[0, -1])
    assert field[240:, 140:260].mean() > 0.8 and field[:160].max() < 0.5 > field[:, 340:].max()
    assert heat.layer(300).size == (300, 200)

    out = tmp_path / "heat.png"
    done = grainseek_command("heatmap", sample, image, "-o", out, "--method", "nwst", "--json")
    assert json.loads(done.stdout)["best"] == list(heat.best)
    red = np.asarray(Image.open(out))[..., 0]
    assert red.shape == wall.shape and red[240:, 140:260].mean() > 2 * red[:160].mean()
