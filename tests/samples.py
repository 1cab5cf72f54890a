"""Inputs that many tests share."""

import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

import grainseek
from grainseek.analysis import corpus
from grainseek.images import read

EXAMPLES = Path(__file__).parents[1] / "examples"
TEXTURES = EXAMPLES / "textures"
SAMPLE = EXAMPLES / "sample.png"


@cache
def crop_signatures(count, kinds=("brick", "grass", "gravel"), seed=0):
    """Real `nwst` signatures of random crops of the example photos."""
    photos = [read(path) for kind in kinds for path in sorted((TEXTURES / kind).iterdir())]
    rows = corpus.extract(grainseek.method("nwst"), photos, count, [seed])
    rows.flags.writeable = False
    return rows


def brute_force(method, queries, rows, k, among=None):
    """The k nearest rows' numbers for each query; of equals, the earliest."""
    among = np.arange(len(rows)) if among is None else np.flatnonzero(among)
    order = np.argsort(method.distances(queries, rows[among]), axis=1, kind="stable")
    return among[order[:, :k]].tolist()


def numbers(answers):
    """Hits as row numbers, for an index whose keys are those."""
    return [[int(hit.key) for hit in hits] for hits in answers]


def grainseek_command(*args, python=(), **env):
    command = [sys.executable, *python, "-m", "grainseek", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **env})


def doc_blocks(page, language):
    text = (EXAMPLES.parent / "docs" / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def doc_commands(page, program):
    lines = "".join(doc_blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith(program)]
