"""Hypothesis draws arrays, views and options. NumPy gives the shape, the type and the value."""

import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import seed as with_seed
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import red

SUM, MEAN, EXTREME = ("dtype", "where", "initial"), ("dtype", "where"), ("where", "initial")
OPTIONS = {
    **dict.fromkeys(["sum", "prod", "nansum", "nanprod"], SUM),
    **dict.fromkeys(["min", "max", "nanmin", "nanmax"], EXTREME),
    **dict.fromkeys(["mean", "nanmean", "sum_sq", "l1", "l2", "log_sum", "logsumexp"], MEAN),
    **dict.fromkeys(["var", "std", "nanvar", "nanstd"], (*MEAN, "ddof")),
    **dict.fromkeys(["any", "all"], ("where",)),
    **dict.fromkeys(["argmin", "argmax", "nanargmin", "nanargmax"], ()),
}
DTYPES = ["?", "i1", "u1", "i2", "u4", "i4", "i8", "u8", "f2", "f4", "f4", "f8"]


def composed(name):
    """Those that NumPy lacks."""
    before, after = {
        "sum_sq": (np.square, None),
        "l1": (np.abs, None),
        "l2": (np.square, np.sqrt),
        "log_sum": (np.positive, np.log),
        "logsumexp": (np.exp, np.log),
    }[name]

    def function(x, axis, dtype=None, **options):
        dtype = dtype or (np.mean if after else np.sum)(np.ones(1, x.dtype)).dtype
        total = np.sum(before(x.astype(np.float64)), axis, **options)
        return (after or np.positive)(total).astype(dtype)

    return function


@st.composite
def views(draw, dtype, name):
    """Of small whole numbers, for which every order of summing gives the same."""
    pool = [0, 1] if dtype.kind == "b" else [0, 1, 1, 1, 2, *[-1] * (dtype.kind != "u")]
    if dtype.kind == "f" and draw(st.booleans()):
        # NumPy's nanarg* cannot tell an infinity from the NaNs that it replaces.
        pool += [np.nan, *[np.inf, -np.inf] * (not name.startswith("nanarg"))]
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    x = np.asarray(rng.choice(pool, tuple(2 * extent for extent in shape))).astype(dtype)
    steps = (draw(st.sampled_from([slice(n), slice(None, None, -2)])) for n in shape)
    return x[(*steps, ...)].transpose(draw(st.permutations(range(len(shape)))))


@st.composite
def calls(draw, name, dtype, chosen):
    x = draw(views(dtype, name))
    axes = st.none() | st.integers(-x.ndim - 1, x.ndim)
    if "arg" not in name:
        axes |= hnp.valid_tuple_axes(x.ndim)
    options = {"keepdims": draw(st.booleans())}
    if "dtype" in chosen:
        options["dtype"] = np.float64
    if "where" in chosen:
        shapes = hnp.broadcastable_shapes(x.shape, max_dims=x.ndim, min_side=0)
        fitting = shapes.filter(lambda shape: np.broadcast_shapes(shape, x.shape) == x.shape)
        options["where"] = draw(hnp.arrays(np.bool_, fitting))
    if "initial" in chosen:
        options["initial"] = draw(st.sampled_from([0, 1, 3]))
    if "ddof" in chosen:
        options["ddof"] = 1
    return x, draw(axes), options


def attempt(function, *arguments, **options):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return function(*arguments, **options)
    except (ValueError, TypeError) as error:
        return type(error)


def compare(name, x, axis, options, target):
    oracle = getattr(np, name, None) or composed(name)
    expected = attempt(oracle, x, axis, **options)
    # Whether these let a scalar have an axis depends on NumPy's route through them.
    if x.ndim == 0 and axis is not None and name.removeprefix("nan") in ("mean", "var", "std"):
        return
    # The second call takes the cached route.
    for _ in range(2):
        found = attempt(getattr(red, name), x, axis, target=target, **options)
        if isinstance(expected, type) or isinstance(found, type):
            assert found is expected
            continue
        assert (found.shape, found.dtype) == (np.shape(expected), expected.dtype)
        assert isinstance(found, np.ndarray) == (found.ndim > 0)
        if found.dtype.kind != "f":
            np.testing.assert_array_equal(found, expected)
        elif x.dtype == np.float16 and "prod" in name:
            # NumPy's own product may overflow on the way.
            wide = attempt(oracle, x.astype(float), axis, **options)
            np.testing.assert_array_equal(found, attempt(np.asarray(wide).astype, found.dtype))
        else:
            tolerance = 16 * np.finfo(found.dtype).eps + 1e-6 * (x.dtype == np.float32)
            np.testing.assert_allclose(found, expected, tolerance, tolerance)


@pytest.mark.parametrize("name", OPTIONS)
def test_function(share, name, seed):
    """Each type and set of options is a compilation, so few are drawn, and many arrays."""
    rng = np.random.default_rng([seed, *name.encode()])
    for target in share(["cpu", "cpu", "emulator"]):
        dtype = np.dtype(rng.choice(DTYPES[-4:] if target == "emulator" else DTYPES))
        chosen = [option for option in OPTIONS[name] if rng.random() < 0.5]

        @with_seed(seed)
        @settings(
            max_examples=25 if target == "cpu" else 6,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(call=calls(name, dtype, chosen), target=st.just(target))
        def check(call, target):
            compare(name, *call, target)

        check()
