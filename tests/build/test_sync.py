import json
import os
import shutil

import pytest

import grainseek
from collection import built, computed, contents, fill, put, texture
from grainseek import GrainseekError, Index
from samples import grainseek_command

NAMES = ["a.bmp", "b.BMP", "deep/c.png", "deep/er/d.bmp", "deep/er/e.bmp"]


@pytest.fixture
def photos(tmp_path):
    fill(tmp_path / "photos", NAMES)
    return tmp_path / "photos"


@pytest.fixture
def index(tmp_path, photos):
    return built(tmp_path / "idx", photos)


def counts(report):
    return report.added, report.changed, report.moved, report.removed, report.unchanged


def test_each_key_is_a_path_with_that_files_signature(index, photos):
    rows = index.export()
    assert rows.keys == [str(photos / name) for name in NAMES]
    assert (rows.signatures == grainseek.method("nwst").signatures(rows.keys)).all()


def test_only_what_changed_is_done_and_the_result_is_a_fresh_builds(index, photos, tmp_path):
    index.set_meta(str(photos / "a.bmp"), {"kept": 1})
    put(photos / "a.bmp", 10)
    put(photos / "new.bmp", 11)
    (photos / "deep/er/d.bmp").unlink()
    (photos / "deep/c.png").rename(photos / "c.png")
    os.utime(photos / "b.BMP", (1, 1))
    assert counts(index.sync()) == (1, 1, 1, 1, 2)
    assert computed(index) == 7
    assert contents(index) == contents(built(tmp_path / "again", photos))
    assert index.meta(str(photos / "a.bmp")) == {"kept": 1}
    assert counts(index.sync()) == (0, 0, 0, 0, 5)
    index.check()


@pytest.mark.parametrize("renames", ["a>t b>a t>b", "b>t a>b", "a>b"])
def test_files_that_take_each_others_names_keep_their_metadata(index, photos, tmp_path, renames):
    paths = {"a": photos / "a.bmp", "b": photos / "b.BMP", "t": photos / "t.bmp"}
    labels = {"a": "a", "b": "b"}
    for name in labels:
        os.utime(paths[name], (ord(name), ord(name)))
        index.set_meta(str(paths[name]), {"was": name})
    for old, new in (step.split(">") for step in renames.split()):
        paths[old].replace(paths[new])
        labels[new] = labels.pop(old)
    index.sync()
    assert computed(index) == 5
    assert {name: index.meta(str(paths[name]))["was"] for name in labels} == labels
    assert contents(index) == contents(built(tmp_path / "again", photos))
    index.check()


def test_a_collection_copied_to_another_disk_is_repointed(index, photos, tmp_path):
    shutil.copy(photos / "a.bmp", photos / "deep/a.bmp")
    index.sync()
    index.set_meta(str(photos / "deep/a.bmp"), {"twin": "deep"})
    shutil.copytree(photos, tmp_path / "disk", copy_function=shutil.copyfile)
    shutil.rmtree(photos)
    assert counts(index.sync(tmp_path / "disk")) == (0, 0, 6, 0, 0)
    assert computed(index) == 6
    assert index.meta(str(tmp_path / "disk/deep/a.bmp")) == {"twin": "deep"}
    assert index.sync().absent == []


def test_a_copy_does_not_steal_its_originals_place(index, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "copy")
    assert counts(index.sync(tmp_path / "copy")) == (5, 0, 0, 0, 0)
    assert len(index) == 10


@pytest.mark.parametrize("cause", ["missing", "empty"])
@pytest.mark.parametrize(("part", "images"), [("", 5), ("deep", 3), ("deep/er", 2)])
def test_an_unplugged_drive_keeps_its_images(index, photos, tmp_path, cause, part, images):
    drive = photos
    if part:
        drive = (photos / part).rename(tmp_path / "drive")
        (photos / part).symlink_to(drive)
        index.sync()
    before = contents(index)
    drive.rename(tmp_path / "away")
    if cause == "empty":
        drive.mkdir()
        (drive / "NOT MOUNTED").touch()
    for folders in ((), (photos,)):
        (absent,) = index.sync(*folders).absent
        assert (absent.folder, absent.cause, absent.images) == (str(photos / part), cause, images)
    assert contents(index) == before
    assert index.sync(prune=True).removed == images
    assert len(index) == 5 - images


def test_a_link_to_an_unplugged_file_keeps_its_image(index, photos, tmp_path):
    (photos / "link.bmp").symlink_to(put(tmp_path / "drive/x.bmp", 20))
    assert index.sync().added == 1
    shutil.rmtree(tmp_path / "drive")
    assert list(index.sync().skipped) == [str(photos / "link.bmp")]
    assert len(index) == 6


def test_a_spoiled_file_leaves_the_results_and_its_metadata_waits(index, photos):
    path = photos / "a.bmp"
    index.set_meta(str(path), {"sku": "17"})
    path.write_bytes(path.read_bytes()[:1500])
    assert "cut short" in index.sync().skipped[str(path)]
    assert str(path) not in index
    index.compact()
    put(path, 30)
    index.sync()
    assert index.meta(str(path)) == {"sku": "17"}


def test_keys_from_python_are_never_touched(index, photos):
    keys = [str(photos / name) for name in ("a.bmp", "no such file.bmp", "target.bmp")]
    index.remove(keys[0])
    for key in keys:
        index.add(key, texture(40))
    before = index.export(keys).signatures
    put(photos / "a.bmp", 41)
    (photos / "b.BMP").rename(photos / "target.bmp")
    index.sync(prune=True)
    assert (index.export(keys).signatures == before).all()


def test_the_walk_follows_links_and_leaves_out_what_is_no_image(photos, tmp_path):
    odd = [os.fsdecode(b"caf\xe9.bmp"), "bell\x07\x1b[2J\n.bmp", "/".join(["x" * 200] * 4) + ".bmp"]
    for seed, name in enumerate([*odd, "._a.bmp", ".trash/t.bmp", "../sibling/s.bmp"]):
        put(photos / name, 50 + seed)
    (photos / "deep/loop").symlink_to(photos)
    (photos / "up").symlink_to(tmp_path)
    (photos / "alias").symlink_to(photos / "deep")
    (photos / "outside").symlink_to(put(tmp_path / "elsewhere/o.bmp", 60).parent)
    (photos / "self.bmp").symlink_to(photos / "self.bmp")
    os.mkfifo(photos / "pipe.bmp")
    (photos / "notes.txt").write_text("notes")
    (photos / "download").write_bytes(put(tmp_path / "x.bmp", 61).read_bytes())
    index = Index.create(photos / "inside.idx", "nwst")
    put(photos / "inside.idx/stray.bmp", 62)
    report = index.sync(photos)
    wanted = [*NAMES, *odd, "outside/o.bmp", "download"]
    assert sorted(index.keys()) == sorted(str(photos / name) for name in wanted)
    assert set(report.skipped) == {str(photos / "pipe.bmp"), str(photos / "self.bmp")}
    assert report.ignored == {".txt": 1}
    assert index.sync().unchanged == len(wanted)
    index.check()


def test_bad_folders_are_refused(index, photos, tmp_path):
    for folder, cause in ((tmp_path / "typo", "no such folder"), (photos / "a.bmp", "a file")):
        with pytest.raises(GrainseekError, match=cause):
            index.sync(folder)
    with pytest.raises(GrainseekError, match="not an empty folder"):
        Index.create(photos, "nwst")
    assert sorted(os.listdir(photos)) == ["a.bmp", "b.BMP", "deep"]


def test_ctrl_c_keeps_what_was_computed(photos, tmp_path):
    def interrupt(task, done, total):
        if task == "Indexing" and done >= 2:
            raise KeyboardInterrupt

    index = Index.create(tmp_path / "idx", "nwst")
    with pytest.raises(KeyboardInterrupt):
        index.sync(photos, progress=interrupt)
    assert counts(index.sync()) == (3, 0, 0, 0, 2)


def test_the_command_names_what_it_skips_and_holds_to_its_settings(photos, tmp_path):
    (photos / "empty\x1b[2J.png").touch()
    (photos / "text.jpg").write_text("not a picture, though it is named like one")
    put(photos / "tiny.bmp", 1, (8, 8))
    put(photos / "huge.bmp", 2, (2100, 2100))
    path = tmp_path / "idx"
    done = grainseek_command("index", path, photos, "--method", "nwst", "--json")
    assert (done.returncode, json.loads(done.stdout)["images"]) == (0, 6)
    for words in (
        r"\x1b[2J.png: empty file",
        "text.jpg: not an",
        "too small",
        "3 skipped",
        "--tile",
    ):
        assert words in done.stderr
    done = grainseek_command("index", path, "--tile", 64)
    assert done.returncode == 2 and "built without --tile" in done.stderr
