"""The arguments of the calls that change an index."""

import datetime
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from collection import built, fill, texture
from grainseek import Index, methods
from grainseek.errors import MissingKeyError, UsageError


@pytest.fixture
def index(tmp_path, monkeypatch):
    fill(tmp_path / "p", ["a.bmp", "b.bmp", "c.bmp"])
    monkeypatch.chdir(tmp_path)
    return built("idx", ["p"])


def test_lists_relative_paths_and_dates_mean_what_they_say(index, tmp_path):
    index.set_meta("p/a.bmp", {"day": datetime.date(2024, 1, 31)})
    assert index.export(["p/a.bmp"]).meta == [{"day": "2024-01-31"}]
    with pytest.raises(MissingKeyError):
        index.remove(["p/b.bmp", "p/typo.bmp"])
    assert index.remove(["p/b.bmp", tmp_path / "p/b.bmp"], "./p/c.bmp") == 2
    assert index.keys() == [str(tmp_path / "p/a.bmp")]


@pytest.mark.parametrize(
    "call",
    [
        lambda index: index.sync([]),
        lambda index: index.sync(None),
        lambda index: index.sync(prune="no"),
        lambda index: index.sync(workers=1.5),
        lambda index: index.sync(scheduler=7),
        lambda index: index.sync(meta_column="file"),
        lambda index: index.remove(7),
        lambda index: index.add(None, texture(1)),
        lambda index: index.set_meta("p/a.bmp", ["x"]),
        lambda index: index.merge(7),
        lambda index: index.compact(recall="high"),
        lambda index: index.publish("copy", overwrite="no"),
        lambda index: Index.create("new", tile=64.5),
        lambda index: Index.create("new", whole=True),
        lambda index: Index.create("new\0"),
    ],
)
def test_an_odd_argument_is_refused_and_changes_nothing(index, call):
    before = index.stamp
    with pytest.raises(UsageError):
        call(index)
    assert index.stamp == before


def test_numpy_numbers_are_settings_and_a_tilde_is_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Index.create("~/t.idx", "nwst", tile=np.int64(64), recall=np.float32(0.75)).close()
    settings = Index.open(tmp_path / "t.idx").settings
    assert (settings.tile, settings.recall) == (64, 0.75)


def test_a_copy_through_export_keeps_its_originals_weights(tmp_path):
    package = methods.method("color")
    own = methods.build("color", {**package.weights, "mix": 2 * package.weights["mix"]})
    index = Index.create(tmp_path / "idx", own)
    for seed in range(3):
        index.add(str(seed), texture(seed))
    copy = Index.create(tmp_path / "copy", index.method)
    copy.add_signatures(*index.export())
    assert copy.search(texture(9)) == index.search(texture(9))
    assert not np.array_equal(copy.export("0").signatures, package.signatures([texture(0)]))


def test_other_threads_add_inside_bulk(index):
    with index.bulk(), ThreadPoolExecutor(3) as pool:
        assert len([*pool.map(lambda seed: index.add(str(seed), texture(seed)), range(9))]) == 9
    assert index.check()["images"] == 12
