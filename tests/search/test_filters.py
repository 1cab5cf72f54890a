import json
import math
import operator
import pickle
import random
import zipfile
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pytest

from collection import fill
from grainseek import Index
from grainseek.errors import UsageError
from grainseek.metadata import fields, filters, format1
from grainseek.metadata.conditions import Filter
from grainseek_store import columns
from grainseek_store.records import id_bytes, token
from samples import TEXTURES, crop_signatures

META = {
    "a": {"finish": "honed", "price": 5, "sku": "00123", "tags": ["wall", "floor"], "new": True},
    "b": {"finish": "rough, split", "price": 7.5, "sku": "123", "tags": ["wall"]},
    "c": {"finish": "polished", "price": "12", "sku": 123, "serial": 2**60 + 1},
    "d": {"serial": 2**60},
}
META["a"] |= {"day": date(2024, 1, 1), "cafe\u0301": "e\u0301te\u0301", "id": -(2**62) - 1}
META["b"] |= {"day": datetime(2024, 12, 31, 23, 59), "new": False, "id": -(2**62), "note": None}
META["c"] |= {"day": "2025-01-01T00:30+01:00", "new": "TRUE", "note": ">2 and n=1"}
META["d"] |= {"day": np.datetime64("2025-01-01T00:00:00.000000001"), "ratio": np.float32(0.1)}


@pytest.fixture(scope="module")
def signatures():
    return crop_signatures(32)


@pytest.fixture
def index(tmp_path, signatures):
    with Index.create(tmp_path / "i", "nwst") as index:
        index.add_signatures(META, signatures[:4], list(META.values()))
        yield index


def released_entries(record):
    """The columns as format 1 had them."""
    for field, value in record.meta.items():
        for item in value if isinstance(value, list) else [value]:
            text = item if isinstance(item, str) else json.dumps(item, sort_keys=True)
            if type(item) in (int, float):
                text = f"\0{int(item) if item % 1 == 0 else item}"
            number = math.nan
            with suppress(TypeError, ValueError):
                number = number if isinstance(item, bool) else float(item)
            chunk = id_bytes(token(field)) + id_bytes(record.first // columns.CHUNK)
            yield chunk, (record.first, record.count, token(text), number)


@pytest.fixture(scope="module", params=["format 2", "format 1", "format 1, many values"])
def any_format(request, tmp_path_factory, signatures):
    path = tmp_path_factory.mktemp("filters") / "i"
    with pytest.MonkeyPatch.context() as patch, Index.create(path, "nwst") as index:
        if old := request.param != "format 2":
            patch.setattr(columns, "entries", released_entries)
            patch.setattr(columns, "META", np.dtype(columns.META.descr[:4]))
        index.add_signatures([*META, "x"], signatures[:5], [*META.values(), META["a"]])
        index.remove("x")
    with pytest.MonkeyPatch.context() as patch, Index.open(path) as index:
        if old:
            patch.setattr(index.store.generation.database, "format", 1)
        index.few = 1 if "many" in request.param else format1._FEW
        yield index


@pytest.fixture
def stored(any_format, monkeypatch):
    monkeypatch.setattr(format1, "_FEW", any_format.few)
    return any_format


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
        ("new=true", "ac"),
        ("absent=1", ""),
        (["tags=wall", "price>6"], "b"),
        ({"price": [5, 7.5], "new": True}, "a"),
        ({"finish": "honed,polished"}, ""),
        ("day=2024-01-01..2024-12-31", "abc"),
        ("day=2024-12-31", "bc"),
        ("day>2024-12-31", "d"),
        ("day<2024-12-31", "a"),
        ("day=..2024-12-31", "abc"),
        ("day>2025-01-01T00:00", "d"),
        ("day>2025-01-01T00:00:00.000000001", ""),
        ({"day": date(2024, 1, 1)}, "a"),
        ({"day": datetime(2024, 12, 31, 23, 30, tzinfo=UTC)}, "c"),
        ({"day": {"$gt": date(2024, 1, 1), "$lte": date(2024, 12, 31)}}, "bc"),
        ("new=True", "ac"),
        ("new!=True", "bd"),
        ("new=False", "b"),
        ("new=1", ""),
        (f"serial>{2**60}", "c"),
        (f"serial<{2**60 + 1}", "d"),
        (f"serial={2**60}..{2**60}", "d"),
        (f"id={-(2**62) - 1}", "a"),
        ({"id": np.int64(-(2**62))}, "b"),
        ("caf\xe9=\xe9t\xe9", "a"),
        ({"cafe\u0301": "e\u0301te\u0301"}, "a"),
        ("ratio<=0.1", "d"),
        ("price=..5,10..", "ac"),
        ({"price": {"$gte": 7.5}}, "bc"),
        ({"finish": {"$nin": ["honed", "polished"]}}, "bd"),
        ({"finish": ("honed", "polished")}, "ac"),
        ({"price": np.array([5, 12])}, "ac"),
        ({"finish": []}, ""),
        ("finish is missing", "d"),
        ("note is not missing", "c"),
        ({"note": None}, "abd"),
        ({"finish": [None, "honed"]}, "ad"),
        ({"tags": {"$exists": True}}, "ab"),
        ("note=None", "b"),
        ("note='>2 and n=1'", "c"),
        ('finish="rough, split", honed', "ab"),
        ("finish=", ""),
    ],
)
def test_where(stored, where, keys):
    assert passing(stored, where=where) == list(keys)
    asked = Filter.of("photos", where)
    assert {Filter.of(asked.folders, asked.conditions), pickle.loads(pickle.dumps(asked))} == {
        asked
    }


@pytest.mark.parametrize(
    "where",
    [
        *(
            "",
            "finish",
            "price>cheap",
            "=5",
            "price=>2",
            "price=<2",
            "price<>2",
            "price===2",
            "2<price<9",
        ),
        *("price=5 and new=true", "price=5 OR price=6", "price=5,new=true", "price=5&&new=true"),
        *(
            "price=5;new=true",
            "price=5 new=true",
            "price=5-20",
            "price=9..2",
            "price=2..x",
            "price=2...9",
            "price>1,000",
            "price>nan",
        ),
        *("day=2024-01-01..2024-13-01", "day>2024", "day=2024-01..2024-03", "price>2024-01-01"),
        *(
            "tags=['wall', 'floor']",
            "price=[5, 12]",
            "price=5 and note is missing",
            5,
            [None],
            b"a=b",
        ),
        *({"price": (5, 20)}, {"price": (5, None)}, {"price": range(5, 20)}, {"price": {"gte": 5}}),
        *({"price": {"$near": 5}}, {"price": ">5"}, {"price": "5..20"}, {"price": {}}, {"$or": []}),
        *({"price": object()}, {"price": float("nan")}, {5: 5}, {"price": {"$gt": None}}),
    ],
)
def test_a_malformed_condition_is_refused(stored, where):
    with pytest.raises(UsageError, match="where"):
        passing(stored, where=where)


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
    assert passing(index, under=[]) == []
    assert passing(index, under="brick/brick-1.png") == [str(TEXTURES / "brick/brick-1.png")]


@pytest.mark.parametrize("under", ["", [""], 5, [None], "a\0b", "\ud800", {"a": 1}])
def test_what_is_no_folder_is_refused(under):
    with pytest.raises(UsageError, match="under"):
        Filter.of(under)


def test_generators_are_read_once():
    once = Filter.of(iter(["a"]), iter(["n=1", {"m": iter([2, 3])}]))
    assert once.folders == (str(Path.cwd() / "a"),)
    assert [test.texts for test in once.conditions] == [("1",), ("2", "3")]


def test_folders_match_however_their_accents_are_spelled(index, tmp_path):
    paths = fill(tmp_path / "p", ["cafe\u0301/in/a.bmp", "cafe\u0301s/b.bmp", "cafe\u0301s/c.bmp"])
    index.sync(tmp_path / "p")
    assert passing(index, under=tmp_path / "p/caf\xe9") == [str(paths[0])]
    index.remove(str(paths[0]))
    assert ask(index, fields.folders) == {str(paths[1].parent): 2}


def ask(index, question, *more):
    with index.store.generation.snapshot() as snapshot:
        return question(snapshot, *more)


def test_long_numbers_compare_as_python_compares_them(index, signatures):
    rng = random.Random(0)
    near = [base + rng.randrange(-3, 4) for base in (0, 2**53, -(2**63), 10**30) for _ in range(8)]
    metas = [{"n": rng.choice([int, str])(n)} for n in near]
    index.add_signatures(map(str, range(32)), signatures, metas)
    tests = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">": operator.gt}
    for bound in near:
        for sign, holds in tests.items():
            mask = ask(index, filters.allowed, Filter.of(None, f"n{sign}{bound}")).mask
            assert mask[4:].tolist() == [holds(n, bound) for n in near]
    assert ask(index, fields.fields)["n"].range == (min(near), max(near))


def test_fields_describe_the_live_images(index):
    found = ask(index, fields.fields)
    assert found["tags"] == fields.Field("text", 2, (("wall", 2), ("floor", 1)), None)
    assert found["price"] == fields.Field("number", 3, (("12", 1), (5, 1), (7.5, 1)), (5, 12))
    assert found["day"].range == ("2024-01-01", "2025-01-01T00:00:00.000000001")
    assert (found["day"].kind, found["new"].kind, found["note"].count) == ("date", "boolean", 1)
    index.remove("d")
    index.set_meta("c", {"price": "ask", "tags": ["wall", "wall"]})
    later = ask(index, fields.fields)
    assert list(later) == ask(index, fields.names) == sorted({*found} - {"serial", "ratio"})
    both = fields.combined([found, pickle.loads(pickle.dumps(later))])
    assert both["tags"] == fields.Field("text", 5, (("wall", 5), ("floor", 2)), None)
    assert (both["price"].kind, both["price"].range) == ("mixed", (5, 12))
    index.check()


def test_fields_are_the_same_in_every_format(stored, index):
    def facts(found):
        return {name: (field.kind, field.count, field.range) for name, field in found.items()}

    assert facts(stored.fields()) == facts(index.fields())
    assert stored.fields()["caf\xe9"] == index.fields()["caf\xe9"]


def test_a_batch_reads_generators_once(index, signatures):
    index.sync(TEXTURES / "brick")
    under, where = iter([TEXTURES / "brick"]), iter(["finish is missing"])
    batch = index.search_signatures(signatures, 50, under=under, where=where)
    assert [len(hits) for hits in batch] == [6] * len(signatures)


def test_an_unknown_field_is_told_the_nearest(index):
    assert index.unknown_fields(["finsh=honed", "price>1", "SKU=1", "cafe\u0301=x"]) == [
        "No image has the field 'finsh'. The nearest is 'finish'.",
        "No image has the field 'SKU'. The nearest is 'sku'.",
    ]


def test_format_1_is_filtered_by_todays_rules(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "store/formats/format-1-nwst-1.zip") as old:
        old.extractall(tmp_path)
    with Index.open(tmp_path / "index", writable=True) as index:
        metas = {key: index.meta(key) for key in index.keys()}  # noqa: SIM118
        described = ask(index, fields.fields)
        assert described.keys() == {field for meta in metas.values() for field in meta} != set()
        for name, field in described.items():
            for value, count in field.common:
                hits = index.search_key(min(metas), 99, where={name: value}, group_by="image")
                assert len(hits) == count
        assert ask(index, lambda snapshot: snapshot.database.format) == 1
        index.compact()
        assert ask(index, fields.fields) == described
