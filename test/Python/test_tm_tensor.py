"""The corners of `tm_tensor` that its ops define, but that no export of PyTorch reaches."""

import itertools

import numpy as np
import pytest
from front_ends import assert_close, floats, integers, run_main

import red

MERGES = {
    "addi": lambda earlier, later: earlier + later,
    "xori": lambda earlier, later: earlier ^ later,
    # It is neither associative nor commutative.
    "subi": lambda earlier, later: earlier - later,
}


@pytest.mark.parametrize("is_inclusive", [True, False])
@pytest.mark.parametrize("merge", MERGES)
def test_scan(merge, is_inclusive):
    module = red.compile(f"""
    !x = tensor<?x?xi64>
    func.func @main(%x: !x, %start: tensor<?xi64>) -> (!x, tensor<?xi64>) {{
      %y:2 = tm_tensor.scan dimension(0) inclusive({str(is_inclusive).lower()})
          ins(%x : !x) outs(%x, %start : !x, tensor<?xi64>) {{
      ^bb0(%earlier: i64, %later: i64):
        %both = arith.{merge} %earlier, %later : i64
        tm_tensor.yield %both : i64
      }} -> !x, tensor<?xi64>
      return %y#0, %y#1 : !x, tensor<?xi64>
    }}""")
    for length in 0, 1, 40:
        x, start = integers(-9, 9, length, 3), integers(-9, 9, 3)
        results = itertools.accumulate(x if is_inclusive else [start, *x], MERGES[merge])
        scanned = np.array(list(results), np.int64)[:length].reshape(x.shape)
        assert_close(module.main(x, start), [scanned, scanned[-1] if length > 1 else start])


@pytest.mark.parametrize("merge", [*MERGES, "set"])
def test_scatter_of_windows(merge):
    """Each update is a 2 x 3 window, whose corner the indices give with the column first."""
    new = "%update" if merge == "set" else "%both"
    module = red.compile(f"""
    !x = tensor<?x?xi64>
    func.func @main(%x: !x, %at: tensor<?x2xi32>, %updates: tensor<?x2x3xi64>) -> !x {{
      %y = tm_tensor.scatter {{dimension_map = array<i64: 1, 0>}} unique_indices(false)
          ins(%updates, %at : tensor<?x2x3xi64>, tensor<?x2xi32>) outs(%x : !x) {{
      ^bb0(%update: i64, %old: i64):
        %both = arith.{merge.replace("set", "addi")} %old, %update : i64
        tm_tensor.yield {new} : i64
      }} -> !x
      return %y : !x
    }}""")
    x = integers(-9, 9, 6, 7)
    for count in 0, 1, 30:
        corners, updates = integers(0, 5, count, 2, dtype=np.int32), integers(-9, 9, count, 2, 3)
        expected = x.copy()
        for (column, row), update in zip(corners, updates, strict=True):
            window = expected[row : row + 2, column : column + 3]
            window[:] = update if merge == "set" else MERGES[merge](window, update)
        assert_close([module.main(x, corners, updates)], [expected])
    with pytest.raises(IndexError):
        module.main(x, np.int32([[5, 0]]), updates[:1])


def test_topk_with_indices_of_its_own():
    source = """
    !x = tensor<30x4xf32>
    !best = tensor<5x4xf32>
    !names = tensor<5x4xi32>
    func.func @main(%x: !x, %names: tensor<30x4xi32>) -> (!best, !names) {
      %worst = arith.constant dense<0xFF800000> : !best
      %none = tensor.empty() : !names
      %y:2 = tm_tensor.topk dimension(0) ins(%x, %names : !x, tensor<30x4xi32>)
          outs(%worst, %none : !best, !names) {
      ^bb0(%new: f32, %old: f32):
        %wins = arith.cmpf ogt, %new, %old : f32
        tm_tensor.yield %wins : i1
      } -> !best, !names
      return %y#0, %y#1 : !best, !names
    }"""
    arrays = floats(30, 4), integers(0, 999, 30, 4, dtype=np.int32)
    order = np.argsort(-arrays[0], 0)[:5]
    assert_close(run_main(source, arrays), [np.take_along_axis(each, order, 0) for each in arrays])
