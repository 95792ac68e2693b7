"""`red.compile`, and through it the entries of the C API."""

import subprocess
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import torch

import red
from bench.support.toolchain import find_cuda
from red_harness import Toolchain

SOURCE = """
func.func @peaks(%x: tensor<?x4xf32>) -> (tensor<?xf32>, tensor<?xi64>) {
  %max = red.reduce max %x axis = 1 : tensor<?x4xf32> -> tensor<?xf32>
  %at = red.argreduce max %x axis = 1 : tensor<?x4xf32> -> tensor<?xi64>
  return %max, %at : tensor<?xf32>, tensor<?xi64>
}
"""
X = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def module():
    return red.compile(SOURCE)


@pytest.mark.parametrize("target", ["cpu", "emulator"])
def test_functions_take_and_return_arrays(target):
    peaks = red.compile(SOURCE, target=target).peaks
    for x in (X, X[::-2, ::-1], X[:0], X.tolist(), torch.from_numpy(X)):
        values, positions = peaks(x)
        assert isinstance(values, torch.Tensor) == isinstance(x, torch.Tensor)
        np.testing.assert_array_equal(values, np.asarray(x, np.float32).max(1), strict=True)
        np.testing.assert_array_equal(positions, np.asarray(x).argmax(1), strict=True)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_misaligned_weights_are_read_in_place(module, convert):
    """That is how a checkpoint whose header has an odd length is mapped into memory."""
    x = np.random.default_rng(0).random((1 << 18, 4), np.float32)
    misaligned = np.frombuffer(bytearray(b"." + x.tobytes()), np.float32, offset=1).reshape(x.shape)
    tracemalloc.start()
    values, positions = module.peaks(convert(misaligned))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes
    np.testing.assert_array_equal(values, x.max(1))
    np.testing.assert_array_equal(positions, x.argmax(1))


def test_a_path(tmp_path):
    path = tmp_path / "pics d'été.mlir"
    path.write_text(SOURCE)
    for source in path, str(path):
        assert red.compile(source).peaks(X)[1].tolist() == X.argmax(1).tolist()
    with pytest.raises(FileNotFoundError):
        red.compile(str(tmp_path / "missing.mlir"))
    with pytest.raises(TypeError, match=r"found Identity; docs/frameworks\.md"):
        red.compile(torch.nn.Identity())


def test_bytecode():
    bytecode = subprocess.check_output(
        [Toolchain.find().red_opt, "--emit-bytecode"], input=SOURCE.encode()
    )
    assert red.compile(bytecode)["peaks"](X)[1].tolist() == X.argmax(1).tolist()


@pytest.mark.parametrize(
    ("x", "error", "found"),
    [
        (X[0], ValueError, "tensor<4xf32>"),
        (X.T, ValueError, "tensor<4x6xf32>"),
        (X.astype(float), TypeError, "tensor<6x4xf64>"),
    ],
)
def test_a_wrong_argument_names_both_sides(module, x, error, found):
    with pytest.raises(error) as raised:
        module.peaks(x)
    assert f"argument 0 of @peaks: expected tensor<?x4xf32>, found {found}" in str(raised.value)


def test_other_mistakes(module):
    with pytest.raises(TypeError, match="expected 1 arguments for @peaks, found 2"):
        module.peaks(X, X)
    with pytest.raises(KeyError, match=r"\['peaks'\], found 'troughs'"):
        module["troughs"]
    with pytest.raises(red.CompileError, match="<source>:3:10: error: expected an axis"):
        red.compile(SOURCE.replace("axis = 1", "axis = 2"))
    with pytest.raises(red.CompileError, match="lanes"):
        red.compile(SOURCE, options="lanes=3")


@pytest.mark.skipif(not find_cuda("bin/ptxas"), reason="needs the CUDA Toolkit")
def test_the_ptx_of_several_kernels_assembles(tmp_path):
    """Each of the kernels brings a copy of the same functions and tables of libdevice."""
    source = """
    func.func @f(%x: tensor<8x8xf64>, %y: tensor<4x4xf64>) -> (tensor<8xf64>, tensor<4xf64>) {
      %first = math.tan %x : tensor<8x8xf64>
      %second = math.tan %y : tensor<4x4xf64>
      %a = red.reduce sum %first axis = 1 : tensor<8x8xf64> -> tensor<8xf64>
      %b = red.reduce max %second axis = 0 : tensor<4x4xf64> -> tensor<4xf64>
      return %a, %b : tensor<8xf64>, tensor<4xf64>
    }"""
    ptx = red.compile(source).ptx()
    assert ".entry red_sum" in ptx
    assert ".entry red_max" in ptx
    (tmp_path / "all.ptx").write_text(ptx)
    subprocess.run([find_cuda("bin/ptxas"), "-arch=sm_80", "all.ptx"], cwd=tmp_path, check=True)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("chip", red._settings.CHIPS)
def test_each_chip_that_python_may_choose_compiles(chip):
    source = """func.func @f(%x: tensor<9000xf32>) -> tensor<bf16> {
      %y = red.reduce sum %x : tensor<9000xf32> -> tensor<bf16>
      return %y : tensor<bf16>
    }"""
    assert f".target sm_{chip}" in red.compile(source, "cuda", options=f"chip=sm_{chip}").ptx()


def test_each_stage_can_be_shown(module):
    assert "red.argreduce" in module.ir()
    assert module.ir("red-fuse").count("red.generic") == 1
    assert "#red.cpu_schedule" in module.ir("red-tile-cpu")
    assert "vector.load" in module.ir("convert-red-to-vector")
    assert "define" in module.ir(module.stages[-1])
    assert ".text" in module.assembly()
    assert ".entry" in module.ptx()
    with pytest.raises(ValueError, match="red-fuse"):
        module.ir("fuse")


VARIED = """
!view = memref<?x?xi16, strided<[?, ?], offset: ?>>
func.func @strided(%m: !view) -> tensor<?xi16> {
  %x = bufferization.to_tensor %m restrict : !view to tensor<?x?xi16>
  %y = red.reduce max %x axis = 0 unsigned : tensor<?x?xi16> -> tensor<?xi16>
  return %y : tensor<?xi16>
}
func.func @scalars(%n: index, %flag: i1, %x: bf16) -> (index, i1, bf16) {
  %true = arith.constant true
  %0 = arith.addi %n, %n : index
  %1 = arith.xori %flag, %true : i1
  %2 = arith.mulf %x, %x : bf16
  return %0, %1, %2 : index, i1, bf16
}
func.func @passes_on(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<2xf32>) {
  %constant = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %x, %x, %constant : tensor<?xf32>, tensor<?xf32>, tensor<2xf32>
}
func.func @up_to_the_peak(%x: tensor<?xf32>) -> tensor<?xf32> {
  %at = red.argreduce max %x : tensor<?xf32> -> tensor<i64>
  %0 = tensor.extract %at[] : tensor<i64>
  %n = arith.index_cast %0 : i64 to index
  %c0 = arith.constant 0 : index
  %some = arith.cmpi ne, %n, %c0 : index
  cf.assert %some, "the peak is first"
  %y = tensor.extract_slice %x[0] [%n] [1] : tensor<?xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}
func.func @doubles(%x: tensor<2x3xf32>, %times: index) -> tensor<2x3xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %times step %c1 iter_args(%a = %x) -> tensor<2x3xf32> {
    %sums = red.reduce sum %a axis = 1 keepdim : tensor<2x3xf32> -> tensor<2x1xf32>
    %next = tensor.insert_slice %sums into %a[0, 1] [2, 1] [1, 1]
        : tensor<2x1xf32> into tensor<2x3xf32>
    scf.yield %next : tensor<2x3xf32>
  }
  return %y : tensor<2x3xf32>
}
func.func @huge(%n: index) -> tensor<?x?xf64> {
  %one = arith.constant 1.0 : f64
  %y = tensor.splat %one[%n, %n] : tensor<?x?xf64>
  return %y : tensor<?x?xf64>
}
"""


def test_every_form_of_function():
    module = red.compile(VARIED)
    x = np.arange(40000, 40024, dtype=np.uint16).reshape(4, 6)[::-1, ::2].T
    assert module.strided(x).view(np.uint16).tolist() == x.max(0).tolist()
    assert module.scalars(21, True, 3.0) == (42, False, ml_dtypes.bfloat16(9))
    with pytest.raises(TypeError, match="expected i64, found f64"):
        module.scalars(1.5, True, 3.0)

    first, second, constant = module.passes_on(X[0])
    assert not np.shares_memory(first, second)
    assert [first.tolist(), second.tolist(), constant.tolist()] == [X[0].tolist()] * 2 + [[1, 2]]
    assert module.doubles(np.ones((2, 3), np.float32), 4).tolist() == [[1, 9, 1]] * 2

    assert module.up_to_the_peak([1, 2, 9, 3]).tolist() == [1, 2]
    with pytest.raises(RuntimeError, match="the peak is first"):
        module.up_to_the_peak([9, 2])
    with pytest.raises(ValueError, match="empty slice"):
        module.up_to_the_peak([])
    for extent in (2**24, 2**32, -1):
        with pytest.raises(MemoryError):
            module.huge(extent)


def test_integers_with_a_sign_keep_it():
    module = red.compile("""
    func.func @largest(%x: tensor<?xui8>) -> tensor<ui8> {
      %s = builtin.unrealized_conversion_cast %x : tensor<?xui8> to tensor<?xi8>
      %m = red.reduce max %s unsigned : tensor<?xi8> -> tensor<i8>
      %y = builtin.unrealized_conversion_cast %m : tensor<i8> to tensor<ui8>
      return %y : tensor<ui8>
    }
    func.func @swap(%a: ui64, %b: si16) -> (si16, ui64) {
      return %b, %a : si16, ui64
    }""")
    for x in (np.uint8([1, 200, 3]), [1, 200, 3]):
        assert (module.largest(x), module.largest(x).dtype) == (200, np.uint8)
    assert module.swap(2**64 - 1, -3) == (-3, 2**64 - 1)
    with pytest.raises(TypeError, match=r"expected tensor<\?xui8>, .*\(int8\)"):
        module.largest(np.int8([1, -1]))
    with pytest.raises(TypeError, match=r"expected si16, .*\(uint16\)"):
        module.swap(1, np.uint16(40000))
    with pytest.raises(OverflowError):
        module.largest([-1])
