"""Arguments do what they plainly mean, on one index and on several."""

import csv
import io
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import grainseek
from collection import built, fill, texture
from grainseek import Index, Shards, UsageError
from samples import crop_signatures, grainseek_command

ROWS = crop_signatures(60)


@pytest.fixture(scope="module", params=["index", "shards"])
def numbered(request, tmp_path_factory):
    """Rows under the keys "0" to "59"."""
    folder, parts = tmp_path_factory.mktemp("numbered"), 1 + 2 * (request.param == "shards")
    indexes = [Index.create(folder / str(part), "nwst") for part in range(parts)]
    for part, index in enumerate(indexes):
        own = range(part, len(ROWS), parts)
        meta = [{"finish": ["honed", "split"][n % 2], "price": n} for n in own]
        index.add_signatures(map(str, own), ROWS[own], meta)
    return indexes[0] if parts == 1 else Shards(indexes)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    fill(folder / "photos", ["a.bmp", "=b.bmp", "more/c.bmp", "more/d.bmp"])
    return built(folder / "index", folder / "photos")


def keys(hits):
    return [hit.key for hit in hits]


def nearest(*rows):
    """By brute force, every key in the order of its least distance to the rows."""
    distances = grainseek.method("nwst").distances(np.array(rows), ROWS).min(axis=0)
    return [*map(str, np.argsort(distances, kind="stable"))]


def test_one_key_is_not_a_list_of_its_characters(numbered):
    assert set(keys(numbered.search_key("5", 2, like="12"))) == {"5", "12"}
    assert keys(numbered.search_key("5", 60, exclude="12")) == [
        key for key in nearest(ROWS[5]) if key != "12"
    ]


def test_a_generator_serves_a_whole_batch(numbered):
    left_out = (str(n) for n in range(30))
    answers = numbered.search_signatures(np.tile(ROWS, (4, 1)), 3, exclude=left_out)
    assert min(int(hit.key) for hits in answers for hit in hits) >= 30


def test_none_is_the_default(numbered):
    nothing = dict.fromkeys(["exclude", "min_score", "like", "where", "under", "offset", "region"])
    assert numbered.search_key("5", **nothing) == numbered.search_key("5")


def test_an_empty_choice_finds_nothing(numbered):
    assert numbered.search_key("5", under=[]) == numbered.search_key("5", within=[]) == []


@pytest.mark.parametrize("refine", [False, True])
def test_pages_fit_together(numbered, refine):
    pages = [numbered.search_key("5", 7, offset=at, refine=refine) for at in range(0, 70, 7)]
    shown = [key for page in pages for key in keys(page)]
    assert sorted(shown) == sorted(nearest(ROWS[5]))
    assert refine or shown == nearest(ROWS[5])


def test_within_and_blend(numbered):
    assert keys(numbered.search_key("5", within=["9", "8"])) == [
        key for key in nearest(ROWS[5]) if key in ("8", "9")
    ]
    blended = numbered.search_key("5", like="40", blend=True)
    assert keys(blended) == nearest((ROWS[5] + ROWS[40]) / 2)[:10]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"k": 2.5}, "whole number"),
        ({"offset": -1}, "at least 0"),
        ({"exact": "false"}, "True or False"),
        ({"min_score": float("nan")}, "from 0 to 1"),
        ({"any_scal": True}, "any_scale"),
        ({"exclude": [5]}, "text"),
    ],
)
def test_an_error_says_what_to_write(numbered, options, advice):
    with pytest.raises(UsageError, match=advice):
        numbered.search_key("5", **options)


def test_fields_are_described_and_slips_are_named(numbered):
    found = numbered.fields()
    assert (found["price"].kind, found["price"].range) == ("number", (0, 59))
    assert found["finish"].common == (("honed", 30), ("split", 30))
    assert numbered.unknown_fields("finish=honed", "image") == []
    assert numbered.unknown_fields(["finsh=honed", "price<3"], "prize") == [
        "No image has the field 'finsh'. The nearest is 'finish'.",
        "No image has the field 'prize'. The nearest is 'price'.",
    ]


def test_a_group_is_one_value_however_its_accents_are_written(tmp_path):
    index = Index.create(tmp_path, "nwst")
    index.add_signatures(
        [*"abc"], ROWS[:3], [{"name": n} for n in ("gr\xe8s", "gre\u0300s", "lava")]
    )
    assert set(keys(index.search_key("a", group_by="name"))) == {"a", "c"}


def test_a_file_is_known_by_any_spelling_of_its_path(files, monkeypatch):
    photos = files.path.parent / "photos"
    monkeypatch.chdir(photos / "more")
    assert keys(files.search_key("c.bmp", 1)) == [str(photos / "more/c.bmp")]
    assert Path("../a.bmp") in files
    hits = files.search(texture(0), exclude=[Path("../a.bmp"), "d.bmp", photos / "=b.bmp"])
    assert keys(hits) == [str(photos / "more/c.bmp")]
    assert files.folders() == {str(photos): 2, str(photos / "more"): 2}


def test_another_process_opens_it_again(numbered):
    with ProcessPoolExecutor(1) as pool:
        assert pool.submit(numbered.search_key, "5").result() == numbered.search_key("5")
    method = pickle.loads(pickle.dumps(numbered.method))
    assert np.array_equal(method.distances(ROWS, ROWS), numbered.method.distances(ROWS, ROWS))


def test_the_command_pages_excludes_and_prints_csv(files):
    sample = files.path.parent / "photos/a.bmp"
    done = grainseek_command(
        "search", files.path, sample, "--exclude", sample, "--offset", 1, "--csv"
    )
    rows = csv.DictReader(io.StringIO(done.stdout.removeprefix("\ufeff")))
    assert [row["key"] for row in rows] == keys(files.search(sample))[2:]
