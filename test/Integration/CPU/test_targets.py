"""Each CPU gets its own instructions, and code that does not grow with extents."""

import re

import numpy as np
import pytest

import oracle
from red_harness import DTYPES, Reduction, Toolchain

KERNELS = [
    Reduction("sum", "f32", (None, None), (1,)),
    Reduction("sum", "i8", (1000, 1001), (1,), "i32"),
    Reduction("sum_sq", "i8", (1000, 1001), (1,), "i32"),
    Reduction("argmax", "f16", (None, None), (1,)),
    Reduction("var", "bf16", (1000, 1001), (0,)),
    Reduction("logsumexp", "f16", (1000, 1001), (1,)),
    Reduction("any", "i1", (1000, 1001), (0,)),
]


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("cpu", "wanted", "unwanted"),
    [
        ("x86-64", ["addps", "psadbw", "pmaddwd"], ["ymm", "vfmadd"]),
        ("x86-64-v3", [r"vaddps.*ymm", r"vpsadbw.*ymm", r"vpmaddwd.*ymm", "vcvtph2ps"], ["zmm"]),
        ("x86-64-v4", [r"vaddps.*zmm", r"vpsadbw.*zmm", r"\{%k\d\} \{z\}"], []),
        ("neoverse-n1", [r"fadd\s+v\d+\.4s", "fcvtl"], ["xmm"]),
    ],
)
def test_instructions(cpu, wanted, unwanted):
    source = "".join(each.function(f"f{i}") for i, each in enumerate(KERNELS))
    assembly = Toolchain.find().compile(source, [f"--red-to-cpu=cpu={cpu}"], "asm").decode()
    for pattern in wanted:
        assert re.search(pattern, assembly), pattern
    # No lane goes through a library call.
    for pattern in [*unwanted, "__trunc", "__extend", r"\b(expf|logf|fmaf)\b"]:
        assert not re.search(pattern, assembly), pattern


@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize(
    "term",
    ["%t = arith.mulf %a, %b : f32", "%d = arith.subf %a, %b : f32\n%t = arith.mulf %d, %d : f32"],
    ids=["product", "distance"],
)
def test_a_tile_stays_in_registers(cpu, term):
    source = f"""
!points = tensor<384x32xf32>
!pairs = tensor<384x384xf32>
func.func @f(%x: !points, %y: !points, %start: !pairs) -> !pairs {{
  %pairs = linalg.generic {{
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>,
                       affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}}
      ins(%x, %y : !points, !points) outs(%start : !pairs) {{
  ^bb0(%a: f32, %b: f32, %total: f32):
    {term}
    %sum = arith.addf %total, %t : f32
    linalg.yield %sum : f32
  }} -> !pairs
  return %pairs : !pairs
}}"""
    assembly = Toolchain.find().compile(source, [f"--red-to-cpu=cpu={cpu}"], "asm").decode()
    loops = re.findall(r"^(\.LBB\w+):.*\n((?:\s.*\n)*?)\s+j\w+\s+\1$", assembly, re.M)
    tiles = [body for _, body in loops if "vfmadd" in body]
    assert tiles
    for body in tiles:
        assert not re.search(r"vmov\w+\s+%[yz]mm\d+, \S*\(", body), body


def test_squares_of_booleans_compile():
    """Left to find `pmaddwd` by itself, LLVM never finished this for AVX-512."""
    source = Reduction("sum_sq", "i1", (67, 31), (1,), "i64").function("f")
    assert b"pmaddwd" in Toolchain.find().compile(source, ["--red-to-cpu=cpu=x86-64-v4"], "asm")


@pytest.mark.parametrize("dtype", ["i8", "u8", "i16", "u16"])
def test_squares_of_small_integers_keep_their_sign(compiler, dtype):
    reduction = Reduction("sum_sq", dtype, (3, 257), (1,), f"{dtype[0]}32")
    (kernel,) = compiler.reductions([reduction])
    x = np.random.default_rng(0).integers(0, 1 << 16, reduction.shape).astype(DTYPES[dtype])
    oracle.check(reduction, x, kernel(x))


@pytest.mark.parametrize("axes", [(0,), (1,), None])
def test_output_is_repeatable_and_does_not_grow(axes):
    def lower(extent):
        source = Reduction("var", "f32", (extent, extent), axes).function("f")
        return Toolchain.find().optimize(source, ["--red-to-cpu"])

    assert lower(100_003) == lower(100_003)
    assert lower(1_000_000_007).count("\n") <= 1.1 * lower(100_003).count("\n")


def test_rank_64(compiler):
    reduction = Reduction("argmax", "f32", (2, None, 1, 1) * 4 + (1,) * 48, tuple(range(0, 64, 3)))
    (kernel,) = compiler.reductions([reduction])
    x = np.random.default_rng(0).random([n or 3 for n in reduction.shape], np.float32)
    oracle.check(reduction, x, kernel(x))
