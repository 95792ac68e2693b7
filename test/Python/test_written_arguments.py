"""What a function writes to a memref reaches the caller's array, or the call is refused."""

import array

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import red

DENSE, STRIDED = "memref<4xf32>", "memref<4xf32, strided<[?], offset: ?>>"
FILL = "linalg.fill ins(%seven : f32) outs({} : !m)"
# Each body writes sevens to %m by another route.
WRITERS = {
    "directly": FILL.format("%m"),
    "view": """%v = memref.subview %m[0] [4] [1] : !m to !v
        linalg.fill ins(%seven : f32) outs(%v : !v)""",
    "callee": "func.call @fill(%m, %seven) : (!m, f32) -> ()",
    "returned": f"%r = func.call @same(%m) : (!m) -> !m\n{FILL.format('%r')}",
    "loop": f"""%r = scf.for %i = %c0 to %c1 step %c1 iter_args(%a = %m) -> !m {{
        scf.yield %a : !m }}\n{FILL.format("%r")}""",
    "branch": f"cf.br ^next(%m : !m)\n^next(%b: !m):\n{FILL.format('%b')}",
    "reduction": """%ones = arith.constant dense<1.0> : tensor<4x7xf32>
        %y = red.reduce sum %ones axis = 1 : tensor<4x7xf32> -> tensor<4xf32>
        bufferization.materialize_in_destination %y in writable %m : (tensor<4xf32>, !m) -> ()""",
}


def compile_body(body, memref, target=None):
    view = memref if memref == STRIDED else "memref<4xf32, strided<[1]>>"
    source = f"""!m = {memref}\n!v = {view}
    func.func private @same(%m: !m) -> !m {{ return %m : !m }}
    func.func private @fill(%m: !m, %seven: f32) {{ {FILL.format("%m")}\nreturn }}
    func.func @f(%m: !m) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %seven = arith.constant 7.0 : f32
      {body}
      return
    }}"""
    return red.compile(source, target).f


@pytest.mark.parametrize("route", WRITERS)
def test_each_route_counts_as_writing(route):
    function, x = compile_body(WRITERS[route], DENSE), np.zeros(8, np.float32)
    function(x[::2])
    assert x.tolist() == [7, 0] * 4
    with pytest.raises(ValueError, match="argument 0 of @f is written"):
        function(np.frombuffer(bytes(16), np.float32))


class OnlyDlpack:
    def __init__(self, inner):
        self.__dlpack__, self.__dlpack_device__ = inner.__dlpack__, inner.__dlpack_device__


@pytest.mark.parametrize("target", ["cpu", "emulator"])
@pytest.mark.parametrize("memref", [DENSE, STRIDED])
def test_each_kind_of_array(memref, target):
    function = compile_body(WRITERS["reduction"], memref, target)
    misaligned = np.zeros(4, [("pad", "u1"), ("value", "f4")])["value"]
    plain = np.zeros(4, np.float32)
    for x in (
        plain[::-1].copy()[::-1],
        misaligned,
        plain.astype(">f4"),
        torch.zeros(4, 2)[:, 0],
        array.array("f", plain),
    ):
        function(x)
        assert x.tolist() == [7] * 4
    function(OnlyDlpack(plain))
    assert plain.tolist() == [7] * 4

    frozen = np.frombuffer(bytes(16), np.float32)
    for x in (frozen, memoryview(frozen), OnlyDlpack(frozen), jnp.zeros(4), [0.0] * 4):
        with pytest.raises(ValueError, match="expected a writable array"):
            function(x)
    assert not frozen.any()


def test_autograd_notices_the_write():
    weight, x = torch.ones(4, requires_grad=True), torch.ones(4)
    loss = (weight * x).sum()
    compile_body(WRITERS["directly"], DENSE)(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_arguments_that_overlap():
    module = red.compile("""
    !m = memref<4xf32>
    func.func @of_tensor(%x: tensor<4xf32>, %out: !m) -> f32 {
      %c0 = arith.constant 0 : index
      %seven = arith.constant 7.0 : f32
      memref.store %seven, %out[%c0] : !m
      %first = tensor.extract %x[%c0] : tensor<4xf32>
      return %first : f32
    }
    func.func @of_memref(%x: !m, %out: !m) -> f32 {
      %c0 = arith.constant 0 : index
      %seven = arith.constant 7.0 : f32
      memref.store %seven, %out[%c0] : !m
      %first = memref.load %x[%c0] : !m
      return %first : f32
    }""")
    x, y, z = (np.ones(8, np.float32) for _ in range(3))
    assert (module.of_tensor(x[:4], x[:4]), x[0]) == (1, 7)
    assert module.of_memref(y[:4], y[:4]) == 7
    assert module.of_memref(np.broadcast_to(np.float32(2), 4), y[:4]) == 2
    assert (module.of_memref(z[1::2], z[::2]), z[0]) == (1, 7)
    with pytest.raises(ValueError, match="overlaps argument 0"):
        module.of_memref(z[:4], z[::2])
    with pytest.raises(ValueError, match="overlaps itself"):
        module.of_memref(x[:4], torch.zeros(1).expand(4))
