"""Indexes from earlier releases, made by tools/make_format_fixture.py."""

import json
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from collection import contents, texture
from grainseek import Index, methods
from grainseek.settings import Settings, header_for
from grainseek_store.store import FORMAT, Store
from samples import TEXTURES

FIXTURES = sorted((Path(__file__).parent / "formats").glob("*.zip"))


@pytest.fixture(params=FIXTURES, ids=lambda path: path.stem)
def old(request, tmp_path):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    return tmp_path / "index"


def answers_as_it_did(index, folder):
    expected = json.loads((folder / "expected.json").read_text())
    index.check()
    assert index.keys() == expected["keys"]
    for options, wanted in expected["searches"]:
        hits = index.search(folder / "sample.png", **options)
        assert [(h.key, list(h.box), h.meta) for h in hits] == [
            (w["key"], w["box"], w["meta"]) for w in wanted
        ]
        distances = [w["distance"] for w in wanted]
        assert [h.distance for h in hits] == pytest.approx(distances, rel=2e-3)


@pytest.mark.parametrize("frozen", [False, True])
def test_an_old_index_is_read_and_published_without_a_change(old, tmp_path, frozen):
    if frozen:
        (old / "generation-1/FROZEN").touch()
    before = (old / "generation-1/data.mdb").read_bytes()
    answers_as_it_did(index := Index.open(old), tmp_path)
    index.publish(tmp_path / "copy")
    answers_as_it_did(Index.open(tmp_path / "copy"), tmp_path)
    assert (old / "generation-1/data.mdb").read_bytes() == before


def test_the_first_change_brings_todays_format_and_the_same_hits(old, tmp_path):
    index, reader = Index.open(old, writable=True), Index.open(old)
    index.add("new", texture(0, (128, 128)))
    index.remove("new")
    assert reader.info()["format"] == FORMAT
    answers_as_it_did(reader, tmp_path)


def test_a_sync_brings_files_and_weights_up_to_date_and_resumes(old, tmp_path):
    index, moved = Index.open(old, writable=True), tmp_path / "moved"
    described = {
        key.replace("/collection", str(moved)): index.meta(key) for key in sorted(index.keys())
    }
    for key in described.keys() - {"sku-17"}:
        Path(key).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(TEXTURES / Path(key).relative_to(moved), key)
    stale = index.info()["stale_images"]

    def interrupt(task, done, total):
        if task == "Indexing":
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        index.sync(moved, progress=interrupt, workers=1)
    assert len(index.search(tmp_path / "sample.png")) == len(described)
    left = index.info()["stale_images"]
    assert not stale or 1 < left < stale
    assert index.sync().refreshed == max(0, left - 1)  # the entry with no file stays as it is
    assert {key: index.meta(key) for key in sorted(index.keys())} == described
    fresh = Index.create(tmp_path / "fresh", index.method.name, tile=128, stride=32)
    fresh.sync(moved)
    assert index.method.version == fresh.method.version
    assert contents(fresh).items() <= contents(index).items()
    index.check()


def test_a_merge_gives_old_rows_the_targets_weights(old, tmp_path):
    source = Index.open(old)
    target = Index.create(tmp_path / "new", source.method.name, tile=128, stride=32)
    assert target.merge(old) == len(source)
    assert np.array_equal(target.export()[1], target.method.reweigh(source.export()[1]))
    assert target.export().meta == source.export().meta
    target.check()


def test_an_index_answers_with_the_weights_that_it_was_built_with(tmp_path):
    package = methods.method("color")
    older = methods.build("color", {**package.weights, "mix": 2 * package.weights["mix"]})
    Store.create(tmp_path / "idx", header_for(Settings("color"), older))
    index = Index.open(tmp_path / "idx", writable=True)
    index.add("key", texture(1))
    index.compact()
    stored, query = index.export().signatures, [texture(2)]
    assert np.array_equal(stored, older.signatures([texture(1)]))
    assert not np.array_equal(stored, package.signatures([texture(1)]))
    hit = index.search_signatures(older.signatures(query))[0][0]
    assert hit.distance == older.distances(older.signatures(query), stored)[0, 0]
    assert index.search(texture(1))[0].distance < 1e-4
