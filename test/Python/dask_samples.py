"""What the tests of Dask arrays share."""

import dask
import dask.array as da
import numpy as np
from distributed import LocalCluster


def forbid_computing():
    def refuse(*_, **__):
        raise AssertionError("computed")

    return dask.config.set(scheduler=refuse)


def cut(rng, x):
    """`x` in random chunks, of which some are empty."""
    ends = (np.sort([0, *rng.integers(0, n + 1, rng.integers(5)), n]) for n in x.shape)
    return da.from_array(x, [tuple(map(int, np.diff(each))) for each in ends])


def start_cluster():
    """Two worker processes of one thread each, which listen on loopback only."""
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
