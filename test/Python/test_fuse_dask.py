"""A fused function takes Dask arrays with any chunks, and gives lazy results."""

import pickle

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from dask_samples import cut, forbid_computing

import red

SHAPE = 6, 7, 4
ROWS, WEIGHTS = np.array([[5, 0], [1, 1], [-1, 2]]), np.arange(1.0, 8)
LABELS = np.array([2, 0, 1, 0, -1, 2])


def add_and_multiply(a, b):
    return a[0] + b[0], a[1] * b[1]


# Each takes two arrays of SHAPE.
FUNCTIONS = {
    "elementwise": lambda x, y: np.where(x > y, np.exp(x) * 2, y + WEIGHTS[:, None]),
    "standardize": lambda x, y: (x - x.mean(0)) / x.std((1, 2), keepdims=True),
    "all axes": lambda x, y: ((x - y) ** 2).sum() / x.size,
    "pairs": lambda x, y: ((x[:, None] - y) ** 2).sum((2, 3)).argmin(1),
    "transposes": lambda x, y: x[:, :6, 0] - np.moveaxis(y, 0, 2)[1:, 1],
    "reshapes": lambda x, y: x.reshape(len(x), -1).max(1) + y.reshape(3, 2, 7, 4).sum((0, 1))[0, 0],
    "mask": lambda x, y: red.max(x, 1, where=y[0] > 0, initial=0.5),
    "average": lambda x, y: np.average(x, 1, WEIGHTS),
    "matmuls": lambda x, y: (x @ y.mT, x[0, 0] @ y[0].T, x @ y[0, 0], red.matmul(x[0], y.mT)),
    "einsum": lambda x, y: np.einsum("ijk,ljk->li", x, y),
    "gather": lambda x, y: (x[ROWS], y[:, x.argmax(1)[0]]),
    "scans": lambda x, y: (x.cumsum(1) - y, np.cumsum(x)),
    "recurrence": lambda x, y: red.linear_recurrence(x, y, 1, initial=x[:, 0]),
    "merges": lambda x, y: (
        *red.reduce_with(add_and_multiply, (x, y[0]), (0, 1), 1),
        red.scan_with(add_and_multiply, (x[0], y), 2)[1] + x,
    ),
    "windows": lambda x, y: (
        x - red.moving("mean", x, 3, 0, min_count=1),
        red.pool("max", y, 2, (1, 2)),
    ),
    "groups": lambda x, y: x - red.grouped("mean", x[:, 0], LABELS, size=3)[LABELS][:, None],
    "segments": lambda x, y: red.segmented("sum", x * y, np.array([0, 2, 7]), 1),
    "quantiles": lambda x, y: (np.quantile(x, [0.1, 0.9], 1), y - np.median(y, 0, keepdims=True)),
    "sorts": lambda x, y: (np.sort(x, 1) + y, red.topk(y, 4, 1).values[:, :, 0] + x[:, 0]),
    "layers": lambda x, y: red.softmax(x, 1) + red.layer_norm(y, WEIGHTS, x[0], axis=1),
    "loss": lambda x, y: red.cross_entropy(x, y.argmax(1), axis=1),
    "gradient": lambda x, y: red.reduce_grad("var", x, y[:, 0], 1),
}


def assert_close(found, expected):
    pairs = zip(found, expected, strict=True) if type(expected) is tuple else [(found, expected)]
    for lazy, array in pairs:
        assert (lazy.shape, lazy.dtype) == (array.shape, array.dtype)
        np.testing.assert_allclose(lazy.compute(), array, 1e-9, 1e-12, strict=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_chunks_give_the_results_of_the_whole(name, seed):
    rng, function = np.random.default_rng([seed, len(name)]), FUNCTIONS[name]
    x, y = rng.standard_normal((2, *SHAPE))
    fused, expected = red.fuse(function), function(x, y)
    for axis in rng.permutation(4)[:2]:
        along_one = tuple(3 if each == axis else -1 for each in range(3))
        lazy = [cut(rng, each) if axis == 3 else da.from_array(each, along_one) for each in (x, y)]
        with forbid_computing():
            found = fused(*lazy)
        assert_close(found, expected)


def test_a_chunk_is_one_task_if_no_reduction_crosses_chunks():
    x = da.from_array(np.arange(24.0).reshape(6, 4), (2, 4))
    found = red.fuse(lambda a: red.softmax(a - a.mean(1, keepdims=True), 1).max(1))(x)
    assert found.chunks == ((2, 2, 2),)
    assert len(found.__dask_graph__()) == len(x.__dask_graph__()) + 3


def test_a_result_that_needs_no_dask_array_is_computed_at_once():
    lazy, eager = red.fuse(lambda a, w: (a * w, w.sum()))(da.ones(7, chunks=2), WEIGHTS)
    assert type(eager) is np.float64 and eager == 28
    assert_close(lazy, WEIGHTS)


def test_repeated_calls_take_new_numbers_and_arrays():
    scale = red.fuse(lambda a, by: (a * by).sum(0))
    for length, by in [(4, 2.0), (6, 2.0), (6, 3.0)]:
        assert scale(da.ones(length, chunks=2), by).compute() == length * by


def test_arrays_in_memory_are_read_at_the_call():
    weights = WEIGHTS.copy()
    lazy = red.fuse(lambda a, w: a * w)(da.ones(7, chunks=2), weights)
    weights[:] = 0
    assert_close(lazy, WEIGHTS)


def test_an_update_binds_the_name_anew_as_in_dask():
    def update(a):
        before = a = a + 1
        a += 1
        return before, a

    x = da.ones(4, chunks=2)
    assert_close(red.fuse(update)(x), tuple(dask.compute(*update(x))))


def test_the_tasks_can_be_sent_to_workers():
    x = np.arange(168.0).reshape(SHAPE).astype(">f8")
    lazy = red.fuse(FUNCTIONS["layers"])(*[da.from_array(x, (2, -1, -1))] * 2)
    assert_close(pickle.loads(cloudpickle.dumps(lazy)), FUNCTIONS["layers"](x, x))


def test_a_wrong_index_is_found_when_it_is_computed():
    lazy = red.fuse(lambda table, rows: table[rows])(WEIGHTS, da.arange(8, chunks=2))
    with pytest.raises(IndexError, match="found 7"):
        lazy.compute()


def test_a_labelled_array_runs_unfused_as_in_memory():
    lazy = red.fuse(lambda a: (a + 1).sum("x"))(xr.DataArray(da.ones(4, chunks=2), dims="x"))
    assert lazy.chunks is not None and lazy == 8


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda a: red.softmax(a, 0), r"use `rechunk\(\{0: -1\}\)` first"),
        (lambda a: red.grouped("sum", a[:50], a[:50].argmax(1)), "pass the `size` of groups"),
        (lambda a: a.reshape(4, -1), "first join the axes"),
    ],
)
def test_a_refusal_says_what_to_write(function, message):
    x = da.ones((1002, 2), chunks=10)
    with (
        dask.config.set({"array.chunk-size": "1kiB"}),
        forbid_computing(),
        pytest.raises(TypeError, match=message),
    ):
        red.fuse(function)(x)


def test_unknown_extents_and_explain_are_refused():
    x, double = da.arange(4, chunks=2), red.fuse(lambda a: a * 2)
    with pytest.raises(TypeError, match="compute_chunk_sizes"):
        double(x[x > 0])
    with pytest.raises(TypeError, match="for `explain`, found a Dask array"):
        double.explain(x)


def test_a_merge_cannot_read_a_lazy_number():
    number = da.ones(())
    with forbid_computing(), pytest.raises(TypeError, match="an array from outside the merge"):
        red.reduce_with(lambda a, b: a + b * number, WEIGHTS, 0)
