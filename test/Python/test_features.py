"""Quantized input, gradients and sorting."""

import jax
import ml_dtypes
import numpy as np
import pytest
import torch

import red
from gradient_cases import KINDS
from sort_cases import stable_order

TARGETS = ["cpu", "emulator"]
RNG = np.random.default_rng(0)


@pytest.mark.parametrize("target", TARGETS)
def test_quantized_results(target):
    q = np.int8([[-2, -1], [100, 127]])
    given = {"axis": 1, "scale": 0.5, "zero_point": -100, "target": target}
    for found, expected in [
        (red.mean(q, **given), np.int8([-1, 114])),
        (red.sum(q, **given), np.int8([97, 127])),
        (red.sum(q, **given, dtype=np.float32), np.float32([98.5, 213.5])),
        (red.max(q, **given), np.int8([-1, 127])),
        (red.min(q, **given, dtype=np.uint8, out_scale=2, out_zero_point=1), np.uint8([26, 51])),
    ]:
        np.testing.assert_array_equal(found, expected, strict=True)


def test_scales_share_a_kernel_but_not_a_result(tmp_path, monkeypatch):
    monkeypatch.setenv("RED_CACHE_DIR", str(tmp_path))
    q = np.uint16([1, 2, 6])
    for _ in range(2):
        for scale in (0.25, 0.5, 3):
            assert red.mean(q, scale=scale, zero_point=1, dtype=np.float64) == 2 * scale
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "per-axis", {"scale": [0.5, 0.25]}),
        (ValueError, "per-axis", {"scale": 1, "zero_point": np.int8([1, 2])}),
        (ValueError, "positive", {"scale": 0}),
        (ValueError, "positive", {"scale": 1, "out_scale": np.nan}),
        (ValueError, "that int8 holds", {"scale": 1, "zero_point": 128}),
        (ValueError, "no `out_scale`", {"scale": 1, "out_scale": 1, "dtype": float}),
        (ValueError, "neither `where`", {"scale": 1, "initial": 1}),
        (TypeError, "expected `scale`", {"zero_point": 1}),
        (TypeError, "up to 32 bits", {"scale": 1, "dtype": np.int64}),
    ],
)
def test_quantized_mistakes(error, message, options):
    with pytest.raises(error, match=message):
        red.sum(np.int8([1, 2]), **options)


def in_torch(kind, x, axis):
    special = {
        "min": lambda: x.amin(axis),
        "max": lambda: x.amax(axis),
        "sum_sq": lambda: (x * x).sum(axis),
        "l1": lambda: torch.linalg.vector_norm(x, 1, axis),
        "l2": lambda: torch.linalg.vector_norm(x, 2, axis),
        "log_sum": lambda: x.sum(axis).log(),
    }
    return special.get(kind, lambda: getattr(x, kind)(axis))()


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_agree_with_pytorch_and_finite_differences(kind):
    options = {"ddof": 1} if kind in ("var", "std") else {}
    dy = RNG.normal(size=6)
    # Ties, one zero, two zeros, only zeros, and equal values.
    tied = np.float64(
        [[1, 3, 3, 1], [2, 0, -1, 4], [0, 5, 0, 2], [0, 0, 0, 0], [2, 2, 2, 2], [1, 2, 3, 4]]
    )
    x = torch.tensor(tied, requires_grad=True)
    in_torch(kind, x, 1).backward(torch.tensor(dy))
    np.testing.assert_allclose(red.reduce_grad(kind, tied, dy, 1, **options), x.grad, 1e-12, 1e-15)

    smooth, step = RNG.uniform(0.5, 2, (6, 4)), 1e-6
    sides = [
        [getattr(red, kind)(smooth + sign * step * unit, 1, **options) for unit in np.eye(4)]
        for sign in (1, -1)
    ]
    slopes = np.subtract(*sides).T / (2 * step)
    found = red.reduce_grad(kind, smooth, dy, 1, **options)
    np.testing.assert_allclose(found, slopes * dy[:, None], 1e-6, 1e-8)


@pytest.mark.parametrize("target", TARGETS)
def test_gradient_options(target):
    x = torch.tensor([[1, np.nan, 3], [4, 5, 6]]).T
    found = red.reduce_grad("nanmean", x, [[2, 3]], 0, keepdims=True, target=target)
    assert found.T.tolist() == [[1, 0, 1], [1, 1, 1]]
    out = np.zeros(3, np.float16)
    assert red.reduce_grad("sum", np.ones(3, np.float16), 2, out=out, target=target) is out
    assert out.tolist() == [2, 2, 2]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((8500, 1001), np.float32),
        ((171_301, 49), np.float32),
        ((16_500, 511), np.float32),
        ((510_001, 33), np.float16),
    ],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_gradient_too_large_for_the_caches_fills_just_its_array(shape, dtype, axis):
    memory = np.full(shape[0] * shape[1] + 64, -1, dtype)
    out, dy = memory[3:-61].reshape(shape), RNG.random(shape[1 - axis]).astype(dtype)
    red.reduce_grad("sum", np.empty(shape, dtype), dy, axis, out=out)
    assert (out == np.expand_dims(dy, axis)).all()
    assert (memory == -1).sum() == 64


def test_gradient_mistakes():
    x = np.ones((2, 3))
    for error, message, call in [
        (ValueError, "found 'any'", lambda: red.reduce_grad("any", x, 1)),
        (TypeError, "floats for x", lambda: red.reduce_grad("sum", [1, 2], 1)),
        (ValueError, r"shape \(2,\) for dy", lambda: red.reduce_grad("sum", x, x[0], 1)),
        (ValueError, "only for var", lambda: red.reduce_grad("sum", x, 1, ddof=1)),
        (ValueError, "for `out`", lambda: red.reduce_grad("sum", x, 1, out=x.T)),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.sampled
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.uint32, ml_dtypes.bfloat16, bool])
def test_sorting(dtype, target):
    x = RNG.integers(-3, 4, (70, 9)).astype(dtype)
    np.testing.assert_array_equal(
        red.argsort(x.T, target=target), stable_order(x.T, -1, False), strict=True
    )
    order = stable_order(x, 0, True)
    values, positions = red.topk(x, 3, 0, target=target)
    np.testing.assert_array_equal(positions, order[:3], strict=True)
    np.testing.assert_array_equal(values, np.take_along_axis(x, order[:3], 0), strict=True)


@pytest.mark.parametrize("step", [1, -1])
def test_a_long_slice_that_is_sorted_or_nearly(step):
    ascending = np.arange(70_001, dtype=np.float32)
    variants = [ascending, ascending // 2]
    for place in (1, 16, 35_000, 35_001, 70_000):
        swapped, tied = ascending.copy(), ascending.copy()
        swapped[[place - 1, place]] = place, place - 1
        tied[place] = place - 1
        variants += [swapped, tied]
    for x in (each[::step] for each in variants):
        np.testing.assert_array_equal(red.argsort(x), stable_order(x, 0, False))
        values, positions = red.topk(x, 40_000)
        np.testing.assert_array_equal(positions, stable_order(x, 0, True)[:40_000])
        np.testing.assert_array_equal(values, x[positions])


def test_each_small_k():
    """A kernel rounds k up to a number of places, which may exceed the elements of a slice."""
    x = RNG.integers(-3, 4, (6, 13)).astype(np.int16)
    x[:, 4] = np.iinfo(np.int16).min
    for length in (6, 13):
        order = stable_order(x[:, :length], 1, True)
        for k in range(length + 1):
            np.testing.assert_array_equal(red.topk(x[:, :length], k).indices, order[:, :k])


def test_sorting_options_and_libraries():
    x = np.float32([[2, 5], [2, 5]])
    assert red.argsort(x, None, descending=True).tolist() == [1, 3, 0, 2]
    assert red.topk(torch.from_numpy(x), 1, largest=False)[0].equal(torch.tensor([[2.0], [2.0]]))
    assert isinstance(red.argsort(jax.numpy.asarray(x)), jax.Array)
    assert red.topk(x, 0)[1].shape == (2, 0)
    assert red.argsort(x[:0]).shape == (0, 2)
    for k in (-1, 3):
        with pytest.raises(ValueError, match="k from 0 to 2"):
            red.topk(x, k)
    with pytest.raises(np.exceptions.AxisError):
        red.argsort(x, 2)


def test_a_module_reports_what_only_a_run_shows():
    module = red.compile("""
    func.func @top(%x: tensor<?xf32>) -> tensor<3xi64> {
      %v, %p = red.topk max %x k = 3 : tensor<?xf32> -> tensor<3xf32>, tensor<3xi64>
      return %p : tensor<3xi64>
    }
    func.func @any_top(%x: tensor<?xf32>, %k: i64) -> tensor<?xi64> {
      %n = arith.index_cast %k : i64 to index
      %v, %p = red.dynamic_topk max %x, %n : tensor<?xf32>, index -> tensor<?xf32>, tensor<?xi64>
      return %p : tensor<?xi64>
    }
    func.func @spread(%x: tensor<?x2xf32>, %dy: tensor<?xf32>) -> tensor<?x2xf32> {
      %g = red.reduce_grad sum %x, %dy axis = 1 : tensor<?x2xf32>, tensor<?xf32> -> tensor<?x2xf32>
      return %g : tensor<?x2xf32>
    }""")
    with pytest.raises(ValueError, match="k exceeds the extent"):
        module.top(np.float32([1, 2]))
    assert module.any_top(np.float32([1, 5, 3]), 2).tolist() == [1, 2]
    for k in (-1, 4, 2**60):
        with pytest.raises(ValueError, match=f"a k from 0 to the extent .* found {k} and 3"):
            module.any_top(np.float32([1, 5, 3]), k)
    with pytest.raises(ValueError, match=r"equal extents for axis 0 .* found 3 and 1"):
        module.spread(np.ones((3, 2), np.float32), np.float32([1]))
