"""`cumsum` and its like, `scan_with` and `linear_recurrence`, alone, fused and on Dask arrays."""

import dask.array as da
import ml_dtypes
import numpy as np
import pytest
from dask_samples import forbid_computing

import red
from examples.sampling import sample
from examples.scan_order import ordered_cumsum

INF, NAN = np.inf, np.nan
TARGETS = pytest.mark.parametrize("target", ["cpu", "emulator"])


def f32(*values):
    return np.array(values, np.float32)


def draw(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def step_by_step(a, b, axis, initial=0, reverse=False):
    a, b = (np.moveaxis(x, axis, 0).astype(np.float64) for x in np.broadcast_arrays(a, b))
    h = np.empty_like(b)
    for t in range(len(b))[:: -1 if reverse else 1]:
        initial = h[t] = a[t] * initial + b[t]
    return np.moveaxis(h, 0, axis)


@TARGETS
def test_known_corners(target):
    def run(name, x, **options):
        return getattr(red, name)(x, **options, target=target)

    assert run("cumsum", np.ones(4096, np.float16))[-1] == 4096
    assert run("cumsum", f32(2**30, 2**30, 1, 1), reverse=True)[-2:].tolist() == [2, 1]
    assert_same(run("cumsum", f32(3e38, 3e38, -3e38)), f32(3e38, INF, 3e38))
    assert_same(run("cumsum", f32(1, INF, 1, -INF, 1)), f32(1, INF, INF, NAN, NAN))
    assert_same(run("cummax", f32(2, 7, NAN, 9)), f32(2, 7, NAN, NAN))
    assert_same(run("cumprod", f32(0, 2**100, 2**100, 2**100)), f32(0, 0, 0, 0))
    assert_same(run("cumprod", f32(2**-100, 2**-100, 2**100)), f32(2**-100, 0, 2**-100))
    found = run("logcumsumexp", f32(-INF, -INF, 2, -INF, 1, INF, 0))
    np.testing.assert_allclose(found, [-INF, -INF, 2, 2, 2.313262, INF, INF], 1e-6)
    np.testing.assert_allclose(run("logcumsumexp", f32(0, -20)), [0, 2.0611537e-9], 1e-6)


def test_a_long_sum_is_accurate_never_falls_and_does_not_move_at_a_zero():
    rng = np.random.default_rng(0)
    x = rng.random(1 << 22, np.float32) ** 8 * (rng.random(1 << 22) < 0.5)
    x[::4096] = 0
    sums = red.cumsum(x)
    steps = np.diff(sums)
    assert (steps >= 0).all()
    assert (steps[x[1:] == 0] == 0).all()
    np.testing.assert_allclose(sums, x.cumsum(dtype=np.float64), 3 * 2.0**-23)
    assert_same(red.cumsum(x[:1_000_003]), sums[:1_000_003])
    assert red.cumsum(np.full(10**6, 0.1, np.float32))[-1] == pytest.approx(100_000.0015, 3e-7)


@pytest.mark.parametrize(
    ("shape", "axis"), [((1 << 23,), 0), ((1 << 19, 16), 1), ((2050, 4104), 0)], ids=str
)
def test_results_that_bypass_the_caches(shape, axis):
    x = np.random.default_rng(0).integers(0, 2, shape, np.int8).astype(np.float32)
    assert_same(red.cumsum(x, axis), x.cumsum(axis))
    assert_same(red.cumsum(x, axis, reverse=True), np.flip(np.flip(x, axis).cumsum(axis), axis))


def test_no_layout_changes_a_bit():
    x = draw(4200, 40)
    expected = ordered_cumsum(x)
    for view in (x, np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2], x[::-1].copy()[::-1]):
        assert_same(red.cumsum(view, 0), expected)
    assert_same(red.cumsum(x.T, 1), expected.T)
    assert_same(red.cumsum(x[:, :3], 0), expected[:, :3])
    assert_same(red.cumsum(x.reshape(-1, 5), 1), ordered_cumsum(x.reshape(-1, 5).T).T)


@pytest.mark.parametrize(
    ("name", "source", "dtype"),
    [
        ("cumsum", "?", None),
        ("cumsum", "B", None),
        ("cumsum", "b", "b"),
        ("cumsum", "d", "i"),
        ("cumsum", "h", "?"),
        ("cumprod", "h", "d"),
        ("nancumsum", "d", "l"),
        ("nancumprod", "d", None),
    ],
)
def test_types_are_those_of_numpy(name, source, dtype):
    x = np.array([[0, 100.5, 100.5], [3, 0, 2]]).astype(source)
    if name.startswith("nan"):
        x[0, 0] = NAN
    assert_same(getattr(red, name)(x, dtype=dtype), getattr(np, name)(x, dtype=dtype))


def test_odd_arguments():
    assert_same(red.cumsum(3.0), np.cumsum(3.0))
    assert_same(red.cummax(np.zeros((2, 0)), 1), np.zeros((2, 0)))
    assert_same(red.cummin(np.uint8([4, 2]), exclusive=True), np.uint8([255, 4]))
    assert red.cumsum(np.ones(3, ml_dtypes.bfloat16)).dtype == ml_dtypes.bfloat16
    x = f32(2**24, 1, 1)
    out = np.zeros(3)
    assert red.cumsum(x, out=out) is out
    assert out.tolist() == [2**24, 2**24 + 1, 2**24 + 2]
    assert_same(red.cummin(x, out=x), f32(2**24, 1, 1))
    with pytest.raises(np.exceptions.AxisError):
        red.cumsum(x, 1)
    with pytest.raises(TypeError):
        red.cumsum(x, (0,))
    with pytest.raises(TypeError, match="float dtype"):
        red.logcumsumexp(x, dtype=int)


def compose(f, g):
    return f[0] * g[0], f[1] * g[0] + g[1]


def test_a_merge_gets_the_state_that_the_scan_met_first():
    digits = np.array([[1, 2, 3], [4, 5, 6]])
    assert red.scan_with(compose, (10, digits))[1].tolist() == [[1, 12, 123], [4, 45, 456]]
    found = red.scan_with(compose, (10, digits), 0, reverse=True)
    assert found[1].tolist() == [[41, 52, 63], [4, 5, 6]]
    with pytest.raises(TypeError, match="axis"):
        red.scan_with(compose, (10, digits), None)


@pytest.mark.parametrize(
    ("a", "axis", "initial", "reverse"),
    [
        (0.9 + draw(3, 4200, 17) / 50, 1, 0, False),
        (0.9 + draw(17) / 50, 1, draw(3, 17), True),
        (0.5, -1, 2.5, False),
        (draw(3, 1, 1), 0, draw(1, 4200, 1), True),
    ],
    ids=["each", "channels", "number", "slabs"],
)
def test_a_recurrence_is_that_of_a_loop(a, axis, initial, reverse):
    b = draw(3, 4200, 17)
    found = red.linear_recurrence(a, b, axis, initial=initial, reverse=reverse)
    assert found.dtype == np.float32
    start = initial[0] if np.ndim(initial) == 3 else initial
    np.testing.assert_allclose(found, step_by_step(a, b, axis, start, reverse), 1e-5, 1e-5)


@TARGETS
def test_corners_of_a_recurrence(target):
    def run(a, b):
        return red.linear_recurrence(a, b, target=target)

    assert run(f32(1, 2, 0.5, 3), f32(1, 1, 4, -2)).tolist() == [1, 3, 5.5, 14.5]
    # The products of these factors overflow, but only while the state is 0.
    a, b = np.full(5000, 2, np.float32), np.zeros(5000, np.float32)
    a[1], b[0], b[-2] = 0, 1, 1
    assert_same(run(a, b), step_by_step(a, b, 0).astype(np.float32))
    assert np.isnan(run(f32(NAN, 1), f32(0, 0))).all()


def test_types_and_errors_of_a_recurrence():
    assert_same(red.linear_recurrence(10, np.int32([1, 2, 3])), np.int32([1, 12, 123]))
    assert_same(red.linear_recurrence(0.5, np.int32([4, 0])), np.array([4.0, 2.0]))
    assert_same(red.linear_recurrence(f32(2, 3), 1, initial=1), f32(3, 10))
    assert red.linear_recurrence(1, np.ones(4096, np.float16))[-1] == np.float16(4096)
    with pytest.raises(ValueError, match="broadcast"):
        red.linear_recurrence(np.ones(2), np.ones(3))
    with pytest.raises(ValueError, match="`initial`"):
        red.linear_recurrence(0.5, np.ones((2, 3)), initial=np.ones((2, 3)))


def test_fused_scans_have_the_same_bits():
    def job(x, w):
        p = red.softmax(x)
        mass = red.cumsum(p, -1, exclusive=True)
        smooth = red.linear_recurrence(0.5, x * w, 0, initial=w)
        return np.where(mass < 0.9, p, 0), red.sum(smooth, 1), red.cummax(x)

    x, w = draw(20, 300), draw(300)
    for found, expected in zip(red.fuse(job)(x, w), job(x, w), strict=True):
        assert_same(found, expected)


def test_the_example_samples_as_a_loop_would():
    logits, uniform = 3 * draw(200, 1000), np.random.default_rng(0).random((200, 1), np.float32)
    uniform[:2, 0] = 0, np.nextafter(np.float32(1), 0)
    for row, drawn, found in zip(
        logits, uniform, sample(logits, uniform, 40, 0.8, 1.5), strict=True
    ):
        tokens = np.argsort(-row)[:40]
        weights = np.exp(row[tokens].astype(np.float64) / 1.5)
        ends = weights.cumsum()
        kept = np.searchsorted(ends, 0.8 * ends[-1])
        assert found == tokens[np.searchsorted(ends, drawn[0] * ends[kept], "right")]


def run_lazily(function, *arrays):
    with forbid_computing():
        lazy = function(*arrays)
    assert lazy.chunks == arrays[0].chunks
    found = lazy.compute()
    assert found.dtype == lazy.dtype
    return found


@pytest.mark.sampled
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", ["cumsum", "nancumprod", "cummin", "logcumsumexp"])
def test_dask_arrays_keep_their_chunks(name, reverse, exclusive):
    def scan(y):
        return getattr(red, name)(y, 0, reverse=reverse, exclusive=exclusive)

    x = 1 + draw(50, 4) / 8
    x[20, 1] = NAN
    found = run_lazily(scan, da.from_array(x, ((1, 19, 30), 2)))
    np.testing.assert_allclose(found, scan(x), 1e-5, strict=True)


def test_a_sum_over_many_chunks_keeps_its_promises():
    x = np.tile([0, 0.1], 1000)
    found = run_lazily(red.cumsum, da.from_array(x, 8))
    assert (found[2::2] == found[1:-1:2]).all()
    np.testing.assert_allclose(found[1::2], 0.1 * np.arange(1, 1001), 4e-16)
    assert_same(red.cumsum(da.ones((3, 2), dtype="b", chunks=1)).compute(), np.arange(1, 7))
    assert red.cumsum(da.ones((0, 2), chunks=1), 0, exclusive=True).compute().shape == (0, 2)


@pytest.mark.parametrize("reverse", [False, True])
def test_merges_go_on_from_chunk_to_chunk(reverse):
    a, b = np.arange(24).reshape(2, 12) % 3 + 1, np.arange(24).reshape(2, 12)
    lazy = da.from_array(b, (1, 5))
    for function in (
        lambda y: red.linear_recurrence(a, y, initial=[7, 9], reverse=reverse),
        lambda y: red.linear_recurrence(0.5, y, 1, initial=1, reverse=reverse),
        lambda y: red.scan_with(compose, (a[0], y), reverse=reverse)[1],
        lambda y: red.scan_with(compose, (1, y), reverse=reverse)[1],
    ):
        assert_same(run_lazily(function, lazy), function(b))
