"""The numerical promises of docs/semantics.md, each on the inputs that strain it."""

import math
from dataclasses import replace

import numpy as np
import pytest

import oracle
import pipelines
from generate import dense_strides, random_strides
from guarded import guarded, span, view
from red_harness import DTYPES, Reduction

INEXACT = [
    ("sum", "f32"),
    ("sum", "f64"),
    ("mean", "f16"),
    ("l2", "bf16"),
    ("var", "f32"),
    ("logsumexp", "f32"),
    ("prod", "f32"),
]
# (outer, reduced, inner) for each strategy, with leftovers of every sort.
LAYOUTS = [
    *[(37, reduced, 1) for reduced in (2, 3, 4, 7, 8, 13, 16, 17, 49, 769, 2049, 10007, 70001)],
    *[(5, 3, 67), (5, 8, 3), (5, 21, 101), (3, 301, 515), (5, 67, 3), (3, 9001, 5), (2, 2050, 130)],
]


def noise(shape, dtype, seed=0):
    """Near 1, so that products stay finite and every operation rounds."""
    return (1 + np.random.default_rng(seed).normal(size=shape) / 64).astype(DTYPES[dtype])


def assert_same_bits(a, b):
    assert a.shape == b.shape
    assert oracle.same(a, b).all()


def dynamic(kind, dtype, rank=3, axes=(1,), **clauses):
    result = "f64" if dtype == "f64" else "f32"
    return Reduction(kind, dtype, (None,) * rank, axes, result, **clauses)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", pipelines.BASIC)
@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_sums_are_accurate_along_every_axis(compiler, passes, dtype):
    (kernel,) = compiler.reductions([dynamic("sum", dtype)], passes)
    epsilon = np.finfo(DTYPES[dtype]).eps
    rng = np.random.default_rng(0)
    for shape in [*LAYOUTS, (1, 2**24 + 1, 1), (1, 2**22, 3), (1, 2**14, 1100)]:
        uniform = rng.random(shape, DTYPES[dtype])
        # Each small term is just too small to change a running sum.
        lopsided = np.full(shape, epsilon * 0.49, DTYPES[dtype])
        lopsided[:, 0] = 1
        for x, bound in [(uniform, 8), (np.full_like(uniform, 0.1), 128), (lopsided, 128)]:
            rows = np.ascontiguousarray(x.transpose(0, 2, 1))
            exact = rows.sum(axis=2, dtype=np.longdouble)
            assert (abs(kernel(x) - exact) <= bound * epsilon * exact).all(), (shape, bound)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", pipelines.BASIC)
def test_variance_is_stable(compiler, passes):
    (kernel,) = compiler.reductions([dynamic("var", "f32")], passes)
    rng = np.random.default_rng(0)
    lengths = [*range(2, 35), 127, 129, 1000, 2049, 4097, 100_003, 2_000_001]
    for length in lengths:
        for inner in (1, 3, 70) if length < 10**6 else (1, 3):
            x = (1e4 + rng.normal(size=(max(1, 4000 // length), length, inner))).astype(np.float32)
            variants = [x, np.sort(x, axis=1)]
            for outlier, position in [(0, 0), (1e6, 0), (0, length // 2), (1e6, length - 1)]:
                variants.append(x.copy())
                variants[-1][:, position] = outlier
            for data in variants:
                exact = data.var(axis=1, dtype=np.float64)
                assert (abs(kernel(data) - exact) <= 5e-6 * exact).all(), data.shape


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_variance_of_bytes_that_are_nearly_equal(compiler, passes):
    """Their squares sum to 10^8, where `f32` could not tell one byte's difference."""
    shapes = [(2, 2048, 1), (2, 5000, 1), (40, 24, 1), (2, 63, 40)]
    reductions = [Reduction("var", "u8", shape, (1,), "f32") for shape in shapes]
    for shape, kernel in zip(shapes, compiler.reductions(reductions, passes), strict=True):
        x = np.full(shape, 255, np.uint8)
        assert (kernel(x) == 0).all()
        x[:, -1] = 254
        np.testing.assert_allclose(kernel(x), x.var(axis=1), rtol=1e-6)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", pipelines.BASIC)
@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_variance_of_equal_values_is_zero(compiler, passes, dtype):
    (kernel,) = compiler.reductions([dynamic("var", dtype)], passes)
    info = np.finfo(DTYPES[dtype])
    for shape in LAYOUTS:
        for value in (0.1, -1e4 / 3, info.max, -info.max, info.smallest_subnormal):
            assert (kernel(np.full(shape, value, DTYPES[dtype])) == 0).all(), (shape, value)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("kind", "dtype"), INEXACT)
def test_bits_do_not_depend_on_threads_or_schedule(compiler, kind, dtype):
    segmented = dynamic(kind, dtype, axes=(0, 2))
    pair = [dynamic(kind, dtype), segmented]
    serial = compiler.reductions(pair, ["--red-to-cpu=threads=1"])
    others = [
        compiler.reductions(pair, pipelines.tiled(options, threads))
        for options, threads in [
            ("grain=1", 7),
            ("grain=999 strip=9 vector-bits=512 strategy=long_rows", 2),
        ]
    ]
    for shape in [
        *LAYOUTS,
        (5, 20_011, 1),
        (1, 1_000_003, 1),
        (1, 300_007, 3),
        (11, 2, 70001),
        (301, 3, 49),
    ]:
        x = noise(shape, dtype)
        for number, kernel in enumerate(serial):
            for other in others:
                assert_same_bits(other[number](x), kernel(x))


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("kind", "dtype"), INEXACT)
def test_bits_do_not_depend_on_batch_alignment_or_static_extents(compiler, kind, dtype):
    general = dynamic(kind, dtype)
    (kernel,) = compiler.reductions([general])
    statics = compiler.reductions([replace(general, shape=shape) for shape in LAYOUTS])
    for shape, static in zip(LAYOUTS, statics, strict=True):
        x = noise(shape, dtype)
        whole = kernel(x)
        assert_same_bits(static(x), whole)
        for gap in (0, 1, 3, 5):
            assert_same_bits(kernel(guarded(x, gap=gap)), whole)
        assert_same_bits(kernel(x[-1:]), whole[-1:])
        # Equal slices, in every lane and leftover of the batch.
        equal = kernel(np.ascontiguousarray(np.broadcast_to(x[:1, :, :1], shape)))
        assert_same_bits(equal, np.full_like(equal, equal[0, 0]))


def test_a_batch_of_one_agrees_with_one_of_thousands(compiler):
    cases = [
        Reduction("sum", "f32", (batch, n), (1,)) for n in (3, 100, 5000) for batch in (1, 4096)
    ]
    kernels = compiler.reductions(cases)
    for case, one, many in zip(cases[1::2], kernels[::2], kernels[1::2], strict=True):
        x = noise(case.shape, "f32")
        assert_same_bits(one(x[:1]), many(x)[:1])


def test_static_and_dynamic_strides_agree(compiler, seed):
    rng = np.random.default_rng(seed)
    general = dynamic("sum", "f32", rank=4, axes=(0, 2), strides=(None,) * 4)
    shapes = [tuple(int(n) for n in rng.choice([1, 2, 5, 40, 70], 4)) for _ in range(24)]
    cases = [
        replace(general, shape=s, strides=random_strides(rng, s))
        for s in shapes
        if math.prod(s) < 10**6
    ]
    kernel, *statics = compiler.reductions([general, *cases])
    for case, static in zip(cases, statics, strict=True):
        x = view(noise(span(case.shape, case.strides), "f32"), case.shape, case.strides)
        assert_same_bits(static(x), kernel(x))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", [pipelines.SSE2, pipelines.AVX2])
def test_sums_have_the_same_bits_on_every_cpu(compiler, share, passes):
    cases = share([dynamic("sum", "f32"), dynamic("var", "f16")], one_in=2)
    for case, here, there in zip(
        cases, compiler.reductions(cases), compiler.reductions(cases, passes), strict=True
    ):
        for shape in LAYOUTS:
            x = noise(shape, case.dtype)
            assert_same_bits(there(x), here(x))


@pytest.mark.sampled
@pytest.mark.parametrize("passes", [*pipelines.DEVICES, pipelines.SSE2])
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_halves_convert_exactly_and_round_once(compiler, passes, dtype):
    def copy(source, result):
        return Reduction("sum", source, (None,), (), result)

    widen, from_f32, from_f64 = compiler.reductions(
        [copy(dtype, "f32"), copy("f32", dtype), copy("f64", dtype)], passes
    )
    every = np.arange(2**16, dtype=np.uint16).view(DTYPES[dtype])
    with np.errstate(invalid="ignore"):
        assert_same_bits(widen(every), every.astype(np.float32))
        assert_same_bits(from_f32(every.astype(np.float32)), every)

    # Neighbouring halves up to infinity, and the points just at and around their middles.
    ladder = every[: int(np.array(np.inf, DTYPES[dtype]).view(np.uint16)) + 1]
    rungs = ladder.astype(np.float64)
    rungs[-1] = 2 * rungs[-2] - rungs[-3]
    even = np.where(ladder[:-1].view(np.uint16) % 2 == 0, ladder[:-1], ladder[1:])
    for kernel, wide in [(from_f32, np.float32), (from_f64, np.float64)]:
        middles = ((rungs[:-1] + rungs[1:]) / 2).astype(wide)
        assert_same_bits(kernel(middles), even)
        assert_same_bits(kernel(np.nextafter(middles, 0)), ladder[:-1])
        assert_same_bits(kernel(-np.nextafter(middles, np.inf)), -ladder[1:])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", [pytest.param(pipelines.CPU, id="cpu"), pipelines.SSE2])
@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_no_shortcuts(compiler, passes, dtype):
    log, logsumexp, mean, l2, total = compiler.reductions(
        [dynamic(kind, dtype, rank=2) for kind in ("log_sum", "logsumexp", "mean", "l2", "sum")],
        passes,
    )
    rng = np.random.default_rng(0)
    kind, info = DTYPES[dtype].type, np.finfo(DTYPES[dtype])

    # Every magnitude, subnormals included, and the neighbourhood of 1.
    exponents = rng.uniform(info.minexp - info.nmant, info.maxexp - 1, 100_000)
    x = np.concatenate([2**exponents, rng.uniform(0.5, 2, 100_000)]).astype(kind)
    exact = np.log(x.astype(np.longdouble))
    assert (abs(log(x[:, None]) - exact) <= 2 * np.spacing(abs(exact).astype(kind))).all()

    # With 4096 equal terms, the sum shows the error of e^d itself.
    d = rng.uniform(-8, 0, 2000).astype(kind)
    rows = np.zeros((len(d), 4097), kind)
    rows[:, :4096] = d[:, None]
    exact = np.log1p(4096 * np.exp(d.astype(np.longdouble)))
    assert (abs(logsumexp(rows) - exact) <= (40 + exact) * info.eps).all()
    exact = np.log1p(np.exp(d.astype(np.longdouble)))
    assert (abs(logsumexp(np.ascontiguousarray(rows[:, -2:])) - exact) <= 2 * info.eps).all()

    integers = rng.integers(0, 1000, (10_000, 7)).astype(kind)
    assert_same_bits(mean(integers), integers.sum(axis=1) / kind(7))
    assert_same_bits(l2(integers), np.sqrt((integers * integers).sum(axis=1)))
    assert total(np.full((1, 100), info.smallest_subnormal)) == 100 * info.smallest_subnormal


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_squares_may_leave_the_range_of_the_accumulator(compiler, passes):
    plain = Reduction("l2", "f32", (2,))
    narrow, wide = compiler.reductions([plain, replace(plain, acc="f64")], passes)
    x = np.array([3e20, 4e20], np.float32)
    assert narrow(x) == pytest.approx(5e20, rel=1e-7)
    assert wide(x) == pytest.approx(5e20, rel=1e-7)


@pytest.mark.parametrize(
    "shape", [(1, 2**24, 1), (1, 2**14, 2**10), (1, 2**22, 3), (1, 300, 2**16)]
)
def test_workspace_is_under_a_hundredth_of_the_input(compiler, shape):
    case = Reduction("var", "f32", shape, (1,), strides=dense_strides(shape))
    (kernel,) = compiler.reductions([case], ["--red-to-cpu=threads=64"])
    x = np.ones(shape, np.float32)
    result = kernel(x)
    assert (result == 0).all()
    assert compiler.libraries[0].counter("peakBytes").value - result.nbytes < x.nbytes / 100
