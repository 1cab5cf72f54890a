"""The cache of compiled code, after a power cut and among machines."""

import os
import subprocess
import sys

import pytest

MODULE = """
from numba import types
from grainseek_jit import kernel, routine

@kernel
def twice(x):
    return 2 * x

@routine(types.void(types.int64))
def nothing(x):
    pass

print(twice(21), nothing() > 0, sum(twice.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "module.py").write_text(MODULE)

    def run(**env):
        env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), **env}
        return subprocess.check_output([sys.executable, tmp_path / "module.py"], env=env).split()

    return run


def test_damaged_code_is_compiled_again_and_then_kept(run, tmp_path):
    def holed(data):
        start = data.index(b"\x7fELF") + 64
        return data[:start] + bytes(200) + data[start + 200 :]

    run()
    for pattern, harm in (("*.nbi", lambda _: b""), ("*.nbc", lambda _: b""), ("*.nbc", holed)):
        for file in (tmp_path / "cache").rglob(pattern):
            file.write_bytes(harm(file.read_bytes()))
        assert run() == [b"42", b"True", b"0"]
    assert run() == [b"42", b"True", b"1"]


def test_each_processor_has_files_of_its_own(run, tmp_path):
    run()
    before = {file: file.read_bytes() for file in (tmp_path / "cache").rglob("*.nb?")}
    assert run(NUMBA_CPU_NAME="generic") == [b"42", b"True", b"0"]
    assert before and all(file.read_bytes() == data for file, data in before.items())
