"""Reductions of a contraction's result, which take it in bands and never store all of it."""

from dataclasses import dataclass

import numpy as np
import pytest

import pipelines
from guarded import guarded

FUSION = ("--red-prepare", "--red-fuse", "--red-fuse-maps", "--red-fuse-stages")
# Bands of a few rows, so that small inputs are cut up as large ones would be.
SMALL_BANDS = (*FUSION, "--red-fuse-contractions", "--red-tile-nests=bytes=4096")


@dataclass(frozen=True)
class Nested:
    """`text` makes %y of %p, the product of %a and %b, which has the type !P of M x N.

    `model` takes that product and %v, which has N rows.
    """

    text: str
    type: str
    model: object

    def function(self, name, m, n, k):
        source = f"""
func.func @{name}(%a: !A, %b: !B, %v: !V) -> !Y attributes {{llvm.emit_c_interface}} {{
  %p = red.matmul %a, %b : !A, !B -> !P
  {self.text}
  return %y : !Y
}}"""
        types = {"A": "M*K*f32", "B": "K*N*f32", "V": "N*K*f32", "P": "M*N*f32", "Y": self.type}
        for alias, spelled in types.items():
            source = source.replace(f"!{alias}", f"tensor<{spelled}>")
        for letter, extent in zip("MNK", (m, n, k), strict=True):
            source = source.replace(f"{letter}*", f"{extent}x")
        return source

    def load(self, library, name):
        return library.function(name, self.type[-3:], self.type.count("*") + self.type.count("x"))


def _attend(p, v):
    weights = np.exp(p - p.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True) @ v


NESTS = {
    "argmax": Nested(
        "%y = red.argreduce max %p axis = 1 : !P -> !Y", "M*i64", lambda p, _: p.argmax(1)
    ),
    "columns": Nested(
        "%e = math.tanh %p : !P\n %y = red.reduce var %e axis = 0 : !P -> !Y",
        "N*f32",
        lambda p, _: np.tanh(p).var(0),
    ),
    "topk": Nested(
        "%top, %y = red.topk max %p k = 3 axis = 1 : !P -> tensor<M*3xf32>, !Y",
        "M*3xi64",
        lambda p, _: np.argsort(-p, 1)[:, :3],
    ),
    "all": Nested("%y = red.reduce std %p : !P -> !Y", "f32", lambda p, _: p.std()),
    "all-positions": Nested("%y = red.argreduce min %p : !P -> !Y", "i64", lambda p, _: p.argmin()),
    "attention": Nested(
        "%w = red.softmax %p axis = 1 : !P -> !P\n %y = red.matmul %w, %v : !P, !V -> !Y",
        "M*K*f32",
        _attend,
    ),
}


def _write_all(*extents):
    return "".join(each.function(f"f{i}", *extents) for i, each in enumerate(NESTS.values()))


def _draw(rng, m, n, k):
    return [guarded(rng.standard_normal(shape, np.float32)) for shape in [(m, k), (k, n), (n, k)]]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_bands_change_no_bit(compiler, passes, is_dynamic, rng):
    extents = 101, 77, 5
    source = _write_all(*("???" if is_dynamic else extents))
    whole = compiler.module(_write_all(*extents), pipelines.CPU)
    in_bands = compiler.module(source, (*SMALL_BANDS, *passes))
    a, b, v = _draw(rng, *extents)
    for i, (name, nest) in enumerate(NESTS.items()):
        found = nest.load(in_bands, f"f{i}")(a, b, v)
        expected = nest.model(a.astype(np.float64) @ b, v)
        np.testing.assert_allclose(found, expected, 1e-5, 1e-5, err_msg=name)
        np.testing.assert_array_equal(found, nest.load(whole, f"f{i}")(a, b, v), name)


BATCHED = """
func.func @f(%q: !Q, %k: !K, %v: !V) -> !Q attributes {llvm.emit_c_interface} {
  %p = red.matmul %q, %k : !Q, !K -> !P
  %w = red.softmax %p : !P -> !P
  %y = red.matmul %w, %v : !P, !V -> !Q
  return %y : !Q
}"""


@pytest.mark.sampled(3)
@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("extents", [(3, 2, 50, 40), (2, 37, 6, 7), (19, 3, 5, 4)], ids=str)
def test_a_batch_is_cut_too(compiler, passes, is_dynamic, extents, rng):
    def get_shapes(b, h, m, n):
        return {"Q": (b, h, m, 3), "K": (b, h, 3, n), "V": (b, h, n, 3), "P": (b, h, m, n)}

    def write(extents):
        shapes = get_shapes(*extents).items()
        aliases = (f"!{name} = tensor<{'x'.join(map(str, own))}xf32>\n" for name, own in shapes)
        return "".join(aliases) + BATCHED

    whole = compiler.module(write(extents), pipelines.CPU)
    in_bands = compiler.module(write("????" if is_dynamic else extents), (*SMALL_BANDS, *passes))
    arrays = [guarded(rng.standard_normal(get_shapes(*extents)[x], np.float32)) for x in "QKV"]
    found, expected = (each.function("f", "f32", 4)(*arrays) for each in (in_bands, whole))
    np.testing.assert_array_equal(found, expected)


def test_memory_does_not_grow_with_the_product(compiler, rng):
    m, n = 6000, 5000
    library = compiler.module(_write_all(m, n, 3))
    a, b, v = _draw(rng, m, n, 3)
    for i, nest in enumerate(NESTS.values()):
        nest.load(library, f"f{i}")(a, b, v)
    assert 0 < library.counter("peakBytes").value < m * n * 4 / 6


def test_no_rows(compiler, rng):
    library = compiler.module(NESTS["argmax"].function("f", *"???"))
    assert NESTS["argmax"].load(library, "f")(*_draw(rng, 0, 4, 3)).shape == (0,)
