"""Softmax, the norms, cross entropy and their gradients, against PyTorch in `float64`."""

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.nn import functional

import red
from bench.gpu.cases import list_cases
from bench.support.reduction import DTYPES

BF16 = ml_dtypes.bfloat16
on_both = pytest.mark.parametrize("target", ["cpu", "emulator"])

# Packed, short, plain and shared rows; columns of each sort; several axes; nothing to do.
LAYOUTS = [
    ((3000, 8), (1,)),
    ((37, 21), (1,)),
    ((9, 333), (1,)),
    ((2, 70001), (1,)),
    ((3, 21, 150), (1,)),
    ((5000, 3), (0,)),
    ((700, 90), (0,)),
    ((6, 5, 40), (0, 2)),
    ((4, 0), (1,)),
]
each_layout = pytest.mark.parametrize(("shape", "axes"), LAYOUTS, ids=str)


def draw(shape, dtype=np.float32, seed=0):
    return (3 * np.random.default_rng(seed).standard_normal(shape)).astype(dtype)


def exact(x):
    return torch.from_numpy(x.astype(np.float64))


def log_softmax(x, axes):
    return x - x.logsumexp(axes, keepdim=True)


def normalize(x, axes, is_centered):
    x = x - x.mean(axes, keepdim=True) * is_centered
    return x * ((x * x).mean(axes, keepdim=True) + 1e-5).rsqrt()


def assert_close(found, expected, dtype=np.float32):
    assert (found.dtype, found.shape) == (dtype, expected.shape)
    expected = expected.detach().numpy()
    np.testing.assert_allclose(found, expected, 2e-5, 2e-6 * np.abs(expected).max(initial=0))


def differentiate(y, x, dy):
    return torch.autograd.grad(y, x, exact(dy))[0]


@pytest.mark.sampled(4)
@each_layout
def test_softmax_has_its_accuracy_and_the_same_bits_everywhere(shape, axes):
    x = draw(shape)
    logs = log_softmax(exact(x), axes)
    found = red.softmax(x, axes)
    gap = x.max(axes, keepdims=True, initial=-np.inf) - x
    assert (abs(found / logs.exp().numpy() - 1) <= (16 + gap) * 2.0**-23).all()
    np.testing.assert_array_equal(red.softmax(x, axes, target="emulator"), found, strict=True)
    assert_close(red.log_softmax(x, axes), logs)


@pytest.mark.sampled(4)
@each_layout
def test_layer_norm_has_the_same_bits_everywhere(shape, axes):
    x = draw(shape) + 50
    weight, bias = (draw([shape[axis] for axis in axes], seed=seed) for seed in (1, 2))
    along = [n if axis in axes else 1 for axis, n in enumerate(shape)]
    found = red.layer_norm(x, weight, bias, axis=axes)
    y = normalize(exact(x), axes, True) * exact(weight).reshape(along) + exact(bias).reshape(along)
    assert_close(found, y)
    on_gpu = red.layer_norm(x, weight, bias, axis=axes, target="emulator")
    np.testing.assert_array_equal(on_gpu, found, strict=True)


@pytest.mark.sampled
@pytest.mark.parametrize(("shape", "axis"), [((3000, 8), 1), ((2, 70001), 1), ((3, 21, 150), 1)])
@on_both
def test_cross_entropy_and_its_gradient(shape, axis, target):
    x, kept = draw(shape), shape[:axis] + shape[axis + 1 :]
    labels, dy = np.random.default_rng(1).integers(0, shape[axis], kept), draw(kept, seed=2)
    labels.flat[0] = -100
    logits = exact(x).requires_grad_()
    loss = functional.cross_entropy(logits, torch.from_numpy(labels), reduction="none")
    assert_close(red.cross_entropy(x, labels, axis=axis, target=target), loss)
    found = red.cross_entropy_grad(x, labels, dy, axis=axis, target=target)
    assert_close(found, differentiate(loss, logits, dy))


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("axis", "target"), [(1, "cpu"), (0, "cpu"), (1, "emulator")])
def test_gradients(axis, target):
    x, dy = draw((70, 90)), draw((70, 90), seed=1)
    weight, leaf = draw(x.shape[axis], seed=2), exact(x).requires_grad_()
    given = {"axis": axis, "target": target}
    found = red.softmax_grad(red.softmax(x, axis), dy, **given)
    assert_close(found, differentiate(leaf.softmax(axis), leaf, dy))
    found = red.log_softmax_grad(red.log_softmax(x, axis), dy, **given)
    assert_close(found, differentiate(leaf.log_softmax(axis), leaf, dy))
    for function, is_centered in ((red.layer_norm_grad, True), (red.rms_norm_grad, False)):
        y = normalize(leaf, axis, is_centered) * exact(weight).unsqueeze(1 - axis)
        assert_close(function(x, dy, weight, **given), differentiate(y, leaf, dy))


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float64])
def test_other_types_round_once(dtype):
    x = draw((40, 300), dtype)
    info = ml_dtypes.finfo(dtype)
    unit = float(info.eps) * (64 if dtype is np.float64 else 1)
    for found, expected in [
        (red.softmax(x), exact(x).softmax(1)),
        (red.rms_norm(x), normalize(exact(x), 1, False)),
    ]:
        assert found.dtype == dtype
        np.testing.assert_allclose(exact(found), expected, unit, float(info.smallest_subnormal))


@on_both
def test_corners_that_other_libraries_once_missed(target):
    def run(function, values, *rest, dtype=np.float32):
        return function(np.array(values, dtype), *rest, target=target)

    found = run(red.layer_norm, [40000, 40001, 40002, 40003])
    np.testing.assert_allclose(found, [-1.3416, -0.4472, 0.4472, 1.3416], atol=1e-4)
    for value in (1234, 0.1, 3e38):
        assert not run(red.layer_norm, [value] * 255).any()
    assert (run(red.rms_norm, [8000] * 256, dtype=np.float16) == 1).all()
    assert run(red.cross_entropy, [1e8, 1e8], 0) == pytest.approx(0.693147)
    assert run(red.cross_entropy, [-np.inf, 0], 1) == 0
    assert run(red.fuse(lambda x: red.softmax(x * -1.7e14)), [1, 2]).tolist() == [1, 0]
    for values in ([-np.inf, np.inf, np.inf], [-np.inf] * 3, [0, np.nan, 1]):
        assert np.isnan(run(red.softmax, values)).all()


@on_both
@pytest.mark.parametrize("shape", [(3, 4, 5, 63), (1, 2, 3, 40_000)])
def test_weights_for_a_part_of_the_slice_change_no_bit(shape, target):
    x, weight = draw(shape), draw((*shape[1:3], 1), seed=1)
    found = red.layer_norm(x, weight, axis=(2, 3), target=target)
    np.testing.assert_array_equal(found, red.layer_norm(x, axis=(2, 3)) * weight)


@pytest.mark.sampled(5)
@pytest.mark.parametrize(
    "case", [case for case in list_cases() if case.is_staged], ids=lambda case: case.name
)
def test_memory_beyond_the_results_is_under_a_fiftieth_of_the_input(case):
    arrays = [np.empty(each.shape, DTYPES[each.dtype]) for each in case.operands]
    _, workspace = red.compile(case.source)._on_host.plan("f", arrays)
    assert workspace < 0.02 * arrays[0].nbytes


def test_where_leaves_elements_out():
    x = np.float32([[1, np.nan, 1], [2, 3, 4]])
    where = np.array([[True, False, True], [False] * 3])
    assert red.softmax(x, where=where).tolist() == [[0.5, 0, 0.5], [0, 0, 0]]
    assert (red.log_softmax(x, where=where)[~where] == -np.inf).all()
    assert red.softmax(x, where=where[:1], dtype=np.float64)[0].tolist() == [0.5, 0, 0.5]


def test_views_tensors_and_out():
    x = draw((50, 60))
    expected = red.softmax(x)
    np.testing.assert_allclose(red.softmax(x.T[::-1], 0), expected.T[::-1], 1e-6)
    assert torch.equal(red.softmax(torch.from_numpy(x)), torch.from_numpy(expected))
    for out in (np.empty_like(x), np.empty(x.shape, order="F"), x):
        assert red.softmax(x, out=out) is out
        np.testing.assert_array_equal(out, expected)


def test_a_row_does_not_depend_on_its_batch_or_the_threads():
    x, threads = draw((5, 100_000)), red.get_num_threads()
    whole = red.softmax(x)
    try:
        red.set_num_threads(7)
        np.testing.assert_array_equal(red.softmax(x[3:4]), whole[3:4])
    finally:
        red.set_num_threads(threads)


X = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "floats for x, found int64", lambda: red.softmax([1, 2])),
        (TypeError, "bool for `where`", lambda: red.softmax(X, where=X)),
        (
            ValueError,
            r"\(2, 3\) for `where`, found \(2,\)",
            lambda: red.softmax(X, where=[True] * 2),
        ),
        (ValueError, r"\(3,\) for weight, found \(2,\)", lambda: red.layer_norm(X, X[:, 0])),
        (ValueError, r"\(2, 3\) for `out`, found \(3, 2\)", lambda: red.rms_norm(X, out=X.T)),
        (ValueError, "eps of at least 0, found -1", lambda: red.rms_norm(X, eps=-1)),
        (ValueError, r"\(2, 3\) for dy, found \(1, 3\)", lambda: red.softmax_grad(X, X[:1])),
        (ValueError, r"\(2,\) for labels, found \(3,\)", lambda: red.cross_entropy(X, [0] * 3)),
        (TypeError, "integers for labels", lambda: red.cross_entropy(X, X[:, 0])),
        (IndexError, "from 0 to 2, found 3", lambda: red.cross_entropy(X, [0, 3])),
        (IndexError, "from 0 to 2, found -1", lambda: red.cross_entropy(X, [-1, -100])),
        (np.exceptions.AxisError, "axis 2", lambda: red.softmax(X, 2)),
    ],
)
def test_wrong_arguments_are_named(error, message, call):
    # The code for right ones is cached by then.
    red.layer_norm(X, X[0])
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((211, 40_003), 1),
        ((10_803, 777), 1),
        ((101, 300, 281), 1),
        ((171_301, 49), 1),
        ((2_800_001, 3), 1),
        ((5003, 1700), 0),
        ((23, 370_001), 1),
    ],
)
def test_results_too_large_for_the_caches_have_the_same_bits(shape, axis):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    kept = 1 if axis == 0 else 0
    halves = [red.softmax(half, axis) for half in np.array_split(x, 2, kept)]
    np.testing.assert_array_equal(red.softmax(x, axis), np.concatenate(halves, kept))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gradients_at_a_nearly_certain_class_keep_their_digits(dtype):
    logits, chosen = np.array([[20, 0], [0, 50]], dtype), np.eye(2, dtype=dtype)
    others = 1 / (1 + np.exp([[20], [50]]))
    expected = (2 * chosen - 1) * others
    found = red.log_softmax_grad(red.log_softmax(logits), chosen)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    found = red.cross_entropy_grad(logits, np.arange(2), np.ones(2, dtype))
    np.testing.assert_allclose(found, -expected, rtol=1e-5)
