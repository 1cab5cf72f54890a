import numpy as np
import pytest

import grainseek
from grainseek import GrainseekError, Index
from grainseek.search.scan import best
from samples import SAMPLE, TEXTURES, brute_force, crop_signatures, numbers


@pytest.fixture
def rows():
    return crop_signatures(600)


@pytest.fixture
def index(tmp_path, rows):
    with Index.create(tmp_path / "i", "nwst") as index:
        index.add_signatures(map(str, range(500)), rows[:500])
        yield index


@pytest.mark.parametrize("k", [1, 10, 499, 2000])
def test_hits_are_brute_forces_with_its_distances(index, rows, k):
    answers = index.search_signatures(rows[500:520], k)
    assert numbers(answers) == brute_force(index.method, rows[500:520], rows[:500], k)
    exact = index.method.distances(rows[500], rows[numbers(answers)[0]])[0]
    assert [hit.distance for hit in answers[0]] == exact.tolist()


def test_ties_go_to_the_image_added_first(index, rows):
    index.add_signatures(["z", "a", "m"], rows[[599] * 3])
    assert [hit.key for hit in index.search_signatures(rows[599], 2)[0]] == ["z", "a"]


def test_changes_show_at_once_in_a_reader(index, rows):
    reader = Index.open(index.path)
    index.remove("7")
    index.add_signatures(["8"], rows[7])
    assert (reader.search_signatures(rows[7], 1)[0][0].key, len(reader)) == ("8", 499)
    index.compact()
    assert reader.search_key("8", 1)[0].distance == 0
    assert reader.info()["removed_signatures"] == 0
    assert "7" not in reader


def test_an_empty_index_has_no_hits(tmp_path):
    assert Index.create(tmp_path / "e", "nwst").search(SAMPLE) == []


def test_like_takes_the_least_distance_and_unlike_drops_what_is_nearer_to_it(index, rows):
    distances = index.method.distances(rows[[3, 100, 200]], rows[:500])
    least = distances[:2].min(axis=0)
    expected = [i for i in np.argsort(least, kind="stable") if least[i] < distances[2, i]]
    hits = index.search_key("3", 500, like=["100"], unlike=["200"])
    assert numbers([hits]) == [expected]
    assert 2 < len(expected) < 499


def test_exclude_leaves_k_others(index, rows):
    hits = index.search_key("3", 5, exclude=["3", "absent"])
    assert numbers([hits]) == [brute_force(index.method, rows[3], rows[:500], 6)[0][1:]]


def test_scores_fall_with_distance_and_a_foreign_surface_is_nothing_similar(index):
    scores = [hit.score for hit in index.search(SAMPLE, 500)]
    assert scores == sorted(scores, reverse=True)
    assert 1 >= scores[0] > 0.5 > scores[-1] >= 0
    assert len(index.search(SAMPLE, 500, min_score=0.5)) == sum(s >= 0.5 for s in scores)
    stripes = np.tile(np.arange(128) // 4 % 2 * 255, (128, 1)).astype(np.uint8)
    assert index.search(stripes, min_score=0.3) == []


def test_refine_reorders_but_keeps_exact_distances(index, rows):
    plain = {hit.key: hit.distance for hit in index.search_signatures(rows[550], 500)[0]}
    refined = index.search_signatures(rows[550], 20, refine=True)[0]
    assert len({hit.key for hit in refined}) == 20
    assert all(hit.distance == plain[hit.key] for hit in refined)
    assert [hit.key for hit in refined] != list(plain)[:20]


def test_groups(tmp_path, rows):
    index = Index.create(tmp_path / "g", "nwst")
    boxes = [(32 * (i % 10), 32 * (i % 100 // 10), 64, 64) for i in range(300)]
    index.add_signatures(["0"] * 100, rows[:100], [{"sku": "a"}] * 100, boxes[:100])

    def found(**options):
        return [(hit.key, hit.box) for hit in index.search_signatures(rows[0], 5, **options)[0]]

    places = [box for _, box in found()]
    assert len(places) == 5 and places[0] == boxes[0]
    assert all(
        max(abs(a[0] - b[0]), abs(a[1] - b[1])) >= 64 for a in places for b in places if a != b
    )

    meta = [{"sku": "a"}] * 100 + [{}] * 100
    index.add_signatures(["1"] * 100 + ["2"] * 100, rows[100:300], meta, boxes[100:])
    order = brute_force(index.method, rows[0], rows[:300], 300)[0]
    ranked = [(str(i // 100), boxes[i]) for i in order]
    firsts = [next(hit for hit in ranked if hit[0] == key) for key in dict(ranked)]
    assert found(group_by="none") == ranked[:5]
    assert found() == found(group_by="image") == firsts
    assert found(group_by="sku") == [hit for hit in firsts if hit[0] != "1"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda i, r: i.search_signatures(r[:1, :9]), r"\(n, 226\)"),
        (lambda i, r: i.search_signatures(r[:1] * np.nan), "NaN"),
        (lambda i, r: i.search_signatures(r[:1], 0), "at least 1"),
        (lambda i, r: i.search_key("absent"), "no image has the key"),
        (lambda i, r: i.remove("1", "absent"), "no image has the key"),
        (lambda i, r: i.add_signatures(["a"], r[:2]), "1 keys came with 2"),
        (lambda i, r: i.add_signatures([5], r[:1]), "give valid text"),
        (lambda i, r: i.add_signatures(["a"], r[:1], [{"x": object()}]), "JSON"),
        (lambda i, r: i.add_signatures(["a"], r[:1], boxes=[(0, 0, -1, 4)]), "a box is"),
        (lambda i, r: i.add("a", b"no image"), "image"),
        (lambda i, r: Index.open(i.path).remove("1"), "read-only"),
        (lambda i, r: Index.create(i.path), "already"),
        (lambda i, r: Index.open(TEXTURES), "not a Grainseek index"),
        (lambda i, r: grainseek.method("sift"), "choose from"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(index, rows, call, cause):
    with pytest.raises(GrainseekError, match=cause):
        call(index, rows)
    assert index.keys() == list(map(str, range(500)))


@pytest.mark.parametrize(("size", "n"), [(0, 3), (1, 1), (500, 7), (500, 499), (40, 10**20)])
def test_the_best_rows_are_a_stable_sorts_first(size, n):
    rng = np.random.default_rng(size)
    ids, distances = rng.permutation(size) * 8_000_000, rng.integers(30, size=size).astype("f") / 7
    order = np.lexsort((ids, distances))[: min(n, size)]
    assert [found.tolist() for found in best(ids, distances, n)] == [
        ids[order].tolist(),
        distances[order].tolist(),
    ]
