"""NumPy's own tests of medians, quantiles and sorts, with `red`'s functions in place of NumPy's.

They come with the installed NumPy. `red` never warns and words its errors itself, so neither is
compared. A test is skipped once it passes a type that `red` does not have.
"""

import contextlib
import copy
import functools

import numpy as np
import pytest
from numpy._core.tests import test_multiarray
from numpy.lib.tests import test_function_base, test_nanfunctions

import red

NAMES = "median", "nanmedian", "quantile", "nanquantile", "percentile", "nanpercentile", "sort"
pytestmark = pytest.mark.sampled(1)


def stand_in_for(name):
    original = getattr(np, name)

    @functools.wraps(original)
    def call(a, *arguments, **options):
        # The tests of sorts take this kind as their reference.
        if options.get("kind") == "heap":
            return original(a, *arguments, **options)
        for each in (a, *arguments[:1], options.get("q", 0), options.get("weights", 0)):
            dtype = np.asarray(0 if each is None else each).dtype
            # NumPy's quantiles refuse complex numbers too, and its tests check that.
            is_refused = dtype.kind == "c" and name.endswith("ile")
            if not is_refused and (dtype.kind not in "biuf" or dtype == np.longdouble):
                pytest.skip(f"red has no {dtype}")
        # Some tests wait for a warning, which NumPy gives here on copies.
        with contextlib.suppress(Exception):
            original(*copy.deepcopy((a, *arguments)), **copy.deepcopy(options))
        return getattr(red, name)(a, *arguments, **options)

    return call


@pytest.fixture(autouse=True)
def _with_red(request, monkeypatch):
    if "subclass" in request.node.name:
        pytest.skip("red gives plain arrays")
    for name in NAMES:
        monkeypatch.setattr(np, name, stand_in_for(name))
    raises = pytest.raises
    monkeypatch.setattr(pytest, "raises", lambda *given, match=None: raises(*given))


class TestMedian(test_function_base.TestMedian): ...


class TestPercentile(test_function_base.TestPercentile): ...


class TestQuantile(test_function_base.TestQuantile):
    @pytest.mark.exhaustive
    def test_quantile_with_weights_and_axis(self):
        super().test_quantile_with_weights_and_axis("inverted_cdf")


class TestNanMedian(test_nanfunctions.TestNanFunctions_Median): ...


class TestNanPercentile(test_nanfunctions.TestNanFunctions_Percentile):
    @pytest.mark.exhaustive
    @pytest.mark.parametrize("axis", [0, 1, 2])
    def test_nan_value_with_weight_ndim(self, axis):
        super().test_nan_value_with_weight_ndim(axis)


class TestNanQuantile(test_nanfunctions.TestNanFunctions_Quantile): ...


def test_sorts():
    """NumPy's other tests of sorts call the method of an array."""
    for length in (1, 7, 33, 511):
        test_multiarray.test_sort_float(length, "f")
        test_multiarray.test_sort_int(length, "l")
    test_multiarray.test_sort_uint()
    test_multiarray.test_sort_float16()
