import json

import pytest
from PIL import Image

from grainseek import Hit, Index
from grainseek.analysis.probe import recall
from samples import TEXTURES, crop_signatures, grainseek_command


def test_a_hit_counts_if_it_is_as_near_as_the_last_true_one():
    def hits(*distances):
        return [Hit("", distance, 0) for distance in distances]

    assert recall([hits(1, 2, 2), hits(1, 5, 6)], [hits(1, 2, 2), hits(1, 3, 4)]) == 4 / 6


def test_a_folder_is_measured_at_each_size_and_projected(tmp_path):
    options = "--sizes 200,1000 --real 400 --queries 20 --method nwst --project 100000 --json"
    done = grainseek_command("bench", TEXTURES, *options.split(), "--plot", tmp_path / "p.png")
    assert done.returncode == 0, done.stderr
    small, large, estimate = map(json.loads, done.stdout.splitlines())
    assert [(r["signatures"], r["synthesized"]) for r in (small, large)] == [(200, 0), (1000, 600)]
    assert large["recall"] == 1 and 0 < large["p50_ms"] <= large["p99_ms"]
    assert "unseen" in large["queries"] and large["disk_bytes"] > 1000 * 904
    assert estimate["disk_bytes"] == pytest.approx(100 * large["disk_bytes"])
    assert Image.open(tmp_path / "p.png").width > 500


def test_an_index_is_measured_and_left_as_it_was(tmp_path):
    with Index.create(tmp_path / "i", "nwst") as index:
        index.add_signatures(map(str, range(100)), crop_signatures(100))
    (data,) = tmp_path.glob("i/*/data.mdb")
    before = data.read_bytes()
    done = grainseek_command("bench", tmp_path / "i", "--queries", 10)
    rows = dict(line.rsplit(maxsplit=1) for line in done.stdout.splitlines())
    assert (rows["signatures"], rows["recall@10"]) == ("100", "1.0000"), done.stderr
    assert data.read_bytes() == before
