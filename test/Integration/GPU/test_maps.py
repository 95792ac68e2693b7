"""Maps take wide loads and stores where they can, and compute the same either way."""

import re
from pathlib import Path

import numpy as np
import pytest

from red_harness import DTYPES, Toolchain
from red_harness.device import Device

# The gradient of `sum_sq` is 2 x dy. Here dy is the maximum of each row.
SOURCE = """func.func @f(%x: !x) -> !x attributes {llvm.emit_c_interface} {
  %dy = red.reduce max %x axis = 1 : !x -> !y
  %dx = red.reduce_grad sum_sq %x, %dy axis = 1 : !x, !y -> !x
  return %dx : !x
}"""


@pytest.mark.sampled
@pytest.mark.parametrize(("dtype", "width"), [("f16", 8), ("f32", 4), ("f64", 2)])
@pytest.mark.parametrize("rows", ["37", "?"])
@pytest.mark.parametrize("length", [24, 25])
def test_wide_accesses_need_whole_aligned_rows(
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
    capfd: pytest.CaptureFixture[str],
    dtype: str,
    width: int,
    rows: str,
    length: int,
) -> None:
    columns = "?" if rows == "?" else length
    types = f"!x = tensor<{rows}x{columns}x{dtype}>\n!y = tensor<{rows}x{dtype}>\n"
    passes = ["--red-to-nvvm=emulate memory=device fuse=false"]
    Toolchain.find().build(types + SOURCE, tmp_path / "f.so", passes)
    device = Device(tmp_path / "f.so")
    x = np.random.default_rng(0).integers(1, 30, (37, length)).astype(DTYPES[dtype])
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    for gap in (0, x.itemsize):
        result = device.run_on_copy("f", 2, x.itemsize, x.tobytes(), 0, x.shape, [length, 1], gap)
        assert result == (2 * x * x.max(axis=1, keepdims=True)).tobytes()
        (found,) = re.findall(r"kernel=red_map_\d+_x(\d+)", capfd.readouterr().err)
        assert int(found) == (width if gap == 0 and length % width == 0 else 1)
