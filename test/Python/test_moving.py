"""`moving` and `pool`, alone, fused and on Dask arrays."""

import dask.array as da
import numpy as np
import pytest
import torch
from dask_samples import forbid_computing
from numpy.lib.stride_tricks import sliding_window_view

import red

INF, NAN = np.inf, np.nan


def f32(*values):
    return np.array(values, np.float32)


def draw(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("target", ["cpu", pytest.param("emulator", marks=pytest.mark.exhaustive)])
def test_known_corners(target):
    def moving(kind, x, window, **options):
        return red.moving(kind, x, window, **options, target=target)

    found = moving("std", f32(1e17, 3, 5, 9, INF, 1), 2, ddof=1)
    np.testing.assert_allclose(found, [NAN, 7.0710678e16, 1.4142135, 2.828427, NAN, NAN], 1e-6)
    assert moving("std", f32(1.1, 3.3, 3.3, 3.3, 3.3), 3)[-2:].tolist() == [0, 0]
    assert_same(moving("var", f32(INF, 2), 2, min_count=1), f32(NAN, NAN))
    assert_same(moving("mean", f32(1, NAN, 3, 5, INF, 2, 4), 2), f32(NAN, NAN, NAN, 4, INF, INF, 3))
    assert_same(moving("mean", f32(3e38, 3e38, -3e38), 2), f32(NAN, 3e38, 0))
    found = moving("prod", f32(2**100, 2**100, 2**-100, 0), 3, min_count=1)
    assert_same(found, f32(2**100, INF, 2**100, 0))
    found = red.pool("mean", f32(2, 4, 6, 8, 10), 2, 0, stride=2, ceil_mode=True, target=target)
    assert_same(found, f32(3, 7, 10))
    found = red.pool("max", [1, 2, 3], 2, 0, stride=2, padding=1, ceil_mode=True, target=target)
    assert found.tolist() == [1, 3]


CALLS = [
    ("nansum", np.float16, {"dtype": np.float32}),
    ("sum", np.int8, {}),
    ("ptp", np.uint8, {}),
    ("nanvar", np.float64, {"ddof": 1}),
    ("nanargmin", np.float32, {"tie": "last"}),
    ("all", np.int16, {}),
    (red.amax, np.bool_, {}),
]


@pytest.mark.parametrize(("kind", "dtype", "options"), CALLS)
def test_each_result_is_the_reduction_of_its_window(kind, dtype, options):
    """A centred window of 4 has two elements before its own, as in pandas."""
    x = (abs(draw(9, 6)) * 2).round().astype(dtype)
    if x.dtype.kind == "f":
        x[4, ::2] = NAN
    reduce = kind if callable(kind) else getattr(red, kind)
    expected = [reduce(x[max(i - 2, 0) : i + 2], 0, **options) for i in range(len(x))]
    found = red.moving(kind, x, 4, 0, min_count=1, center=True, **options)
    np.testing.assert_allclose(found, np.array(expected), 1e-14, strict=True)


def test_only_numbers_count_where_nans_are_ignored():
    x = f32(1, NAN, NAN, NAN, 5, 6)
    assert_same(red.moving("nansum", x, 3, min_count=2), f32(NAN, NAN, NAN, NAN, NAN, 11))
    assert_same(red.moving("nansum", x, 3, min_count=0), f32(1, 1, 1, 0, 5, 11))
    assert red.moving("nanargmax", x, 3, min_count=1).tolist() == [0, 0, 0, -1, 2, 2]


def test_a_full_window_depends_on_its_contents_alone():
    x = draw(20_000) * np.float32(10) ** np.linspace(9, -9, 20_000, dtype=np.float32)
    whole = red.moving("std", x, 37)
    assert_same(red.moving("std", x[12_345:], 37)[36:], whole[12_381:])
    columns = np.repeat(x[:2000, None], 40, 1)
    assert_same(red.moving("std", columns, 37, 0)[:, 39], whole[:2000])
    np.testing.assert_allclose(whole[36:], sliding_window_view(x.astype(float), 37).std(1), 2e-6)


def test_a_window_may_be_far_longer_than_its_axis():
    assert_same(red.moving("sum", f32(1, 2, 3), 10**12, min_count=2), f32(NAN, 3, 6))
    assert_same(red.moving("sum", f32(1, 2, 3), 10**12, min_count=1, center=True), f32(6, 6, 6))
    assert np.isnan(red.moving("sum", f32(1, 2, 3), 10**12)).all()
    assert red.moving("sum", np.ones((0, 4)), 3, 0).shape == (0, 4)


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_pools_are_those_of_pytorch(ceil_mode):
    x = torch.from_numpy(draw(2, 3, 10, 23))
    options = {"stride": (3, 2), "padding": (1, 2), "ceil_mode": ceil_mode}
    found = red.pool("max", x, (3, 4), (2, 3), dilation=(1, 2), **options)
    assert torch.equal(found, torch.nn.functional.max_pool2d(x, (3, 4), dilation=(1, 2), **options))
    found = red.pool("mean", x, (3, 4), (-2, -1), count_padding=ceil_mode, **options)
    expected = torch.nn.functional.avg_pool2d(x, (3, 4), count_include_pad=ceil_mode, **options)
    torch.testing.assert_close(found, expected)


def compose(f, g):
    """A state stands for the function from h to a h + b. This merge is not commutative."""
    return f[0] * g[0], f[1] * g[0] + g[1]


def test_a_merge_sees_each_window_in_its_order():
    digits = np.arange(12).reshape(3, 4) % 10
    _, numbers = red.pool(compose, (10, digits), 2, (0, 1), stride=(1, 2))
    assert numbers.tolist() == [[145, 2367], [4589, 6701]]
    assert_same(red.moving(np.add, f32(1, 2, 4), 2), f32(NAN, 3, 6))
    assert red.pool(np.add, [5], 1, 0, padding=1, identity=-1).tolist() == [-1, 5, -1]


def test_fused_windows_have_the_same_bits():
    def job(x, w):
        scores = (x - red.moving("mean", x * w, 12, min_count=1)) * w
        peaks = red.pool("max", scores, 3, (0, 1), stride=2)
        return scores, peaks - red.pool("mean", peaks, 9, 0)

    x, w = draw(20, 300), draw(300)
    for found, expected in zip(red.fuse(job)(x, w), job(x, w), strict=True):
        assert_same(found, expected)


def test_views_and_out():
    x, out = draw(40, 90)[::-2, 3::2].T, np.empty((44, 20), np.float64)
    assert red.moving("max", x, 5, 0, min_count=1, out=out) is out
    assert_same(out[4:], sliding_window_view(x, 5, 0).max(-1).astype(np.float64))
    series = draw(5000)
    expected = red.moving("max", series, 5, min_count=1)
    assert_same(red.moving("max", series, 5, min_count=1, out=series), expected)


def test_results_keep_the_fastest_axis_of_their_input():
    x = draw(2, 5, 9, 8)
    image = torch.from_numpy(x).contiguous(memory_format=torch.channels_last)
    found = red.pool("argmax", image, (3, 2), (3, -2), stride=2)
    assert found.is_contiguous(memory_format=torch.channels_last)
    assert_same(found.numpy(), red.pool("argmax", x, (3, 2), (3, -2), stride=2))
    table = np.asfortranarray(x[0, 0])
    found = red.moving("mean", table, 3, 0)
    assert found.flags.f_contiguous
    assert_same(found, red.moving("mean", x[0, 0], 3, 0))
    # Positions count row-major, so these axes cannot change places.
    assert_same(red.pool("argmax", table, 3, (0, 1)), red.pool("argmax", x[0, 0], 3, (0, 1)))
    with pytest.raises(ValueError, match="fits into axis 0"):
        red.pool("sum", table, 10, 0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: red.moving("mode", x, 2), ValueError, "one of the names"),
        (lambda x: red.moving("sum", x, 0), ValueError, "window from 1"),
        (lambda x: red.moving("sum", x, 2.0), TypeError, "an integer for window"),
        (lambda x: red.moving("sum", x, 2, min_count=3), ValueError, "min_count from 0 to 2"),
        (lambda x: red.moving("sum", x, 2, axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda x: red.moving("sum", x, 2, ddof=1), TypeError, "found `ddof`"),
        (lambda x: red.moving("argmax", x, 2), ValueError, "min_count=1 for a result of int64"),
        (lambda x: red.moving("sum", x[0, 0], 1), ValueError, "an array with an axis"),
        (lambda x: red.pool("sum", x, 5, 0), ValueError, "fits into axis 0"),
        (lambda x: red.pool("sum", x, (2, 2, 2), (0, 1)), ValueError, "each of the 2 axes"),
        (lambda x: red.pool("sum", x, 2, (0, -2)), ValueError, "repeated axis"),
        (lambda x: red.pool("sum", x, 2, ()), ValueError, "at least one axis"),
        (lambda x: red.pool("sum", x, 2, 0, padding=-1), ValueError, "padding from 0"),
        (lambda x: red.pool("sum", x, 2**20, 0, dilation=2**20), ValueError, "spans at most"),
        (lambda x: red.pool(np.add, x, 2, 0, padding=2), ValueError, "an `identity`"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(draw(4, 6))


DASK_CALLS = {
    "moving": lambda x: red.moving("nanstd", x, 23, 0, min_count=3, center=True),
    "pool": lambda x: red.pool("sum", x, (5, 2), (0, 1), stride=(3, 4), padding=6, ceil_mode=True),
    "merge": lambda x: red.pool(compose, (0.5, x), 3, 0, stride=7, dilation=2)[1],
}


@pytest.mark.parametrize("name", DASK_CALLS)
def test_dask_arrays_stay_lazy_and_give_the_bits_of_the_whole(name):
    x = draw(100, 9)
    x[40:60:3] = NAN
    for chunks in ((0, 1, 1, 30, 0, 3, 64, 1), (4, 5)), (7, 9), -1:
        with forbid_computing():
            lazy = DASK_CALLS[name](da.from_array(x, chunks))
        expected = DASK_CALLS[name](x)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_same(lazy.compute(), expected)


def test_a_dask_task_reads_only_the_chunks_under_its_windows():
    def make(block_id):
        assert block_id[0] in (3, 4, 5)
        return np.ones(10)

    x = da.map_blocks(make, chunks=((10,) * 9,), meta=np.empty(0))
    sums = red.moving("sum", x, 15)
    assert sums.chunks == x.chunks
    assert (sums[50:60].compute() == 15).all()
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        red.moving("sum", x[x > 0], 2)


@pytest.mark.parametrize(
    ("shape", "call"),
    [
        ((40, 3, 40_008), lambda x: red.moving("mean", x, 100)),
        ((40, 500, 264), lambda x: red.moving("mean", x, 100, axis=1)),
        ((40, 420, 464), lambda x: red.pool("max", x, 3, (1, 2), stride=2, padding=1)),
    ],
)
def test_large_results_that_bypass_the_caches_are_those_of_their_parts(shape, call):
    x = np.random.default_rng(0).random(shape, np.float32)
    x[7, 2, 50:52] = 3e38
    assert_same(call(x), np.concatenate([call(part) for part in np.split(x, 4)]))
