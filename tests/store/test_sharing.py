"""Frozen copies, network file systems, and indexes that cannot be written."""

import os
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from collection import built, contents, fill, texture
from grainseek import GrainseekError, Index
from grainseek_store import locking, mounts
from samples import grainseek_command


@pytest.fixture
def index(tmp_path):
    fill(tmp_path / "in", ["a.bmp", "b.bmp"])
    return built(tmp_path / "idx", tmp_path / "in")


@pytest.fixture
def share(tmp_path, monkeypatch):
    """A folder that the mount table calls NFS, with a local disk mounted inside it."""
    (folder := tmp_path / "net share").mkdir()
    point = str(folder).replace(" ", r"\040")
    table = f"/dev/a / ext4 rw 0 0\nnas:/x {point} nfs4 rw 0 0\n/dev/b {point}/disk xfs rw 0 0\n"
    monkeypatch.setattr(mounts, "TABLE", tmp_path / "mounts")
    mounts.TABLE.write_text(table)
    return folder


def test_a_network_file_system_takes_images_and_frozen_copies_only(index, share):
    shutil.copytree(index.path, share / "copied")
    for attempt in (
        lambda: Index.create(share / "new", "nwst"),
        lambda: Index.open(share / "copied"),
        lambda: index.publish(share / "new", writable=True),
    ):
        with pytest.raises(GrainseekError, match=r"nfs4.*grainseek publish"):
            attempt()
    assert not (share / "new").exists()
    Index.create(share / "disk/idx", "nwst")
    fill(share / "photos", ["c.bmp"])
    assert index.sync(share / "photos").added == 1
    index.publish(share / "frozen")
    assert contents(Index.open(share / "frozen")) == contents(index)
    assert not list((share / "frozen").rglob("lock.mdb"))


def test_readers_of_a_frozen_copy_follow_its_updates_and_nobody_writes_it(index, tmp_path):
    index.publish(copy := tmp_path / "copy")
    reader = Index.open(copy, writable=True)
    with pytest.raises(GrainseekError, match="frozen"):
        reader.add("key", texture(5))
    for seed in range(3):
        index.add(f"key {seed}", texture(seed + 5))
        index.publish(copy)
        assert contents(reader) == contents(index)
    assert len(list(copy.glob("generation-*"))) == 2


def test_an_old_copy_that_is_only_half_deleted_does_not_stop_the_next(index, tmp_path, monkeypatch):
    def cut_short(path, **_):
        (path / "FROZEN").unlink(missing_ok=True)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", cut_short)
        for _ in range(4):
            index.publish(copy := tmp_path / "copy")
    index.publish(copy)
    assert contents(Index.open(copy)) == contents(index)
    assert len(list(copy.glob("*/data.mdb"))) == 2


def test_a_backup_restores_to_a_working_index(index, tmp_path):
    index.publish(tmp_path / "backup")
    done = grainseek_command("publish", tmp_path / "backup", tmp_path / "restored", "--writable")
    assert done.returncode == 0, done.stderr
    restored = Index.open(tmp_path / "restored", writable=True)
    assert restored.sync().unchanged == 2
    restored.add("key", texture(5))
    assert restored.check()["images"] == 3


def test_a_copy_never_replaces_an_index_a_folder_or_a_sound_backup(index, tmp_path):
    other = built(tmp_path / "other", tmp_path / "in")
    for target in (index.path, other.path, tmp_path / "in"):
        with pytest.raises(GrainseekError, match="new path"):
            index.publish(target)
    index.publish(tmp_path / "backup")
    expected, data = contents(index), index.path / "generation-1/data.mdb"
    with data.open("r+b") as file:
        file.seek(data.read_bytes().rindex(next(iter(expected.values()))))
        file.write(b"harm")
    with pytest.raises(GrainseekError, match=f"{index.path}: the index is damaged"):
        index.publish(tmp_path / "backup")
    assert contents(Index.open(tmp_path / "backup")) == expected


def test_a_backup_is_replaced_only_by_its_own_index(index, tmp_path):
    index.publish(backup := tmp_path / "backup")
    other = built(tmp_path / "other", tmp_path / "in")
    other.add("key", texture(5))
    with pytest.raises(GrainseekError, match=r"another index.*--overwrite"):
        other.publish(backup)
    assert len(Index.open(backup)) == 2
    index.compact()
    index.publish(backup)
    Index.open(backup).publish(tmp_path / "restored", writable=True)
    (restored := Index.open(tmp_path / "restored", writable=True)).compact()
    restored.publish(backup)
    assert grainseek_command("publish", other.path, backup, "--overwrite").returncode == 0
    other.publish(backup)
    assert len(Index.open(backup)) == 3


def test_a_backup_in_format_1_is_told_by_its_generation(index, tmp_path):
    with zipfile.ZipFile(min((Path(__file__).parent / "formats").glob("format-1-*"))) as archive:
        archive.extractall(tmp_path / "old")
    old = Index.open(tmp_path / "old/index", writable=True)
    shutil.copytree(old.path, backup := tmp_path / "backup")
    (next(backup.glob("generation-*")) / "FROZEN").touch()
    with pytest.raises(GrainseekError, match="--overwrite"):
        index.publish(backup)
    old.compact()
    old.publish(backup)
    assert Index.open(backup).store.generation.format == 2


def test_backups_and_compactions_are_safe_beside_a_reader_and_a_writer(index, tmp_path):
    rows, stop, seen = index.export().signatures, threading.Event(), []

    def churn():
        while not stop.is_set():
            index.add_signatures(["x", "y"], rows)
            seen.append(len(index.search_signatures(rows[0], 9)[0]))
            index.remove("x", "y")

    (thread := threading.Thread(target=churn)).start()
    try:
        for _ in range(4):
            index.publish(tmp_path / "backup")
            assert len(Index.open(tmp_path / "backup")) in (2, 4)
            index.compact()
            assert index.check()["images"] in (2, 4)
    finally:
        stop.set(), thread.join()
    assert set(seen) == {4}


def test_a_second_writer_is_refused_after_waiting(index, monkeypatch):
    monkeypatch.setattr(locking, "PATIENCE", 0.05)
    with index.store.locked(), pytest.raises(GrainseekError, match="another writer"):
        Index.open(index.path, writable=True).sync()


def test_threads_take_turns_while_the_store_is_reserved(index, monkeypatch):
    rows, other = index.export().signatures[:1], Index.open(index.path, writable=True)
    with index.store.reserved():
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: index.add_signatures([str(n)], rows), range(20)))
        monkeypatch.setattr(locking, "PATIENCE", 0.05)
        with pytest.raises(GrainseekError, match="another writer"):
            other.remove("0")
    other.remove("0")
    assert index.check()["images"] == 21


def test_a_new_volume_counts_as_empty(tmp_path):
    (tmp_path / "lost+found").mkdir()
    Index.create(tmp_path, "nwst").publish(copy := tmp_path.with_name(tmp_path.name + "-copy"))
    assert len(Index.open(copy)) == 0


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    Index.create("~/t.idx", "nwst").add("key", texture(0))
    Index.open("~/t.idx").publish(Path("~/copy.idx"))
    assert Index.create("~/all.idx", "nwst").merge("~/copy.idx") == 1
    assert os.listdir(tmp_path) == ["home"] and len(os.listdir(tmp_path / "home")) == 3


def in_own_mounts(script, *args):
    """Run a shell script that may mount things, seen by itself alone."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    env = {**os.environ, "PYTHON": sys.executable}
    command = ["unshare", "-rm", "sh", "-ec", script, "sh", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, env=env)


def test_a_read_only_file_system_can_be_searched(index, tmp_path):
    program = f"""
import sys, grainseek
index = grainseek.Index.open(sys.argv[1], writable=True)
print(index.search_key({str(tmp_path / "in/b.bmp")!r})[0].key, index.check()["images"])
index.remove(*index.keys())
"""
    script = 'mount --bind -o ro "$1" "$1"; "$PYTHON" -c "$2" "$1"'
    done = in_own_mounts(script, index.path, program)
    assert done.stdout.split() == [str(tmp_path / "in/b.bmp"), "2"]
    assert "idx: read-only. Change the original" in done.stderr


@pytest.mark.parametrize("lock", ["rm", "truncate -s 0"])
def test_a_restored_copy_on_a_full_disk_gives_an_error(index, tmp_path, lock):
    index.publish(tmp_path / "restored", writable=True)
    (tmp_path / "disk").mkdir()
    script = f"""mount -t tmpfs -o size=1m none "$1"; cp -r "$2" "$1"; cd "$1"
        {lock} restored/*/lock.mdb
        cat /dev/zero > filler || "$PYTHON" -m grainseek info restored"""
    done = in_own_mounts(script, tmp_path / "disk", tmp_path / "restored")
    assert done.returncode == 1 and "free space" in done.stderr


def test_the_images_of_a_mount_stay_while_it_is_away(tmp_path):
    fill(tmp_path / "in", ["a.bmp", "drive/unseen.txt"])
    program = """
import shutil, subprocess, sys, grainseek
index = grainseek.Index.create(sys.argv[1] + "/idx", "nwst")
shutil.copy(sys.argv[1] + "/in/a.bmp", drive := sys.argv[1] + "/in/drive")
index.sync(sys.argv[1] + "/in")
subprocess.run(["umount", drive], check=True)
print(index.sync().absent[0].folder == drive, len(index), index.sync(prune=True).removed)
"""
    done = in_own_mounts(
        'mount -t tmpfs none "$1/in/drive"; "$PYTHON" -c "$2" "$1"', tmp_path, program
    )
    assert done.stdout.split() == ["True", "2", "1"], done.stderr


def test_a_full_disk_keeps_what_was_committed(tmp_path):
    fill(tmp_path / "in", [f"{i}.bmp" for i in range(200)])
    (tmp_path / "disk").mkdir()
    program = """
import subprocess, sys, grainseek
from grainseek.build import commits
commits.SECONDS = 0
disk, folder = sys.argv[1:]
index = grainseek.Index.create(disk + "/idx", "nwst", tile=32)
for attempt in (lambda: index.sync(folder), index.compact):
    try:
        attempt()
    except grainseek.GrainseekError as error:
        print(error, file=sys.stderr)
print(index.check()["images"])
subprocess.run(["mount", "-o", "remount,size=20m", disk], check=True)
print(index.sync(folder).added, index.check()["images"])
"""
    script = 'mount -t tmpfs -o size=700k none "$1"; "$PYTHON" -c "$3" "$1" "$2"'
    done = in_own_mounts(script, tmp_path / "disk", tmp_path / "in", program)
    assert done.returncode == 0 and done.stderr.count("free space") == 2, done.stderr
    kept, added, total = map(int, done.stdout.split())
    assert 0 < kept < 200 == kept + added == total
