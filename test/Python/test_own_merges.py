"""`red.reduce_with`: a user's own merge, on arrays, in `red.fuse`, on Dask, and in chunks."""

import functools
import operator
import pickle
from collections import namedtuple
from pathlib import Path

import dask
import dask.array as da
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch
from cuda_arrays import CudaArray
from dask_samples import forbid_computing
from processes import run

import red

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((2, 5, 3000), np.float32)
SLOPES, OFFSETS = RNG.integers(0, 1000, (2, 6, 7, 8))
PRIME = 1_000_003


def two_largest(a, b):
    runner_up = np.maximum(np.minimum(a[0], b[0]), np.maximum(a[1], b[1]))
    return np.maximum(a[0], b[0]), runner_up


def comoments(a, b):
    """The count, two means, and the sum of the products of the deviations."""
    count, dx, dy = a[0] + b[0], b[1] - a[1], b[2] - a[2]
    share = b[0] / count
    return count, a[1] + dx * share, a[2] + dy * share, a[3] + b[3] + dx * dy * a[0] * share


def attend(a, b):
    """The largest score, the sum of the weights, and the weighted sum of the values."""
    top = np.maximum(a[0], b[0])
    left, right = np.exp(a[0] - top), np.exp(b[0] - top)
    return top, a[1] * left + b[1] * right, a[2] * left + b[2] * right


def compose(f, g):
    """The map x -> slope * x + offset that does f and then g. It is exact, and not commutative."""
    return f[0] * g[0] % PRIME, (g[0] * f[1] + g[1]) % PRIME


def compose_in_python(slopes, offsets, axis):
    axes = np.sort(np.atleast_1d(range(3) if axis is None else axis))
    moved = (np.moveaxis(x, axes, range(len(axes))) for x in np.broadcast_arrays(slopes, offsets))
    elements = (x.reshape(-1, *x.shape[len(axes) :]) for x in moved)
    return functools.reduce(compose, zip(*elements, strict=True), (1, 0))


CASES = {
    "two largest": (two_largest, (X, -np.inf), (-np.inf, -np.inf)),
    "covariance": (comoments, (1, X + 100, Y, 0), (0, 0, 0, 0)),
    "attention": (attend, (X * 30, 1, Y), (-np.inf, 0, 0)),
}


def assert_same(found, expected):
    assert type(found) is type(expected)
    for pair in zip(found, expected, strict=True) if type(found) is tuple else [(found, expected)]:
        np.testing.assert_array_equal(*pair, strict=True)


@pytest.mark.parametrize("axis", [0, 1])
def test_the_two_largest(axis):
    expected = np.moveaxis(np.sort(X, axis), axis, 0)
    found = red.reduce_with(*CASES["two largest"], axis, commutative=True)
    assert_same(found, (expected[-1], expected[-2]))


def test_a_covariance_in_one_pass():
    count, _, _, total = red.reduce_with(*CASES["covariance"], 1, commutative=True)
    expected = [np.cov(x, y)[0, 1] for x, y in zip(X + 100, Y, strict=True)]
    assert total.dtype == np.float32 and count.tolist() == [3000] * 5
    np.testing.assert_allclose(total / (count - 1), expected, atol=1e-6)


def test_an_online_softmax_with_values():
    _, weights, total = red.reduce_with(*CASES["attention"], 1, commutative=True)
    expected = (red.softmax(X * 30, dtype=np.float64) * Y).sum(1)
    np.testing.assert_allclose(total / weights, expected, 1e-5, 1e-6)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("name", "commutative"), [("covariance", True), ("attention", True), ("covariance", False)]
)
def test_the_bits_are_the_same_on_the_emulator(name, commutative):
    call = functools.partial(red.reduce_with, *CASES[name], 1, commutative=commutative)
    assert_same(call(target="emulator"), call())


@pytest.mark.sampled(1)
@pytest.mark.parametrize("axis", [(2, 0), 1, None])
def test_elements_meet_in_their_logical_order(axis):
    expected = compose_in_python(SLOPES, OFFSETS, axis)
    for x in ((SLOPES, OFFSETS), (np.asfortranarray(SLOPES), OFFSETS[::-1].copy()[::-1])):
        assert_same(red.reduce_with(compose, x, (1, 0), axis), expected)


def test_members_broadcast_and_may_be_numbers():
    for x in ((3, OFFSETS), (SLOPES[0, :, :1], OFFSETS[:, :1])):
        found = red.reduce_with(compose, x, (1, 0), 2, keepdims=True)
        assert_same(found, tuple(each[..., None] for each in compose_in_python(*x, 2)))


def test_the_identity_is_the_result_of_an_empty_slice_alone():
    assert red.reduce_with(operator.add, np.zeros((2, 0), np.uint8), 200, 1).tolist() == [200, 200]
    assert red.reduce_with(operator.add, np.ones((2, 3), np.uint8), 200, 1).tolist() == [3, 3]
    assert red.reduce_with(operator.and_, np.zeros(0, bool), True) is np.True_


def test_bools():
    x = np.array([[0, 0, 1], [0, 0, 0]], bool)
    assert red.reduce_with(np.logical_or, x, False, 1).tolist() == [True, False]
    assert red.merge([red.partial(operator.xor, x, False)] * 3).result() is np.True_


def test_a_new_number_among_the_members_compiles_nothing():
    def step(f, g):
        return f[0] * g[0], g[0] * f[1] + g[1]

    x = np.float64([1, 1, 1])
    for decay in (0, 1, 2):
        assert red.reduce_with(step, (decay, x), (1, -np.inf))[1] == 1 + decay + decay**2
    compiled = red._jit._create.cache_info().misses
    assert red.reduce_with(step, (3, x), (1, -np.inf)) == (27, 13)
    assert red._jit._create.cache_info().misses == compiled


def test_a_field_grows_to_hold_what_the_merge_gives():
    pixels = RNG.integers(0, 256, 1000, np.uint8)

    def average(a, b):
        return a[0] + b[0], (a[1] * a[0] + b[1] * b[0]) / (a[0] + b[0])

    count, mean = red.reduce_with(average, (1, pixels), (0, 0))
    assert (count, count.dtype, mean.dtype) == (1000, np.int64, np.float64)
    assert mean == pytest.approx(pixels.mean())
    halves = np.ones(1001, ml_dtypes.bfloat16)
    assert red.reduce_with(average, (1, halves), (0, 0))[0] == 1001


def test_a_named_tuple_and_a_constant_field():
    Span = namedtuple("Span", "low high is_merged")

    def join(a, b):
        low = a.low
        low += np.minimum(b.low - a.low, 0)
        return low, np.where(a.high > b.high, a.high, b.high), True

    found = red.reduce_with(join, Span([4, 1, 3], [4, 1, 7], False), (9, 0, False))
    assert type(found) is Span and found == (1, 7, True)


def test_the_merge_sees_the_present_value_of_what_it_reads():
    x, limit = np.float32([1, 2, 3, 4]), np.array(0, np.float32)

    def saturate(a, b):
        return np.minimum(a + b, limit) + shift

    fused = red.fuse(lambda x: red.reduce_with(saturate, x, 0))
    for limit[()], shift, expected in [(20, 0, 10), (8, 0, 8), (20, 1, 13)]:  # noqa: B007
        assert red.reduce_with(saturate, x, 0) == fused(x) == fused(x) == expected


def test_it_fuses_with_what_comes_before_and_after():
    def attention(scores, values, temperature):
        x = scores / temperature, 1, values
        _, weights, total = red.reduce_with(attend, x, (-np.inf, 0, 0), -1, commutative=True)
        return total / weights

    assert_same(red.fuse(attention)(X, Y[0], 0.1), attention(X, Y[0], 0.1))


@pytest.mark.exhaustive
def test_the_result_is_in_the_library_of_the_first_array():
    found = red.reduce_with(torch.maximum, torch.from_numpy(X), -np.inf, 1, commutative=True)
    assert torch.equal(found, torch.from_numpy(X.max(1)))
    found = red.reduce_with(
        lambda a, b: (a[0] + b[0], a[1] * b[1]), (1, jnp.arange(1.0, 4)), (0, 1)
    )
    assert isinstance(found[1], jnp.ndarray) and found == (3, 6)
    x = CudaArray.upload(X), -np.inf
    found = red.reduce_with(two_largest, x, (0, 0), 1, commutative=True, target="emulator")
    assert_same(found[1].download(), np.sort(X)[:, -2])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("axis", [(2, 0), 1, None])
def test_dask_keeps_the_logical_order(axis):
    lazy = da.from_array(SLOPES, ((2, 0, 4), 3, 5)), da.from_array(OFFSETS[0], (2, 3))
    with forbid_computing():
        found = red.reduce_with(compose, lazy, (1, 0), axis)
    expected = compose_in_python(SLOPES, OFFSETS[0], axis)
    assert [(y.shape, y.dtype) for y in found] == [(y.shape, y.dtype) for y in expected]
    assert_same(dask.compute(*found), expected)


@pytest.mark.exhaustive
def test_dask_gives_the_bits_of_merge():
    _, x, identity = CASES["covariance"]
    lazy = 1, da.from_array(x[1], (2, 700)), x[2], 0
    found = red.reduce_with(comoments, lazy, identity, 1, commutative=True)
    chunks = [(1, x[1][:, n : n + 700], x[2][:, n : n + 700], 0) for n in range(0, 3000, 700)]
    states = (red.partial(comoments, each, identity, 1, commutative=True) for each in chunks)
    assert_same(dask.compute(*found), red.merge(states).result())
    assert red.reduce_with(operator.add, da.zeros((2, 0)), 7, 1).compute().tolist() == [7, 7]


def test_states_are_pickled_and_merge_in_order():
    chunks = zip(*(np.split(x, [0, 2, 2, 5], 1) for x in (SLOPES, OFFSETS)), strict=True)
    states = [red.partial(compose, each, (1, 0), 1) for each in chunks]
    state = red.merge(pickle.loads(pickle.dumps(states)))
    assert (state.kind, state.count, state.shape) == ("reduce_with", 7, (6, 8))
    state.result()[0][:] = 0
    assert_same(state.result(), compose_in_python(SLOPES, OFFSETS, 1))
    assert_same(states[0].result(), (np.ones((6, 8), int), np.zeros((6, 8), int)))


def test_chunks_of_a_power_of_two_give_the_bits_of_the_whole():
    _, x, identity = CASES["covariance"]
    chunks = [(1, x[1][:, n : n + 512], x[2][:, n : n + 512], 0) for n in range(0, 3000, 512)]
    state = red.merge(red.partial(comoments, each, identity, 1) for each in chunks)
    assert_same(state.result(), red.reduce_with(comoments, x, identity, 1))


@pytest.mark.exhaustive
def test_a_state_of_another_process_merges_if_its_merge_computes_the_same(tmp_path):
    script = f"""
        import pickle
        state = red.partial(lambda a, b: (a + 1) * (b + 1) - 1, [1.0, 2.0], 0)
        open({str(tmp_path / "state")!r}, "wb").write(pickle.dumps(state))
    """
    run(script, "")
    one = float(1)
    # This merge makes the node of `b + one` older than that of `a + one`.
    red.partial(lambda a, b: (b + one) * a, [3.0], 0)
    own = red.partial(lambda a, b: (a + one) * (b + one) - one, [3.0], 0)
    assert red.merge([pickle.loads((tmp_path / "state").read_bytes()), own]).result() == 23
    with pytest.raises(ValueError, match="the same merge"):
        red.merge([own, red.partial(operator.add, [3.0], 0)])


def write_outside(a, b):
    np.add(a, b, out=OUTSIDE)
    return a


def catch_the_refusal(a, b):
    try:
        return max(a, b)
    except TypeError:
        return a


OUTSIDE = np.zeros((), np.int64)


@pytest.mark.parametrize(
    ("message", "merge"),
    [
        ("division that could trap", lambda a, b: a // b),
        ("division that could trap", lambda a, b: (a + b) % 0),
        ("raises for some values", lambda a, b: a**b),
        ("printed", lambda a, b: print(a) or b),
        ("written to an array", write_outside),
        ("a branch on data", catch_the_refusal),
        ("red's sum", lambda a, b: red.sum(a) + b),
        ("an array from outside", lambda a, b: a + b * SLOPES),
        ("gives one value, as x is, found a tuple of 2", lambda a, b: (a, b)),
        ("gives numbers, found NoneType", lambda a, b: None),
        ("a function for merge, found str", "sum"),
    ],
)
def test_a_merge_that_traps_or_has_effects_is_refused(message, merge, capsys):
    with pytest.raises(TypeError, match=message):
        red.reduce_with(merge, SLOPES, 0)
    assert OUTSIDE == 0 and not capsys.readouterr().out


def test_a_merge_cannot_read_a_value_of_the_fused_function():
    for scale in (lambda a, top: a * top, lambda a, top: top * a):
        with pytest.raises(TypeError, match="traced"):
            red.fuse(lambda x, f=scale: red.reduce_with(lambda a, _: f(a, red.max(x)), x, 0))(X)


@pytest.mark.parametrize(
    ("error", "message", "x", "identity"),
    [
        (ValueError, "each of the 2 members of x, found 1", (X, Y), 0),
        (ValueError, "1 to 32 members in x, found 0", (), ()),
        (
            ValueError,
            r"broadcast for reduce_with, found \(5, 3000\) and \(5,\)",
            (X, X[:, 0]),
            (0, 0),
        ),
        (ValueError, "that int64 holds, found -inf", SLOPES, -np.inf),
        (ValueError, "that uint8 holds, found 0.5", np.uint8([1]), 0.5),
        (TypeError, "a number for each field", X, None),
        (TypeError, "a number for each field", X, X[0]),
        (TypeError, "complex", X.astype(complex), 0),
    ],
)
def test_wrong_operands_are_named(error, message, x, identity):
    for call in (red.reduce_with, red.partial):
        with pytest.raises(error, match=message):
            call(lambda a, _: a, x, identity)


def test_a_stored_state_opens_and_merges():
    """Never remake the file. It has the state of `compose` for the slopes 2, 3 and offsets 1, 1."""
    state = pickle.loads((Path(__file__).parents[1] / "Stored/v2-merge-state.pickle").read_bytes())
    assert state.result() == (6, 4)
    assert red.merge([state, red.partial(compose, ([5], [2]), (1, 0))]).result() == (30, 22)
