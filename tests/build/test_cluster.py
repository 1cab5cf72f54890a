import os
import signal
import sys

import pytest

from collection import built, contents, fill
from grainseek import GrainseekError, Index
from tools.loopback import dask_cluster


def test_a_cluster_that_loses_a_worker_builds_what_threads_do(tmp_path):
    from distributed import Client

    fill(tmp_path / "in", [f"{i}.bmp" for i in range(200)])
    (tmp_path / "in/empty.png").touch()
    expected = contents(built(tmp_path / "local", tmp_path / "in", tile=32))
    with dask_cluster(tmp_path / "dask") as cluster:
        with Client(cluster) as client:
            victims = list(client.run(os.getpid).values())[:1]

        def kill(task, done, total):
            if task == "Indexing" and done > 20 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        index = Index.create(tmp_path / "remote", "nwst", tile=32)
        report = index.sync(tmp_path / "in", scheduler=cluster.scheduler_address, progress=kill)
    assert not victims and list(report.skipped.values()) == ["empty file"]
    assert list(contents(index).items()) == list(expected.items())


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    fill(tmp_path / "in", ["a.bmp"])
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(GrainseekError, match=r'pip install "\.\[cluster\]"'):
        Index.create(tmp_path / "idx", "nwst").sync(tmp_path / "in", scheduler="127.0.0.1:1")
