"""`grouped` and `segmented`: alone, fused, as states and on Dask arrays."""

import pickle

import dask.array as da
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
from dask_samples import forbid_computing

import red
from examples import k_means
from examples.group_order import add_group
from red_harness.opencl import needs_pocl

INF, NAN = np.inf, np.nan
ON_EMULATOR = pytest.param("emulator", marks=pytest.mark.exhaustive)


def f32(*values):
    return np.array(values, np.float32)


def draw(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def draw_labels(length, size):
    return np.random.default_rng([length, size]).integers(-1, size, length)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("target", ["cpu", ON_EMULATOR])
def test_known_corners(target):
    assert_same(
        red.grouped("var", f32(1, INF, INF, 3), [0, 0, 1, 2], target=target), f32(NAN, NAN, 0)
    )
    halves = np.resize(np.array([0, 1], ml_dtypes.bfloat16), 1024)
    assert red.grouped("mean", halves, np.zeros(1024, int), target=target).tolist() == [0.5]
    assert_same(red.grouped("sum", f32(INF, 3, 4, 1), [0, 0, 1, 0], target=target), f32(INF, 4))
    found = red.grouped("sum", np.int8([100, 100, 5]), [0, 0, 1], target=target)
    assert_same(found, np.array([200, 5]))
    assert red.segmented("sum", [1, 2, 3], [0, 1, 1, 3], target=target).tolist() == [1, 0, 5]
    found = red.grouped("sum", f32(3e38, 3e38, -3e38, -0.0), [0, 0, 0, 2], target=target)
    assert found.tobytes() == f32(3e38, 0, -0.0).tobytes()


EMPTY_AND_NANS = {
    "sum": (0, NAN),
    "nansum": (0, 0),
    "nanprod": (1, 1),
    "max": (-INF, NAN),
    "nanmin": (INF, NAN),
    "nanmean": (NAN, NAN),
    "std": (NAN, NAN),
    "logsumexp": (-INF, NAN),
    "all": (1, 1),
    "argmin": (-1, 1),
    "nanargmax": (-1, -1),
}


@pytest.mark.sampled(4)
@pytest.mark.parametrize("kind", EMPTY_AND_NANS)
def test_an_empty_group_and_one_of_nans(kind):
    x = f32(7, NAN, NAN)
    np.testing.assert_array_equal(red.grouped(kind, x, [-5, 1, 1]), EMPTY_AND_NANS[kind])
    np.testing.assert_array_equal(red.segmented(kind, x, [1, 1, 3]), EMPTY_AND_NANS[kind])
    state = red.merge(
        red.partial(kind, x[i:][:1], labels=[2 * (i > 0) - 1], size=2) for i in range(3)
    )
    np.testing.assert_array_equal(state.result(), EMPTY_AND_NANS[kind])


CALLS = [
    ("nansum", np.float16, {"dtype": np.float32}),
    ("sum", np.float32, {"initial": 2.5}),
    ("max", np.int8, {"initial": 2}),
    ("ptp", np.uint8, {}),
    ("nanvar", np.float64, {"ddof": 1}),
    ("nanargmin", np.float32, {"tie": "last"}),
    ("argmax", np.int16, {}),
    ("mean", np.int32, {}),
    (red.amax, np.bool_, {}),
]


@pytest.mark.sampled(4)
@pytest.mark.parametrize(("kind", "dtype", "options"), CALLS)
def test_each_result_is_the_reduction_of_its_group(kind, dtype, options):
    x, labels = (abs(draw(6, 90)) * 2).round().astype(dtype), draw_labels(90, 4)
    name = kind if isinstance(kind, str) else kind.__name__
    if name.startswith("nan"):
        x[:, ::7] = NAN
    places = [np.flatnonzero(labels == group) for group in range(4)]
    results = [getattr(red, name)(x[:, each], 1, **options) for each in places]
    if "arg" in name:
        results = [each[found] for each, found in zip(places, results, strict=True)]
    expected = np.stack(results, 1)
    with forbid_computing():
        lazy = red.grouped(kind, da.from_array(x, (4, 7)), labels, -1, size=4, **options)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    for found in red.grouped(kind, x, labels, -1, **options), lazy.compute():
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found, expected, 1e-14)


def test_a_large_group_is_accurate():
    """Added in turn, these terms would be lost beside the first."""
    x = np.full(3_000_000, 2.0**-25, np.float32)
    x[0] = 1
    wanted, bound = x.sum(dtype=np.float64), 128 * 2.0**-23
    labels = np.zeros(len(x), np.int32)
    assert red.grouped("sum", x, labels) == pytest.approx(wanted, bound)
    assert red.grouped("sum", x, labels, size=len(x))[0] == pytest.approx(wanted, bound)
    assert red.segmented("sum", x, [0, len(x)]) == pytest.approx(wanted, bound)
    y = draw(len(x)) + np.float32(1e4)
    for outlier in 1e4, -1e7:
        y[0] = outlier
        assert red.grouped("var", y, labels) == pytest.approx(y.var(dtype=np.float64), 5e-6)


def test_no_number_of_threads_changes_a_bit():
    before = red.get_num_threads()
    calls = [(draw(300_000), 9), (draw(300_000), 200_000), (draw(70_000, 8), 60_000)]
    calls += [(draw(70_000, 17), 4000)]
    try:
        found = []
        for threads in 1, 7:
            red.set_num_threads(threads)
            found.append([red.grouped("sum", x, draw_labels(len(x), n), size=n) for x, n in calls])
    finally:
        red.set_num_threads(before)
    for alone, shared in zip(*found, strict=True):
        assert_same(alone, shared)


@pytest.mark.parametrize("size", [5, 20_000])
def test_many_short_rows_have_the_bits_of_the_model(size):
    """Such rows get a kernel for just their length."""
    x, labels = draw(60_000, 21), draw_labels(60_000, 5)
    expected = np.stack([add_group(x, labels == each, size, is_wide=True) for each in range(5)])
    assert_same(red.grouped("sum", x, labels, size=size)[:5], expected)


def test_views_other_libraries_and_out():
    x, labels = draw(50, 24), draw_labels(100, 5)
    expected = red.grouped("max", x, labels[::2].copy())
    assert_same(red.grouped("max", np.asfortranarray(x), labels[::2]), expected)
    assert_same(red.grouped("max", x[::-1, ::-2], labels[::2][::-1]), expected[:, ::-2].copy())
    found = red.grouped("max", torch.from_numpy(x), torch.from_numpy(labels[::2].copy()))
    assert torch.equal(found, torch.from_numpy(expected))
    assert_same(np.asarray(red.grouped("max", jnp.asarray(x), jnp.asarray(labels[::2]))), expected)
    out = np.empty_like(expected)
    assert red.grouped("max", x, labels[::2], out=out) is out
    assert_same(out, expected)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int8, np.uint64])
def test_labels_of_any_integer_type(dtype):
    top = 1 if dtype is np.bool_ else min(np.iinfo(dtype).max, 255)
    found = red.grouped("sum", [1, 2, 4], np.array([top, 0, top], dtype), size=300)
    assert (found[0], found[top], found.sum()) == (2, 5, 7)


@pytest.mark.parametrize("target", ["cpu", "emulator"])
@pytest.mark.parametrize(
    "shape", [(9000,), pytest.param((9000, 8), marks=pytest.mark.exhaustive), (30, 8)]
)
def test_wrong_keys_are_named_and_write_nothing(target, shape):
    x, labels = draw(*shape), np.zeros(shape[0], np.int64)
    out = np.full((3, *shape[1:]), 7, np.float32)
    for wrong in 3, 2**32, 2**63 - 1:
        labels[-2] = wrong
        with pytest.raises(IndexError, match=f"size 3, found {wrong} at place {len(x) - 2}"):
            red.grouped("sum", x, labels, size=3, out=out, target=target)
    for offsets, wrong in ([0, 5, 4, 9], 4), ([-1, 1, 2, 3], -1), ([0, 1, 2, 2**40], 2**40):
        with pytest.raises(ValueError, match=f"from 0 to {len(x)}, found {wrong} at place"):
            red.segmented("sum", x, offsets, out=out, target=target)
    assert (out == 7).all()
    with pytest.raises(IndexError, match="size 0, found 0"):
        red.grouped("sum", x, labels, size=0, target=target)
    with pytest.raises(ValueError, match="from 0 to 0, found 1"):
        red.segmented("sum", x[:0], [0, 1], target=target)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "one of the names", lambda x: red.grouped("median", x, [0, 1, 2])),
        (TypeError, "integers for labels", lambda x: red.grouped("sum", x, x)),
        (TypeError, "integers for offsets", lambda x: red.segmented("sum", x, x)),
        (ValueError, "1 axis for labels", lambda x: red.grouped("sum", x, [[0, 1, 2]])),
        (ValueError, "1 axis for labels", lambda x: red.grouped("sum", x, 0)),
        (ValueError, "each of the 3 places", lambda x: red.grouped("sum", x, [0])),
        (ValueError, "at least one offset", lambda x: red.segmented("sum", x, [])),
        (ValueError, "size from 0", lambda x: red.grouped("sum", x, [0, 1, 2], size=-1)),
        (ValueError, "size from 0", lambda x: red.grouped("sum", x, [0, 1, 2**40])),
        (
            IndexError,
            "found 18446",
            lambda x: red.grouped("sum", x, np.uint64([0, 1, 2**64 - 1]), size=2),
        ),
        (np.exceptions.AxisError, "axis 1", lambda x: red.grouped("sum", x, [0, 1, 2], 1)),
        (np.exceptions.AxisError, "axis 1", lambda x: red.segmented("sum", x, [0, 1], 1)),
        (TypeError, "found `ddof`", lambda x: red.segmented("sum", x, [0, 1], ddof=1)),
        (TypeError, "`size`", lambda x: red.partial("sum", x, labels=[0, 1, 2])),
        (TypeError, "`size`", lambda x: red.grouped("sum", x, da.zeros(3, dtype=int))),
        (TypeError, "in memory for offsets", lambda x: red.segmented("sum", x, da.arange(2))),
    ],
)
def test_wrong_arguments(error, message, call):
    with pytest.raises(error, match=message):
        call(f32(1, 2, 3))


def group_softmax(scores, labels, size=None):
    weights = np.exp(scores - red.grouped("max", scores, labels, size=size)[labels])
    return weights / red.grouped("sum", weights, labels, size=size)[labels]


def test_a_softmax_within_each_group():
    scores, labels = draw(500, 4) * 50, draw_labels(500, 30) + 1
    fused = red.fuse(group_softmax)
    for size in None, 31, 40:
        np.testing.assert_allclose(
            fused(scores, labels, size), group_softmax(scores, labels), 1e-6, 1e-37
        )
    with pytest.raises(IndexError, match="label"):
        fused(scores, labels, 30)


def test_one_group_broadcasts_in_a_fused_function():
    def center(x, offsets, labels):
        return x - red.segmented("mean", x, offsets) + red.grouped("max", x, labels, size=1)

    arguments = draw(5, 3), np.array([1, 4]), np.array([0, -1, 0, 0, -1])
    assert_same(red.fuse(center)(*arguments), center(*arguments))


def test_an_embedding_bag_stores_no_rows():
    def bags(table, ids, weights, offsets):
        return red.segmented("sum", table[ids] * weights, offsets)

    arguments = draw(50, 256), draw_labels(20_000, 50), draw(20_000, 1), np.array([0, 3, 3, 20_000])
    fused = red.fuse(bags)
    assert_same(fused(*arguments), bags(*arguments))
    # The rows would take 800 GB.
    table, ids = np.ones((2, 2**20), np.float32), np.broadcast_to(np.int8(1), 200_000)
    found = fused(table, ids, np.ones((len(ids), 1), np.float32), np.array([5, 8]))
    assert (found == 3).all()


def test_states_merge_and_survive_pickling():
    x, labels = draw(40, 3, dtype=np.float64) * 1e200, draw_labels(40, 6)
    states = [
        pickle.loads(
            pickle.dumps(red.partial("std", x[i : i + 8], labels=labels[i : i + 8], size=7))
        )
        for i in range(0, 40, 8)
    ]
    merged = red.merge(states)
    assert (merged.shape, merged.count) == ((7, 3), 40)
    np.testing.assert_allclose(merged.result(), red.grouped("std", x, labels, size=7), 1e-14)
    with pytest.raises(ValueError, match="expected a state with"):
        red.merge([states[0], red.partial("std", np.ones((2, 7, 3)), 0)])
    with pytest.raises(ValueError, match="expected a state with"):
        red.merge(
            [
                red.partial("std", np.ones((2, 7)), 0),
                red.partial("std", np.ones((2, 1)), labels=[0, 0], size=7),
            ]
        )


def test_labels_may_be_lazy_too():
    x, labels = draw(60, 5), draw_labels(60, 4)
    with forbid_computing():
        lazy = red.grouped(
            "argmax", da.from_array(x, ((0, 9, 51), 2)), da.from_array(labels, 7), size=5
        )
    assert_same(lazy.compute(), red.grouped("argmax", x, labels, size=5))
    with pytest.raises(IndexError, match="label"):
        red.grouped("sum", da.from_array(x, 9), labels, size=2).compute()


@pytest.mark.parametrize(
    "offsets", [[0, 3, 3, 10, 10, 11, 45, 50, 60], [12, 14], [5, 55, 55], [20], [60, 60]]
)
def test_segments_of_a_dask_array_stay_lazy(offsets):
    x = draw(4, 60)
    with forbid_computing():
        lazy = red.segmented("argmax", da.from_array(x, (3, 10)), offsets, 1)
    expected = red.segmented("argmax", x, offsets, 1)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_same(lazy.compute(), expected)


@pytest.mark.parametrize(
    "target", ["emulator", pytest.param("opencl", marks=[needs_pocl, pytest.mark.exhaustive])]
)
def test_the_centres_of_k_means_have_the_same_bits_on_every_target(target):
    points = k_means.draw_points(9000)
    centres = k_means.find_centres(points, 3, 4)
    np.testing.assert_allclose(centres, [[0, 0], [5, 0], [0, 9]], atol=0.1)
    assert k_means.find_centres(points, 3, 4, target).tobytes() == centres.tobytes()
