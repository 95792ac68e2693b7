"""Any function on the JIT path, through the C API that Python's own functions use."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

import red
from red import _native

TARGETS = pytest.mark.parametrize("target", ["cpu", "emulator"])
X = np.random.default_rng(0).integers(-9, 9, (12, 10)).astype(np.float32)
VIEWS = [X, X.T, X[::-2, 1::3], np.broadcast_to(X[0], (7, 10)), X[:1], X[:, :1]]

# Three ops in a chain, with a temporary, a scalar, and results of ranks 2, 1 and 0.
CHAIN = """
func.func @f(%x: tensor<?x?xf32>, %scale: f32) -> (tensor<?x?xindex>, tensor<?xf32>, tensor<f32>) {
  %zero = arith.constant 0 : index
  %n = tensor.dim %x, %zero : tensor<?x?xf32>
  %sums = red.reduce sum %x axis = 1 : tensor<?x?xf32> -> tensor<?xf32>
  %scales = tensor.splat %scale[%n] : tensor<?xf32>
  %scaled = arith.mulf %sums, %scales : tensor<?xf32>
  %tops = red.reduce max %x axis = 0 : tensor<?x?xf32> -> tensor<?xf32>
  %least = red.reduce min %tops : tensor<?xf32> -> tensor<f32>
  %order = red.argsort %x : tensor<?x?xf32> -> tensor<?x?xindex>
  return %order, %scaled, %least : tensor<?x?xindex>, tensor<?xf32>, tensor<f32>
}"""
# A loop, a call, a scalar result, and an argument that is a result.
ANY = """
func.func private @twice(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = arith.addf %x, %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
func.func @f(%x: tensor<?x?xf32>, %n: index) -> (tensor<?x?xf32>, f32, tensor<?x?xf32>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %y = scf.for %i = %zero to %n step %one iter_args(%z = %x) -> tensor<?x?xf32> {
    %next = func.call @twice(%z) : (tensor<?x?xf32>) -> tensor<?x?xf32>
    scf.yield %next : tensor<?x?xf32>
  }
  %sum = red.reduce sum %x : tensor<?x?xf32> -> tensor<f32>
  %total = tensor.extract %sum[] : tensor<f32>
  return %y, %total, %x : tensor<?x?xf32>, f32, tensor<?x?xf32>
}"""
# Not a chain of reductions either, but its allocations follow from its extents.
PADDED = """
func.func @f(%x: tensor<?x?xf32>, %n: index) -> (tensor<?x?xf32>, f32) {
  %one = arith.constant 1.0 : f32
  %y = tensor.pad %x low[1, 0] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %one : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  return %y, %one : tensor<?x?xf32>, f32
}"""
DOT = """
func.func @f(%x: tensor<?x4xf32>, %y: tensor<?x4xf32>) -> (tensor<4xf32>, tensor<4xi64>) {
  %p = arith.mulf %x, %y : tensor<?x4xf32>
  %s = red.reduce sum %p axis = 0 : tensor<?x4xf32> -> tensor<4xf32>
  %i = red.argreduce max %y axis = 0 : tensor<?x4xf32> -> tensor<4xi64>
  return %s, %i : tensor<4xf32>, tensor<4xi64>
}"""


def check(source, target, arguments, expected):
    results = [np.full_like(each, 99, order="C") for each in expected]
    _native.Jit(source, target, "", b"").call(list(map(np.asarray, arguments)), results)
    for found, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


@TARGETS
def test_a_chain_of_ops_takes_any_strides(target):
    for x in VIEWS:
        expected = [np.argsort(x, kind="stable"), x.sum(1) * 3, np.asarray(x.max(0).min())]
        check(CHAIN, target, [x, np.float32(3)], expected)


def test_any_other_function_does_too():
    for x in VIEWS[:4]:
        check(ANY, "cpu", [x, np.int64(2)], [4 * x, np.asarray(x.sum()), x])


def test_unsigned_operands():
    source = """
    func.func @f(%x: tensor<?xui8>) -> tensor<ui8> {
      %s = builtin.unrealized_conversion_cast %x : tensor<?xui8> to tensor<?xi8>
      %m = red.reduce max %s unsigned : tensor<?xi8> -> tensor<i8>
      %y = builtin.unrealized_conversion_cast %m : tensor<i8> to tensor<ui8>
      return %y : tensor<ui8>
    }"""
    x, of_slices = np.uint8([1, 200, 3]), np.zeros((), np.uint8)
    check(source, "cpu", [x], [np.array(200, np.uint8)])
    _native.Reducer(source, "cpu", "", b"").apply(1, [x], [of_slices])
    assert of_slices == 200


def test_shapes_of_one_family_share_a_kernel(tmp_path):
    jit = _native.Jit(DOT, "cpu", "", bytes(tmp_path))
    for rows in (20, 21, 50):
        x, results = np.ones((rows, 4), np.float32), [np.empty(4, np.float32), np.empty(4, int)]
        jit.call([x, x], results)
        assert results[0].tolist() == [rows] * 4
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("message", "x", "y", "sums"),
    [
        (
            r"argument 1: expected tensor<\?x4xf32>, found tensor<3x5xf32>",
            X[:3, :4],
            X[:3, :5],
            None,
        ),
        ("argument 0: .* found tensor<3x4xf64>", np.ones((3, 4)), X[:3, :4], None),
        ("3 and 2", X[:3, :4], X[:2, :4], None),
        ("empty slice", X[:0, :4], X[:0, :4], None),
        ("result 0: expected tensor<4xf32>", X[:3, :4], X[:3, :4], np.zeros(5, np.float32)),
        ("result 0: expected strides", X[:3, :4], X[:3, :4], np.zeros(8, np.float32)[::2]),
    ],
)
def test_a_wrong_call_writes_nothing(message, x, y, sums):
    jit, right = _native.Jit(DOT, "cpu", "", b""), X[:3, :4]
    jit.call([right, right], [np.zeros(4, np.float32), np.zeros(4, int)])
    results = [np.zeros(4, np.float32) if sums is None else sums, np.zeros(4, int)]
    with pytest.raises(ValueError, match=message):
        jit.call([x, y], results)
    assert not any(each.any() for each in results)


@pytest.mark.parametrize(
    ("message", "source"),
    [
        ("one function that is public", DOT + DOT.replace("@f", "@g")),
        ("ranked tensors or scalars", "func.func @f(%x: tensor<*xf32>) { return }"),
    ],
)
def test_a_source_that_it_cannot_take(message, source):
    with pytest.raises(red.CompileError, match=message):
        _native.Jit(source, "cpu", "", b"")


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("cpu", "chip=sm_90", "options of --red-to-cpu, found 'chip=sm_90'"),
        ("cuda", "threads=2", "options of --red-to-nvvm, found 'threads=2'"),
        ("emulator", "f64", "options of --red-to-nvvm, found 'f64'"),
        ("opencl", "emulate", "options of --red-to-opencl, found 'emulate'"),
        ("tpu", "", "cpu, cuda, opencl or emulator for the target, found 'tpu'"),
    ],
)
def test_wrong_options_are_refused_before_any_call(target, options, message):
    with pytest.raises(red.CompileError, match=f"expected {message}"):
        _native.Jit(DOT, target, options, b"")


def test_kernels_are_cached_by_the_values_of_their_options(tmp_path):
    def count_kernels_after(target, options):
        x, results = np.ones((3, 4), np.float32), [np.empty(4, np.float32), np.empty(4, int)]
        _native.Jit(DOT, target, options, bytes(tmp_path)).call([x, x], results)
        assert results[0].tolist() == [3] * 4
        return len(list(tmp_path.iterdir()))

    assert count_kernels_after("cpu", "threads=1 raise=true") == 1
    assert count_kernels_after("cpu", "fuse threads=1") == 1
    assert count_kernels_after("cpu", "threads=2") == 2
    assert count_kernels_after("emulator", "") == 3
    assert count_kernels_after("emulator", "emulate=false") == 3


class RedArray(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
    )


@pytest.mark.parametrize(
    ("source", "scalar", "kinds"),
    [
        (CHAIN, (np.float32(1), 3), [(9, [12, 10]), (3, [12]), (3, [])]),
        (PADDED, (np.int64(1), 9), [(3, [13, 12]), (3, [])]),
    ],
)
def test_a_plan_gives_the_types_and_shapes(source, scalar, kinds):
    api = ctypes.CDLL(str(Path(_native.__file__).parent / "lib/libred_private.so"))
    api.redJitCreate.restype = api.redJitPlan.restype = ctypes.c_void_p
    jit, text, value, count = (
        ctypes.c_void_p(),
        source.encode(),
        np.array(scalar[0]),
        ctypes.c_int64,
    )
    assert not api.redJitCreate(text, count(len(text)), None, ctypes.byref(jit))
    arguments = (RedArray * 2)(
        (X.ctypes.data, 3, 2, (count * 2)(*X.shape)), (value.ctypes.data, scalar[1], 0)
    )
    results = (RedArray * len(kinds))(*((None, 0, 0, (count * 2)()) for _ in kinds))
    assert not api.redJitPlan(jit, arguments, count(2), results, count(len(kinds)))
    assert [(each.type, each.shape[: each.rank]) for each in results] == kinds
    api.redJitDestroy(jit)


def test_a_repeated_call_keeps_its_errors_and_types():
    """The second of equal calls runs none of Python's checks."""
    x = X[:3, :4]
    for _ in range(2):
        assert red.topk(x, 4, 1)[0].shape == (3, 4)
        assert red.argsort(x, 1).shape == (3, 4)
        assert red.argsort(x, None).shape == (12,)
        assert red.reduce_grad("mean", x, 6.0).tolist() == [[0.5] * 4] * 3
        assert red.reduce_grad("sum", x, np.float64(2), (0, 1)).dtype == np.float32
        assert red.reduce_grad("sum", x, x[0], 0).shape == (3, 4)
        assert type(red.reduce_grad("sum", np.array(1.0), 2.0)) is np.float64
        with pytest.raises(ValueError, match="expected k from 0 to 3, found 4"):
            red.topk(x[:, :3], 4, 1)
        with pytest.raises(TypeError, match="bool"):
            red.argsort(x, True)
        with pytest.raises(TypeError):
            red.topk(x, 4.0, 1)
        with pytest.raises(ValueError, match=r"expected the shape \(4,\) for dy"):
            red.reduce_grad("sum", x, x[0, :3], 0)
