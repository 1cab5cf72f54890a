import os
import signal
import sys

import pytest

from collection import built, contents, fill
from grainseek import GrainseekError, Index


def test_a_cluster_that_loses_a_worker_builds_what_threads_do(tmp_path):
    from distributed import Client, LocalCluster

    fill(tmp_path / "in", [f"{i}.bmp" for i in range(200)])
    (tmp_path / "in/empty.png").touch()
    expected = contents(built(tmp_path / "local", tmp_path / "in", tile=32))
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path / "dask"),
    ) as cluster:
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
