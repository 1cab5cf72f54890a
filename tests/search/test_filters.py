import pytest

from grainseek import GrainseekError, Index
from samples import TEXTURES, crop_signatures

META = {
    "a": {"finish": "honed", "price": 5, "sku": "00123", "tags": ["wall", "floor"], "new": True},
    "b": {"finish": "rough, split", "price": 7.5, "sku": "123", "tags": ["wall"]},
    "c": {"finish": "polished", "price": "12", "sku": 123, "serial": 2**60 + 1},
    "d": {"serial": 2**60},
}


@pytest.fixture
def index(tmp_path):
    with Index.create(tmp_path / "i", "nwst") as index:
        index.add_signatures(META, crop_signatures(4), list(META.values()))
        yield index


def passing(index, **filters):
    return sorted(hit.key for hit in index.search_key("a", 50, **filters))


@pytest.mark.parametrize(
    ("where", "keys"),
    [
        ("finish=honed", "a"),
        ("finish != honed", "bcd"),
        ("finish=honed, polished", "ac"),
        ("finish=rough, split", "b"),
        ("finish!=honed,polished", "bd"),
        ("price=5.0", "a"),
        ("price=5..7.5", "ab"),
        ("price=6..", "bc"),
        ("price>5", "bc"),
        ("price<=7.5", "ab"),
        ("price<7.5", "a"),
        ("sku=00123", "ac"),
        ("sku=123", "bc"),
        (f"serial={2**60 + 1}", "c"),
        ("tags=floor", "a"),
        ("new=true", "a"),
        ("absent=1", ""),
        (["tags=wall", "price>6"], "b"),
        ({"price": [5, 7.5], "new": True}, "a"),
        ({"finish": "honed,polished"}, ""),
    ],
)
def test_where(index, where, keys):
    assert passing(index, where=where) == list(keys)


@pytest.mark.parametrize("where", ["finish", "price>cheap", "=5"])
def test_a_malformed_condition_is_refused(index, where):
    with pytest.raises(GrainseekError, match="where"):
        passing(index, where=where)


def test_filters_follow_changes(index):
    assert passing(index, where="tags=wall") == ["a", "b"]
    index.set_meta("a", {"finish": "honed"})
    index.set_meta("d", {"tags": "wall"})
    index.remove("b")
    assert passing(index, where="tags=wall") == ["d"]
    index.compact()
    assert passing(index, where="tags=wall") == ["d"]
    assert index.meta("a") == {"finish": "honed"}


def test_under_takes_whole_folders_in_any_spelling(index, monkeypatch):
    index.sync(TEXTURES)
    monkeypatch.chdir(TEXTURES)
    assert passing(index, under="brick/") == sorted(map(str, (TEXTURES / "brick").iterdir()))
    assert len(passing(index, under=["brick", TEXTURES / "grass"])) == 12
    assert len(passing(index, under="..")) == 18
    assert passing(index, under="gra") == []
