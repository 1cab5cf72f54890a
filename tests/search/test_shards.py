import json
import os
import signal
from dataclasses import replace

import pytest

from grainseek import Index, Shards
from grainseek.errors import MissingKeyError, ShardError, UsageError
from samples import SAMPLE, TEXTURES, crop_signatures, grainseek_command
from tools.loopback import dask_cluster

KINDS = "brick", "grass", "gravel"


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """Three shards, an empty one, and last, one index of it all."""
    folder, rows = tmp_path_factory.mktemp("shards"), crop_signatures(240)
    *shards, _, whole = (Index.create(folder / name, "nwst") for name in (*KINDS, "none", "all"))
    for number, (shard, kind) in enumerate(zip(shards, KINDS, strict=True)):
        own = range(number, 200, 3)
        for index in (shard, whole):
            index.sync(TEXTURES / kind)
            index.add_signatures(map(str, own), rows[own], [{"lot": n % 7} for n in own])
    return [folder / name for name in (*KINDS, "none", "all")]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask")) as running:
        yield running


def unscored(hits):
    assert hits
    return [replace(hit, score=0, distance=pytest.approx(hit.distance, 1e-4)) for hit in hits]


def assert_as_one(shards, whole):
    for options in (
        {"k": 500},
        {"refine": True},
        {"any_rotation": True},
        {"where": "lot<3", "exclude": ["0", "1"]},
        {"group_by": "lot", "k": 20},
        {"under": os.path.relpath(TEXTURES / "brick")},
        {"unlike": [TEXTURES / "grass/grass-1.png"], "k": 100},
    ):
        found = [replace(hit, score=0) for hit in shards.search(SAMPLE, **options)]
        assert found == unscored(whole.search(SAMPLE, **options)), options
    examples, queries = {"like": ["1"], "unlike": ["2"]}, crop_signatures(240)[200:]
    found = [shards.search_key("0", **examples), *shards.search_signatures(queries)]
    expected = [whole.search_key("0", **examples), *whole.search_signatures(queries)]
    assert [[hit.key for hit in hits] for hits in found] == [[h.key for h in e] for e in expected]
    assert len(shards) == len(whole)


def test_shards_answer_as_one_index_does(paths):
    with Shards(paths[:-1]) as shards, Index.open(paths[-1]) as whole:
        assert_as_one(shards, whole)
        ours, theirs = ([hit.score for hit in one.search(SAMPLE, 99)] for one in (shards, whole))
        assert ours == sorted(ours, reverse=True) == pytest.approx(theirs, abs=0.08)
        assert len(shards.search(SAMPLE, 99, min_score=ours[20])) == 21
        with pytest.raises(MissingKeyError, match="'nowhere'"):
            shards.search_key("0", like=["nowhere"])
    assert [hit.key for hit in Shards(paths).search(SAMPLE)] == [
        hit.key for hit in Index.open(paths[-1]).search(SAMPLE)
    ], "an image that is in two shards appears once"


def test_places_are_shown_only_if_one_image_qualifies_in_all(tmp_path):
    a, b = (Index.create(tmp_path / name, "nwst", tile=64) for name in "ab")
    a.add("a", SAMPLE)
    shards = Shards([a, b])
    assert [hit.box for hit in shards.search(SAMPLE)] == [hit.box for hit in a.search(SAMPLE)]
    assert len(shards.search(SAMPLE)) > 1
    b.add("b", TEXTURES / "brick/brick-1.png")
    assert [hit.key for hit in shards.search(SAMPLE)] == ["a", "b"]


def test_shards_must_agree_and_be_there(paths, tmp_path):
    with pytest.raises(UsageError, match="in its method"):
        Shards([paths[0], Index.create(tmp_path / "wst", "wst")])
    with pytest.raises(UsageError, match="list of one or more"):
        Shards(paths[0])
    done = grainseek_command("search", paths[0], SAMPLE, "--also", tmp_path / "gone.idx")
    assert (done.returncode, done.stdout, "gone.idx" in done.stderr) == (1, "", True)


def test_dask_workers_hold_the_shards(paths, cluster, tmp_path):
    address, whole = cluster.scheduler_address, Index.open(paths[-1])
    with Shards(paths[:-1], scheduler=address) as shards:
        assert_as_one(shards, whole)
        with pytest.raises(UsageError, match="KEY=VALUE"):
            shards.search(SAMPLE, where="lot")
    with pytest.raises(ShardError, match="none of 2 workers"):
        Shards([paths[0], tmp_path], scheduler=address)
    also = "--also", paths[1], "--also", paths[2], "--scheduler", address
    done = grainseek_command("search", paths[0], SAMPLE, "--json", *also)
    keys = [json.loads(line)["key"] for line in done.stdout.splitlines()]
    assert keys == [hit.key for hit in whole.search(SAMPLE)], done.stderr


def test_a_silent_or_dead_worker_fails_the_search(paths, cluster):
    from distributed import Client

    with Client(cluster, set_as_default=False) as client:
        shards = Shards(paths[:2], scheduler=client)
        expected, victim = shards.search(SAMPLE, 200), min(client.run(os.getpid).values())
        os.kill(victim, signal.SIGSTOP)
        shards.source._timeout = 0.3  # only now, since a worker may have had to compile
        try:
            with pytest.raises(ShardError, match="no answer"):
                shards.search(SAMPLE, 200)
        finally:
            os.kill(victim, signal.SIGCONT)
        shards.source._timeout = 60
        assert shards.search(SAMPLE, 200) == expected
        os.kill(victim, signal.SIGKILL)
        with pytest.raises(ShardError):
            shards.search(SAMPLE, 200)
        assert shards.search(SAMPLE, 200) == expected, "a worker that can read it takes over"
