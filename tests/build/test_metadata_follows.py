"""Everyday file handling, one case at a time. `test_file_handling` mixes them at random."""

import os
import shutil

import pytest
from PIL import Image

from collection import built, computed, fill, put, texture
from grainseek import Index
from grainseek.errors import ConflictError
from grainseek.images import drawings

NAMES = ["a.bmp", "b.bmp", "sub/c.bmp", "sub/d.bmp"]


@pytest.fixture
def photos(tmp_path):
    for path in fill(tmp_path / "photos", NAMES):
        os.utime(path, (1e9, 1e9))  # one size and one time, as from an archive
    return tmp_path / "photos"


@pytest.fixture
def index(tmp_path, photos):
    index = built(tmp_path / "idx", photos)
    for name in NAMES:
        index.set_meta(photos / name, {"was": name})
    yield index
    index.check()


def owners(index, folder):
    """By each file's name now, its name when it was described."""
    return {
        os.path.relpath(key, folder): index.meta(key).get("was") for key in sorted(index.keys())
    }


def as_before(*but):
    return {name: name for name in NAMES if name not in but}


@pytest.mark.parametrize("folders", [[], ["photos"], ["big/photos"], ["big"]])
def test_a_moved_folder_with_a_link_in_its_place_holds_the_same_images(index, tmp_path, folders):
    (tmp_path / "big").mkdir()
    (tmp_path / "photos").symlink_to((tmp_path / "photos").rename(tmp_path / "big/photos"))
    for prune in (False, True):
        assert index.sync(*(tmp_path / folder for folder in folders), prune=prune).absent == []
        assert owners(index, tmp_path / "big/photos") == as_before()
    assert computed(index) == 4


def test_an_edited_file_keeps_its_metadata_from_a_copy_of_its_original(index, photos):
    shutil.copy2(photos / "a.bmp", photos / "sub/original.bmp")
    put(photos / "a.bmp", 9)
    index.sync()
    assert owners(index, photos) == as_before() | {"sub/original.bmp": None}


@pytest.mark.parametrize("through", ["nothing", "compact", "merge", "publish"])
def test_metadata_returns_with_its_file(index, photos, tmp_path, through):
    (photos / "a.bmp").rename(tmp_path / "a.bmp")
    assert index.sync().remembered == index.info()["remembered_images"] == 1
    assert owners(index, photos) == as_before("a.bmp") and len(index) == 3
    if through == "compact":
        index.compact()
    elif through == "merge":
        (index := Index.create(tmp_path / "other", "nwst")).merge(tmp_path / "idx")
    elif through == "publish":
        index.publish(tmp_path / "other", writable=True)
        index = Index.open(tmp_path / "other", writable=True)
    put(photos / "a.bmp", 9)
    index.sync()
    shutil.copyfile(tmp_path / "a.bmp", photos / "back.bmp")
    index.sync()
    assert owners(index, photos) == as_before() | {"a.bmp": None, "back.bmp": "a.bmp"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_merge_gives_remembered_metadata_to_its_file(index, photos, tmp_path, order):
    other = built(tmp_path / "other", photos)
    (photos / "a.bmp").unlink()
    index.sync()
    merged = Index.create(tmp_path / "merged", "nwst")
    merged.merge([index.path, other.path][::order])
    assert owners(merged, photos) == as_before()


@pytest.mark.parametrize("request_", ["prune", "remove"])
def test_only_a_request_forgets(index, photos, tmp_path, request_):
    (photos / "a.bmp").rename(tmp_path / "a.bmp")
    index.sync()
    index.sync(prune=True) if request_ == "prune" else index.remove(photos / "a.bmp")
    (tmp_path / "a.bmp").rename(photos / "a.bmp")
    index.sync()
    assert owners(index, photos) == as_before() | {"a.bmp": None}


def test_pruning_an_original_leaves_its_metadata_to_its_copy(index, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "disk")
    shutil.copy(photos / "a.bmp", tmp_path / "disk/twin.bmp")
    (tmp_path / "disk/b.bmp").rename(tmp_path / "disk/renamed.bmp")
    index.sync(tmp_path / "disk")
    index.set_meta(tmp_path / "disk/sub/c.bmp", {"was": "its own"})
    shutil.rmtree(photos)
    index.sync(prune=True)
    changes = {"twin.bmp": None, "renamed.bmp": "b.bmp", "sub/c.bmp": "its own"}
    assert owners(index, tmp_path / "disk") == as_before("b.bmp") | changes


def test_a_swap_of_files_with_one_size_and_time_is_noticed(index, photos):
    for old, new in (("a", "t"), ("b", "a"), ("t", "b")):
        (photos / f"{old}.bmp").rename(photos / f"{new}.bmp")
    assert index.sync().moved == 2
    assert owners(index, photos) == as_before() | {"a.bmp": "b.bmp", "b.bmp": "a.bmp"}
    assert index.search(photos / "a.bmp")[0].key == str(photos / "a.bmp")


def test_a_deleted_subfolder_leaves_the_hits_and_costs_nothing_when_it_returns(
    index, photos, tmp_path
):
    shutil.copytree(photos / "sub", tmp_path / "backup")
    shutil.rmtree(photos / "sub")
    assert index.sync().removed == 2
    assert len(index.search(tmp_path / "backup/c.bmp")) == 2
    shutil.copytree(tmp_path / "backup", photos / "sub")
    report = index.sync()
    assert (report.returned, report.added, report.changed) == (2, 0, 0)
    assert owners(index, photos) == as_before()


def test_a_file_deleted_from_a_renamed_subfolder_is_gone(index, photos):
    ((photos / "sub").rename(photos / "new") / "c.bmp").unlink()
    index.sync()
    assert owners(index, photos) == as_before(*NAMES[2:]) | {"new/d.bmp": "sub/d.bmp"}


def test_a_link_keeps_its_own_metadata_and_leaves_with_its_target(index, photos):
    (photos / "link.bmp").symlink_to("a.bmp")
    index.sync()
    index.set_meta(photos / "link.bmp", {"was": "link"})
    (photos / "a.bmp").rename(photos / "z.bmp")
    index.sync()
    assert owners(index, photos) == as_before("a.bmp") | {"z.bmp": "a.bmp"}
    (photos / "z.bmp").rename(photos / "a.bmp")
    index.sync()
    assert owners(index, photos) == as_before() | {"link.bmp": "link"}


def test_a_files_own_rows_keep_it_a_file_and_others_are_refused(index, photos):
    index.add_signatures(*index.export())
    index.add(key := str(photos / "a.bmp"), key)
    with pytest.raises(ConflictError, match="synced file"):
        index.add(key, texture(9))
    with pytest.raises(ConflictError, match="synced file"):
        index.add_signatures(["mine", key], index.export().signatures[1:3])
    assert index.files_among(index.keys()) == {str(photos / name) for name in NAMES}
    assert owners(index, photos) == as_before()


@pytest.mark.parametrize("tile", [None, 32])
def test_our_own_drawings_are_never_indexed(photos, tmp_path, tile):
    drawings.save(Image.fromarray(texture(9)), str(photos / "hits.png"))
    index = built(tmp_path / "idx", photos, tile=tile)
    report = index.sync()
    assert (len(index), report.unchanged, report.skipped) == (4, 4, {})
    put(photos / "hits.png", 9)
    assert index.sync().added == 1
