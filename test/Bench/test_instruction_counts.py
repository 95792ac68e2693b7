"""A few kernels stay within a budget of instructions for each byte that they read.

A count does not depend on the machine's speed or load, so this is no timed test. It shows a loss
that only a CPU with fewer registers or faster memory would feel.
"""

import pytest

from bench.instructions import CPUS, CountedCase, count_instructions, list_runnable_cpus

# For AVX2 and for AVX-512. Each is about a tenth above its figure in docs/performance-tables.md.
BUDGETS = {
    CountedCase("rows of 8", "sum", "f32"): (0.17, 0.10),
    CountedCase("rows of 40", "max", "f32"): (0.33, 0.215),
    CountedCase("rows of 100", "sum", "f32"): (0.14, 0.095),
    CountedCase("rows of 1000", "sum", "f32"): (0.08, 0.055),
    CountedCase("rows of 1000", "softmax", "f32"): (1.0, 0.51),
    CountedCase("slabs of 49 x 128", "sum", "f32"): (0.12, 0.07),
    CountedCase("256 columns", "argmax", "f32"): (0.30, 0.135),
    CountedCase("around 3, rows of 60", "sum", "f32"): (0.20, 0.13),
}


@pytest.mark.parametrize("cpu", CPUS)
def test_kernels_stay_within_their_budgets(cpu, tmp_path):
    if cpu not in list_runnable_cpus():
        pytest.skip(f"this CPU cannot run {cpu}")
    counts = count_instructions(list(BUDGETS), cpu, tmp_path)
    budgets = [each[list(CPUS).index(cpu)] for each in BUDGETS.values()]
    # A count far below its budget has missed the kernel, or calls for a lower budget.
    misses = {
        case.name: f"{count:.3f} of {budget}"
        for case, count, budget in zip(BUDGETS, counts, budgets, strict=True)
        if not 0.6 * budget < count <= budget
    }
    assert not misses
