"""The manual's examples run as written, and its links lead somewhere."""

import os
import re
import shutil

import pytest
from PIL import Image
from typer.testing import CliRunner

import grainseek
from grainseek.cli.app import app
from samples import EXAMPLES, SAMPLE, TEXTURES, doc_blocks, doc_commands

PAGES = ["../README.md", *sorted(page.name for page in (EXAMPLES.parent / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAINSEEK_CACHE", str(tmp_path / "cache"))
    os.symlink(EXAMPLES, "examples")
    for folder in ("photos", "labelled"):
        shutil.copytree(TEXTURES, folder)
    for name in ("sample.png", "slab.jpg", "moss.jpg", "wall.jpg"):
        Image.open(SAMPLE).save(name)
    (tmp_path / "catalog.csv").write_text("file,finish\ngravel-1.png,honed\n")


def run_python(page):
    names = {"grainseek": grainseek}
    exec("".join(doc_blocks(page, "python")), names)
    return names


def test_every_page_with_python_is_run_here():
    assert {page for page in PAGES if doc_blocks(page, "python")} == {*OUTCOMES}


OUTCOMES = {
    "../README.md": lambda names: "gravel" in names["hit"].key,
    "python.md": lambda names: len(names["others"]) == 5 and names["hits"][0].key == "sku-17",
    "indexing.md": lambda names: names["report"].added == 18,
    "evaluate.md": lambda names: names["answer"].label == "honed",
    "slides.md": lambda names: names["heat"].best and os.path.exists("out.png"),
    "inspection.md": lambda names: names["found"].flagged and "47" in names["batch"][0].key,
    "service.md": lambda names: "gravel" in names["hits"][0].key,
    "collections.md": lambda names: "gravel" in names["hits"][0].key,
}


@pytest.mark.parametrize("page", OUTCOMES)
def test_python(page):
    if 'create("stones.idx"' not in "".join(doc_blocks(page, "python")):
        grainseek.Index.create("stones.idx").sync("photos/gravel", meta="catalog.csv")
        grainseek.Index.create("fabrics.idx").sync("photos/grass")
    assert OUTCOMES[page](run_python(page))


@pytest.mark.parametrize("page", ["../README.md", "command-line.md", "collections.md"])
def test_commands(page):
    commands = [words[1:] for words in doc_commands(page, "grainseek") if "serve" not in words]
    results = [CliRunner().invoke(app, words) for words in commands]
    assert [result.exit_code for result in results] == [0] * len(commands)
    assert any("gravel-" in result.stdout for result in results)


@pytest.mark.parametrize("page", ["inspection.md", "slides.md"])
def test_walk_throughs(page):
    exec(doc_blocks(page, "python")[0], {})
    for _, *words in doc_commands(page, "grainseek"):
        assert CliRunner().invoke(app, words).exit_code == 0
    assert os.path.exists("flagged.png" if page == "inspection.md" else "hits/a.tif.geojson")


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    path = EXAMPLES.parent / "docs" / page
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []
