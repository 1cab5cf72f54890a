import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from grainseek import Index
from samples import EXAMPLES, SAMPLE, TEXTURES
from servers import client_of

HOST = Path(__file__).with_name("host.py")


def run_host(check, path, prefix=(), **env):
    command = [*prefix, sys.executable, HOST, check, path]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **env})
    assert (done.returncode, done.stdout + done.stderr) == (0, ""), done.stderr


@pytest.fixture
def own(path, tmp_path):
    return shutil.copytree(path, tmp_path / "own.idx")


def test_many_threads_get_one_threads_answers(path):
    index, photos = Index.open(path), sorted(TEXTURES.glob("*/*"))
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(index.search, 4 * photos))
    assert found == 4 * [index.search(photo) for photo in photos]


def test_an_index_opens_twice_by_any_path(own, tmp_path):
    (tmp_path / "link").symlink_to(own)
    reader, writer = Index.open(tmp_path / "link"), Index.open(own, writable=True)
    Index.open(own).close()
    writer.add("new", SAMPLE)
    writer.close()
    assert reader.search(SAMPLE)[0].key == "new"


def test_a_reader_follows_another_process(own, rows, tmp_path):
    reader = Index.open(own)
    before, gone = reader.info(), reader.search_key("7")[0].key
    np.save(tmp_path / "rows.npy", rows)
    steps = (
        "index.remove('7'); index.add_signatures(['new'], rows[-1])",
        "index.add_signatures(map(str, range(5000, len(rows) - 1)), rows[5000:-1])",
        "index.compact()",
    )
    code = (
        "import sys, numpy, grainseek; rows = numpy.load(sys.argv[2])\n"
        "index = grainseek.Index.open(sys.argv[1], writable=True)\n"
        "for step in sys.stdin: exec(step); print(flush=True)"
    )
    command, infos = [sys.executable, "-c", code, own, tmp_path / "rows.npy"], []
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True) as writer:
        for step in steps:
            print(step, file=writer.stdin, flush=True)
            assert writer.stdout.readline()
            old, new = reader.search_signatures(rows[[7, -1]])
            assert new[0].key == "new" and gone not in [hit.key for hit in old]
            infos.append(reader.info())
    assert before["cells"] == infos[0]["cells"] < infos[1]["cells"]
    assert [info["removed_signatures"] for info in infos] == [1, 1, 0]


def test_forked_children_search_and_leave_the_parent_alone(path):
    run_host("forks", path)


def test_nothing_is_printed_and_no_setting_changes(own):
    run_host("quiet", own, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2")


@pytest.mark.parametrize("settings", [None, {}, {"tile": 64}], ids=["shortlist", "plain", "tiled"])
def test_warmup_leaves_nothing_to_compile(own, tmp_path, settings):
    if settings is not None:
        own = tmp_path / "i"
        Index.create(own, **settings).add("only", SAMPLE)
    run_host("warm", own)


def test_nothing_need_be_writable(own, tmp_path):
    prefix = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    if prefix and not (shutil.which(prefix[0]) and subprocess.call([*prefix, "true"]) == 0):
        pytest.skip("root ignores permissions, and setpriv cannot stop that here")
    Index.open(own).publish(tmp_path / "published")
    (tmp_path / "module.py").write_text(
        "from grainseek_jit import kernel\nassert kernel(lambda x: x + 1)(1) == 2"
    )
    env = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    subprocess.run(["chmod", "-R", "a-w", tmp_path], check=True)
    try:
        run_host("locked_down", tmp_path / "published", prefix, **env)
        # A kernel whose own folder is read-only too has nowhere to be cached.
        subprocess.run([*prefix, sys.executable, tmp_path / "module.py"], env=env, check=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", tmp_path], check=True)


def test_signatures_go_out_to_numpy_and_come_back(tmp_path):
    first, second = (Index.create(tmp_path / name, "nwst", tile=64) for name in "ab")
    for number, photo in enumerate(sorted(TEXTURES.glob("*/*-1.png"))):
        first.add(photo.name, photo, {"lot": number})
    keys, signatures, meta, boxes = first.export()
    np.savez(tmp_path / "out.npz", keys=keys, signatures=signatures, boxes=boxes)
    saved = np.load(tmp_path / "out.npz")
    second.add_signatures(saved["keys"], saved["signatures"], meta, saved["boxes"])
    assert len(second) == 3
    assert second.search(SAMPLE, 99, group_by="none") == first.search(SAMPLE, 99, group_by="none")


def test_types_are_shipped():
    assert all((files(name) / "py.typed").is_file() for name in ("grainseek", "grainseek_store"))


def test_the_example_service_runs_preloaded_under_gunicorn(path, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "gunicorn", "service:app", "--chdir", EXAMPLES]
        command += ["--preload", "-w", "2", "-k", "asgi", "-b", f"fd://{listener.fileno()}"]
        env = {**os.environ, "INDEX": str(path), "HOME": str(tmp_path)}
        server = subprocess.Popen(command, env=env, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with client_of(url) as client, ThreadPoolExecutor(4) as pool:
            forms = [{"photo": photo} for photo in (b"junk", *8 * [SAMPLE.read_bytes()])]
            junk, *answers = pool.map(lambda form: client.post("/similar?k=3", files=form), forms)
    finally:
        server.terminate()
        server.wait()
    assert junk.status_code == 422
    expected = [(hit.key, hit.distance) for hit in Index.open(path).search(SAMPLE, 3)]
    assert all([(h["key"], h["distance"]) for h in one.json()] == expected for one in answers)
