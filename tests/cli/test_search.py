import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from grainseek import Index
from grainseek.cli.app import app
from samples import SAMPLE, TEXTURES, grainseek_command

COMMANDS = [command.name or command.callback.__name__ for command in app.registered_commands]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "stones.idx"
    assert grainseek_command("index", path, TEXTURES, "--method", "nwst").returncode == 0
    return path


def lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_search_prints_what_python_finds_and_draws_it(built, tmp_path):
    sheet = tmp_path / "hits.png"
    hits = lines(grainseek_command("search", built, SAMPLE, "-k", 6, "--json", "--sheet", sheet))
    assert [(h["rank"], h["key"], h["distance"]) for h in hits] == [
        (rank, hit.key, hit.distance)
        for rank, hit in enumerate(Index.open(built).search(SAMPLE, 6), 1)
    ]
    assert {"query", "score", "box", "meta"} <= set(hits[0])
    assert all("gravel-" in hit["key"] for hit in hits)
    # The sample leads the sheet, at its own size.
    assert np.array_equal(
        Image.open(sheet).convert("L").crop((12, 12, 172, 172)), Image.open(SAMPLE)
    )


def test_a_bad_query_among_good_ones_is_named_and_the_rest_answered(built, tmp_path):
    (tmp_path / "cut.png").write_bytes(SAMPLE.read_bytes()[:900])
    done = grainseek_command("search", built, tmp_path / "cut.png", SAMPLE, "--json")
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 10)
    assert "cut.png" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        (["search", "absent.idx", SAMPLE], 1, "absent.idx"),
        (["search", SAMPLE, None], 1, "comes first"),
        (["search", None, SAMPLE, "--under", "absent"], 0, "pass the filters"),
        (["search", None, "absent.png"], 1, "absent.png"),
        (["search", None, SAMPLE, "--where", "finish"], 2, "KEY=VALUE"),
        (["search", None, SAMPLE, "--sheet", SAMPLE], 2, "Give another name"),
        (["remove", None, "absent"], 1, "no image has the key"),
    ],
)
def test_a_mistake_gets_one_line(built, args, status, cause):
    done = grainseek_command(*(built if arg is None else arg for arg in args))
    (message,) = (line for line in done.stderr.splitlines() if not line.startswith("Compiling"))
    assert done.returncode == status and cause in message


def test_remove_compact_and_info(built, tmp_path):
    copy = shutil.copytree(built, tmp_path / "copy")
    file = TEXTURES / "brick" / ".." / "brick" / "brick-1.png"
    assert lines(grainseek_command("remove", copy, file, "--json")) == [{"removed": 1}]
    assert grainseek_command("compact", copy, "--recall", 0.95).returncode == 0
    (info,) = lines(grainseek_command("info", copy, "--json"))
    wanted = {"method": "nwst", "images": 17, "signatures": 17, "recall": 0.95}
    assert wanted.items() <= info.items()


def test_keys_and_metadata_cannot_act_on_the_terminal(tmp_path):
    Index.create(tmp_path / "i", "nwst").add("a\x1b[2J\nb", SAMPLE, {"note": "\x07\u202e"})
    shown = grainseek_command("search", tmp_path / "i", "--key", "a\x1b[2J\nb").stdout
    assert r"a\x1b[2J\nb" in shown and shown.replace("\n", "").isprintable()


def test_help_and_methods_import_no_numerical_library():
    for args in (["--help"], ["search", "--help"], ["methods"]):
        done = grainseek_command(*args, python=["-X", "importtime"])
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0 and "typer" in imported
        assert not imported & {"numpy", "numba", "faiss", "lmdb"}


def test_every_command_has_a_line_to_paste_and_docs():
    manual = (TEXTURES.parents[1] / "docs" / "command-line.md").read_text()
    for name, command in zip(COMMANDS, app.registered_commands, strict=True):
        assert f"grainseek {name}" in command.callback.__doc__
        assert f"`{name}`" in manual


def test_stderr_names_an_unknown_field_and_says_when_nothing_is_alike(tmp_path):
    index = Index.create(tmp_path / "i")
    index.add("brick", TEXTURES / "brick/brick-1.png", {"finish": "honed"})

    def said(sample, *words):
        return CliRunner().invoke(app, ["search", str(index.path), str(sample), *words]).stderr

    assert "nothing like it" in said(SAMPLE, "--json")
    assert "nothing like it" not in said(TEXTURES / "brick/brick-1.png")
    assert "'finsh'" in said(SAMPLE, "--where", "finsh=honed")
