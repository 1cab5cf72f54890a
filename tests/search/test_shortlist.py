import shutil
import threading

import numpy as np
import pytest

from grainseek import Index
from grainseek.analysis.corpus import synthesize
from grainseek.analysis.probe import recall
from grainseek.search import nearest
from samples import brute_force, crop_signatures, numbers

SIZE = 30_000


@pytest.fixture(scope="module")
def rows():
    return synthesize(crop_signatures(1500, ("brick", "gravel")), SIZE, [0])


@pytest.fixture(scope="module")
def queries():
    return crop_signatures(320, ("brick", "gravel"), seed=1)[::4]


@pytest.fixture(scope="module")
def built(tmp_path_factory, rows):
    with Index.create(tmp_path_factory.mktemp("large") / "i", "nwst") as index:
        index.add_signatures(map(str, range(SIZE)), rows, [{"n": n} for n in range(SIZE)])
        return index.path


@pytest.fixture
def index(built, tmp_path):
    with Index.open(shutil.copytree(built, tmp_path / "i"), writable=True) as index:
        yield index


def measured(index, queries, k=10, **options):
    answers = index.search_signatures(queries, k, **options)
    assert all(len({hit.key for hit in hits}) == k for hits in answers)
    return recall(answers, index.search_signatures(queries, k, exact=True, **options))


def shortlist_file(index):
    (path,) = index.path.glob("*/shortlist.faiss")
    return path


def test_finds_brute_forces_neighbors_without_scanning(index, rows, queries, monkeypatch):
    truth = brute_force(index.method, queries, rows, 10)
    assert numbers(index.search_signatures(queries, exact=True)) == truth
    scans, real = [], nearest.scan_each
    monkeypatch.setattr(nearest, "scan_each", lambda *args: scans.extend(args[2]) or real(*args))
    answers = index.search_signatures(queries)
    found = np.mean(
        [np.isin(t, hits).mean() for t, hits in zip(truth, numbers(answers), strict=True)]
    )
    assert found >= 0.99 and len(scans) <= 4
    assert index.info()["measured_recall"] == pytest.approx(found, abs=0.01)
    exact = index.method.distances(queries[0], rows[numbers(answers)[0]])[0]
    assert [hit.distance for hit in answers[0]] == exact.tolist()


@pytest.mark.parametrize("k", [1, 100])
def test_other_numbers_of_hits(index, queries, k):
    assert measured(index, queries[:40], k) >= 0.99


@pytest.mark.parametrize("qualify", [SIZE // 2, SIZE // 4, 300, 10])
def test_filters_keep_the_recall(index, queries, qualify):
    assert measured(index, queries, where=f"n<{qualify}") >= 0.99
    assert max(numbers(index.search_signatures(queries[0], where=f"n<{qualify}"))[0]) < qualify


@pytest.mark.parametrize("options", [{}, {"where": "n<9000"}, {"where": "n<900"}, {"refine": True}])
def test_a_batch_gives_what_each_query_gives_alone(index, queries, options):
    index.remove("7")
    index.add_signatures(["new"], queries[:1])
    alone = [index.search_signatures(query, **options)[0] for query in queries]
    assert index.search_signatures(queries, **options) == alone
    assert index.search_signatures(queries[:0]) == []


def test_a_query_of_several_signatures(index):
    for first in range(0, 60, 3):
        like = [str(first + 1), str(first + 2)]
        both = [index.search_key(str(first), 20, like=like, exact=exact) for exact in (False, True)]
        assert recall(both[:1], both[1:]) >= 0.95


def test_small_changes_show_at_once_and_leave_the_file_alone(index, queries):
    reader, before = Index.open(index.path), shortlist_file(index).stat().st_mtime_ns
    gone = [hit.key for hit in reader.search_signatures(queries[0], 200)[0]]
    index.remove(*gone)
    index.add_signatures([f"new-{i}" for i in range(79)], queries[1:])
    answers = reader.search_signatures(queries)
    assert not {hit.key for hits in answers for hit in hits} & set(gone)
    assert [hits[0].key for hits in answers[1:]] == [f"new-{i}" for i in range(79)]
    assert measured(reader, queries) >= 0.99
    assert shortlist_file(index).stat().st_mtime_ns == before


def test_thousands_of_identical_rows(index, rows, queries):
    nearest = brute_force(index.method, queries[0], rows, 5)[0][-1]
    keys = [f"copy-{i}" for i in range(4000)]
    index.add_signatures(keys, rows[[nearest] * 4000], [{"n": -i} for i in range(4000)])
    assert index.info()["signatures_outside_shortlist"] == 0
    index.remove("copy-0", "copy-2")
    for options in ({}, {"where": "n!=-3000..-1"}):
        hits = index.search_signatures(queries[0], **options)
        assert hits == index.search_signatures(queries[0], exact=True, **options)
        assert sum(hit.key.startswith("copy") for hit in hits[0]) == 5


def test_an_index_of_nothing_but_copies(tmp_path, rows):
    index = Index.create(tmp_path / "i", "nwst")
    index.add_signatures(map(str, range(6000)), rows[np.arange(6000) % 2])
    assert numbers(index.search_signatures(rows[1], 3)) == [[1, 3, 5]]


def test_retrains_on_another_kind_of_image_while_searches_go_on(index, rows):
    grass = synthesize(crop_signatures(600, ("grass",)), SIZE, [1])
    reader, cells, wrong, stop = (
        Index.open(index.path),
        index.info()["cells"],
        [],
        threading.Event(),
    )

    def search():
        while not stop.wait(0.02):
            wrong.append(reader.search_signatures(rows[5], 1)[0][0].key != "5")

    thread = threading.Thread(target=search)
    thread.start()
    index.add_signatures([f"grass-{i}" for i in range(SIZE)], grass)
    stop.set()
    thread.join()
    assert wrong and not any(wrong)
    assert reader.info()["cells"] > cells
    assert measured(reader, crop_signatures(200, ("grass",), seed=1)[::4]) >= 0.99


def test_a_damaged_file_costs_no_results_and_the_next_writer_rebuilds_it(index, queries):
    data = bytearray(shortlist_file(index).read_bytes())
    data[len(data) // 2] ^= 1
    shortlist_file(index).write_bytes(data)
    reader = Index.open(index.path)
    assert "damaged" in reader.info()["search"]
    assert measured(reader, queries[:5]) == 1
    index.remove("0")
    assert reader.info()["search"] == "shortlist, then exact"
