"""Medians, quantiles and sorts: alone, fused, moving and on Dask arrays."""

import dask.array as da
import ml_dtypes
import numpy as np
import processes
import pytest
import torch
from dask_samples import forbid_computing
from numpy.lib.stride_tricks import sliding_window_view

import red
from red._quantile_writers import METHODS

INF, NAN = np.inf, np.nan
TARGETS = ["cpu", pytest.param("emulator", marks=pytest.mark.exhaustive)]
pytestmark = pytest.mark.filterwarnings("ignore:All-NaN slice")


def f32(*values):
    return np.array(values, np.float32)


def draw(*shape, dtype=np.float32, gaps=0.0):
    rng = np.random.default_rng(shape)
    x = rng.standard_normal(shape).astype(dtype)
    return np.where(rng.random(shape) < gaps, NAN, x) if gaps else x


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("target", TARGETS)
def test_infinities_and_the_ends_of_the_range(target):
    largest, least = np.finfo(np.float32).max, np.finfo(np.float32).smallest_subnormal
    pairs = f32(
        [1, INF], [-INF, 1], [INF, INF], [-largest, largest], [largest, largest], [least] * 2
    )
    assert_same(red.median(pairs, 1, target=target), f32(INF, -INF, INF, 0, largest, least))
    quartiles = red.quantile(pairs, f32(0, 0.25, 0.5, 0.75, 1), 1, target=target).T
    assert_same(quartiles[0], f32(1, INF, INF, INF, INF))
    assert_same(quartiles[1], f32(-INF, -INF, -INF, -INF, 1))
    np.testing.assert_allclose(quartiles[3], f32(-1, -0.5, 0, 0.5, 1) * largest, 1e-6)
    assert_same(quartiles[[2, 4, 5]], pairs[[2, 4, 5], :1].repeat(5, 1))
    assert red.median(f32(INF, 8, 2), target=target) == 8
    assert np.isnan(red.median(f32(-INF, INF), target=target))


def test_a_slice_too_long_for_the_ranks_of_a_float32():
    x = np.arange(2**24 + 3, dtype=np.int32)
    assert red.quantile(x, [0.5, 0.75]).tolist() == [8388609, 12582913.5]


@pytest.mark.exhaustive
def test_a_slice_too_long_for_32_bits():
    x = np.broadcast_to(np.arange(251, dtype=np.uint8), (2**32 // 250, 251))
    assert red.quantile(x, [0.5, 1], method="lower").tolist() == [125, 250]


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", [np.float64, np.int16])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_has_the_bits_of_numpy(method, dtype):
    """Each row has another number of elements, and many of the quantiles lie just on one."""
    x, q = (100 * draw(12, 12, dtype=np.float64)).astype(dtype), np.arange(121) / 120
    if dtype == np.float64:
        x[np.triu_indices(12, 1)] = NAN
    found, expected = (each.nanquantile(x, q, 1, method=method) for each in (red, np))
    # The mean of two is rounded once, and NumPy's midpoint twice.
    np.testing.assert_allclose(found, expected, 1e-14 * (method == "midpoint"), strict=True)


def test_a_median_has_the_bits_of_numpy():
    x = draw(50, 6, 10)
    for axis in (None, 1, (2, 0)):
        assert_same(red.median(x, axis, keepdims=True), np.median(x, axis, keepdims=True))
    assert_same(red.quantile(x, 0.3, 1), np.quantile(x, 0.3, 1))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, "f2", "u8", "?"])
def test_other_types(dtype):
    x = np.array([[3, 0, 2, 1], [1, 1, 0, 4]]).astype(dtype)
    result = np.float64 if np.dtype(dtype).kind in "ub" else dtype
    assert_same(red.median(x, 1), np.median(x.astype(np.float64), 1).astype(result))
    assert_same(red.sort(x, descending=True), np.sort(x.astype(np.float64))[:, ::-1].astype(dtype))


def test_empty_slices():
    assert_same(red.median(np.zeros((0, 3), np.float32), 0), f32(NAN, NAN, NAN))
    assert red.quantile(draw(3, 4), [], 1).shape == (0, 3)
    with pytest.raises(ValueError, match="not empty for a quantile of int64"):
        red.quantile(np.zeros(0, int), 0.5, method="lower")


def test_the_result_is_in_the_library_of_the_input():
    x = torch.from_numpy(draw(9, 5))
    found = red.quantile(x, torch.tensor([[0.25], [0.5]]), 0)
    torch.testing.assert_close(found[:, 0], x.quantile(torch.tensor([0.25, 0.5]), 0))
    assert torch.equal(red.sort(x, None), x.flatten().sort().values)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "q from 0 to 1, found 1.5", lambda x: red.quantile(x, [0.5, 1.5])),
        (ValueError, "q from 0 to 100, found nan", lambda x: red.nanpercentile(x, NAN)),
        (ValueError, "for method, found 'cubic'", lambda x: red.quantile(x, 0.5, method="cubic")),
        (ValueError, "inverted_cdf with weights", lambda x: red.quantile(x, 0.5, weights=x)),
        (ValueError, r"the shape \(\) for `out`", lambda x: red.median(x, out=np.empty(2))),
        (ValueError, r"the shape \(3,\) for `out`", lambda x: red.median(x, 1, np.empty(1))),
        (ValueError, "no `order`", lambda x: red.sort(x, order="name")),
        (TypeError, "the option `q`", lambda x: red.moving("quantile", x, 2)),
        (TypeError, "options of median for a window", lambda x: red.moving("median", x, 2, q=1)),
        (ValueError, "one number as the q", lambda x: red.moving("quantile", x, 2, q=[0.5])),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(draw(3, 4))


def test_a_new_q_or_k_compiles_nothing(tmp_path):
    script = """
        x = np.random.default_rng(0).random((5, 300))
        for q in ([0.1, 0.9], [0.2, 0.3], [0.5], np.linspace(0, 1, 40), 0.7, 0.1):
            assert (red.quantile(x, q, 1) == np.quantile(x, q, 1)).all()
        for k in (3, 1, 2, 9, 50, 300):
            assert (red.topk(x, k).values == np.sort(x)[:, : -k - 1 : -1]).all()
        """
    processes.run(script, tmp_path)
    # A list of quantiles, a single one, and the top.
    assert len(list(tmp_path.glob("*.kernel"))) == 3


@pytest.mark.parametrize("target", TARGETS)
def test_wrong_ranks_and_quantiles_in_mlir(target):
    module = red.compile(
        """
        func.func @ranks(%x: tensor<?xi32>, %r: tensor<?xi8>) -> tensor<?xi32> {
          %y = red.select %x, %r : tensor<?xi32>, tensor<?xi8> -> tensor<?xi32>
          return %y : tensor<?xi32>
        }
        func.func @lower(%x: tensor<?xi32>, %q: tensor<f32>) -> tensor<i32> {
          %y = red.quantile %x, %q method = lower : tensor<?xi32>, tensor<f32> -> tensor<i32>
          return %y : tensor<i32>
        }""",
        target=target,
    )
    x = np.int32([5, 1, 9])
    assert module.ranks(x, np.int8([-3, 2, -2])).tolist() == [1, 9, 5]
    assert module.lower(x, np.array(0.5, np.float32)) == 5
    calls = [(module.ranks, x, np.int8([0, rank])) for rank in (3, -4)]
    calls += [(module.lower, x, np.array(q, np.float32)) for q in (-0.1, 1.1, NAN)]
    for function, *arguments in [*calls, (module.lower, x[:0], np.array(0, np.float32))]:
        with pytest.raises(ValueError, match="a rank lies outside its slice"):
            function(*arguments)


def test_weights():
    x, q = draw(4, 5, 6, gaps=0.2), [0, 0.3, 0.5, 1]
    weights = np.random.default_rng(0).integers(0, 4, (6, 4))
    whole = np.broadcast_to(weights.T[:, None], x.shape)
    options = {"axis": (2, 0), "method": "inverted_cdf", "keepdims": True}
    expected = np.nanquantile(x, q, weights=whole, **options)
    assert_same(red.nanquantile(x, q, weights=weights, **options), expected)
    lazy = red.nanquantile(da.from_array(x, 2), q, weights=da.from_array(weights, 3), **options)
    assert_same(lazy.compute(), expected)
    for wrong in (weights - 1, weights * 0, weights + INF):
        with pytest.raises(ValueError, match="weights that are not negative"):
            red.nanquantile(x, q, weights=wrong, **options)
    with pytest.raises(ValueError, match=r"along the axes \(2, 0\); found \(4, 6\)"):
        red.nanquantile(x, q, weights=weights.T, **options)


FUSED = {
    "deviation": lambda xp, x, _: xp.median(abs(x - xp.median(x, 0)), 0) * 2,
    "scaled": lambda xp, x, _: x / xp.nanpercentile(x * x, 90, 1, keepdims=True),
    "q as an array": lambda xp, x, q: xp.percentile(-x, q * 100, (0, 1)),
    "gaps in order": lambda xp, x, _: xp.sort(x + 1, 0) - x,
    "with weights": lambda xp, x, q: xp.quantile(x, q, 1, method="inverted_cdf", weights=x * x),
}


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", FUSED)
def test_fused(name):
    x, q, function = draw(21, 30), np.array([0.25, 0.75]), FUSED[name]
    assert_same(red.fuse(lambda x, q: function(red, x, q))(x, q), function(np, x, q))


def test_a_fused_function_sees_each_q():
    x = draw(100, dtype=np.float64)
    quantile = red.fuse(lambda x, q: red.quantile(x, q))
    for q in (0.1, 0.8, np.array([0.3])):
        assert_same(quantile(x, q), np.quantile(x, q))
    for q in (1.5, np.array([1.5])):
        with pytest.raises(ValueError, match="from 0 to 1"):
            quantile(x, q)


def test_the_bands_of_a_product_do_not_cut_a_sort_along_its_places():
    x, a, b = draw(3000, 2000), draw(3000, 30), draw(30, 2000)
    found = red.fuse(lambda x, a, b: red.topk(red.sort(x, 0) + a @ b, 1).values)(x, a, b)
    np.testing.assert_allclose(found[:, 0], (np.sort(x, 0) + a @ b).max(1), 1e-5, 1e-5)


def list_windows(x, window, after=0):
    padded = np.pad(x, [(window - 1 - after, after), (0, 0)], constant_values=NAN)
    return sliding_window_view(padded, window, 0)


@pytest.mark.parametrize("window", [4, 801])
def test_moving(window):
    x = draw(1900, 3, gaps=0.0005)
    assert_same(red.moving("median", x, window, 0), np.median(list_windows(x, window), -1))
    centred = list_windows(x, window, (window - 1) // 2)
    expected = np.nanquantile(centred, 0.3, -1)
    expected[(centred == centred).sum(-1) < 3] = NAN
    for each in (x, da.from_array(x, (700, 2))):
        found = red.moving(red.nanquantile, each, window, 0, min_count=3, center=True, q=0.3)
        assert_same(np.asarray(found), expected)


def test_a_median_filter_of_bytes():
    image = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
    expected = np.median(sliding_window_view(image, (3, 3)), (2, 3))
    assert_same(red.pool("median", image, 3, (0, 1)), expected)


@pytest.mark.parametrize("axis", [None, 0, (2, 0)])
def test_dask(axis):
    x = draw(11, 6, 7, gaps=0.1)
    lazy = da.from_array(x, ((3, 0, 8), 2, 4))
    calls = [
        lambda x: red.nanmedian(x, axis, keepdims=True),
        lambda x: red.nanquantile(x, [[0.1], [0.9]], axis),
        lambda x: red.sort(x, axis if axis != (2, 0) else 2),
    ]
    for call in calls:
        with forbid_computing():
            found = call(lazy)
        expected = call(x)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_same(found.compute(), expected)


def test_dask_with_unknown_extents_and_with_out():
    x = draw(100)
    lazy, out = da.from_array(x, 30), np.empty((), np.float32)
    assert red.median(lazy[lazy > 0], out=out) is out
    assert out == np.median(x[x > 0])
