"""Indexes from earlier releases, made by tools/make_format_fixture.py."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from collection import texture
from grainseek import Index, methods
from grainseek.settings import Settings, header_for
from grainseek_store.store import Store

FIXTURES = sorted((Path(__file__).parent / "formats").glob("*.zip"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_an_old_index_gives_the_same_hits_and_takes_changes(fixture, tmp_path):
    with zipfile.ZipFile(fixture) as archive:
        archive.extractall(tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    index = Index.open(tmp_path / "index", writable=True)
    for _ in ("as it was", "after changes"):
        index.check()
        assert index.keys() == expected["keys"]
        for options, wanted in expected["searches"]:
            hits = index.search(tmp_path / "sample.png", **options)
            assert [(h.key, list(h.box), h.meta) for h in hits] == [
                (w["key"], w["box"], w["meta"]) for w in wanted
            ]
            distances = [w["distance"] for w in wanted]
            assert [h.distance for h in hits] == pytest.approx(distances, rel=2e-3)
        index.add("new", texture(0, (128, 128)))
        index.remove("new")
        index.compact()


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
