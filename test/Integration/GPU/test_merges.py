"""The block that merges the parts of a slice, and where it finds them in the workspace."""

import re
from typing import Any

import numpy as np
import pytest

import oracle
import pipelines
from red_harness import Reduction

# With one warp in a block, each 32 elements of a column are a part.
ONE_WARP = ["--red-tile-gpu=max-warps=1", *pipelines.GPU]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("columns", [128, 260])
def test_any_number_of_parts_gives_the_same_bits(compiler: Any, columns: int) -> None:
    lengths = [32 * parts - 5 for parts in (2, 3, 5, 16, 17, 39, 257)]
    cases = [Reduction("sum", "f32", (length, columns), (0,)) for length in [None, *lengths]]
    dynamic, *statics = compiler.reductions(cases, ONE_WARP)
    for case, static in zip(cases[1:], statics, strict=True):
        x = np.random.default_rng(0).normal(size=case.shape).astype(np.float32)
        result = static(x)
        oracle.check(case, x, result)
        assert dynamic(x).tobytes() == result.tobytes()


@pytest.mark.parametrize("shape", [(32 * 16, 512), (1024 * 256,)])
def test_a_merge_uses_the_sectors_that_it_loads(
    compiler: Any,
    monkeypatch: pytest.MonkeyPatch,
    capfd: pytest.CaptureFixture[str],
    shape: tuple[int, ...],
) -> None:
    (kernel,) = compiler.reductions([Reduction("sum", "f32", shape, (0,))], ONE_WARP)
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    assert (kernel(np.ones(shape, np.float32)) == shape[0]).all()
    (report,) = re.findall(r"launch kernel=\S+ (.*)", capfd.readouterr().err)
    counts = dict(re.findall(r"(\w+)=(\d+)", report))
    assert int(counts["load_bytes"]) == 32 * int(counts["load_sectors"]) > 4 * np.prod(shape)


def test_the_order_of_arrival_changes_no_bit(compiler, monkeypatch):
    shapes = {(3, 70_001): 1, (2, 9001, 3): 1, (1100, 300): 0}
    cases = [Reduction("var", "f32", shape, (axis,)) for shape, axis in shapes.items()]
    for case, on_cpu, on_gpu in zip(
        cases,
        *(compiler.reductions(cases, each) for each in (pipelines.CPU, ONE_WARP)),
        strict=True,
    ):
        x = np.random.default_rng(0).normal(size=case.shape).astype(np.float32)
        for seed in range(3):
            monkeypatch.setenv("RED_EMULATOR_SEED", str(seed))
            assert on_gpu(x).tobytes() == on_cpu(x).tobytes()
