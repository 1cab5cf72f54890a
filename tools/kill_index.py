"""Kill a writer at random moments, and compare what is left with an uninterrupted build.

python tools/kill_index.py WORK [--kills 200]

The writer creates, syncs whole and block by block, trains, removes, compacts and publishes. It is
forked from a warm process and commits after every batch, so that kills land in the work.
"""

import argparse
import os
import shutil
import signal
import time
import traceback
from collections import Counter
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from grainseek import Index
from grainseek.build import commits, extract
from grainseek.search.shortlist import upkeep
from grainseek.tiling import tiles

STAGES = ["create", "sync", "train", "remove", "compact", "publish", "done"]
HASTE = (
    (commits, "SECONDS", 0),
    (extract, "LARGE", 50_000),
    (tiles, "_BLOCK", 96),
    (upkeep, "LEAST_ROWS", 1000),
)


def rows_of(index):
    rows = index.export()
    return sorted(zip(rows.keys, rows.boxes.tolist(), map(bytes, rows.signatures), strict=True))


def live(index):
    with index.store.generation.snapshot() as snapshot:
        return snapshot.counts.live_rows


def write(work, name, told):
    """`told` hears of each stage, and of the number of rows after each commit of a sync."""
    path = work / name
    told("create")
    exists = (path / "GRAINSEEK").exists()
    index = Index.open(path, writable=True) if exists else Index.create(path, "nwst", tile=32)
    told("sync")
    with index.bulk():
        index.sync(work / "images", progress=lambda *_: told(live(index)))
        told("train")
    told("remove")
    index.add_signatures(["passing"], index.export(index.keys()[:1]).signatures[:1])
    index.remove("passing")
    told("compact")
    index.compact()
    told("publish")
    index.publish(work / f"{name}-copy", overwrite=True)  # the index is made anew each round
    told("done")


def killed(work, stage, delay):
    """Kill a writer so many seconds after it reaches a stage. Returns what it told."""
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        try:
            write(work, "victim", lambda word: os.write(theirs, f"{word}\n".encode()))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(theirs)
    words = []
    with open(ours) as pipe:
        for line in pipe:
            words.append(line.strip())
            if words[-1] in STAGES[STAGES.index(stage) :]:
                break
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
        words += pipe.read().split()
    assert os.WIFSIGNALED(status) or words[-1] == "done", f"the writer failed after {words[-1]}"
    return words


def run(work, kills, seed=0):
    """Returns how many kills fell in each stage. Any loss fails an assertion."""
    rng = np.random.default_rng(seed)
    (work / "images").mkdir(parents=True)
    for i, side in enumerate([48] * 120 + [400]):
        Image.fromarray(rng.integers(256, size=(side, side), dtype=np.uint8)).save(
            work / f"images/{i}.png"
        )
    for name in ("warm-up", "whole"):
        began = {}
        write(work, name, lambda word, at=began: at.setdefault(word, time.monotonic()))
    lasts = {stage: began[after] - began[stage] for stage, after in pairwise(STAGES)}
    lasts["sync"] /= 3  # three kills a round share it
    expected, stages, kept = rows_of(Index.open(work / "whole")), Counter(), 0
    for aim in cycle(["create", "sync", "sync", *STAGES[1:-1]]):
        if stages.total() == kills:
            break
        if aim == "create":
            kept = 0
            shutil.rmtree(work / "victim", ignore_errors=True)
        words = killed(work, aim, rng.uniform(0, lasts[aim]))
        stage = next(word for word in reversed(words) if word in STAGES)
        stages[stage] += stage != "done"
        if stage == "create" and not (work / "victim/GRAINSEEK").exists():
            continue
        with Index.open(work / "victim") as index:
            assert index.check()["shortlist"] != "damaged"
            rows = [row for row in rows_of(index) if row[0] != "passing"]
        committed = [int(word) for word in words if word.isdigit()]
        assert len(rows) >= max(kept, min(max(committed, default=0), len(expected)))
        assert set(map(repr, rows)) <= set(map(repr, expected))
        assert stage in ("create", "sync") or rows == expected
        if (work / "victim-copy/GRAINSEEK").exists():
            assert rows_of(Index.open(work / "victim-copy")) == expected
        kept = len(rows)
    write(work, "victim", lambda _: None)
    assert rows_of(Index.open(work / "victim")) == expected
    return +stages


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a new folder")
    parser.add_argument("--kills", type=int, default=200)
    arguments = parser.parse_args()
    for module, name, value in HASTE:
        setattr(module, name, value)
    os.environ["OMP_NUM_THREADS"] = "1"  # OpenMP's threads do not survive a fork
    fell = run(arguments.work.resolve(), arguments.kills)
    print(f"{fell.total()} kills, nothing lost:", dict(fell))
