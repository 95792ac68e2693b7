"""How often a scan reads its input on a GPU, and in which launches."""

import re

import numpy as np
import pytest

import red
from bench.gpu.reads import count_reads_of, report_loads


@pytest.mark.parametrize(
    ("shape", "axis", "roles", "reads"),
    [
        ((512, 16), 1, ["x4"], 1),
        ((3, 4096), 1, ["x4"], 1),
        ((2, 12_288), 1, ["clear", "x4"], 1),
        ((512, 32), 0, ["x1"], 1),
        # The first launch leaves out the last leaf.
        ((8192, 16), 0, ["totals", "carries", "x1"], 1.5),
    ],
)
def test_only_long_thin_columns_are_read_again(shape, axis, roles, reads):
    x, found = np.random.default_rng(0).random(shape, np.float32), []
    # A result of another size is not taken for the input.
    options = {"axis": axis, "dtype": np.float16, "reverse": True}
    report = report_loads(lambda: found.append(red.cumsum(x, **options, target="emulator")))
    assert found[0].tobytes() == red.cumsum(x, **options).tobytes()
    assert re.findall(r"launch kernel=\S+_(\w+)", report) == roles
    assert count_reads_of(x.nbytes, report) == reads
