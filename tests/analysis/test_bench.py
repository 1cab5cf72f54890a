import json

import numpy as np
import pytest
from PIL import Image

from grainseek import Hit, Index, method
from grainseek.analysis.corpus import synthesize
from grainseek.analysis.probe import recall
from samples import TEXTURES, brute_force, crop_signatures, grainseek_command, numbers


def test_a_hit_counts_if_it_is_as_near_as_the_last_true_one():
    def hits(*distances):
        return [Hit("", distance, 0) for distance in distances]

    assert recall([hits(1, 2, 2), hits(1, 5, 6)], [hits(1, 2, 2), hits(1, 3, 4)]) == 4 / 6


def test_a_folder_is_measured_at_each_size_and_projected(tmp_path):
    options = "--sizes 200,1000 --real 400 --queries 20 --method nwst --project 100000 --json"
    options += " --clients 1"
    done = grainseek_command("bench", TEXTURES, *options.split(), "--plot", tmp_path / "p.png")
    assert done.returncode == 0, done.stderr
    small, large, estimate = map(json.loads, done.stdout.splitlines())
    assert [(r["signatures"], r["synthesized"]) for r in (small, large)] == [(200, 0), (1000, 600)]
    assert 0 < large["p50_ms"] <= large["p99_ms"] and large["image_ms"] > 0
    for rates in (large["clients_per_second"], large["image_clients_per_second"]):
        assert [*rates] == ["1"] and rates["1"] > 0
    assert "unseen" in large["queries"] and large["disk_bytes"] > 1000 * 904
    assert estimate["disk_bytes"] == pytest.approx(100 * large["disk_bytes"])
    assert Image.open(tmp_path / "p.png").width > 500


def test_an_index_is_measured_and_left_as_it_was(tmp_path):
    rows = synthesize(crop_signatures(400), 8_000, [0])
    with Index.create(tmp_path / "i", "nwst", recall=0.5) as index:
        index.add_signatures(map(str, range(len(rows))), rows)
        assert index.source.read(lambda view: view.lookup is not None)
        asked = index.survey().sample(40)
        found = [index.search_key(str(n), exclude=str(n)) for n in asked]
    truth = brute_force(method("nwst"), rows[asked], rows, 11)
    shares = [np.isin(ours, true).mean() for ours, true in zip(numbers(found), truth, strict=True)]
    (data,) = tmp_path.glob("i/*/data.mdb")
    before = data.read_bytes()
    done = grainseek_command("bench", tmp_path / "i", "--queries", 40, "--clients", 2)
    shown = dict(line.rsplit(maxsplit=1) for line in done.stdout.splitlines())
    assert (shown["signatures"], shown["by image, ms"]) == ("8,000", "-"), done.stderr
    assert float(shown["recall@10"]) == pytest.approx(np.mean(shares), abs=1e-4)
    assert shown["queries a second, clients=2"] != "0"
    assert data.read_bytes() == before
