import pytest

from collection import built, computed, contents, fill, put, texture
from grainseek import GrainseekError, Index
from samples import grainseek_command


@pytest.fixture
def parts(tmp_path):
    fill(tmp_path / "in", ["north/a.bmp", "north/b.bmp", "south/c.bmp"])
    return [built(tmp_path / name, tmp_path / "in" / name, tile=32) for name in ("north", "south")]


def test_a_merge_equals_one_build_and_goes_on_syncing(parts, tmp_path):
    key = str(tmp_path / "in/south/c.bmp")
    parts[1].set_meta(key, {"side": "south"})
    assert grainseek_command("merge", tmp_path / "all", *(p.path for p in parts)).returncode == 0
    merged = Index.open(tmp_path / "all", writable=True)
    assert contents(merged) == contents(built(tmp_path / "whole", tmp_path / "in", tile=32))
    assert [hit.key for hit in merged.search(key, where="side=south")][:1] == [key]
    assert merged.merge(parts[0].path) == 0 and computed(merged) == 12
    put(tmp_path / "in/north/new.bmp", 9)
    report = merged.sync()
    assert (report.added, report.unchanged) == (1, 3)
    merged.check()


def test_a_key_that_differs_is_replaced_only_when_asked(parts):
    north, south = parts
    north.add("sku", texture(7))
    south.add("sku", texture(8))
    before = contents(north)
    with pytest.raises(GrainseekError, match="sku: differs"):
        north.merge(south.path)
    assert contents(north) == before
    north.merge(south.path, overwrite=True)
    assert contents(north) == before | contents(south)


def test_unlike_indexes_and_itself_are_refused(parts, tmp_path):
    whole = built(tmp_path / "whole", tmp_path / "in")
    with pytest.raises(GrainseekError, match="its tile is 32"):
        whole.merge(parts[0].path)
    with pytest.raises(GrainseekError, match="itself"):
        whole.merge(whole.path)
