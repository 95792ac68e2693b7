"""Whole programs of each kind that once failed to compile, crashed or gave other values."""

import numpy as np
import pytest

import pipelines
from bench.long_programs import FAMILIES, write_program
from guarded import guarded
from red_harness import DTYPES

DEVICES = pytest.mark.parametrize("passes", pipelines.DEVICES)
NAMES = {dtype: name for name, dtype in DTYPES.items()}


def run(compiler, passes, source, expected, *arguments):
    """Checks @f, whose signature ends at the first brace at the end of a line."""
    head, found, rest = source.partition("func.func @f(")
    source = head + found + rest.replace(" {\n", " attributes {llvm.emit_c_interface} {\n", 1)
    results = [(NAMES[each.dtype], each.ndim) for each in expected]
    function = compiler.module(source, passes).with_results("f", results)
    for result, wanted in zip(function.call(*map(guarded, arguments)), expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.mark.sampled
@DEVICES
@pytest.mark.parametrize("element", ["i8", "f32"])
def test_a_loop_over_a_reversed_view(compiler, passes, element):
    view = f"memref<3x{element}, strided<[-1], offset: 2>>"
    source = f"""
    func.func @f(%m: memref<3x{element}>) -> tensor<3x{element}> {{
      %view = memref.reinterpret_cast %m to offset: [2], sizes: [3], strides: [-1]
          : memref<3x{element}> to {view}
      %y = tensor.generate {{
      ^bb0(%i: index):
        %x = memref.load %view[%i] : {view}
        tensor.yield %x : {element}
      }} : tensor<3x{element}>
      return %y : tensor<3x{element}>
    }}"""
    x = np.array([1, 2, 3], DTYPES[element])
    run(compiler, passes, source, [x[::-1]], x)


@DEVICES
def test_trace(compiler, passes):
    source = """
    func.func @f(%x: tensor<3x3xf32>, %s: tensor<f32>) -> tensor<f32> {
      %y = linalg.generic {indexing_maps = [affine_map<(j) -> (j, j)>, affine_map<(j) -> ()>],
                           iterator_types = ["reduction"]}
          ins(%x : tensor<3x3xf32>) outs(%s : tensor<f32>) {
      ^bb0(%v: f32, %a: f32):
        %n = arith.addf %a, %v : f32
        linalg.yield %n : f32
      } -> tensor<f32>
      return %y : tensor<f32>
    }"""
    x = np.arange(9, dtype=np.float32).reshape(3, 3)
    run(compiler, passes, source, [np.array(12, np.float32)], x, np.zeros((), np.float32))


@DEVICES
def test_elements_that_an_op_does_not_write_stay(compiler, passes):
    source = """
    func.func @f(%x: tensor<2xi32>, %out: tensor<2x2xi32>) -> tensor<2x2xi32> {
      %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],
                           iterator_types = ["parallel"]}
          ins(%x : tensor<2xi32>) outs(%out : tensor<2x2xi32>) {
      ^bb0(%v: i32, %a: i32):
        linalg.yield %v : i32
      } -> tensor<2x2xi32>
      return %y : tensor<2x2xi32>
    }"""
    out = np.full((2, 2), 7, np.int32)
    run(compiler, passes, source, [np.int32([[1, 7], [7, 2]])], np.int32([1, 2]), out)


@pytest.mark.sampled
@DEVICES
@pytest.mark.parametrize("op", ["remsi", "remui", "floordivsi"])
def test_spare_lanes_do_not_trap(compiler, passes, op):
    source = f"""
    func.func @f(%x: tensor<?x?xi32>, %d: tensor<?x?xi32>) -> tensor<?xi32> {{
      %p = arith.{op} %x, %d : tensor<?x?xi32>
      %y = red.reduce sum %p axis = 1 : tensor<?x?xi32> -> tensor<?xi32>
      return %y : tensor<?xi32>
    }}"""
    expected = np.int32([9 if op == "floordivsi" else 3])
    run(compiler, passes, source, [expected], np.int32([[7, 7, 7]]), np.int32([[2, 2, 2]]))


@DEVICES
def test_a_division_that_never_runs_does_not_trap(compiler, passes):
    source = """
    func.func @f(%x: tensor<?xi32>, %n: tensor<i32>) -> tensor<i32> {
      %zero = tensor.extract %n[] : tensor<i32>
      %seven = arith.constant 7 : i32
      %y = linalg.reduce ins(%x : tensor<?xi32>) outs(%n : tensor<i32>) dimensions = [0]
          (%v: i32, %a: i32) {
        %rest = arith.remsi %seven, %zero : i32
        %term = arith.muli %v, %rest : i32
        %sum = arith.addi %a, %term : i32
        linalg.yield %sum : i32
      }
      return %y : tensor<i32>
    }"""
    zero = np.zeros((), np.int32)
    run(compiler, passes, source, [zero], np.int32([]), zero)


@pytest.mark.sampled
@DEVICES
@pytest.mark.parametrize("power", [0, 2, 5, -3])
def test_constant_integer_powers(compiler, passes, power):
    source = f"""
    func.func @f(%x: tensor<2x19xf32>) -> tensor<2xf32> {{
      %n = arith.constant dense<{power}> : tensor<2x19xi64>
      %p = math.fpowi %x, %n : tensor<2x19xf32>, tensor<2x19xi64>
      %y = red.reduce sum %p axis = 1 : tensor<2x19xf32> -> tensor<2xf32>
      return %y : tensor<2xf32>
    }}"""
    x = np.resize(np.float32([1, -2, 0.5]), (2, 19))
    run(compiler, passes, source, [(x**power).sum(1)], x)


@pytest.mark.sampled
@DEVICES
@pytest.mark.parametrize(
    ("mode", "units"),
    [
        ("to_nearest_even", [0, 0, 1, 2]),
        ("to_nearest_away", [0, 1, 1, 2]),
        ("toward_zero", [0, 0, 0, 1]),
        ("upward", [1, 1, 1, 2]),
        ("downward", [0, 0, 0, 1]),
    ],
)
def test_rounding_modes(compiler, passes, mode, units):
    source = f"""
    func.func @f(%x: tensor<8x1xf32>) -> (tensor<8x1xf16>, tensor<8xf16>) {{
      %h = arith.truncf %x {mode} fastmath<contract> : tensor<8x1xf32> to tensor<8x1xf16>
      %y = red.reduce max %h axis = 1 : tensor<8x1xf16> -> tensor<8xf16>
      return %h, %y : tensor<8x1xf16>, tensor<8xf16>
    }}"""
    x = 1024 + np.float32([0.25, 0.5, 0.75, 1.5])
    mirrored = {"upward": [0, 0, 0, 1], "downward": [1, 1, 1, 2]}.get(mode, units)
    y = np.concatenate([1024 + np.float16(units), -1024 - np.float16(mirrored)])
    run(compiler, passes, source, [y[:, None], y], np.concatenate([x, -x])[:, None])


def test_complex_ops(compiler):
    source = """
    func.func @f(%x: tensor<2xf32>) -> (tensor<3xf32>, tensor<i64>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %a = tensor.extract %x[%c0] : tensor<2xf32>
      %b = tensor.extract %x[%c1] : tensor<2xf32>
      %z = complex.create %a, %b : complex<f32>
      %bits = complex.bitcast %z : complex<f32> to i64
      %same = complex.bitcast %bits : i64 to complex<f32>
      %w = complex.conj %same : complex<f32>
      %square = complex.mul %w, %w : complex<f32>
      %re = complex.re %square : complex<f32>
      %im = complex.im %square : complex<f32>
      %size = complex.abs %z : complex<f32>
      %y = tensor.from_elements %re, %im, %size : tensor<3xf32>
      %word = tensor.from_elements %bits : tensor<i64>
      return %y, %word : tensor<3xf32>, tensor<i64>
    }"""
    x = np.float32([3, 4])
    run(
        compiler, pipelines.CPU, source, [np.float32([-7, -24, 5]), x.view(np.int64).reshape(())], x
    )


@pytest.mark.sampled(1)
@DEVICES
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_softmax(compiler, rng, passes, dtype):
    source = """
    func.func @f(%x: tensor<3x?xT>, %m: memref<3x1000xT>) -> tensor<3x?xT>
        attributes {llvm.emit_c_interface} {
      linalg.softmax dimension(0) ins(%m : memref<3x1000xT>) outs(%m : memref<3x1000xT>)
      %y = linalg.softmax dimension(1) ins(%x : tensor<3x?xT>) outs(%x : tensor<3x?xT>)
          -> tensor<3x?xT>
      return %y : tensor<3x?xT>
    }""".replace("T", dtype)
    x = (100 + rng.normal(0, 1, (3, 1000))).astype(DTYPES[dtype])
    in_place = x.copy()
    y = compiler.module(source, passes).function("f", dtype, 2)(guarded(x), in_place)
    powers = np.exp(x.astype(np.float64))
    for found, axis in ((y, 1), (in_place, 0)):
        expected = powers / powers.sum(axis, keepdims=True)
        np.testing.assert_allclose(found.astype(float), expected, 1e-5 if dtype == "f32" else 2**-8)


def test_gather_scatter_and_bitcast(compiler):
    source = """
    func.func @f(%x: tensor<4x3xf32>, %at: tensor<2x1xi32>)
        -> (tensor<2x3xf32>, tensor<4x3xi32>) {
      %rows = tensor.gather %x[%at] gather_dims([0])
          : (tensor<4x3xf32>, tensor<2x1xi32>) -> tensor<2x3xf32>
      %columns = tensor.gather %x[%at] gather_dims([1])
          : (tensor<4x3xf32>, tensor<2x1xi32>) -> tensor<2x4x1xf32>
      %negated = arith.negf %columns : tensor<2x4x1xf32>
      %y = tensor.scatter %negated into %x[%at] scatter_dims([1]) unique
          : (tensor<2x4x1xf32>, tensor<4x3xf32>, tensor<2x1xi32>) -> tensor<4x3xf32>
      %bits = tensor.bitcast %y : tensor<4x3xf32> to tensor<4x3xi32>
      return %rows, %bits : tensor<2x3xf32>, tensor<4x3xi32>
    }"""
    x = np.arange(12, dtype=np.float32).reshape(4, 3)
    expected = [x[[2, 0]], (x * np.float32([-1, 1, -1])).view(np.int32)]
    run(compiler, pipelines.CPU, source, expected, x, np.int32([[2], [0]]))


def test_vector_ops(compiler):
    source = """
    func.func @f(%x: tensor<4xf32>, %keep: tensor<4xi1>) -> (tensor<2xf32>, tensor<4xf32>) {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %false = arith.constant false
      %v = vector.transfer_read %x[%c0], %zero : tensor<4xf32>, vector<4xf32>
      %mask = vector.transfer_read %keep[%c0], %false : tensor<4xi1>, vector<4xi1>
      %w = arith.negf %v : vector<4xf32>
      %top = vector.mask %mask { vector.reduction <maximumf>, %w : vector<4xf32> into f32 }
          : vector<4xi1> -> f32
      %bottom = vector.mask %mask { vector.reduction <minimumf>, %v : vector<4xf32> into f32 }
          : vector<4xi1> -> f32
      %start = arith.constant dense<0.0> : vector<f32>
      %sums, %total = vector.scan <add>, %v, %start {inclusive = true, reduction_dim = 0}
          : vector<4xf32>, vector<f32>
      %extremes = tensor.from_elements %top, %bottom : tensor<2xf32>
      %y = vector.transfer_write %sums, %x[%c0] : vector<4xf32>, tensor<4xf32>
      return %extremes, %y : tensor<2xf32>, tensor<4xf32>
    }"""
    expected = [np.float32([-2, 2]), np.float32([1, 3, 6, 10])]
    run(compiler, pipelines.CPU, source, expected, np.float32([1, 2, 3, 4]), np.bool_([0, 1, 1, 0]))


@DEVICES
def test_any_nonzero_byte_is_true(compiler, passes):
    source = """
    func.func @f(%x: tensor<2x70xi1>)
        -> (tensor<2xi32>, tensor<70xi64>, tensor<2xi8>, tensor<2x70xi8>) {
      %count = red.reduce sum %x axis = 1 : tensor<2x70xi1> -> tensor<2xi32>
      %first = red.argreduce max %x axis = 0 : tensor<2x70xi1> -> tensor<70xi64>
      %bytes = arith.extui %x : tensor<2x70xi1> to tensor<2x70xi8>
      %fused = red.reduce sum %bytes axis = 1 : tensor<2x70xi8> -> tensor<2xi8>
      return %count, %first, %fused, %bytes
          : tensor<2xi32>, tensor<70xi64>, tensor<2xi8>, tensor<2x70xi8>
    }"""
    raw = np.resize(np.uint8([0, 1, 2, 255, 128, 0]), (2, 70))
    x = raw != 0
    expected = [x.sum(1, np.int32), x.argmax(0), x.sum(1, np.int8), x.astype(np.int8)]
    run(compiler, passes, source, expected, raw.view(bool))


@DEVICES
def test_a_forall_keeps_the_order_of_its_results(compiler, passes):
    source = """
    func.func @f(%x: tensor<4x3xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
      %c4 = arith.constant 4 : index
      %e = tensor.empty(%c4) : tensor<?xf32>
      %y:2 = scf.forall (%k) = (0) to (4) step (2) shared_outs(%sums = %e, %tops = %e)
          -> (tensor<?xf32>, tensor<?xf32>) {
        %rows = tensor.extract_slice %x[%k, 0] [2, 3] [1, 1] : tensor<4x3xf32> to tensor<2x3xf32>
        %sum = red.reduce sum %rows axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
        %top = red.reduce max %rows axis = 1 : tensor<2x3xf32> -> tensor<2xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %top into %tops[%k] [2] [1]
              : tensor<2xf32> into tensor<?xf32>
          tensor.parallel_insert_slice %sum into %sums[%k] [2] [1]
              : tensor<2xf32> into tensor<?xf32>
        }
      }
      return %y#0, %y#1 : tensor<?xf32>, tensor<?xf32>
    }"""
    x = np.arange(12, dtype=np.float32).reshape(4, 3)
    run(compiler, passes, source, [np.float32([3, 12, 21, 30]), np.float32([2, 5, 8, 11])], x)


@pytest.mark.sampled
@DEVICES
@pytest.mark.parametrize("choice", [0, 1])
def test_results_that_alias_at_run_time_are_separate(compiler, passes, choice):
    source = """
    !v = tensor<64xf32>
    func.func @f(%x: tensor<64x4xf32>, %choice: tensor<index>) -> (!v, !v, !v) {
      %n = tensor.extract %choice[] : tensor<index>
      %max = red.reduce max %x axis = 1 : tensor<64x4xf32> -> !v
      %sum = red.reduce sum %x axis = 1 : tensor<64x4xf32> -> !v
      %chosen = scf.index_switch %n -> !v
          case 1 { scf.yield %max : !v }
          default { scf.yield %sum : !v }
      %twice = arith.addf %chosen, %chosen : !v
      return %chosen, %sum, %twice : !v, !v, !v
    }"""
    chosen = np.full(64, 1 if choice else 4, np.float32)
    expected = [chosen, np.full(64, 4, np.float32), 2 * chosen]
    run(compiler, passes, source, expected, np.ones((64, 4), np.float32), np.array(choice))


def test_slices_that_are_empty_or_drop_one_of_two_unit_axes(compiler):
    source = """
    func.func @f(%x: tensor<2x3xi32>, %none: tensor<0x3xi32>) -> (tensor<2x3xi32>, tensor<1xi32>) {
      %joined = tensor.concat dim(0) %x, %none
          : (tensor<2x3xi32>, tensor<0x3xi32>) -> tensor<2x3xi32>
      %one = tensor.extract_slice %joined[1, 2] [1, 1] [2, 2] : tensor<2x3xi32> to tensor<1xi32>
      return %joined, %one : tensor<2x3xi32>, tensor<1xi32>
    }"""
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    run(compiler, pipelines.CPU, source, [x, np.int32([5])], x, x[:0])


def test_large_splats_are_not_written_out(compiler):
    source = """
    memref.global "private" @counts : memref<3000000xi8> = dense<5>
    func.func @f(%at: tensor<index>) -> (tensor<i64>, tensor<i8>) {
      %x = arith.constant dense<1> : tensor<3000000x2xi8>
      %y = red.reduce sum %x : tensor<3000000x2xi8> -> tensor<i64>
      %i = tensor.extract %at[] : tensor<index>
      %counts = memref.get_global @counts : memref<3000000xi8>
      %old = memref.load %counts[%i] : memref<3000000xi8>
      %new = arith.addi %old, %old : i8
      memref.store %new, %counts[%i] : memref<3000000xi8>
      %again = memref.get_global @counts : memref<3000000xi8>
      %read = memref.load %again[%i] : memref<3000000xi8>
      %z = tensor.from_elements %read : tensor<i8>
      return %y, %z : tensor<i64>, tensor<i8>
    }"""
    assert len(compiler.toolchain.compile(source, pipelines.CPU)) < 100_000
    expected = [np.array(6_000_000), np.array(10, np.int8)]
    run(compiler, pipelines.CPU, source, expected, np.array(2_999_999))


@pytest.mark.parametrize("passes", [pipelines.SSE2])
def test_halves_call_no_helper_without_their_instructions(compiler, passes):
    source = """
    func.func @f(%x: tensor<17x289xf16>) -> tensor<17x289xf16> {
      %p = arith.mulf %x, %x : tensor<17x289xf16>
      %q = arith.mulf %p, %p : tensor<17x289xf16>
      return %q : tensor<17x289xf16>
    }"""
    assert b"hf2" not in compiler.toolchain.compile(source, passes, "asm")
    x = np.linspace(-2, 2, 17 * 289, dtype=np.float16).reshape(17, 289)
    run(compiler, passes, source, [(x * x) * (x * x)], x)


@DEVICES
def test_a_result_that_a_constant_indexes_keeps_its_extents(compiler, passes):
    source = """
    func.func @f(%x: tensor<?xi32>, %out: tensor<?x?xi32>) -> (tensor<?x?xi32>, tensor<?x?xi32>) {
      %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, 0)>],
                           iterator_types = ["parallel"]}
          ins(%x : tensor<?xi32>) outs(%out : tensor<?x?xi32>) {
      ^bb0(%v: i32, %a: i32):
        linalg.yield %v : i32
      } -> tensor<?x?xi32>
      %z = arith.addi %y, %y : tensor<?x?xi32>
      return %z, %y : tensor<?x?xi32>, tensor<?x?xi32>
    }"""
    y = np.int32([[1, 7, 7], [2, 7, 7]])
    run(compiler, passes, source, [2 * y, y], np.int32([1, 2]), np.full((2, 3), 7, np.int32))


@pytest.mark.sampled
@pytest.mark.parametrize("handed", ["%sum", "%constant", "%viewed", "%x"])
@pytest.mark.parametrize("loop", ["for", "while"])
def test_a_loop_overwrites_only_its_own_tensors(compiler, loop, handed):
    """Each trip doubles its first tensor in place, and hands one tensor on as both."""
    both = "tensor<2xi32>, tensor<2xi32>"
    trip = """
        %constant = arith.constant dense<[5, 6]> : tensor<2xi32>
        %viewed = bufferization.to_tensor %m restrict : memref<2xi32> to tensor<2xi32>
        %twice = arith.addi %a, %a : tensor<2xi32>
        %sum = arith.addi %twice, %b : tensor<2xi32>
        %total = arith.addi %sum, %t : tensor<2xi32>"""
    loops = {
        "for": f"""
      %r:3 = scf.for %i = %zero to %n step %one iter_args(%a = %x, %b = %x, %t = %x)
          -> ({both}, tensor<2xi32>) {{{trip}
        scf.yield {handed}, {handed}, %total : {both}, tensor<2xi32>
      }}""",
        "while": f"""
      %r:4 = scf.while (%a = %x, %b = %x, %t = %x, %i = %zero) : ({both}, tensor<2xi32>, index)
          -> ({both}, tensor<2xi32>, index) {{
        %goes = arith.cmpi ult, %i, %n : index
        scf.condition(%goes) %a, %b, %t, %i : {both}, tensor<2xi32>, index
      }} do {{
      ^bb0(%a: tensor<2xi32>, %b: tensor<2xi32>, %t: tensor<2xi32>, %i: index):{trip}
        %next = arith.addi %i, %one : index
        scf.yield {handed}, {handed}, %total, %next : {both}, tensor<2xi32>, index
      }}""",
    }
    source = f"""
    func.func @f(%x: tensor<2xi32>, %m: memref<2xi32>, %trips: tensor<?xi32>) -> tensor<2xi32> {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %n = tensor.dim %trips, %zero : tensor<?xi32>{loops[loop]}
      return %r#2 : tensor<2xi32>
    }}"""
    x, m = np.int32([1, 2]), np.int32([3, 4])
    a = total = x
    for _ in range(3):
        total = total + 3 * a
        a = {"%sum": 3 * a, "%constant": np.int32([5, 6]), "%viewed": m, "%x": x}[handed]
    run(compiler, pipelines.CPU, source, [total], x, m, np.zeros(3, np.int32))


def test_a_static_zero_joins_a_dynamic_extent(compiler):
    source = """
    func.func @f(%x: tensor<0x?x?xi32>) -> tensor<?x?xi32> {
      %y = tensor.collapse_shape %x [[0, 1], [2]] : tensor<0x?x?xi32> into tensor<?x?xi32>
      return %y : tensor<?x?xi32>
    }"""
    x = np.zeros((0, 2, 3), np.int32)
    run(compiler, pipelines.CPU, source, [x.reshape(0, 3)], x)


def _interpret(family, x0, layers):
    """What `bench.long_programs` writes, with a true flag."""
    xs = [x0]
    for i, x in zip(range(layers), xs, strict=False):
        if family == "elementwise ops":
            xs.append((np.add, np.multiply, np.subtract)[i % 3](x, xs[i // 2]))
        elif family == "sums of one input":
            xs.append(x + (x0.sum(1, keepdims=True) + 1))
        elif family == "updates of one element":
            xs.append(x.copy())
            xs[-1][i % 8, 0] = x[0, i % 8] + 1
        else:
            xs.append(x * x0 if family == "branches" else x - x.mean(1, keepdims=True))
    return xs[-1]


@pytest.mark.sampled(3)
@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
@pytest.mark.parametrize("family", FAMILIES)
def test_long_functions(compiler, rng, family):
    """Long enough to be cut into parts, and for tensors to move to other buffers."""
    layers = 60 if family == "elementwise ops" else 270
    whole = f"tensor<{'?' if FAMILIES[family][1] else 64}x768xf32>"
    source = write_program(family, layers * len(FAMILIES[family][0](0))).replace("@f", "@layers")
    source += f"""
    func.func @f(%x: {whole}) -> {whole} {{
      %true = arith.constant true
      %one = arith.constant 1.0 : f32
      %y = call @layers(%x, %true, %one) : ({whole}, i1, f32) -> {whole}
      return %y : {whole}
    }}"""
    # Each row sums to a multiple of its length, so no order rounds.
    x = np.repeat(rng.integers(-1, 2, (64, 2)), 384, 1).astype(np.float32) * 2
    x = x / 2 if family == "branches" else x
    run(compiler, pipelines.CPU, source, [_interpret(family, x, layers)], x)
    if family.startswith("mean"):
        assert compiler.libraries[-1].counter("peakBytes").value < 4 * x.nbytes
