"""Whatever a caller passes, the outcome is an answer or a `GrainseekError`, never a traceback."""

import datetime
import decimal
import inspect
import io
import json
import os
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image

import grainseek
from collection import built, fill, texture
from grainseek import GrainseekError, Hit, Index, Shards
from grainseek.cli import main
from grainseek.cli.app import app
from grainseek.query.request import Options

NAMES = [
    "a.bmp",
    "gr\xe8s.bmp",
    "=1+1\n\x1b[2J.bmp",
    "\udcff.bmp",
    "more/\u77f3.bmp",
    "more/-k.bmp",
]
TEXTS = ["", " ", "0", "-1", "1e999", "nan", "1,2", "0,0,40,40", "\0", "\ud800", "x" * 5000, "n=>"]
TEXTS += ["n>1", "n", "..", "photos", "photos/a.bmp", "photos/\udcff.bmp", "9" * 30, "\u77f3"]


def odd_values():
    return [
        *TEXTS,
        *(None, True, 0, -1, 3, 2**70, 0.5, float("nan"), float("inf"), 1j, decimal.Decimal(2)),
        *(np.int64(40), np.float32(0.5), np.True_, np.str_("n"), np.array(2), np.array(["a"])),
        *(b"", b"a.bmp", Path("photos/a.bmp"), Path("photos"), datetime.date(2024, 1, 1), object()),
        *([], (), {}, set(), [None], [[]], [1, "a"], (0, 4095), (0, 0, 40, 40), range(4), len),
        *({"n": 1}, {1: 2}, {"n": {"$gt": None}}, {"n": object()}, iter(["photos/a.bmp"])),
        *(np.zeros((0, 0)), np.zeros((40, 40)), np.full((40, 40), np.nan), texture(1)),
        *(io.BytesIO(b"no image"), io.StringIO("text"), Image.new("RGB", (1, 1))),
    ]


@pytest.fixture
def index(tmp_path, monkeypatch):
    work = tmp_path / "deep/work"  # so that ".." leads nowhere else
    fill(work / "photos", NAMES)
    monkeypatch.chdir(work)
    monkeypatch.setenv("GRAINSEEK_CACHE", str(tmp_path / "cache"))
    with built("t.idx", "photos") as index:
        for n, key in enumerate(index.keys()):
            index.set_meta(key, {"n": n, key: key})
        yield index


def sound_calls(index):
    """Each public call, with arguments that it takes."""
    key, image, rows = index.keys()[0], texture(0), index.export().signatures[:2]
    shards, method = Shards([index]), index.method
    for one in (index, shards):
        yield one.search, {"image": image}
        yield one.search_signatures, {"signatures": rows}
        for call in (one.search_key, one.meta, one.is_file):
            yield call, {"key": key}
        yield one.key_of, {"name": key}
        yield one.unknown_fields, {"where": "n=1"}
    yield index.export, {}
    yield index.add, {"key": "own", "image": image}
    yield index.add_signatures, {"keys": ["p", "q"], "signatures": rows}
    yield index.set_meta, {"key": key, "meta": {}}
    yield method.signatures, {"images": [image]}
    yield method.distances, dict.fromkeys(inspect.signature(method.distances).parameters, rows)
    yield grainseek.method, {"name": "nwst"}
    yield Shards, {"indexes": [index]}
    yield Index.open, {"path": "t.idx"}
    yield Index.create, {"path": "new.idx", "method": "nwst"}
    yield grainseek.duplicates, {"index": index}
    yield grainseek.outliers, {"index": index}
    yield grainseek.classify, {"index": index, "image": image}
    yield grainseek.heatmap, {"image": texture(0, (96, 96)), "sample": image, "method": "nwst"}
    yield grainseek.evaluate, {"folder": "photos", "method": "nwst"}
    yield index.sync, {}
    yield index.compact, {}
    yield index.publish, {"path": "new.idx"}


def keywords(call):
    parameters = inspect.signature(call).parameters.values()
    named = [
        one.name for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
    options = [*Options.__annotations__] * any(one.kind is one.VAR_KEYWORD for one in parameters)
    # An address would be dialled, and a callback's faults are its own.
    return [name for name in named + options if name not in ("scheduler", "progress", "workers")]


def test_calls(index):
    rng, faults, answers = random.Random(0), [], 0
    for call, sound in [*sound_calls(index)]:
        for name in keywords(call):
            for value in rng.sample(values := odd_values(), SAMPLE or len(values)):
                shutil.rmtree("new.idx", ignore_errors=True)
                try:
                    found = call(**sound | {name: value})
                except GrainseekError:
                    continue
                except Exception as error:
                    faults.append(f"{call.__qualname__}({name}={value!r:.30}): {error!r:.120}")
                    continue
                answers += 1
                if isinstance(found, list) and found and isinstance(found[0], Hit):
                    assert len({(hit.key, hit.box) for hit in found}) == len(found)
    assert not faults, "\n".join(faults)
    assert answers > 100 and index.check()["images"] >= len(NAMES)


SAMPLE = int(os.environ.get("ODD_VALUES", 6))  # for each parameter; 0 tries them all
COMMANDS = {
    "search": ["t.idx", "photos/a.bmp"],
    "classify": ["t.idx", "photos/a.bmp", "--label", "n"],
    "duplicates": ["t.idx"],
    "outliers": ["t.idx"],
    "info": ["t.idx"],
    "check": ["t.idx"],
    "eval": ["photos", "--method", "nwst"],
    "heatmap": ["photos/a.bmp", "photos/a.bmp", "-o", "heat.png", "--method", "nwst"],
    "index": ["t.idx", "photos"],
    "compact": ["t.idx"],
    "remove": ["t.idx", "nothing"],
}


def run(monkeypatch, encoding, *words):
    """The exit status, and stdout."""
    out = io.BytesIO()
    monkeypatch.setattr(sys, "argv", ["grainseek", *words])
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(out, encoding))
    monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(io.BytesIO(), encoding, "backslashreplace"))
    with pytest.raises(SystemExit) as ended:
        main()
    sys.stdout.flush()
    return ended.value.code, out.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
def test_any_name_can_be_printed(index, monkeypatch, encoding):
    asked = "search", "t.idx", "photos/a.bmp"
    status, lines = run(monkeypatch, encoding, *asked, "--json")
    assert (status, {json.loads(line)["key"] for line in lines.splitlines()}) == (
        0,
        {*index.keys()},
    )
    status, table = run(monkeypatch, encoding, *asked)
    assert (status, len(table.splitlines()), b"\x1b" in table) == (0, 1 + len(NAMES), False)
    status, sheet = run(monkeypatch, encoding, *asked, "--csv")
    assert status == 0 and "\u77f3" in sheet.decode()


@pytest.mark.parametrize("command", COMMANDS)
def test_commands(index, monkeypatch, command):
    rng, faults = random.Random(0), []
    possible = [text for text in TEXTS if text not in ("\0", "\ud800")]  # in a command line
    for option in typer.main.get_command(app).commands[command].params:
        if option.param_type_name != "option" or option.name in ("scheduler", "workers"):
            continue
        texts = rng.sample(possible, SAMPLE // 2 or len(possible))
        for value in [[]] if option.is_flag else [[text] for text in texts]:
            words = command, *COMMANDS[command], option.opts[0], *value
            try:
                status, _ = run(monkeypatch, rng.choice(["utf-8", "ascii"]), *words)
                assert status in (0, 1, 2)
            except Exception as error:
                faults.append(f"{command} {option.opts[0]} {value!r:.30}: {error!r:.120}")
    assert not faults, "\n".join(faults)
