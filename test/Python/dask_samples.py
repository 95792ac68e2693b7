"""What the tests of Dask arrays share."""

import dask
import dask.array as da
import numpy as np


def forbid_computing():
    def refuse(*_, **__):
        raise AssertionError("computed")

    return dask.config.set(scheduler=refuse)


def cut(rng, x):
    """`x` in random chunks, of which some are empty."""
    ends = (np.sort([0, *rng.integers(0, n + 1, rng.integers(5)), n]) for n in x.shape)
    return da.from_array(x, [tuple(map(int, np.diff(each))) for each in ends])
