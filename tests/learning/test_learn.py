"""`learn`: what it gains, what it refuses, and what outlasts it."""

import csv
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import grainseek
from grainseek import Index, Shards, UsageError
from grainseek.cli.app import app
from grainseek.learning import sample
from grainseek.methods.color import WHITENED
from grainseek.methods.color_fits import COLUMNS
from samples import TEXTURES
from surfaces import retrieval_rate, views

ASKED = np.arange(24 * 16) % 4 == 0
COLOR = grainseek.method("color")


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def make(tmp_path):
    made = []

    def make(rows, labels=None, name="color", prefix="", **settings):
        made.append(index := Index.create(tmp_path / f"{len(made)}.idx", name, **settings))
        meta = None if labels is None else [None if n < 0 else {"kind": int(n)} for n in labels]
        keys = (f"{prefix}{n}" for n in range(len(rows)))
        index.add_signatures(keys, rows[:, : index.method.width], meta)
        return index

    yield make
    for index in made:
        index.close()


@pytest.fixture
def index(make):
    rows, labels = views(24, 16)
    return make(rows[~ASKED], labels[~ASKED])


def gain(index):
    stock = grainseek.method(index.method.name)
    before, after = (retrieval_rate(m, *views(24, 16), ASKED) for m in (stock, index.method))
    return after - before


@pytest.mark.parametrize("name", ["color", "gray"])
def test_labels_gain_on_other_images_and_the_report_promises_no_more(make, name):
    rows, labels = views(24, 16)
    index = make(rows[~ASKED], labels[~ASKED], name)
    report = index.learn("kind")
    assert (report.changed, report.images, report.classes) == (True, 288, 24)
    assert gain(index) > 6
    assert 2 < report.rate_after - report.rate_before < gain(index) + 3


def test_neighbors_alone_gain_and_a_few_labels_gain_more(make):
    rows, labels = (own[~ASKED] for own in views(24, 16))
    index = make(rows, np.where(np.arange(len(rows)) % 4, -1, labels))
    assert index.learn().labelled == 0
    alone = gain(index)
    assert index.learn("kind").labelled == pytest.approx(72, abs=2)
    assert gain(index) > alone > 1


@pytest.mark.parametrize("count", [0, 1, 5, 24])
def test_one_image_a_surface_changes_nothing(make, count):
    rows, labels = (own[::16][:count] for own in views(24, 16))
    index = make(rows, labels)
    stamp = index.stamp
    for report in index.learn(), *([index.learn("kind")] if count > 1 else []):
        assert not report.changed
        assert "Too few" in report.reason
    assert index.stamp == stamp


def test_labels_that_all_differ_or_all_agree_teach_nothing(make):
    rows, labels = views(24, 16)
    assert not make(rows, np.arange(len(rows))).learn("kind").changed
    with pytest.raises(UsageError, match="all of one class"):
        make(rows, 0 * labels).learn("kind")


@pytest.mark.parametrize("tiles", [1, 4])
def test_a_catalogue_of_colorways_is_left_alone(make, tiles):
    rows, colors = views(24, 16)[0].copy(), slice(WHITENED + COLUMNS["colors"].start, None)
    rows[:, colors] = np.random.default_rng(0).permutation(rows[::tiles, colors]).repeat(tiles, 0)
    index, numbers = make(rows[:0], tile=96), np.arange(len(rows))
    boxes = [(96 * (n % tiles), 0, 96, 96) for n in numbers]
    index.add_signatures(map(str, numbers // tiles), COLOR.reweigh(rows), boxes=boxes)
    report = index.learn()
    assert not report.changed
    assert "catalogue" in report.reason


def test_copies_are_no_evidence(make, tmp_path):
    for number, path in enumerate(sorted(TEXTURES.glob("*/*-1.png"))):
        image = Image.open(path)
        image.save(tmp_path / f"{number}.jpg", quality=85)
        image.point(lambda level: 0.8 * level).save(tmp_path / f"{number}-dark.png")
        shutil.copy(path, tmp_path / f"{number}.png")
    assert make(COLOR.signatures(tmp_path.glob("*.*g"))).learn().signatures == 3


def test_images_of_one_brightness_are_no_copies(make):
    rows = views(24, 16)[0].copy()
    rows[:, WHITENED + COLUMNS["brightness"].start] = 0.5
    assert make(rows).learn().signatures > 0.98 * len(rows)


def test_tiles_that_overlap_are_no_evidence(tmp_path):
    with Index.create(tmp_path / "index", tile=64, stride=16) as index:
        index.add("a", np.asarray(Image.open(TEXTURES / "grass" / "grass-1.png"))[:128, :128])
        assert (index.info()["signatures"], index.learn().signatures) == (25, 4)


@pytest.mark.parametrize("label", [None, "kind"])
def test_a_large_index_is_sampled(index, monkeypatch, label):
    monkeypatch.setattr(sample, "MOST_ROWS", 160)
    report = index.learn(label)
    assert 100 < report.signatures <= 160
    assert report.classes == 24 if label else report.pairs > report.signatures
    assert gain(index) > 0


def test_earlier_signatures_and_methods_give_right_distances(index):
    before, old = index.export(), index.method
    index.learn("kind")
    now = index.export().signatures
    assert not np.array_equal(now, before.signatures)
    assert index.search_signatures(before.signatures[:3]) == index.search_signatures(now[:3])
    assert np.array_equal(old.distances(now, now), old.distances(*[before.signatures] * 2))
    index.add_signatures(*before)
    assert np.array_equal(index.export().signatures, now)
    assert index.learn(reset=True).changed
    assert np.array_equal(index.export().signatures, before.signatures)
    assert "learned_at" not in index.info()
    assert not index.learn(reset=True).changed


def test_color_and_lightness_stay_apart_from_pattern(index):
    index.learn("kind")
    rows, others = views(24, 16)[0][:32], views(24, 16)[0][::-1][:32]

    def own(part, **weights):
        """Each row's distance from itself with another's numbers in one part."""
        changed, columns = rows.copy(), np.arange(WHITENED, COLOR.width)[COLUMNS[part]]
        changed[:, columns] = others[:, columns]
        return index.method.weighted(**weights).distances(rows, changed).diagonal()

    for part, option in ("colors", "color"), ("brightness", "lightness"):
        assert own(part).mean() > 0.01
        assert not own(part, **{option: 0}).any()
        assert own(part, **{option: 3}) == pytest.approx(3 * own(part), rel=1e-4)


def test_later_changes_keep_what_was_learned(index, tmp_path):
    index.learn("kind")
    learned, facts = index.method, index.info()
    index.add("new", TEXTURES / "brick" / "brick-1.png")
    index.sync(TEXTURES / "grass")
    index.compact()
    index.publish(tmp_path / "copy")
    with Index.open(tmp_path / "copy") as copy:
        assert not learned.stale(copy.export().signatures).any()
        assert copy.info()["learned_at"] == facts["learned_at"]
    shown = run("info", tmp_path / "copy").stdout
    assert "288 images, labelled by the field kind" in shown
    assert "+2%" in shown


def test_searches_go_on_meanwhile(index):
    with Index.open(index.path) as reader, ThreadPoolExecutor(1) as pool:
        learning, query = pool.submit(index.learn, "kind"), views(24, 16)[0][:1]
        seen = [reader.search_signatures(query)]
        while not learning.done():
            seen.append(reader.search_signatures(query))
        last = reader.search_signatures(query)
    assert learning.result().changed
    assert last != seen[0]
    assert all(hits in (seen[0], last) for hits in seen)


def test_a_death_before_the_switch_loses_nothing(index, monkeypatch):
    before = index.export()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", lambda *_, **__: exec("raise KeyboardInterrupt"))
        index.learn("kind")
    assert np.array_equal(index.export().signatures, before.signatures)
    assert index.learn("kind").changed
    assert index.export().meta == before.meta


def test_shards_learn_together_or_take_anothers_weights(make, index):
    rows, labels = (own[~ASKED] for own in views(24, 16))
    a, b = make(rows[:100], labels[:100], prefix="a"), make(rows[100:], labels[100:], prefix="b")
    done = run("learn", a.path, b.path, "--label", "kind", "--json")
    assert json.loads(done.stdout)["images"] == 288
    assert "Cross-validated" in done.stderr
    (row,) = csv.DictReader(
        run("learn", index.path, "--weights-of", a.path, "--csv").stdout.split()
    )
    assert row["changed"] == "true"
    with Shards([a, b]) as shards:
        (joint,), (whole,) = (one.search_signatures(rows[5:6]) for one in (shards, index))
    assert [hit.distance for hit in joint] == [hit.distance for hit in whole]
    assert gain(a) > 6


def test_a_plain_folder_keeps_what_it_learned(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAINSEEK_CACHE", str(tmp_path / "cache"))
    folder = shutil.copytree(TEXTURES, tmp_path / "photos")
    assert "Learned" in run("learn", folder, "--by-folder").stderr
    Image.open(folder / "brick" / "brick-1.png").rotate(90).save(folder / "brick" / "new.png")
    with Index.of_folder(folder) as index:
        assert index.info()["learned_from"] == "18 images, labelled by their folders"
        assert not index.method.stale(index.export().signatures).any()
        assert len(index) == 19


def test_what_cannot_be_learned_says_why(index, make, tmp_path):
    with (
        Index.create(tmp_path / "papers", "nwst") as papers,
        pytest.raises(UsageError, match="fixed"),
    ):
        papers.learn()
    for options, cause in [
        ({"label": "knd"}, "nearest is 'kind'"),
        ({"by_folder": True}, "lies in a folder"),
        ({"label": "kind", "reset": True}, "only one"),
        ({"weights_of": grainseek.method("gray")}, "cannot share"),
        ({"weights_of": index}, "`method`"),
    ]:
        with pytest.raises(UsageError, match=cause):
            index.learn(**options)
    with Index.open(index.path) as reader, pytest.raises(grainseek.StoreError, match="read-only"):
        reader.learn()
