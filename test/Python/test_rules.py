"""Errors, `out`, `dtype`, and what goes beyond NumPy."""

import ml_dtypes
import numpy as np
import pytest

import red

X = np.arange(12, dtype=np.float32).reshape(3, 4)
EMPTY = np.zeros((3, 0), np.float32)


@pytest.mark.parametrize(
    ("name", "x", "options"),
    [
        ("max", EMPTY, {"axis": 1}),
        ("nanmin", EMPTY, {}),
        ("argmax", EMPTY, {"axis": 1}),
        ("nanargmax", np.float32([[1, np.nan], [np.nan, np.nan]]), {"axis": 1}),
        ("max", X, {"where": X > 1}),
        ("sum", X, {"axis": 2}),
        ("sum", X, {"axis": (0, -2)}),
        ("sum", X, {"axis": 1.0}),
        ("sum", X, {"axis": "0"}),
        ("nanmean", np.float32([4, np.nan, np.nan, 4]), {"dtype": int}),
        ("nanmean", EMPTY, {"dtype": np.uint8, "where": True}),
        ("nanvar", np.float32([4, np.nan]), {"dtype": int}),
        ("sum", X, {"axis": True}),
        ("mean", np.float32(1), {"axis": 0}),
        ("sum", X, {"where": np.ones(5, bool)}),
        ("sum", X, {"where": np.ones(4, int)}),
        ("sum", X, {"axis": 0, "out": np.zeros(3, np.float32)}),
        ("sum", X, {"axis": 0, "out": [0, 0, 0, 0]}),
        ("sum", X, {"axis": 0, "out": np.broadcast_to(np.float32(0), 4)}),
        ("argmax", X, {"axis": 0, "out": np.zeros(4)}),
        ("max", X.astype(np.uint8), {"initial": -1}),
        ("var", X, {"ddof": 1, "correction": 1}),
    ],
)
def test_raises_what_numpy_raises(name, x, options):
    with pytest.raises((ValueError, TypeError, OverflowError)) as expected:
        getattr(np, name)(x, **options)
    # Also once the call's like is cached.
    getattr(red, name)(X, 0)
    with pytest.raises(expected.type) as found:
        getattr(red, name)(x, **options)
    assert found.type is expected.type


def test_other_mistakes_are_named():
    with pytest.raises(ValueError, match="found 'middle'"):
        red.argmax(X, tie="middle")
    with pytest.raises(ValueError, match="found 'tpu'"):
        red.sum(X, target="tpu")
    with pytest.raises(TypeError, match="expected a float dtype for var, found int32"):
        red.var(X, dtype=np.int32)
    with pytest.raises(ValueError, match="found 0"):
        red.set_num_threads(0)


@pytest.mark.parametrize(
    ("name", "x", "options"),
    [
        ("sum", np.uint8([200, 200]), {"dtype": np.uint8}),
        ("sum", np.int8([-1, -1]), {"dtype": np.uint32}),
        ("sum", np.float32([0.6, 0.6, -2.7]), {"dtype": np.int32}),
        ("nansum", np.float32([0.6, np.nan, 2.7]), {"dtype": np.int8}),
        ("sum", np.int32([0, 2]), {"dtype": bool}),
        ("prod", np.int32([0, 2]), {"dtype": bool, "initial": True}),
        ("mean", np.int32([1, 2, 8]), {"dtype": np.int32}),
        ("mean", np.int32([1, 2, 8]), {"dtype": np.int32, "where": [True, False, True]}),
        ("mean", np.float64([1, np.nan, 2]), {"where": [True, False, True]}),
        ("var", np.float64([1, np.nan, 2]), {"where": [True, True, False]}),
        ("std", np.int64([1, 2, 4]), {"correction": 1}),
        ("sum", np.float16([60000, 60000]), {"initial": -60000, "dtype": np.float32}),
        ("max", np.uint64([2**64 - 1, 3]), {"initial": 5, "where": [False, True]}),
        ("min", np.array([True, True]), {"initial": True, "where": False}),
        ("max", EMPTY, {"axis": 1, "initial": -5}),
        ("nanmax", EMPTY, {"axis": 1, "initial": np.nan}),
        ("max", np.zeros((0, 3)), {"axis": 1}),
        ("sum", np.float32(3), {"axis": 0}),
        ("nanmean", np.float32(3), {"axis": 0}),
        ("nanvar", np.float32(3), {"axis": -1}),
        ("nanstd", np.float32(3), {"axis": 0, "keepdims": True}),
        ("nanmean", np.int32([4, 2]), {"dtype": np.int32}),
        ("nansum", np.float32([np.nan, 0]), {"dtype": bool}),
        ("nanprod", np.float32([np.nan, 2]), {"dtype": int}),
        ("argsort", np.float32(3), {}),
        ("argsort", np.float32(3), {"axis": 0}),
        ("sum", np.ones((1,) * 64), {"axis": (0, 63)}),
    ],
)
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_corners_agree_with_numpy(name, x, options):
    expected, found = getattr(np, name)(x, **options), getattr(red, name)(x, **options)
    assert type(found) is type(expected)
    np.testing.assert_allclose(found, expected, 1e-15, strict=True)


def test_out():
    for _ in range(2):
        for out in (np.zeros(3, np.float32), np.zeros(6)[::2], np.zeros(3, np.int16)):
            assert red.sum(X, 1, out=out) is out
            assert out.tolist() == [6, 22, 38]
        x = X.copy()
        assert red.sum(x, 0, out=x[2]).tolist() == [12, 15, 18, 21]
        # A finer `out` gets a finer sum.
        assert red.sum(np.float32([2**24, 1]), out=np.zeros(())) == 2**24 + 1

    positions = np.full(2, 7)
    with pytest.raises(ValueError, match="only NaNs"):
        red.nanargmax(np.float32([[1, 2], [np.nan, np.nan]]), 1, out=positions)
    assert positions.tolist() == [7, 7]


def test_repeated_unusual_calls_need_no_python(monkeypatch):
    empty, out = np.zeros((0, 3), np.float32), np.zeros(6, np.float32)
    calls = [
        (lambda: red.sum(empty, 0), [0, 0, 0]),
        (lambda: red.max(empty, 1), []),
        (lambda: red.sum(X, np.int64(1)), [6, 22, 38]),
        (lambda: red.sum(X, (np.int8(-1),), out=out[::2]).base, [6, 0, 22, 0, 38, 0]),
    ]
    for call, _ in calls:
        call()
    with monkeypatch.context() as patched:
        patched.delattr("red._dispatch.Call")
        out[:] = 0
        for call, expected in calls:
            assert call().tolist() == expected
    with pytest.raises(ValueError, match="not empty"):
        red.max(empty, 0)
    with pytest.raises(np.exceptions.AxisError):
        red.sum(X, np.int64(2))


@pytest.mark.parametrize("axes", [[0, -1], range(0, 3, 2), np.array([2, 0])])
def test_any_sequence_of_axes(axes):
    x = np.arange(24.0).reshape(2, 3, 4)
    assert red.sum(x, axes).tolist() == x.sum((0, 2)).tolist()
    assert red.argmax(x, axes).tolist() == [7, 7, 7]
    assert red.reduce_grad("sum", x, [1, 2, 3], axes)[1, :, 1].tolist() == [1, 2, 3]


def test_the_top_of_a_scalar():
    values, positions = red.topk(np.float32(3), 1)
    assert (values.shape, values, positions.shape, positions) == ((), 3, (), 0)
    assert red.topk(np.float32(3), 0)[0].shape == (0,)
    with pytest.raises(ValueError, match="k from 0 to 1"):
        red.topk(np.float32(3), 2)


def test_positions_over_several_axes_and_last_ties():
    x = np.random.default_rng(0).integers(0, 4, (3, 5, 4)).transpose(2, 1, 0)
    flat = x.transpose(1, 0, 2).reshape(5, -1)
    assert red.argmax(x, (0, 2)).tolist() == flat.argmax(1).tolist()
    assert red.argmin(x, (2, 0), tie="last").tolist() == (11 - flat[:, ::-1].argmin(1)).tolist()


def test_the_deliberate_differences():
    assert np.isnan(red.var([1.0, 2.0], ddof=2))
    assert red.nanargmax([np.nan, -np.inf]) == 1
    assert not np.signbit(red.max([-0.0, 0.0, -0.0]))
    assert red.sum(np.ones((384, 3), ml_dtypes.bfloat16), 0).tolist() == [384] * 3
    assert red.sum([1e6, -1e6], dtype=np.float16) == 0


@pytest.mark.parametrize("name", ["sum", "var", "logsumexp"])
def test_bits_depend_on_neither_batch_nor_threads(name):
    function, rng = getattr(red, name), np.random.default_rng(0)
    threads = red.get_num_threads()
    for rows, length in [(4096, 3), (300, 1000), (5, 70001)]:
        x = rng.normal(size=(rows, length)).astype(np.float32)
        whole = function(x, 1)
        assert function(x[:1], 1).tobytes() == whole[:1].tobytes()
        assert function(x[-1]).tobytes() == whole[-1].tobytes()
        for count in (1, 3, threads):
            red.set_num_threads(count)
            assert red.get_num_threads() == count
            assert function(x, 1).tobytes() == whole.tobytes()
