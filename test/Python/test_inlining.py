"""`red.compile` inlines calls, which changes no result and keeps the module in proportion."""

import numpy as np

import red


def test_a_forall_in_a_callee_keeps_the_order_of_its_results():
    source = """
    !v = tensor<?xf32>
    func.func private @g(%a: tensor<1xf32>, %b: tensor<1xf32>) -> (!v, !v) {
      %c2 = arith.constant 2 : index
      %e = tensor.empty(%c2) : !v
      %s = tensor.empty() : tensor<2xf32>
      %t = tensor.cast %s : tensor<2xf32> to !v
      %y:2 = scf.forall (%k) in (2) shared_outs(%as = %e, %bs = %t) -> (!v, !v) {
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %b into %bs[%k] [1] [1] : tensor<1xf32> into !v
          tensor.parallel_insert_slice %a into %as[%k] [1] [1] : tensor<1xf32> into !v
        }
      }
      return %y#0, %y#1 : !v, !v
    }
    func.func @f(%a: tensor<1xf32>, %b: tensor<1xf32>) -> (!v, !v) {
      %y:2 = call @g(%a, %b) : (tensor<1xf32>, tensor<1xf32>) -> (!v, !v)
      return %y#0, %y#1 : !v, !v
    }"""
    module = red.compile(source)
    assert "call" not in module.ir("inline")
    first, second = module.f(np.float32([1]), np.float32([2]))
    assert (first.tolist(), second.tolist()) == ([1, 1], [2, 2])


def test_a_tree_of_calls_is_not_written_out():
    depth = 20
    source = """func.func private @f0(%x: i64) -> i64 {
      %one = arith.constant 1 : i64
      %y = arith.addi %x, %one : i64
      return %y : i64
    }"""
    for level in range(1, depth + 1):
        source += f"""
        func.func {"private" * (level < depth)} @f{level}(%x: i64) -> i64 {{
          %once = call @f{level - 1}(%x) : (i64) -> i64
          %twice = call @f{level - 1}(%once) : (i64) -> i64
          return %twice : i64
        }}"""
    module = red.compile(source)
    assert getattr(module, f"f{depth}")(5) == 5 + 2**depth
    assert "inline" not in module.stages
