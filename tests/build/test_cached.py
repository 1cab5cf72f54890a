import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from collection import computed, fill, put
from grainseek import GrainseekError, Index
from grainseek_store import locking
from samples import grainseek_command


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAINSEEK_CACHE", str(tmp_path / "cache"))
    fill(tmp_path / "photos", ["a.bmp", "b.bmp", "drive/c.bmp"])
    return tmp_path / "photos"


def synced(folder):
    reports = []
    return Index.of_folder(folder, "nwst", reported=reports.append), reports[0]


def test_a_plain_folder_is_searched_and_never_written_to(photos):
    before = sorted(photos.rglob("*"))
    done = grainseek_command("search", photos, photos / "b.bmp", "-k", 1)
    assert done.returncode == 0 and str(photos / "b.bmp") in done.stdout
    assert sorted(photos.rglob("*")) == before


def test_it_is_brought_up_to_date_first(photos):
    synced(photos)
    new = put(photos / "new.bmp", 9)
    index, report = synced(photos)
    assert (report.added, report.unchanged) == (1, 3)
    assert index.search(new)[0].key == str(new)


def test_an_unplugged_folder_is_hidden_and_comes_back_uncomputed(photos, tmp_path):
    synced(photos)
    (photos / "drive").rename(tmp_path / "away")
    index, report = synced(photos)
    assert report.removed == 1
    assert len(index.search(tmp_path / "away/c.bmp")) == len(index) == 2
    (tmp_path / "away").rename(photos / "drive")
    index, report = synced(photos)
    assert (report.added, report.changed, report.unchanged) == (0, 0, 3)
    assert index.search(photos / "drive/c.bmp")[0].key == str(photos / "drive/c.bmp")
    index.check()


def test_a_moved_folder_takes_its_index_along_and_a_copy_does_not(photos, tmp_path):
    synced(photos)
    index, report = synced(photos.rename(tmp_path / "mounted"))
    assert (report.moved, computed(index)) == (3, 3)
    assert synced(shutil.copytree(tmp_path / "mounted", tmp_path / "copy"))[1].added == 3
    assert synced(tmp_path / "mounted")[1].unchanged == 3


def test_a_search_waits_for_another_that_is_building_the_cache(photos, monkeypatch):
    monkeypatch.setattr(locking, "PATIENCE", 0.01)
    reports, waited = [], threading.Event()

    def progress(task, done, total):
        reports.append(task)
        if len(reports) > 5:  # long past any other writer's patience
            waited.set()

    builder = Index.open(synced(photos)[0].path, writable=True)
    with ThreadPoolExecutor(1) as pool:
        with builder.bulk():
            second = pool.submit(Index.of_folder, photos, "nwst", progress=progress)
            second.add_done_callback(lambda _: waited.set())
            waited.wait()
        assert len(second.result()) == 3
    assert reports[0].startswith("Waiting")


def test_a_damaged_cache_is_built_again(photos):
    index, _ = synced(photos)
    index.close()
    next(index.path.glob("*/data.mdb")).write_bytes(b"")
    assert len(synced(photos)[0]) == 3


def test_a_folder_without_images_or_a_cache_without_a_home_is_named(photos, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    with pytest.raises(GrainseekError, match="no images"):
        synced(tmp_path / "empty")
    monkeypatch.setenv("GRAINSEEK_CACHE", str(photos / "a.bmp/cache"))
    with pytest.raises(GrainseekError, match="Set GRAINSEEK_CACHE"):
        synced(photos)
