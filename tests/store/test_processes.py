"""An index among other processes: killed, paused, in containers, or short of address space."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from grainseek import GrainseekError, Index
from grainseek_store import maps
from grainseek_store.store import Header, Store
from grainseek_store.writer import Entry

WIDTH = 250

# Runs each line that it is sent, and answers with its value.
PROGRAM = f"""
import os, sys
sys.path.insert(0, {os.path.dirname(__file__)!r})
from test_processes import *
for line in sys.stdin:
    print(eval(line), flush=True)
"""


def create(path):
    return Store.create(path, Header(WIDTH, {}, b""))


def add(store, key, rows=1):
    with store.write() as writer:
        writer.add([Entry(key, rows, {})], np.full((rows, WIDTH), len(key), np.float32), None)


def keys(store):
    """Also reads every row, so that a bad address shows."""
    with store.generation.snapshot() as snapshot:
        snapshot.signatures(snapshot.live())
        return [record.key for record in snapshot.records()]


@contextmanager
def process(*prefix):
    command = [*prefix, sys.executable, "-c", PROGRAM]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True) as child:

        def ask(line):
            print(line, file=child.stdin, flush=True)
            return child.stdout.readline().strip()

        try:
            yield ask
        finally:
            child.kill()


def replace_by_rename(source, target, names):
    for name in names:
        os.replace(shutil.copy(source / name, target / "part"), target / name)


@pytest.mark.parametrize("names", [["data.mdb"], ["data.mdb", "lock.mdb"]], ids=["data", "both"])
def test_files_replaced_as_rsync_does_are_the_ones_read_and_written(tmp_path, names):
    store, other = create(tmp_path / "a"), create(tmp_path / "b")
    add(store, "old")
    for key in "xyzw":
        add(other, key)
    with store.generation.snapshot() as under_way:
        replace_by_rename(other.generation.path, store.generation.path, names)
        add(store, "new")
        assert [record.key for record in under_way.records()] == ["old"]
    with process() as ask:
        assert ask(f"keys(Store({str(store.folder)!r}))") == str([*"xyzw", "new"])


def test_no_commit_is_lost_to_a_replaced_lock_file_or_a_stale_one(tmp_path):
    store, other = create(tmp_path / "a"), create(tmp_path / "b")
    add(other, "copied")
    folders, opened = (other.generation.path, store.generation.path), f"{str(store.folder)!r}, True"
    with process() as ask:
        replace_by_rename(*folders, ["data.mdb"])  # this process keeps the lock file's old count
        ask(f"(store := Store({opened}))")
        assert "Try again" in ask("pytest.raises(GrainseekError, add, store, 'a').value")
        ask("add(store, 'a')")
        assert keys(store) == ["copied", "a"]
        replace_by_rename(*folders, ["lock.mdb"])
        ask("add(store, 'b')")
        add(store, "c")
        assert ask("keys(store)") == str(["copied", *"abc"])


def test_files_replaced_during_a_commit_are_an_error(tmp_path):
    store, other = create(tmp_path / "a"), create(tmp_path / "b")
    with pytest.raises(GrainseekError, match="not saved"), store.write():
        replace_by_rename(other.generation.path, store.generation.path, ["data.mdb"])


def test_a_killed_reader_does_not_make_the_file_grow(tmp_path):
    store = create(tmp_path)
    with process() as ask:
        assert ask(f"(held := Store({str(tmp_path)!r}).generation.snapshot()).__enter__()")
    for number in range(100):
        add(store, str(number))
    assert store.generation.disk_bytes() < 1 << 20


def test_a_reader_opens_while_a_writer_is_in_a_commit(tmp_path):
    add(store := create(tmp_path), "first")
    with process("timeout", "60") as ask, store.write():
        assert ask(f"keys(Store({str(tmp_path)!r}))") == "['first']"


def test_containers_with_one_process_id_read_and_write(tmp_path):
    container = "unshare", "--map-root-user", "--pid", "--kill-child"
    if not shutil.which("unshare") or subprocess.run([*container, "true"]).returncode:
        pytest.skip("needs a process namespace")
    add(create(tmp_path), "first")
    with process(*container) as one, process(*container) as two:
        for ask in (one, two):
            assert ask("os.getpid()") == "1"
            assert ask(f"keys(store := Store({str(tmp_path)!r}, True))") == "['first']"
        one("(old := (held := store.generation.snapshot()).__enter__())")
        for _ in range(2):  # neither a close nor a sweep for the dead takes the other's mark
            two("[add(store, str(n)) for n in range(10)], store.close()")
            two(f"(store := Store({str(tmp_path)!r}, True))")
        assert one("[r.key for r in old.records()], old.signatures(old.live()).mean().item()") == (
            "(['first'], 5.0)"
        )
        assert one("len(keys(store))") == "11"


@pytest.mark.parametrize("limit", ["unlimited", 16 << 20], ids=["plenty", "16 GB"])
def test_many_indexes_are_open_at_once(tmp_path, limit):
    with process("sh", "-c", f'ulimit -v {limit}; exec "$@"', "sh") as ask:
        ask(f"(stores := [create(f'{tmp_path}/{{n}}') for n in range(150)])")
        ask("[add(store, 'key', 100_000 if store is stores[0] else 1) for store in stores[::30]]")
        assert ask("sum(keys(store) == ['key'] for store in stores)") == "5"


def test_indexes_merge_under_a_limit_on_address_space(tmp_path):
    for name in "abc":
        with Index.create(tmp_path / name, "nwst") as index:
            index.add_signatures([name], np.zeros(index.method.width))
    command = [sys.executable, "-m", "grainseek", "merge", "all", *"abc"]
    subprocess.run(["sh", "-c", 'ulimit -v 16777216; "$@"', "sh", *command], cwd=tmp_path)
    assert Index.open(tmp_path / "all").keys() == [*"abc"]


def test_a_small_map_grows_for_its_own_writes_and_for_another_process(tmp_path, monkeypatch):
    monkeypatch.setattr(maps, "PLENTY", 1 << 20)
    store = create(tmp_path)
    for number in range(12):
        add(store, str(number), 200)
        assert len(keys(store)) == number + 1
    with pytest.raises(GrainseekError, match="address space"):
        add(store, "too many", 5000)
    with process() as ask:
        ask(f"add(Store({str(tmp_path)!r}, True), 'many', 5000)")
    assert keys(store)[-1] == "many"


def test_a_forked_child_reopens_beside_a_transaction_that_never_ends(tmp_path):
    add(create(tmp_path), "first")
    with process() as ask:
        ask(f"(store := Store({str(tmp_path)!r}, True))")
        ask("(held := store.generation.snapshot()).__enter__()")
        ask("os.wait() if os.fork() else os._exit(add(store, 'child') or 0)")
        assert ask("keys(store)") == "['first', 'child']"
