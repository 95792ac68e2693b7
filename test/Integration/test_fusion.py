"""Fused graphs give NumPy's answers, in one kernel and with no temporary."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

import pipelines
from guarded import guarded


@dataclass
class Graph:
    """`body` has `%a`, `%b` and `%m` of [rows, columns], `%w` of [columns] and `%r` of [rows]."""

    results: dict
    body: str
    expected: object
    kernels: int = 1

    def function(self, name, shape):
        rows, columns = shape
        types = ", ".join(self.results.values())
        text = f"""
func.func @{name}(%a: X, %b: X, %m: tensor<RxCxi1>, %w: tensor<Cxf32>, %r: Y) -> ({types})
    attributes {{llvm.emit_c_interface}} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %a, %c0 : X
  %columns = tensor.dim %a, %c1 : X
  %none = tensor.empty({"%rows, %columns" if rows == "?" else ""}) : X
  {self.body}
  return {", ".join(self.results)} : {types}
}}
"""
        text = re.sub(r"\bX\b", "tensor<RxCxf32>", re.sub(r"\bY\b", "tensor<Rxf32>", text))
        return re.sub(r"(?<=[<x])[RC](?=x)", lambda m: str(rows if m[0] == "R" else columns), text)

    @property
    def signature(self):
        spelled = (
            {"X": "<RxCxf32>", "Y": "<Rxf32>"}.get(each, each) for each in self.results.values()
        )
        return [(re.search(r"[fi]\d+", each)[0], each.count("x")) for each in spelled]


def fill(name, number):
    return f"""%{name}.value = arith.constant {number} : f32
      %{name} = linalg.fill ins(%{name}.value : f32) outs(%none : X) -> X"""


GRAPHS = {
    "scaled-max": Graph(
        {"%y": "tensor<Rx1xf32>"},
        f"""{fill("two", 2.0)}
        %p = arith.mulf %a, %two : X
        %y = red.reduce max %p axis = -1 keepdim : X -> tensor<Rx1xf32>""",
        lambda a, **_: [(a * 2).max(1, keepdims=True)],
    ),
    "squared-distance": Graph(
        {"%y": "Y"},
        """%d = linalg.sub ins(%a, %b : X, X) outs(%none : X) -> X
        %p = arith.mulf %d, %d : X
        %s = red.reduce sum %p axis = 1 : X -> Y
        %y = math.sqrt %s : Y""",
        lambda a, b, **_: [np.sqrt(((a - b) ** 2).sum(1))],
    ),
    "masked-sum": Graph(
        {"%y": "tensor<Cxf32>"},
        f"""{fill("zero", 0.0)}
        %p = arith.select %m, %a, %zero : tensor<RxCxi1>, X
        %y = red.reduce sum %p axis = 0 : X -> tensor<Cxf32>""",
        lambda a, m, **_: [np.where(m, a, 0).sum(0)],
    ),
    "broadcasts-and-a-scalar": Graph(
        {"%y": "Y"},
        """%n = arith.index_cast %columns : index to i32
        %k = arith.sitofp %n : i32 to f32
        %across = linalg.broadcast ins(%w : tensor<Cxf32>) outs(%none : X) dimensions = [0]
        %down = linalg.broadcast ins(%r : Y) outs(%none : X) dimensions = [1]
        %p = linalg.map ins(%across, %down, %a : X, X, X) outs(%none : X)
            (%u: f32, %v: f32, %x: f32, %o: f32) {
          %0 = arith.mulf %u, %x : f32
          %1 = arith.subf %0, %v : f32
          %2 = arith.addf %1, %k : f32
          linalg.yield %2 : f32
        }
        %s = red.reduce min %p axis = 1 : X -> Y
        %y = arith.subf %r, %s : Y""",
        lambda a, w, r, **_: [r - (w * a - r[:, None] + a.shape[1]).min(1)],
    ),
    "min-with-max": Graph(
        {"%range": "Y", "%high": "Y"},
        """%low = red.reduce min %a axis = 1 : X -> Y
        %negated = arith.negf %low : Y
        %high = red.reduce max %a axis = 1 : X -> Y
        %range = arith.addf %high, %negated : Y""",
        lambda a, **_: [np.ptp(a, 1), a.max(1)],
    ),
    "mean-with-variance": Graph(
        {"%mean": "tensor<1xCxf32>", "%var": "tensor<Cxf32>"},
        """%mean = red.reduce mean %a axis = 0 keepdim : X -> tensor<1xCxf32>
        %var = red.reduce var %a axis = 0 : X -> tensor<Cxf32>""",
        lambda a, **_: [a.mean(0, keepdims=True, dtype=float), a.var(0, dtype=float)],
    ),
    "max-with-argmax": Graph(
        {"%max": "Y", "%at": "tensor<Rxi64>"},
        """%p = arith.addf %a, %b : X
        %max = red.reduce max %p axis = 1 : X -> Y
        %at = red.argreduce max %p axis = 1 : X -> tensor<Rxi64>""",
        lambda a, b, **_: [(a + b).max(1), (a + b).argmax(1)],
    ),
    "other-axes": Graph(
        {"%y": "Y", "%z": "tensor<Cxf32>"},
        """%p = math.absf %a : X
        %y = red.reduce sum %p axis = 1 : X -> Y
        %z = red.reduce sum %p axis = 0 : X -> tensor<Cxf32>""",
        lambda a, **_: [abs(a).sum(1), abs(a).sum(0)],
        kernels=2,
    ),
    "one-needs-the-other": Graph(
        {"%y": "Y"},
        """%top = red.reduce max %a axis = 1 : X -> Y
        %wide = linalg.broadcast ins(%top : Y) outs(%none : X) dimensions = [1]
        %d = arith.subf %a, %wide : X
        %e = math.exp %d : X
        %s = red.reduce sum %e axis = 1 : X -> Y
        %l = math.log %s : Y
        %y = arith.addf %l, %top : Y""",
        lambda a, **_: [np.log(np.exp(a.astype(float)).sum(1))],
        kernels=2,
    ),
}


@pytest.mark.parametrize("shape", [(8, 4), ("?", "?")], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", GRAPHS)
def test_only_kernels_and_results_are_left(compiler, name, shape):
    graph = GRAPHS[name]
    passes = ["--red-fuse", "--canonicalize", "--empty-tensor-to-alloc-tensor", "--red-bufferize"]
    lowered = compiler.toolchain.optimize(graph.function("f", shape), passes)
    assert lowered.count("red.generic") == graph.kernels
    assert "linalg." not in lowered
    temporaries = name == "one-needs-the-other"
    assert lowered.count("memref.alloc") == len(graph.results) + temporaries


@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("shape", [(8, 4), (37, 2053), ("?", "?")], ids=str)
def test_values(compiler, share, passes, shape):
    graphs = share(GRAPHS.items(), one_in=9 if "?" in shape else 2)
    source = "".join(graph.function(f"f{n}", shape) for n, (_, graph) in enumerate(graphs))
    library, rng = compiler.module(source, passes), np.random.default_rng(0)
    shapes = [(1, 1), (70, 3), (5, 19), (300, 70), (2, 40001)] if "?" in shape else [shape]
    for rows, columns in shapes:
        arrays = {
            name: rng.integers(-8, 9, size).astype(np.float32)
            for name, size in {"a": (rows, columns), "b": (rows, columns)}.items()
        }
        arrays["m"] = rng.random((rows, columns)) < 0.5
        arrays["w"] = rng.integers(-3, 4, columns).astype(np.float32)
        arrays["r"] = rng.integers(-3, 4, rows).astype(np.float32)
        for n, (name, graph) in enumerate(graphs):
            kernel = library.with_results(f"f{n}", graph.signature)
            results = kernel.call(*map(guarded, arrays.values()))
            for found, expected in zip(results, graph.expected(**arrays), strict=True):
                np.testing.assert_allclose(found, expected, 2e-6, 1e-6, err_msg=name)
