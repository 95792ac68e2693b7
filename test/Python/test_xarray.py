"""The accessor `red` gives what xarray gives, in memory and on a Dask cluster."""

import doctest
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask_samples import forbid_computing, start_cluster
from distributed import Client
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import seed as with_seed
from hypothesis import strategies as st
from xarray.groupers import BinGrouper, UniqueGrouper

import red.xarray

# Python 3.10 has only releases of xarray whose defaults differ.
pytest.importorskip("xarray", "2026.4")

DIMS = "time", "lat", "lon"
REDUCTIONS = ["count", "any", "all", "min", "max", "mean", "median", "sum", "prod", "var", "std"]
ALONG = st.sampled_from(["time", "lat", ["lon", "time"], ["lat", "lon"], None, ...])
QUANTILES = st.sampled_from([0.5, [0.1, 0.9], [0.0, 1.0, 0.25]])


def make_cube(rng, shape=(9, 4, 3), dtype="f8", gaps=0.3):
    """Its values often tie. Its times are uneven, and with `gaps` some slices have only NaNs."""
    values = rng.integers(-3, 5, shape).astype(dtype)
    if values.dtype.kind == "f" and gaps:
        values[rng.random(shape) < gaps] = values[:, 0, 0] = values[-1] = np.nan
    days = pd.to_timedelta(np.cumsum(rng.integers(1, 50, shape[0])), "D")
    coords = {
        "time": pd.Timestamp("2001-09-01") + days,
        "lat": ("lat", np.linspace(-60, 60, shape[1]), {"units": "degrees"}),
        "basin": (("lat", "lon"), rng.choice([1, 2, 7, np.nan], shape[1:], p=[0.4, 0.3, 0.2, 0.1])),
        "shift": ("time", rng.choice(["day", "night"], shape[0])),
        "height": 2.0,
    }
    coords["basin"][1][0, 0] = 1
    return xr.DataArray(values, coords, DIMS, "rain", {"units": "mm"})


@st.composite
def cubes(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    shape = draw(st.integers(3, 12)), draw(st.integers(2, 4)), draw(st.integers(2, 4))
    dtype = draw(st.sampled_from(["f8", "f4", "f8", "i8"]))
    cube = make_cube(rng, shape, dtype, draw(st.sampled_from([0.3, 0, 0.7])))
    cube = cube.transpose(*draw(st.permutations(DIMS)))
    if draw(st.integers(0, 2)):
        return cube
    others = {"mask": cube.isel(time=0, drop=True), "series": cube.isel(lat=1, lon=1, drop=True)}
    return xr.Dataset({"rain": cube, **others}, attrs={"title": "weather"})


def draw_options(draw, name):
    # xarray's quantile keeps the attributes even if it is told not to.
    options = {"keep_attrs": draw(st.sampled_from([None, True, name == "quantile"]))}
    if name not in ("count", "any", "all"):
        options["skipna"] = draw(st.sampled_from([None, True, False]))
    if name in ("sum", "prod"):
        options["min_count"] = draw(st.sampled_from([None, 1, 3]))
    if name in ("var", "std"):
        options["ddof"] = draw(st.integers(0, 1))
    return options


def keep_whole_variables(cube):
    """For the methods in which xarray fails, or is erratic, if a variable lacks the dimension."""
    return [("drop_vars", [["mask", "series"]], {})] * isinstance(cube, xr.Dataset)


# Each of these draws a list of calls, which is a chain such as `.rolling(time=3).mean()`.
def draw_reduction(draw, _cube):
    name = draw(st.sampled_from([*REDUCTIONS, "cumsum", "cumprod"]))
    return [(name, [draw(ALONG)], draw_options(draw, name))]


def draw_quantile(draw, _cube):
    method = draw(st.sampled_from(["linear", "nearest", "hazen"]))
    options = {"method": method, **draw_options(draw, "quantile")}
    return [("quantile", [draw(QUANTILES), draw(ALONG)], options)]


def draw_position(draw, cube):
    name = draw(st.sampled_from(["idxmax", "idxmin", "argmax", "argmin"]))
    options, dim = draw_options(draw, name), draw(st.sampled_from(["time", "lat"]))
    if name.startswith("arg") and isinstance(cube, xr.DataArray):
        dim = draw(st.sampled_from([dim, ["lon", "time"], ...]))
    if name.startswith("idx") and isinstance(cube, xr.Dataset):
        # xarray's Dataset keeps its attributes whatever `keep_attrs` says.
        del options["keep_attrs"]
    if name.startswith("idx") and dim == "lat" and draw(st.booleans()):
        options["fill_value"] = -999
    return [*keep_whole_variables(cube), (name, [dim], options)]


def draw_rolling(draw, cube):
    windows = draw(st.sampled_from([{"time": 3}, {"time": 4}, {"lat": 2, "time": 3}, {"lon": 4}]))
    names = ["count", "sum", "prod", "mean", "min", "max", "median", "var", "std"]
    name = draw(st.sampled_from(names + ["argmin", "argmax"] * (len(windows) == 1)))
    least, center = draw(st.sampled_from([None, 1, 2])), draw(st.booleans())
    start = "rolling", [windows, least, center], {}
    start = draw(st.sampled_from([start, start, ("cumulative", ["lat"], {})]))
    options = {"ddof": 1} if name == "std" else {}
    # Told to drop attributes, xarray's count also drops those of the coordinates.
    end = name, [draw(st.sampled_from([None, name == "count"]))], options
    return [*keep_whole_variables(cube) * (name == "count"), start, end]


def draw_coarsen(draw, _cube):
    windows = draw(st.sampled_from([{"time": 3}, {"lat": 2, "lon": 2}]))
    boundary, side = draw(st.sampled_from([("trim", "left"), ("trim", "right"), ("pad", "left")]))
    name = draw(st.sampled_from(REDUCTIONS))
    return [
        ("drop_vars", ["shift"], {}),
        ("coarsen", [windows, boundary, side], {}),
        (name, [], {}),
    ]


def draw_groups(draw, _cube):
    several = {"shift": UniqueGrouper(), "lat": BinGrouper([-90, 0, 70, 90])}
    start = draw(
        st.sampled_from(
            [
                *(("groupby", [each], {}) for each in ("time.month", "shift", "basin")),
                ("groupby", [], several),
                ("groupby_bins", ["lat", [-70, -65, 0, 50]], {}),
                ("resample", [], {"time": "MS"}),
                ("resample", [], {"time": "2QS"}),
            ]
        )
    )
    name = draw(st.sampled_from([*REDUCTIONS, "quantile"]))
    given = [draw(QUANTILES)] if name == "quantile" else [draw(st.sampled_from([None, None, ...]))]
    options = draw_options(draw, name)
    return [start, (name, given, options)]


def draw_weighted(draw, cube):
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    dims = draw(st.sampled_from([["lat"], ["lon", "lat"], ["time"]]))
    values = rng.integers(0, 4, [cube.sizes[each] for each in dims])
    weights = xr.DataArray(values.astype(draw(st.sampled_from(["f8", "i8"]))), dims=dims)
    names = ["mean", "sum", "sum_of_weights", "sum_of_squares", "var", "std", "quantile"]
    name = draw(st.sampled_from(names))
    options = {"dim": draw(st.sampled_from(["lat", ["lon", "lat"], None]))}
    if name != "sum_of_weights":
        options["skipna"] = draw(st.sampled_from([False, True if name == "quantile" else None]))
    end = name, [draw(QUANTILES)] * (name == "quantile"), options
    return [*keep_whole_variables(cube), ("weighted", [weights], {}), end]


def run(obj, calls, is_red):
    for name, arguments, options in calls:
        if is_red and name != "drop_vars":
            obj, is_red = obj.red, False
        obj = getattr(obj, name)(*arguments, **options)
    return obj


def run_in_xarray(obj, calls):
    plain = xr.set_options(use_bottleneck=False, use_flox=False, use_numbagg=False)
    with plain, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return run(obj, calls, is_red=False)


def assert_same(found, expected, has_types=True):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        for dim in expected:
            assert_same(found[dim], expected[dim])
        return
    found = found.compute()
    assert (type(found), found.attrs) == (type(expected), expected.attrs)
    xr.testing.assert_identical(found.coords.to_dataset(), expected.coords.to_dataset())
    if isinstance(expected, xr.Dataset):
        assert list(found) == list(expected)
        for name in expected:
            assert_same(found[name], expected[name], has_types)
        return
    assert (found.name, found.dims) == (expected.name, expected.dims)
    assert found.dtype == expected.dtype or not has_types
    xr.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.fixture(scope="module")
def cluster():
    with (
        start_cluster() as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


def compute_on(client, found):
    if isinstance(found, dict):
        return {dim: compute_on(client, each) for dim, each in found.items()}
    return client.compute(found).result()


FAMILIES = {
    each.__name__.removeprefix("draw_"): each
    for each in (
        draw_reduction,
        draw_quantile,
        draw_position,
        draw_rolling,
        draw_coarsen,
        draw_groups,
        draw_weighted,
    )
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("is_lazy", [False, True], ids=["memory", "cluster"])
def test_against_xarray(family, is_lazy, seed, request):
    client = request.getfixturevalue("cluster") if is_lazy else None
    count = (6 if is_lazy else 20) * (10 if request.config.getoption("exhaustive") else 1)

    @with_seed(seed)
    @settings(
        max_examples=count,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cubes(), st.data())
    def check(cube, data):
        calls = FAMILIES[family](data.draw, cube)
        sizes = {dim: data.draw(st.integers(2, 4)) for dim in DIMS}

        def find():
            if not is_lazy:
                return run(cube, calls, is_red=True)
            lazy = cube.chunk(sizes).assign_coords(cube.coords)
            with forbid_computing():
                found = run(lazy, calls, is_red=True)
            return compute_on(client, found)

        try:
            expected = run_in_xarray(cube, calls)
        except (ValueError, KeyError) as error:
            # Such as a position in a slice of NaNs, or a dimension that a variable lacks.
            with pytest.raises(type(error)):
                find()
            return
        # The type of NumPy's nanquantile depends on whether its first slice has only NaNs.
        assert_same(find(), expected, has_types=calls[-1][0] != "quantile")

    check()


@pytest.fixture
def cube():
    return make_cube(np.random.default_rng(0))


def check_chain(obj, *calls):
    calls = [(*call, {})[:3] for call in calls]
    assert_same(run(obj, calls, is_red=True), run_in_xarray(obj, calls))


@pytest.mark.parametrize("name", ["mean", "max", "count"])
def test_variables_without_numbers_go_as_in_xarray(cube, name):
    dataset = xr.Dataset({"rain": cube, "seen": cube.time.copy(), "wave": cube * 1j})
    dataset["note"] = "lon", np.array(["a", "b", "c"], object)
    check_chain(dataset, (name, ["time"]))
    check_chain(dataset, ("groupby", ["time.month"]), (name, []))


def test_a_window_skips_gaps_whatever_skipna_says(cube):
    check_chain(cube, ("rolling", [{"time": 3}, 1]), ("sum", [], {"skipna": False}))


def test_running_sums_of_groups(cube):
    check_chain(cube, ("groupby", ["time.year"]), ("cumsum", []))


def test_groups_reduced_along_another_dimension(cube):
    check_chain(cube, ("groupby", ["time.month"]), ("mean", ["lat"]))


def test_groups_of_a_dimension_without_labels(cube):
    check_chain(cube.drop_vars("basin"), ("groupby", ["lon"]), ("max", []))


def test_groups_keep_the_other_methods_of_xarray(cube):
    groups, own = cube.red.groupby("time.month"), cube.groupby("time.month")
    assert_same(groups - groups.mean(), own - own.mean())
    assert_same(groups.first(), own.first())
    assert [label for label, _ in groups] == list(own.groups)


def test_labels_may_be_lazy(cube):
    lazy, labels = cube.chunk(2), UniqueGrouper(labels=np.array([1.0, 2, 5, 7]))
    with forbid_computing():
        found = lazy.red.groupby(basin=labels).sum()
    with pytest.raises(ValueError, match="lazily grouping by a chunked array"):
        lazy.red.groupby(basin=labels).median()
    assert_same(found, cube.groupby("basin").sum().reindex(basin=labels.labels))


def test_weights_are_aligned_by_their_labels(cube):
    check_chain(cube, ("weighted", [np.cos(np.deg2rad(cube.lat))[:0:-1]]), ("mean", ["lat"]))


def test_a_file_s_byte_order_and_bools(cube):
    check_chain(cube > 0, ("groupby", ["shift"]), ("sum", []))
    assert_same(cube.astype(">f4").red.mean("time"), cube.astype("f4").red.mean("time"))


def test_the_label_of_an_infinity_is_not_that_of_a_gap():
    assert xr.DataArray([np.nan, -np.inf], {"x": [10, 20]}).red.idxmax() == 20


def test_the_example_in_the_docstring():
    failed, attempted = doctest.testmod(red.xarray, extraglobs={"np": np})
    assert attempted and not failed
