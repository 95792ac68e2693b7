"""Whole programs of each kind that once failed to compile, crashed or gave other values."""

import numpy as np
import pytest

import pipelines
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
