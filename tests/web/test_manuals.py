"""The examples in docs/service.md and docs/collections.md run as written."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from grainseek import Index
from grainseek.cli.app import app
from samples import EXAMPLES, TEXTURES


def blocks(page, language):
    text = (EXAMPLES.parent / "docs" / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(page, program):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line) for line in lines if line.startswith(program)]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("page", ["service.md", "collections.md"])
def test_python(page):
    Index.create("stones.idx").sync(TEXTURES / "gravel")
    Index.create("fabrics.idx").sync(TEXTURES / "grass")
    names = {}
    exec("".join(blocks(page, "python")), names)
    assert "gravel" in names["hits"][0].key


def test_commands():
    results = [
        CliRunner().invoke(app, words[1:]) for words in commands("collections.md", "grainseek")
    ]
    assert [result.exit_code for result in results] == [0] * 4
    assert os.path.exists("odd.png") and "gravel-" in results[-1].stdout.splitlines()[1]


@pytest.mark.skipif(not shutil.which("curl"), reason="no curl on PATH")
def test_curl(client):
    first, second = commands("service.md", "curl")
    for words in (first, second):
        own = [word.replace(":8000", f":{client.base_url.port}") for word in words]
        answer = subprocess.check_output([*own, "--silent", "--noproxy", "*"])
        assert json.loads(answer)["hits"][0]["rank"] == 1
