"""`red.partial` and `red.merge`, and states as stored data."""

import copy
import gc
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from state_samples import CALLS, assert_close, draw, name_call

import red

STORED = Path(__file__).parents[1] / "Stored"


def reduce_in_chunks(name, x, cuts, axis, **options):
    first = 0 if axis is None else min(np.atleast_1d(axis) % x.ndim)
    masks = np.split(options.pop("where", np.ones(x.shape, bool)), cuts, first)
    has_mask = not all(each.all() for each in masks)
    return red.merge(
        pickle.loads(pickle.dumps(red.partial(name, chunk, axis, **options, **mask)))
        for chunk, mask in zip(
            np.split(x, cuts, first), [{"where": m} if has_mask else {} for m in masks], strict=True
        )
    )


@pytest.mark.sampled(12)
@pytest.mark.parametrize("call", CALLS, ids=name_call)
def test_chunks_give_the_result_of_the_whole(call, seed):
    rng = np.random.default_rng([seed, CALLS.index(call)])
    x, options = draw(rng, call, (23, 21, 3))
    for axis in ([0, (0, 2)], [-2, None])[rng.integers(2)]:
        cuts = np.sort(rng.integers(0, 22, 4))
        state = reduce_in_chunks(call[0], x, cuts, axis, **options)
        expected = getattr(red, call[0])(x, axis, **options)
        assert_close(state.result(), expected)
        assert (state.kind, state.shape) == (call[0], expected.shape)


def test_every_function_is_among_the_calls():
    assert {call[0] for call in CALLS} == set(red._functions.__all__) - {"amin", "amax"}


@pytest.mark.sampled(1)
@pytest.mark.parametrize("largest", [True, False])
def test_topk(largest):
    x = np.random.default_rng(0).integers(0, 6, (3, 20, 2)).astype(np.float32)
    x[1, 7] = np.nan
    chunks = np.split(x, [2, 2, 3, 15], 1)
    state = red.merge(red.partial("topk", each, 4, 1, largest=largest) for each in chunks)
    found = pickle.loads(pickle.dumps(state)).result()
    for own, expected in zip(found, red.topk(x, 4, 1, largest=largest), strict=True):
        np.testing.assert_array_equal(own, expected, strict=True)
    with pytest.raises(ValueError, match="expected k from 0 to 2, found 4"):
        red.partial("topk", chunks[0], k=4, axis=1, largest=largest).result()


@pytest.mark.sampled
@pytest.mark.parametrize("kind", ["sum", "var", "nanmean", "logsumexp"])
@pytest.mark.parametrize(
    ("shape", "axis", "length"),
    [((3, 22_000), 1, 2048), ((700, 300), 0, 64), ((600_000, 2), 0, 131_072)],
    ids=["rows", "columns", "narrow"],
)
def test_the_lengths_of_the_manual_give_the_bits_of_the_whole(kind, shape, axis, length):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    x = x[: len(x) // length * length] if shape[1] == 2 else x
    for step in (length, 2 * length):
        state = reduce_in_chunks(kind, x, range(step, x.shape[axis], step), axis)
        assert state.result().tobytes() == getattr(red, kind)(x, axis).tobytes()


@pytest.mark.parametrize("kind", ["var", "nanmean", "logsumexp", "argmax", "min"])
def test_a_state_does_not_depend_on_the_device(kind):
    x = np.random.default_rng(0).normal(size=(3, 2500)).astype(np.float16)
    on_cpu, on_gpu = (red.partial(kind, x, 1, target=target) for target in ("cpu", "emulator"))
    assert pickle.dumps(on_cpu) == pickle.dumps(on_gpu)


def test_no_elements_give_what_the_function_does():
    x = np.zeros((0, 2), np.float32)
    starts = [(name, {"initial": each}) for name in ("nanmax", "nansum") for each in (np.nan, 3)]
    for name, options in [("sum", {}), ("var", {}), *starts]:
        state = red.merge([red.partial(name, x, 0, **options)] * 3)
        assert_close(state.result(), getattr(red, name)(x, 0, **options))
    for name in ("max", "argmin"):
        state = red.partial(name, x, 0)
        with pytest.raises(ValueError, match=f"not empty for {name}"):
            state.result()
    assert red.merge([red.partial("var", x, 1)] * 2).result().shape == (0,)
    with pytest.raises(ValueError, match="at least one state"):
        red.merge([])


def test_only_nans_are_an_error_at_the_end_alone():
    nans, numbers = (red.partial("nanargmax", np.float32(x)) for x in ([np.nan], [-np.inf]))
    assert red.merge([nans, numbers, nans]).result() == 1
    with pytest.raises(ValueError, match="found only NaNs"):
        red.merge([nans, nans]).result()


def test_counts_and_positions_pass_32_bits():
    state = red.partial("argmax", np.zeros(4096, np.uint8))
    for _ in range(21):
        state = red.merge([state, state])
    assert red.merge([state, red.partial("argmax", np.uint8([0, 1]))]).result() == 2**33 + 1


ONES = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("kind", "x", "options", "message"),
    [
        ("std", ONES, {}, "kind 'var', found one with kind 'std'"),
        ("var", ONES.astype(float), {}, "type 'float32', found one with type 'float64'"),
        ("var", ONES[:, :2], {}, r"shape \(3,\), found one with shape \(2,\)"),
        ("var", ONES.T, {"axis": 1}, r"axis \(0,\), found one with axis \(1,\)"),
        ("var", ONES, {"ddof": 1}, "ddof 0.0, found one with ddof 1.0"),
        ("var", ONES[:0, :2], {}, "shape"),
    ],
)
def test_other_states_are_refused(kind, x, options, message):
    with pytest.raises(ValueError, match=message):
        red.merge([red.partial("var", ONES, 0), red.partial(kind, x, **{"axis": 0, **options})])


def test_wrong_calls():
    with pytest.raises(ValueError, match="found 'median'"):
        red.partial("median", ONES)
    with pytest.raises(TypeError, match="ddof"):
        red.partial("sum", ONES, ddof=1)
    with pytest.raises(TypeError, match="no `out`"):
        red.partial("sum", ONES, out=np.empty(()))
    with pytest.raises(TypeError, match="found ndarray"):
        red.merge([ONES])


def test_a_state_neither_holds_its_chunk_nor_shares_with_its_result():
    x = np.float32([[1, 2], [3, 4]])
    state, chunk = red.partial("topk", x, 1), weakref.ref(x)
    del x
    gc.collect()
    assert chunk() is None
    state.result()[0][:] = 0
    assert copy.deepcopy(state).result()[0].tolist() == [[2], [4]]


def test_the_result_is_in_the_library_of_the_chunks():
    import jax.numpy as jnp
    import torch

    for x in (torch.ones(2, 3, dtype=torch.bfloat16), jnp.ones((2, 3))):
        found = red.merge([red.partial("sum", x, 0)] * 2).result()
        assert (type(found), found.dtype, found.tolist()) == (type(x), x.dtype, [4, 4, 4])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_masked_mean_has_the_bits_of_its_state(dtype):
    """A whole mean divides a masked sum, while a state skips NaNs and notes them apart."""
    largest = np.finfo(dtype).max
    x = np.random.default_rng(0).uniform(-1, 1, (300, 6)).astype(dtype)
    x[:, 1] *= largest
    x[:, 2], x[:, 3], x[0, 4], x[1, 5] = largest, -0.0, np.nan, np.nan
    mask = (np.arange(300) % 3 > 0)[:, None]
    found = red.mean(x, 0, where=mask)
    np.testing.assert_array_equal(found, red.partial("mean", x, axis=0, where=mask).result())
    np.testing.assert_array_equal(np.isfinite(found), [True] * 5 + [False])
    np.testing.assert_allclose(found[[0, 4]], x[:, [0, 4]].mean(0, where=mask), 1e-4)


@pytest.mark.parametrize("version", [1, 2])
def test_stored_states_open_and_merge(version):
    """Never remake a file. Each entry is the state of the first two rows of this array."""
    x = np.array([[1, 5, np.nan], [4, 2, 3], [0, 9, 1]])
    whole = np.nan_to_num(x)
    calls = [
        ("nanvar", x.astype("f4"), {"ddof": 1, "keepdims": True}),
        ("mean", x, {"where": np.array([True, False, True])}),
        ("logsumexp", x.astype("f2"), {}),
        ("nanargmin", x, {"tie": "last"}),
        ("max", whole.astype("u2"), {"initial": 3}),
        ("all", whole, {}),
        ("sum", whole.astype("i1"), {"scale": 0.5, "zero_point": 1, "out_scale": 0.25}),
        ("topk", x, {"k": 3, "largest": False}),
    ]
    states = pickle.loads((STORED / f"v{version}-states.pickle").read_bytes())
    for state, (name, array, options) in zip(states, calls, strict=True):
        found = red.merge([state, red.partial(name, array[2:], axis=0, **options)]).result()
        expected = getattr(red, name)(array, axis=0, **options)
        assert_close(np.asarray(found), np.asarray(expected))


def test_a_state_out_of_range_survives_pickling():
    huge = np.float32([3e38, 3e38, -3e38, -3e38])
    for name, expected in [("sum", 0), ("std", huge[0]), ("mean", 0)]:
        assert reduce_in_chunks(name, huge, [2], 0).result() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "x", "initial", "expected"),
    [
        ("sum", [2.0**127] * 2, -(2.0**127), 2.0**127),
        ("prod", [2.0**100] * 2, 2.0**-100, 2.0**100),
        ("nanprod", [2.0**-100, 2.0**-100, np.nan], 2.0**100, 2.0**-100),
        ("prod", [2.0**100] * 2, 0, 0),
    ],
)
def test_an_initial_value_may_bring_a_total_into_range(name, x, initial, expected):
    x, function = np.float32(x), getattr(red, name)
    assert function(x, initial=initial) == expected
    assert red.fuse(lambda own: function(own, initial=initial))(x) == expected
    assert reduce_in_chunks(name, x, [1], 0, initial=initial).result() == expected


def test_a_state_of_a_later_version_is_refused():
    stored = pickle.dumps(red.partial("sum", ONES), protocol=4)
    later = stored.replace(b"version\x94K\x02", b"version\x94K\x03")
    with pytest.raises(ValueError, match="version 2, found one with version 3"):
        pickle.loads(later)
