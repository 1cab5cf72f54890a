"""The shortlist of `color`: for queries unlike the collection, under weights, and in poses."""

import shutil

import numpy as np
import pytest

import grainseek
from grainseek import Index
from grainseek.analysis.corpus import crops, synthesize
from grainseek.analysis.probe import recall
from grainseek.images import read
from grainseek.query.view import Query
from grainseek.search import nearest
from grainseek.search.heaps import distance_of, id_of
from grainseek.search.scan import scan_each
from grainseek.search.shortlist.cells import Asked, measure
from samples import TEXTURES, brute_force, numbers

SIZE, TINTED = 20_000, 300
COLOR = grainseek.method("color")


def pictures(count, seed, tinted=False, kinds=("brick", "gravel")):
    rng = np.random.default_rng(seed)
    photos = [read(path) for kind in kinds for path in sorted((TEXTURES / kind).iterdir())]
    for crop in crops(photos, count, rng):
        pixels = crop.pixels * rng.uniform(0.3, 1)
        if tinted:
            pixels = pixels[..., None] * rng.uniform(0.2, 0.8, 3) + rng.uniform(0, 50, 3)
        yield pixels.astype(np.uint8)


def weaves(count):
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:64, :64]
    for _ in range(count):
        a, b, c = rng.uniform(0.05, 1.5, 3)
        wave = np.sin(a * x + b * y) * np.sin(c * y) + rng.normal(0, 0.2, x.shape)
        pixels = wave[..., None] * rng.uniform(10, 60, 3) + rng.uniform(60, 190, 3)
        yield pixels.clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def rows():
    gray = synthesize(COLOR.signatures(pictures(600, 0)), SIZE - TINTED, [0])
    return COLOR.reweigh(np.vstack([gray, COLOR.signatures(pictures(TINTED, 1, tinted=True))]))


@pytest.fixture(scope="module")
def queries():
    return {
        "familiar": COLOR.signatures([*pictures(200, 2)][::4]),
        "tinted grass": COLOR.signatures([*pictures(200, 3, True, ["grass"])][::4]),
        "weaves": COLOR.signatures(weaves(50)),
    }


@pytest.fixture(scope="module")
def index(tmp_path_factory, rows):
    with Index.create(tmp_path_factory.mktemp("lopsided") / "i") as index:
        index.add_signatures(map(str, range(SIZE)), rows)
        yield index


@pytest.fixture
def copy(index, tmp_path):
    with Index.open(shutil.copytree(index.path, tmp_path / "i"), writable=True) as copied:
        yield copied


@pytest.fixture
def scans(monkeypatch):
    """The queries that were answered by a scan."""
    scanned = []
    monkeypatch.setattr(nearest, "scan_each", lambda *a: scanned.extend(a[2]) or scan_each(*a))
    return scanned


def measured(index, queries, **options):
    exact = index.search_signatures(queries, exact=True, **options)
    return recall(index.search_signatures(queries, **options), exact)


@pytest.mark.parametrize("kind", ["familiar", "tinted grass", "weaves"])
@pytest.mark.parametrize("color, lightness", [(1, 1), (0, 0), (20, 1), (1, 20)])
def test_finds_brute_forces_neighbors(index, rows, queries, scans, kind, color, lightness):
    truth = brute_force(COLOR.weighted(color, lightness), queries[kind], rows, 10)
    found = numbers(index.search_signatures(queries[kind], color=color, lightness=lightness))
    assert np.mean([np.isin(*both) for both in zip(truth, found, strict=True)]) >= 0.99
    assert len(scans) <= 2


def test_poses_count_with_their_penalties(index, rows, queries):
    rng, hits = np.random.default_rng(0), []
    with index.store.generation.snapshot() as snapshot:
        lookup = index.source.keeper.lookup(snapshot, COLOR)
        everything = nearest.Allowed(None, SIZE, False)
        for first in range(0, 48, 4):
            poses = np.vstack([own[first : first + 4] for own in queries.values()])
            query = Query(poses, penalties=rng.uniform(1, 3, 12).astype(np.float32))
            each = (COLOR.distances(poses, rows) * query.penalties[:, None]).min(axis=0)
            truth = np.argsort(each, kind="stable")[:10]
            ((ids, distances),) = scan_each(snapshot, COLOR, [query], np.arange(SIZE), 10)
            assert ids.tolist() == truth.tolist() and distances.tolist() == each[truth].tolist()
            ids, distances = lookup.nearest(snapshot, COLOR, query, everything, 10)
            assert distances.tolist() == each[ids].tolist()
            hits.append(np.isin(truth, ids))
    assert np.mean(hits) >= 0.99


def test_codes_are_read_as_faiss_reads_them(index, queries):
    with index.store.generation.snapshot() as snapshot:
        shortlist = index.source.keeper.lookup(snapshot, COLOR).shortlist
    point, one = shortlist.space.points(COLOR, queries["familiar"][:1]), np.ones(1, np.float32)
    (cell,), _ = shortlist.filed(point)
    squares, ids = shortlist.index.search(point, int(shortlist.cells.sizes[cell]))
    asked = Asked(point, 0 * one, one, one.repeat(point.shape[1]))
    keys, hoped = np.empty(ids.size, np.int64), np.zeros((1, cell + 1), np.float32)
    measure(shortlist.cells, cell, asked, hoped, np.float32(1), np.empty(0, np.bool_), keys)
    ours = {id_of.py_func(key): distance_of.py_func(key) for key in keys}
    assert ours == pytest.approx(dict(zip(ids[0], squares[0], strict=True)), rel=1e-4)


@pytest.mark.parametrize("count", [50, 600], ids=["in the tail", "filed"])
def test_rows_of_a_new_kind_are_found(copy, queries, count):
    new = COLOR.reweigh(synthesize(queries["weaves"], count, [1]))
    copy.add_signatures([f"new-{i}" for i in range(count)], new)
    assert copy.info()["signatures_outside_shortlist"] == (count if count == 50 else 0)
    found = [hits[0].key for hits in copy.search_signatures(new[:50], 1)]
    assert found == [f"new-{i}" for i in range(50)]
    assert measured(copy, queries["weaves"]) >= 0.99


@pytest.mark.parametrize("count", [0, 50, 600])
def test_an_unknown_brightness_counts_for_nothing(copy, queries, count):
    vague = queries["familiar"].copy()
    vague[:, COLOR.metric.flags] = 0
    if count:
        new = COLOR.reweigh(synthesize(vague, count, [2]))
        copy.add_signatures([f"new-{i}" for i in range(count)], new)
    for asked in (vague, queries["familiar"]):
        assert measured(copy, asked, lightness=20) >= 0.99
