"""Records read in bundles, against the same read one by one."""

from dataclasses import replace

import numpy as np
import pytest

from collection import built, fill
from grainseek_store import bundle, columns
from grainseek_store.errors import DamagedError
from grainseek_store.values import Cell, encode

METAS = [{}, {"a": {"b": [1, {}]}}, {"n": Cell("1.250", "1250"), "é": ["x", 2.5, None]}]


@pytest.fixture
def index(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "_RECORDS", 3)
    files = fill(tmp_path / "in", [f"{i}é.bmp" for i in range(7)])
    index = built(tmp_path / "idx", tmp_path / "in", tile=32)
    index.remove(files[0], files[3])
    index.add_signatures(["\udcff", "own"], index.export().signatures[:2])
    for i, key in enumerate(index.keys()):
        index.set_meta(key, METAS[i % 3])
    return index


@pytest.mark.parametrize("text", ["plain", 'a}{"b', "],["])
def test_all_rows_are_those_of_each_key(index, text):
    index.set_meta("own", {"text": text, text: Cell("1,5", "1.5")})
    with index.store.generation.snapshot() as snapshot:
        keys = [record.key for record in snapshot.records()]
    together, singly = index.export(), index.export(keys)
    assert index.keys() == keys and together.keys == singly.keys
    assert [*map(encode, together.meta)] == [*map(encode, singly.meta)]
    assert np.array_equal(together.signatures, singly.signatures)
    assert np.array_equal(together.boxes, singly.boxes)
    assert index.check()["images"] == 7


@pytest.mark.parametrize("part", ["meta", "file"])
def test_check_finds_a_column_that_was_left_behind(index, monkeypatch, part):
    with index.store.write() as writer, monkeypatch.context() as patch:
        old = writer.find(index.keys()[1])
        changes = {"meta": {"a": 1}, "file": replace(old.file, inode=1)}
        entries = [*columns.entries(old)]
        patch.setattr(columns, "entries", lambda record: entries)
        writer.update(old, replace(old, **{part: changes[part]}))
    with pytest.raises(DamagedError, match="a column disagrees"):
        index.check()
