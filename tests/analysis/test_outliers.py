import json
import shutil

import numpy as np
import pytest
from PIL import Image

import grainseek
from grainseek.analysis.corpus import synthesize
from samples import SAMPLE, TEXTURES, crop_signatures, grainseek_command


@pytest.mark.parametrize("neighbors", [1, 3])
def test_outliers_are_those_of_all_pairs(tmp_path, neighbors):
    index, rows = grainseek.Index.create(tmp_path / "i", "nwst"), crop_signatures(240)
    assert grainseek.outliers(index) == []
    index.add_signatures(["0"], rows[:1])
    assert grainseek.outliers(index) == []
    index.add_signatures(map(str, range(240)), rows, [{"lot": n % 2} for n in range(240)])
    own = np.arange(1, 240, 2)
    distances = index.method.distances(rows[own], rows[own])
    means = np.sort(distances, axis=1)[:, 1 : neighbors + 1].mean(axis=1)
    found = grainseek.outliers(index, 8, neighbors=neighbors, where="lot=1")
    assert [one.distance for one in found] == pytest.approx(np.sort(means)[::-1][:8], 1e-4)
    for one in found:
        assert one.ratio == pytest.approx(means[int(one.key) // 2] / np.median(means), 1e-4)
        assert one.distance == pytest.approx(np.mean([hit.distance for hit in one.nearest]))


def test_outliers_through_a_shortlist_are_exact_too(tmp_path):
    index, rows = (
        grainseek.Index.create(tmp_path / "i", "nwst"),
        synthesize(crop_signatures(240), 5000, [0]),
    )
    index.add_signatures(map(str, range(5000)), rows)
    assert "cells" in index.info()
    means = np.partition(index.method.distances(rows, rows), 3)[:, :4].sum(axis=1) / 3
    assert [int(one.key) for one in grainseek.outliers(index, 20)] == [*np.argsort(-means)[:20]]


def test_filtered_outliers_are_exact_among_copies_removals_and_new_rows(tmp_path):
    index = grainseek.Index.create(tmp_path / "i", "nwst")
    rows = synthesize(crop_signatures(240), 5400, [0])
    rows[1000:1300] = rows[999]
    keys, lots = [*map(str, range(5400))], [{"lot": n % 3} for n in range(5400)]
    index.add_signatures(keys[:5100], rows[:5100], lots[:5100])
    index.add_signatures(keys[5100:], rows[5100:], lots[5100:])
    index.remove(*keys[:300])
    assert index.info()["signatures_outside_shortlist"] == 300
    own = np.arange(301, 5400, 3)
    means = np.partition(index.method.distances(rows[own], rows[own]), 3)[:, :4].sum(axis=1) / 3
    found = grainseek.outliers(index, 20, where="lot=1")
    assert [int(one.key) for one in found] == [*own[np.argsort(-means)[:20]]]


def test_a_defect_is_found_in_its_tile_and_told_once(tmp_path):
    index = grainseek.Index.create(tmp_path / "i", "nwst", tile=64, stride=16)
    for path in sorted((TEXTURES / "gravel").iterdir())[:3]:
        pixels = np.array(Image.open(path))
        if path.name == "gravel-2.png":
            pixels[100:140, 20:60] = np.arange(40) // 3 % 2 * 255
        index.add(path.name, pixels)
    first, second = grainseek.outliers(index, 2)
    x, y, w, h = first.box
    assert first.key == "gravel-2.png" and x <= 40 < x + w and y <= 120 < y + h
    assert first.ratio > 2 * second.ratio


def test_the_command_finds_a_misfiled_image_and_opens_no_mere_key(tmp_path):
    photos = shutil.copytree(TEXTURES, tmp_path / "photos")
    stray = shutil.move(photos / "brick/brick-1.png", photos / "gravel")
    index = grainseek.Index.create(tmp_path / "i", "nwst")
    index.sync(photos)
    done = grainseek_command("outliers", index.path, "--under", photos / "gravel", "--json")
    assert json.loads(done.stdout.splitlines()[0])["key"] == stray

    index.add(str(SAMPLE), np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8))
    done = grainseek_command("outliers", index.path, "-k", 1, "--sheet", tmp_path / "odd.png")
    assert str(SAMPLE) in done.stdout
    assert np.ptp(Image.open(tmp_path / "odd.png").convert("L").crop((12, 12, 172, 172))) == 0
