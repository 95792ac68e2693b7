"""With `memory=device`, a kernel writes a simple constant, and the host uploads any other."""

from pathlib import Path

import numpy as np
import pytest

from red_harness import DTYPES, Toolchain
from red_harness.device import Device, describe


@pytest.mark.parametrize(
    ("dtype", "runs", "waits"),
    [("i1", 5, False), ("bf16", 64, False), ("i64", 2, False), ("f32", 65, True)],
)
def test_only_an_upload_waits(
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
    capfd: pytest.CaptureFixture[str],
    dtype: str,
    runs: int,
    waits: bool,
) -> None:
    run = (np.arange(300) * runs // 300).reshape(3, 100)
    constant = (run % 2 if dtype == "i1" else run - 1).astype(DTYPES[dtype])
    literal = str(constant.astype(float if "f" in dtype else int).tolist())
    source = f"""!x = tensor<3x100x{dtype}>
    func.func @f(%x: !x) -> !x attributes {{llvm.emit_c_interface}} {{
      %constant = arith.constant dense<{literal}> : !x
      %y = arith.{"addf" if "f" in dtype else "addi"} %x, %constant : !x
      return %y : !x
    }}"""
    Toolchain.find().build(source, tmp_path / "f.so", ["--red-to-nvvm=emulate memory=device"])
    device = Device(tmp_path / "f.so")
    address = device.allocate(constant.nbytes)
    device.write(address, bytes(constant.nbytes))
    zeros = describe(address, constant.shape, [100, 1])
    assert device.run("f", 2, constant.itemsize, zeros) == constant.tobytes()

    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    device.bind("f", 2, zeros)()
    assert ("cuStreamSynchronize" in capfd.readouterr().err) == waits
    # A copy waits for the launches, which would otherwise show in a later test's report.
    device.write(address, bytes(constant.nbytes))
    device.free(address)
