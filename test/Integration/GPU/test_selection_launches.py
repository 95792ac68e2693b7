"""Which launches a selection or a sort of labels takes on a GPU."""

import re

import numpy as np
import pytest

import red
from bench.gpu.reads import report_loads


def list_roles(function, *operands, **options):
    """Also checks the results against those of the CPU."""
    found = []
    report = report_loads(lambda: found.append(function(*operands, **options, target="emulator")))
    assert found[0].tobytes() == function(*operands, **options).tobytes()
    return re.findall(r"launch kernel=\S+_(\w+)", report)


@pytest.mark.parametrize(
    ("shape", "count", "roles"),
    [
        ((70, 32), 9, ["network32"]),
        ((3, 1024), 4, ["digits"]),
        ((1, 17_000), 1, ["clear", *["digits"] * 5]),
        ((3, 1024), 5, ["keys", "runs", "pick"]),
        ((3, 100), 1, ["keys", "runs", "pick"]),
    ],
)
def test_only_many_quantiles_or_middling_slices_are_sorted_in_memory(shape, count, roles):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    x[:, ::7] = np.nan
    assert list_roles(red.nanquantile, x, np.linspace(0.3, 1, count), axis=1) == roles


@pytest.mark.parametrize(("size", "passes"), [(255, 1), (256, 2), (65_536, 3)])
def test_labels_take_a_pass_for_each_byte_that_they_need(size, passes):
    rng = np.random.default_rng(0)
    x, labels = rng.standard_normal(9000, np.float32), rng.integers(-1, size, 9000)
    assert list_roles(red.grouped, "sum", x, labels, size=size).count("scatter") == passes
