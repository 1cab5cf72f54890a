"""`eval` and `classify`, from Python and from the command line."""

import csv
import json
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from typer.testing import CliRunner

import grainseek
from grainseek.analysis import splits
from grainseek.analysis.rates import score
from grainseek.cli.app import app

# Close enough to be confused now and then, and of different sizes.
CLASSES = {"coarse": (7, 1.25), "fine": (5, 1.0), "lone": (1, 1.1), "middle": (3, 1.12)}


def grain(sigma, seed):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(48, 48)), sigma)
    return (128 + 30 * noise / noise.std()).clip(0, 255).astype(np.uint8)


@pytest.fixture
def folder(tmp_path):
    for number, (name, (count, sigma)) in enumerate(CLASSES.items()):
        (tmp_path / "set" / name).mkdir(parents=True)
        for i in range(count):
            Image.fromarray(grain(sigma, [number, i])).save(tmp_path / "set" / name / f"{i}.png")
    return tmp_path / "set"


@pytest.fixture
def index(folder):
    with grainseek.Index.create(folder.parent / "index", "nwst") as index:
        for file in sorted(folder.glob("*/*.png")):
            index.add(str(file), file, {"grit": 80} if file.parent.name == "fine" else None)
        yield index


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def test_scores_of_a_case_worked_by_hand():
    rankings = [[1, 3, 2, 4], [3, 4, 0, 2], [0, 1, 3, 4], [4, 0, 1, 2], [0, 3, 1, 2]]
    result = score("ab", np.array([0, 0, 0, 1, 1]), enumerate(np.array(rankings)), depth=2)
    assert result.retrieval_rate == pytest.approx(100 * (1 / 2 + 0 + 1 + 1 + 0) / 5)
    assert result.retrieval_rate_with_query == pytest.approx(100 * (2 + 1.5) / 5)
    assert result.nearest_neighbor_accuracy == 60
    assert result.balanced_accuracy == pytest.approx(100 * (2 / 3 + 1 / 2) / 2)
    assert [c.assigned for c in result.per_class] == [{"a": 2, "b": 1}, {"a": 1, "b": 1}]
    assert [c.retrieval_rate for c in result.per_class] == [50, 50]
    assert (result.precision[0], result.precision[-1], result.recall[-1]) == (60, 50, 100)


@pytest.mark.parametrize(
    "options", [{}, {"refine": True}, {"any_rotation": True}, {"any_scale": True, "refine": True}]
)
def test_equals_searching_for_each_file(folder, index, options):
    rates, confusion = [], Counter()
    for file in folder.glob("*/*.png"):
        own = file.parent.name
        if others := CLASSES[own][0] - 1:
            hits = index.search(file, others, exclude=[str(file)], **options)
            found = [hit.key.split("/")[-2] for hit in hits]
            rates.append(100 * found.count(own) / others)
            confusion[own, found[0]] += 1
    result = grainseek.evaluate(folder, "nwst", long_curve=True, **options)
    assert 0 < result.retrieval_rate < 100
    assert result.retrieval_rate == pytest.approx(np.mean(rates))
    assert {(c.name, n): k for c in result.per_class for n, k in c.assigned.items()} == confusion
    assert {name for name, on in result.options.items() if on} == set(options)
    assert result.per_class[2].retrieval_rate is None
    assert result.recall[-1] > result.retrieval_rate


def test_eval_names_what_it_skips_and_prints_one_object_a_method(folder):
    (folder / "fine" / "cut.png").write_bytes((folder / "fine" / "0.png").read_bytes()[:200])
    shutil.copytree(folder / "fine", folder / ".thumbnails")
    (folder / "notes.txt").write_text("no image")
    shutil.copy(folder / "fine" / "0.png", folder / "stray.png")
    done = run("eval", folder, "--method", "nwst,wavelet", "--json")
    first, second = map(json.loads, done.stdout.splitlines())
    assert (first["method"], second["method"]) == ("nwst", "wavelet")
    assert (first["images"], first["classes"], len(first["skipped"])) == (16, 4, 2)
    assert first["signature_ms"] > 0
    assert done.stderr.count("cut.png") == done.stderr.count("stray.png") == 1


def test_eval_tables_and_plot(folder, tmp_path):
    (folder / "lone").rename(folder / "lo\x1b[2Jne")
    flags = "--refine", "--per-class", "--confusion", "--plot", tmp_path / "curves.png"
    shown = run("eval", folder, "--method", "wavelet", *flags).stdout
    assert shown.startswith("16 images in 4 classes; options: --refine")
    assert shown.count("coarse") == shown.count(r"lo\x1b[2Jne") == 2
    assert Image.open(tmp_path / "curves.png").width > 500


def test_eval_reads_as_index_does(folder):
    plain = grainseek.evaluate(folder, "wavelet")
    for file in folder.glob("*/*.png"):
        Image.fromarray(np.vstack([Image.open(file), grain(0.3, 0)])).save(file)
    shown = run("eval", folder, "--method", "wavelet", "--crop", "0,0,0,48").stdout
    assert "options: --crop 0,0,0,48" in shown
    assert f"{plain.retrieval_rate:.2f}" in shown


def test_eval_refuses_what_it_cannot_score(folder):
    with pytest.raises(grainseek.GrainseekError, match="one subfolder a class"):
        grainseek.evaluate(folder / "fine")
    with pytest.raises(grainseek.GrainseekError, match="absent"):
        grainseek.evaluate(folder / "absent")
    with pytest.raises(grainseek.GrainseekError, match="among the images"):
        run("eval", folder, "--plot", folder / "fine" / "0.png")


def test_the_vote_weighs_neighbors_by_distance(folder, index):
    sample = grain(1.3, 99)
    result, weights = grainseek.classify(index, sample, k=9), Counter()
    for hit in index.search(sample, 9):
        weights[hit.key.split("/")[-2]] += hit.distance**-2
    assert result.label == "coarse"
    shares = {name: weight / weights.total() for name, weight in weights.items()}
    assert {vote.label: vote.share for vote in result.votes} == pytest.approx(shares)
    assert sum(vote.neighbors for vote in result.votes) == 9
    assert grainseek.classify(index, folder / "lone" / "0.png").label == "lone"


def test_only_images_with_the_metadata_key_vote(index):
    (vote,) = grainseek.classify(index, grain(1.3, 99), k=2, label="grit").votes
    assert (vote.label, vote.neighbors) == ("80", 2)
    with pytest.raises(grainseek.GrainseekError, match="metadata key 'grid'"):
        grainseek.classify(index, grain(1.3, 99), label="grid")


def test_nothing_similar_gets_no_label(index):
    assert grainseek.classify(index, grain(5, 0), min_score=0.5).label is None


def test_classify_goes_on_after_a_bad_image(folder, index):
    images = folder / "absent.png", folder / "fine" / "1.png"
    done = run("classify", index.path, *images, "--json")
    assert (done.exit_code, json.loads(done.stdout)["label"]) == (1, "fine")
    assert "absent.png" in done.stderr
    assert "fine 100%" in run("classify", index.path, images[1]).stdout


def test_a_group_stays_out_of_its_own_results(folder, index):
    def group(file):
        return str(file)[-5] in "012"

    rates = []
    for file in (files := [*folder.glob("*/*.png")]):
        same = [str(f) for f in files if f == file or (group(f) and group(file))]
        if others := sum(f.parent == file.parent and str(f) not in same for f in files):
            found = [hit.key.split("/")[-2] for hit in index.search(file, others, exclude=same)]
            rates.append(100 * found.count(file.parent.name) / others)
    result = grainseek.evaluate(folder, "nwst", group=r"[012]\.(png)")
    assert result.retrieval_rate == pytest.approx(np.mean(rates))
    assert result.per_class[3].retrieval_rate is None
    for pattern, cause in ("(", "not a regular"), ("jpg", "matches no"), ("^[a-z]+", "two groups"):
        with pytest.raises(grainseek.UsageError, match=cause):
            grainseek.evaluate(folder, "wavelet", group=pattern)


def test_folds_keep_groups_whole_and_spread_each_class():
    labels, groups = np.arange(48) // 16, np.arange(48) // 2
    folds = splits.folds_of(labels, groups)
    assert (folds[::2] == folds[1::2]).all()
    assert set(Counter(zip(labels, folds, strict=True)).values()) == {4}
    assert set(splits.others_of(labels, folds)) == {12}


def test_eval_never_learns_from_its_queries(tmp_path):
    """Classes that mean nothing can only be memorized, which would score near 100."""
    for i in range(64):
        (tmp_path / "ab"[i % 2]).mkdir(exist_ok=True)
        Image.fromarray(grain(1, i)).save(tmp_path / "ab"[i % 2] / f"{i}.png")
    result = json.loads(run("eval", tmp_path, "--by-folder", "--method", "gray", "--json").stdout)
    assert result["options"]["learn"]
    assert 35 < result["before"]["retrieval_rate"] != result["retrieval_rate"] < 65
    with pytest.raises(grainseek.UsageError, match="fixed by its definition"):
        grainseek.evaluate(tmp_path, "nwst", learn=True)


def test_eval_and_classify_take_the_options_of_a_search(folder):
    plain, weighed = (grainseek.evaluate(folder, lightness=w) for w in (1, 100))
    assert weighed.options["lightness"] == 100
    assert weighed.precision != plain.precision
    file = folder / "lone" / "0.png"
    with grainseek.Index.create(folder.parent / "colors") as index:
        index.sync(folder)
    assert "lone 100%" in run("classify", index.path, file, "--color", "0").stdout
    assert grainseek.classify(index.path, file, exclude=file).label != "lone"


def test_csv_of_eval_and_of_a_classified_folder(folder, index):
    def table(*arguments):
        return [*csv.DictReader(run(*arguments, "--csv").stdout.splitlines())]

    rows = table("classify", index.path, folder / "fine", folder / "lone" / "0.png")
    assert [row["label"] for row in rows] == ["fine"] * 5 + ["lone"]
    assert all(row["query"] == row["nearest"] for row in rows)
    (row,) = table("eval", folder, "--method", "wavelet")
    assert float(row["retrieval_rate"]) == grainseek.evaluate(folder, "wavelet").retrieval_rate
    assert [row["name"] for row in table("eval", folder, "--method", "wavelet", "--per-class")] == [
        *CLASSES
    ]
    cells = table("eval", folder, "--method", "wavelet", "--confusion")
    assert sum(int(cell["images"]) for cell in cells) == 15
