"""The functions on Dask arrays: lazy, right for any chunks, and the same on any workers."""

import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from dask_samples import cut, forbid_computing, start_cluster
from distributed import Client
from state_samples import (
    CALLS,
    ENGINE_CALLS,
    assert_close,
    draw,
    make_chunks,
    merge_here,
    name_call,
)
from workers import Worker

import red

with_query_planning = Worker(DASK_ARRAY__QUERY_PLANNING="True")
teardown_module = with_query_planning.stop


@pytest.mark.sampled(6)
@pytest.mark.parametrize("call", CALLS, ids=name_call)
def test_any_chunks_give_the_result_of_the_whole(call, seed):
    rng = np.random.default_rng([seed, CALLS.index(call)])
    function, (x, options) = getattr(red, call[0]), draw(rng, call, (13, 21, 3))
    for axis in (None, [0, 1, (1, 2), (1, 0)][rng.integers(4)]):
        with forbid_computing():
            lazy = function(cut(rng, x), axis, **options)
        expected = function(x, axis, **options)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_close(lazy.compute(), expected)


def test_a_mask_may_be_lazy_and_broadcast():
    x = np.arange(24.0).reshape(4, 6)
    lazy = da.from_array(x, (3, 2))
    for array, mask in ((lazy, lazy[0] > 2), (x, da.from_array(x[:, :1] > 5, 1)), (lazy, False)):
        with forbid_computing():
            found = red.sum(array, 1, where=mask)
        assert_close(found.compute(), np.sum(x, 1, where=np.asarray(mask)))
    with pytest.raises(ValueError, match="broadcasts"):
        red.sum(lazy[:1], where=x > 2)


def test_an_empty_chunk_with_a_mask():
    x, mask = (da.from_array(np.array([each]), [(0, 1)]) for each in (5.0, True))
    for array, where in ((x, mask), (x, [True]), (np.array([5.0]), mask)):
        assert red.sum(array, where=where).compute() == 5


def test_an_array_and_its_mask_may_each_have_any_chunks(seed):
    rng = np.random.default_rng(seed)
    for _ in range(8):
        x = rng.integers(0, 9, rng.choice([0, 1, 1, 2, 5], 2)).astype(np.float64)
        mask = rng.random(np.where(rng.random(2) < 0.7, x.shape, 1)[rng.integers(2) :]) < 0.7
        lazy, axis = cut(rng, x), [None, 0, 1][rng.integers(3)]
        found = red.sum(lazy, axis, where=cut(rng, mask)), red.argsort(lazy, axis)
        expected = np.sum(x, axis, where=mask), np.argsort(x, axis, stable=True)
        for own, other in zip(dask.compute(*found), expected, strict=True):
            np.testing.assert_array_equal(own, other, strict=True)


@with_query_planning
def test_query_planning():
    x = np.random.default_rng(0).integers(0, 9, (4, 6)).astype(np.float64)
    lazy = da.from_array(x - 1, ((3, 0, 1), 2)) + 1
    mask = da.from_array(x[0] > 2, 4)
    assert hasattr(lazy, "expr")
    for call in [
        lambda a, where: red.sum(a, 0, where=where) + a,
        lambda a, where: red.sum(x, where=where),
        lambda a, _: red.argmax(red.sum(a, 1, keepdims=True)),
        lambda a, _: red.topk(a, 3, None).indices,
        lambda a, _: red.argsort(a, 0),
        red.fuse(lambda a, where: red.softmax(a - a.mean(0), 1).reshape(-1)[1:] * where.sum()),
    ]:
        with forbid_computing():
            found = call(lazy, mask)
        assert isinstance(found, da.Array)
        np.testing.assert_array_equal(found.compute(), call(x, x[0] > 2), strict=True)
    with forbid_computing(), pytest.raises(TypeError, match="found a Dask array"):
        red.softmax(lazy)


def test_chunks_of_unknown_sizes():
    x = da.arange(100, chunks=7)
    chosen = x[x % 30 > 25]
    assert red.argmax(chosen).compute() == 11
    assert red.mean(chosen, where=chosen < 30).compute() == 27.5


def test_sorts():
    x = np.random.default_rng(0).integers(0, 5, (9, 20)).astype(np.float32)
    lazy = da.from_array(x, (4, 2))
    for axis in (0, 1, None):
        with forbid_computing():
            found = (*red.topk(lazy, 5, axis), red.argsort(lazy, axis, descending=True))
        expected = (*red.topk(x, 5, axis), red.argsort(x, axis, descending=True))
        for own, other in zip(dask.compute(*found), expected, strict=True):
            np.testing.assert_array_equal(own, other, strict=True)


def test_wrong_calls_raise_before_anything_is_computed():
    x = da.ones((4, 0), chunks=2)
    with forbid_computing():
        for call, error, message in [
            (lambda: red.max(x, 1), ValueError, "not empty"),
            (lambda: red.sum(x, 2), np.exceptions.AxisError, "out of bounds"),
            (lambda: red.sum(x.astype(complex)), TypeError, "complex"),
            (lambda: red.topk(x, 5, 0), ValueError, "k from 0 to 4"),
            (lambda: red.softmax(x), TypeError, "found a Dask array"),
            (lambda: red.partial("sum", x), TypeError, "found a Dask array"),
        ]:
            with pytest.raises(error, match=message):
                call()


WRAPPERS = {
    "plain": lambda x: x,
    "DataArray": xr.DataArray,
    "Variable": lambda x: xr.Variable("abc"[: x.ndim] or (), x),
    "list": lambda x: list(x) if x.ndim else x,
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_no_argument_is_loaded_whole(wrap):
    module = red.compile(
        "func.func @f(%x: tensor<?xf64>) -> tensor<?xf64> {return %x : tensor<?xf64>}"
    )
    x, plain = np.ones(4), da.ones(4, chunks=2)
    lazy, labels, number = wrap(plain), wrap(plain.astype(int)), wrap(plain.sum())
    for call in [
        lambda: module.f(lazy),
        lambda: red.reduce_grad("var", lazy, 1.0),
        lambda: red.reduce_grad("sum", x[None], lazy, 0),
        lambda: red.layer_norm(x, lazy),
        lambda: red.softmax_grad(x, lazy),
        lambda: red.cross_entropy(np.ones((4, 2)), labels),
        lambda: red.partial("sum", x, initial=number),
        lambda: red.sum(plain, initial=number),
        lambda: red.sum(plain, where=list(plain > 0)),
        lambda: red.sum(x, where=list(plain > 0)),
        lambda: red.sum([lazy, lazy]),
        lambda: red.topk([lazy], 1),
    ]:
        with forbid_computing(), pytest.raises(TypeError, match="found a Dask array"):
            call()


def test_out_is_filled_at_once():
    out = np.zeros(2)
    assert red.sum(da.ones((3, 2), np.float32, chunks=1), 0, out=out) is out
    assert out.tolist() == [3, 3]


def test_calls_that_differ_have_other_names():
    x = da.arange(6.0, chunks=2)
    lazy = [red.var(x), red.var(x, ddof=1), red.var(x + 0 * x), red.std(x), red.var(x, where=x > 0)]
    assert len({each.name for each in lazy}) == len(lazy)
    assert red.var(x).name == lazy[0].name


def test_xarray_stays_lazy():
    x = np.random.default_rng(0).normal(size=(12, 5))
    labelled = xr.DataArray(da.from_array(x, (5, 2)), dims=("time", "place"))
    with forbid_computing():
        found = labelled.reduce(red.var, "time", ddof=1)
        total = red.sum(labelled.variable, where=labelled < 9)
    assert found.dims == ("place",)
    np.testing.assert_allclose(found.values, x.var(0, ddof=1))
    np.testing.assert_allclose(total.compute(), x.sum())


def join_chunks():
    chunks = make_chunks()
    return da.from_array(np.concatenate(chunks), (tuple(map(len, chunks)), -1))


def assert_bits_of_merge(x):
    lazy = [getattr(red, kind)(x, 0, **options) for kind, options in ENGINE_CALLS.items()]
    for kind, found in zip(ENGINE_CALLS, dask.compute(*lazy), strict=True):
        assert found.tobytes() == merge_here(kind).tobytes(), kind


@pytest.mark.parametrize("scheduler", ["synchronous", "threads"])
def test_the_bits_are_those_of_merge(scheduler):
    with dask.config.set(scheduler=scheduler):
        assert_bits_of_merge(join_chunks())


@pytest.mark.exhaustive
def test_worker_processes_give_the_same_bits_even_if_one_is_killed(tmp_path):
    def die_once(chunk):
        if len(chunk) == 250 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    x = join_chunks()
    with (
        start_cluster() as cluster,
        Client(cluster) as client,
    ):
        assert_bits_of_merge(x)
        cluster.scale(3)
        client.wait_for_workers(3)
        assert_bits_of_merge(x.map_blocks(die_once, meta=x))
    assert (tmp_path / "killed").exists()
