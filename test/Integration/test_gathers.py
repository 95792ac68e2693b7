"""Gathers, alone and fused, against NumPy. No index may make a kernel leave its table."""

from dataclasses import replace

import numpy as np
import pytest

import pipelines
import red
from gather_cases import ALONG_ROWS, BAG, EMBEDDING, LAYOUTS, NEGATIVE, ROW_NORMS, TOO_LARGE
from guarded import guarded
from red import _native
from red_harness import Toolchain
from red_harness.device import Device, describe
from red_harness.opencl import needs_pocl

# The reference loops fuse nothing by themselves.
FUSED_LOOPS = pytest.param(("--red-fuse", *pipelines.LOOPS), id="loops")
OPENCL = pytest.param(pipelines.OPENCL, id="opencl", marks=needs_pocl)
PIPELINES = [FUSED_LOOPS, *(each for each in pipelines.ALL if each.id != "loops")]
TO_LINALG = ("--red-fuse", "--convert-red-to-linalg", *pipelines.LOOPS)


def run(library, name, case, *arguments):
    return library.function(name, case.result_element, len(case.result_loops))(*arguments)


def check(library, name, case, rng):
    for at_end in (False, True):
        arguments = case.draw(rng, is_wild=not case.asserts)
        found = run(library, name, case, *(guarded(each, at_end) for each in arguments))
        case.check(found, *arguments)


def check_all(compiler, passes, cases, rng):
    library = compiler.module("".join(x.function(f"f{i}") for i, x in enumerate(cases)), passes)
    for i, case in enumerate(cases):
        check(library, f"f{i}", case, rng)


def draw_case(rng):
    """Any layout, with extents on both sides of what each strategy takes."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    case = pick(*LAYOUTS)
    then = pick("", "scaled", "sum", "sum", "max", "argmax", "var", "l2", "softmax")
    extents = {loop: pick(1, 2, 3, 5, 8, 20, 37) for loop in case.loops}
    extents[pick(*case.loops)] = pick(4, 16, 70, 300, 2100)
    others = ["i8", "i16", "i64", "f16", "f64"] if then in ("", "max", "argmax") else ["f64"]
    return replace(
        case,
        extents=extents,
        rows=pick(1, 2, 23, 100),
        then=then,
        along="" if then in ("", "scaled") else pick(*case.loops),
        element=pick("f32", pick(*others)),
        index=pick("i64", "i64", "i32", "i8"),
        asserts=pick(False, False, True),
    )


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", PIPELINES)
def test_layouts(compiler, passes, rng):
    narrow = [replace(x, element=y) for x in (EMBEDDING, ALONG_ROWS) for y in ("i1", "bf16")]
    check_all(compiler, passes, [*LAYOUTS, *narrow, BAG, ROW_NORMS], rng)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("passes", PIPELINES)
@pytest.mark.parametrize("repeat", range(2))
def test_random_cases(compiler, passes, repeat, rng):
    check_all(compiler, passes, [draw_case(rng) for _ in range(6)], rng)


@pytest.mark.parametrize("passes", [OPENCL, pytest.param(TO_LINALG, id="linalg")])
def test_other_back_ends(compiler, passes, rng):
    check_all(compiler, passes, [replace(BAG, asserts=True), EMBEDDING, ALONG_ROWS], rng)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", [FUSED_LOOPS, pipelines.AVX2, pipelines.DEVICES[-1], OPENCL])
@pytest.mark.parametrize("case", [EMBEDDING, BAG, ALONG_ROWS], ids=["rows", "bag", "along-rows"])
def test_dynamic_extents(compiler, passes, case, rng):
    case = replace(case, is_dynamic=True)
    library = compiler.module(case.function("f"), passes)
    for b, k, d in [(5, 11, 37), (1, 300, 3), (40, 2, 1), (1, 1, 70), (0, 3, 4), (3, 0, 4)]:
        check(library, "f", case.but(b=b, k=k, d=d), rng)
    check(library, "f", replace(case, rows=0).but(b=0), rng)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", [pipelines.CPUS[0], pipelines.DEVICES[-1]])
@pytest.mark.parametrize(
    "case",
    [
        BAG.but(k=100, d=80),
        BAG.but(k=300, d=6),
        ROW_NORMS.but(d=300),
        replace(EMBEDDING, then="softmax", along="d"),
        replace(ALONG_ROWS, then="sum", along="b").but(b=100),
    ],
    ids=["columns", "narrow", "rows", "stages", "each-lane"],
)
def test_fusing_changes_no_bit(compiler, passes, case, rng):
    library = compiler.module(case.function("fused") + case.follower_alone("stored"), passes)
    table, ids = case.draw(rng)
    table = rng.normal(size=table.shape).astype(np.float32)
    stored = run(library, "stored", case, np.ascontiguousarray(case.gather(table, ids)))
    assert run(library, "fused", case, table, ids).tobytes() == stored.tobytes()


def call_jit(jit, case, *arguments):
    result = np.full(case.shape(case.result_loops), 99, np.float32)
    jit.call(list(arguments), [result])
    return result


@pytest.mark.parametrize("target", ["cpu", "emulator"])
def test_the_jit_reads_a_table_of_any_strides(target, rng):
    case = replace(BAG, is_dynamic=True)
    jit = _native.Jit(case.function("f"), target, "", b"")
    table, ids = case.draw(rng, is_wild=True)
    for view in guarded(table), guarded(table, at_end=False)[::-1], guarded(table.T).T:
        case.check(call_jit(jit, case, view, ids), view, ids)
    with pytest.raises(ValueError, match=r"above each index along axis 0 .* found 0 and 0"):
        call_jit(jit, case, table[:0], ids)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("target", ["cpu", "emulator"])
@pytest.mark.parametrize("is_jit", [False, True])
def test_assertions_still_fail_the_call(target, is_jit, rng):
    case = replace(EMBEDDING, is_dynamic=True, asserts=True)
    if is_jit:
        jit = _native.Jit(case.function("f"), target, "", b"")
    else:
        function = red.compile(case.function("f"), target).f

    def call(table, ids):
        own = case.but(b=len(ids), d=table.shape[1])
        return call_jit(jit, own, table, ids) if is_jit else function(table, ids)

    table, ids = case.draw(rng)
    case.check(call(table, ids), table, ids)
    # The JIT checks all extents before it runs any kernel.
    with pytest.raises((ValueError, RuntimeError), match="found 0 and 0" if is_jit else TOO_LARGE):
        call(table[:0], ids)
    assert call(table[:0], ids[:0]).size == 0
    for wrong, message in (case.rows, TOO_LARGE), (-1, NEGATIVE):
        ids[-1, -1] = wrong
        with pytest.raises(RuntimeError, match=message):
            call(table, ids)
    # Rows without elements never reach the source's assertions.
    assert call(table[:, :0], ids).size == 0


def test_indices_in_device_memory_are_clamped(tmp_path, monkeypatch, capfd, rng):
    case = replace(BAG, asserts=True)
    table, ids = case.draw(rng, is_wild=True)
    source = case.function("f").replace("%table: tensor<23x37xf32>, ", "")
    constant = f"%table = arith.constant dense<{table.tolist()}> : tensor<23x37xf32>\n"
    source = source.replace("%axis_b =", constant + "%axis_b =")
    Toolchain.find().build(source, tmp_path / "f.so", ["--red-to-nvvm=emulate memory=device"])
    device = Device(tmp_path / "f.so")
    address = device.allocate(ids.nbytes)
    device.write(address, ids.tobytes())
    monkeypatch.setenv("RED_EMULATOR_REPORT", "launches")
    found = device.run("f", 2, 4, describe(address, ids.shape, [ids.shape[1], 1]))
    device.free(address)
    case.check(np.frombuffer(found, np.float32).reshape(5, 37), table, ids)
    launches = capfd.readouterr().err
    assert "red_sum" in launches
    assert "red_all" not in launches


SPELLINGS = """
#all = affine_map<(i, j) -> (i, j)>
!T = tensor<9x20xf32>
!Y = tensor<6x20xf32>
!I = tensor<6x1xi64>

// StableHLO extracts its indices too, and clamps them itself.
func.func @clamped(%table: !T, %ids: !I) -> !Y attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %empty = tensor.empty() : !Y
  %y = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
      outs(%empty : !Y) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %id = tensor.extract %ids[%i, %c0] : !I
    %row = arith.index_cast %id : i64 to index
    %above = arith.maxsi %row, %c0 : index
    %within = arith.minsi %above, %c8 : index
    %element = tensor.extract %table[%within, %j] : !T
    linalg.yield %element : f32
  } -> !Y
  return %y : !Y
}

func.func @named(%table: !T, %ids: tensor<6x1xindex>) -> !Y attributes {llvm.emit_c_interface} {
  %y = tensor.gather %table[%ids] gather_dims([0]) : (!T, tensor<6x1xindex>) -> !Y
  return %y : !Y
}

// A computed table, which is read plainly too, by indices that were gathered themselves.
func.func @mixed(%x: !T, %ids: !I) -> tensor<20xf32> attributes {llvm.emit_c_interface} {
  %c0 = arith.constant 0 : index
  %table = arith.mulf %x, %x : !T
  %empty = tensor.empty() : !Y
  %y = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
      outs(%empty : !Y) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %id = tensor.extract %ids[%i, %c0] : !I
    %place = arith.index_cast %id : i64 to index
    %next = tensor.extract %ids[%place, %c0] : !I
    %row = arith.index_cast %next : i64 to index
    %moved = arith.addi %j, %row : index
    %a = tensor.extract %table[%row, %j] : !T
    %b = tensor.extract %table[%c0, %j] : !T
    %c = tensor.extract %table[%i, %moved] : !T
    %ab = arith.subf %a, %b : f32
    %abc = arith.addf %ab, %c : f32
    linalg.yield %abc : f32
  } -> !Y
  %sum = red.reduce sum %y axis = 0 : !Y -> tensor<20xf32>
  return %sum : tensor<20xf32>
}

// A reduction gives the indices, and a view is the table.
func.func @at_peaks(%x: !T) -> tensor<9xf32> attributes {llvm.emit_c_interface} {
  %peaks = red.argreduce max %x axis = 1 : !T -> tensor<9xi64>
  %table = tensor.extract_slice %x[2, 0] [1, 20] [1, 1] : !T to tensor<20xf32>
  %empty = tensor.empty() : tensor<9xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}
      ins(%peaks : tensor<9xi64>) outs(%empty : tensor<9xf32>) {
  ^bb0(%peak: i64, %out: f32):
    %j = arith.index_cast %peak : i64 to index
    %element = tensor.extract %table[%j] : tensor<20xf32>
    linalg.yield %element : f32
  } -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// In the last stage of a kernel, the table has one element for each slice.
func.func @less_peaks(%x: !T, %table: tensor<20xf32>) -> !T attributes {llvm.emit_c_interface} {
  %peaks = red.argreduce max %x axis = 1 : !T -> tensor<9xi64>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%peaks : tensor<9xi64>) outs(%x : !T) {
  ^bb0(%peak: i64, %own: f32):
    %j = arith.index_cast %peak : i64 to index
    %element = tensor.extract %table[%j] : tensor<20xf32>
    %less = arith.subf %own, %element : f32
    linalg.yield %less : f32
  } -> !T
  return %y : !T
}

func.func @one(%table: !T, %id: tensor<i64>) -> tensor<f32> attributes {llvm.emit_c_interface} {
  %c9 = arith.constant 9 : index
  %empty = tensor.empty() : tensor<f32>
  %y = linalg.generic {indexing_maps = [affine_map<() -> ()>, affine_map<() -> ()>],
                       iterator_types = []}
      ins(%id : tensor<i64>) outs(%empty : tensor<f32>) {
  ^bb0(%position: i64, %out: f32):
    %i = arith.index_castui %position : i64 to index
    %fits = arith.cmpi ult, %i, %c9 : index
    cf.assert %fits, "too large"
    %element = tensor.extract %table[%i, %i] : !T
    linalg.yield %element : f32
  } -> tensor<f32>
  return %y : tensor<f32>
}

func.func @transposed(%table: !T, %ids: !I) -> tensor<20xf32> attributes {llvm.emit_c_interface} {
  %empty = tensor.empty() : tensor<20x6xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (j, i)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%ids : !I) outs(%empty : tensor<20x6xf32>) {
  ^bb0(%id: i64, %out: f32):
    %row = arith.index_cast %id : i64 to index
    %j = linalg.index 1 : index
    %element = tensor.extract %table[%row, %j] : !T
    linalg.yield %element : f32
  } -> tensor<20x6xf32>
  %sum = red.reduce sum %y axis = 1 : tensor<20x6xf32> -> tensor<20xf32>
  return %sum : tensor<20xf32>
}

func.func @product(%table: !T, %ids: tensor<6x1xindex>, %w: tensor<20x9xf32>) -> tensor<6x9xf32>
    attributes {llvm.emit_c_interface} {
  %rows = tensor.gather %table[%ids] gather_dims([0]) : (!T, tensor<6x1xindex>) -> !Y
  %y = red.matmul %rows, %w : !Y, tensor<20x9xf32> -> tensor<6x9xf32>
  return %y : tensor<6x9xf32>
}
"""


@pytest.mark.sampled(1)
@pytest.mark.parametrize("passes", [pipelines.CPUS[0], pipelines.DEVICES[-1]])
def test_other_spellings(compiler, passes, rng):
    library = compiler.module(SPELLINGS, passes)
    x = guarded(rng.integers(-9, 9, (9, 20)).astype(np.float32))
    ids, wild = rng.integers(0, 6, (6, 1)), np.array([[-5], [0], [3], [8], [9], [1 << 40]])
    rows, w = ids[:, 0], np.ascontiguousarray(x.T)
    twice, table = rows[rows], x * x
    moved = np.take_along_axis(table[:6], np.minimum(np.arange(20) + twice[:, None], 19), 1)
    for name, arguments, expected in [
        ("clamped", [x, wild], x[wild[:, 0].clip(0, 8)]),
        ("named", [x, ids], x[rows]),
        ("mixed", [x, ids], (table[twice] - table[0] + moved).sum(0)),
        ("at_peaks", [x], x[2, x.argmax(1)]),
        ("less_peaks", [x, x[0]], x - x[0, x.argmax(1), None]),
        ("one", [x, np.array(7)], np.array(x[7, 7])),
        ("transposed", [x, ids], x[rows].sum(0)),
        ("product", [x, ids, w], x[rows] @ w),
    ]:
        found = library.function(name, "f32", expected.ndim)(*arguments)
        np.testing.assert_array_equal(found, expected, name)
