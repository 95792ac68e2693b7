"""The cache on disk, threads, `fork`, and other libraries in the process."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from processes import finish, run, start

import red
from red_harness import Toolchain

SUMS = "assert red.sum(np.ones((3, 5), np.float32), 1).tolist() == [5, 5, 5]"


def test_many_shapes_need_few_kernels(tmp_path):
    script = """
        for n in range(1, 501):
            assert red.sum(np.ones((n, 64), np.float32), 1).tolist() == [64] * n
            assert red.sum(np.ones((32, n), np.float32), 1).tolist() == [n] * 32
    """
    run(script, tmp_path)
    assert 1 <= len(list(tmp_path.iterdir())) <= 3


def test_a_kernel_is_reused_unless_it_is_damaged(tmp_path):
    run(SUMS, tmp_path)
    (kernel,) = tmp_path.iterdir()
    whole, inode = kernel.read_bytes(), kernel.stat().st_ino
    run(SUMS, tmp_path)
    assert kernel.stat().st_ino == inode
    flipped = bytes(byte ^ (i == len(whole) // 3) for i, byte in enumerate(whole))
    for damaged in (b"", whole[:-100], flipped):
        kernel.write_bytes(damaged)
        run(SUMS, tmp_path)
        assert kernel.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_harmless(tmp_path):
    # Permissions would not stop root.
    (tmp_path / "file").touch()
    run(SUMS, tmp_path / "file" / "cache")
    run(SUMS, tmp_path / "cache")
    (kernel,) = (tmp_path / "cache").iterdir()
    kernel.unlink()
    kernel.mkdir()
    run(SUMS, tmp_path / "cache")
    assert list((tmp_path / "cache").iterdir()) == [kernel]


def test_processes_share_a_cache(tmp_path):
    for process in [start(f"import numpy as np, red; {SUMS}", tmp_path) for _ in range(3)]:
        finish(process)
    assert len(list(tmp_path.iterdir())) == 1


def test_many_threads():
    def work(number):
        x = np.random.default_rng(number).integers(0, 99, (number + 1, 100_000), np.int16)
        name = ("sum", "max", "argmin")[number % 3]
        for _ in range(30):
            np.testing.assert_array_equal(getattr(red, name)(x, 1), getattr(np, name)(x, 1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(12)))


def test_a_large_call_releases_the_gil():
    """With so long an interval, this thread runs only if the other lets go."""
    x, steps = np.broadcast_to(np.ones(2**15, np.float32), (2**15, 2**15)), []
    red.sum(x)
    thread = threading.Thread(target=lambda: steps.extend([red.sum(x), "returned"]))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        thread.start()
        steps.append("meanwhile")
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert steps == ["meanwhile", 2**30, "returned"]


def test_a_child_of_fork_has_threads_and_can_compile():
    script = """
        import os, threading
        x = np.ones((64, 100_000), np.float32)
        red.set_num_threads(2)
        red.sum(x, 1)
        names = ("min", "max", "var", "mean", "prod")
        busy = threading.Thread(target=lambda: [getattr(red, name)(x, 0) for name in names])
        busy.start()
        for _ in range(3):
            if (child := os.fork()) == 0:
                works = red.sum(x, 1)[0] == 100_000 and red.l1(-x) == 6_400_000
                os._exit(not works or len(os.listdir("/proc/self/task")) != 2)
            assert os.waitpid(child, 0)[1] == 0
        busy.join()
    """
    run(script, "")


USES = {
    "red": "import red; assert red.sum(x) == x.size == red.l1(-x, target='emulator')",
    "torch": "import torch; assert torch.from_numpy(x).sum() == x.size",
    "jax": "import jax; assert jax.jit(jax.numpy.sum)(x) == x.size",
    "onnxruntime": """
import onnx.parser, onnxruntime
model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 18]> '
                                'f (float[n] x) => (float[1] y) { y = ReduceSum(x) }')
session = onnxruntime.InferenceSession(model.SerializeToString())
assert session.run(None, {"x": x})[0] == x.size""",
}


@pytest.mark.sampled(1)
@pytest.mark.parametrize("order", [list(USES), list(USES)[::-1]], ids=lambda order: order[0])
def test_beside_the_frameworks(order):
    steps = [USES[name] for name in order] * 2
    finish(start("\n".join(["import numpy as np; x = np.ones(200_000, np.float32)", *steps]), ""))


def test_llvm_stays_hidden():
    package, nm = Path(red.__file__).parent, Toolchain.find().llvm_tools / "llvm-nm"
    for library in (package / "lib/libred_private.so", red._native.__file__):
        symbols = subprocess.check_output([nm, "-DUj", library], text=True)
        assert "llvm" not in symbols.lower()
        assert "mlir" not in symbols.lower()
    assert "libLLVM" not in subprocess.check_output(["ldd", red._native.__file__], text=True)
