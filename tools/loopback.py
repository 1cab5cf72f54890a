"""A real Dask cluster on this machine, for benchmarks and tests."""


def dask_cluster(scratch):
    """Two worker processes. These options keep every port on loopback."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(scratch),
    )
