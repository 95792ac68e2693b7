import numpy as np
import pytest

import generate
import pipelines
from bench.support.packing import NCHW8C, NCHW16C, NHWC4, Packing
from case import run_cases
from packed_cases import packed_case, random_packed_case
from red_harness import Reduction


def assert_in_place(compiler, cases):
    source = "".join(case.function(f"f{i}") for i, case in enumerate(cases))
    folded = compiler.toolchain.optimize(source, ["--red-generalize"])
    assert "linalg.unpack" not in folded
    assert "linalg.pack" not in folded


@pytest.mark.parametrize("passes", pipelines.BASIC)
def test_random_static_reductions(compiler, rng, share, passes):
    cases = [random_packed_case(rng, kind) for kind in share(generate.KINDS * 2)]
    assert_in_place(compiler, cases)
    run_cases(compiler, rng, cases, passes)


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_random_dynamic_reductions(compiler, rng, share, passes):
    kinds = ["mean", "argmax", *rng.choice(generate.KINDS, 0 if passes == pipelines.GPU else 4)]
    cases = [random_packed_case(rng, str(kind), is_dynamic=True) for kind in share(kinds, one_in=6)]
    assert_in_place(compiler, cases)
    run_cases(compiler, rng, cases, passes)


@pytest.mark.sampled
@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("packing", [NHWC4, NCHW8C, NCHW16C], ids=["NHWC4", "nChw8c", "nChw16c"])
def test_padding_never_counts_in_a_mean(compiler, rng, share, packing, passes):
    names = "NHWC" if packing == NHWC4 else "NCHW"
    cases = []
    for channels in (1, 3, 5, 17):
        shape = tuple({"N": 2, "C": channels, "H": 5, "W": 9}[name] for name in names)
        for reduced in ("HW", "WC", "C"):
            reduction = Reduction(
                "mean", "f16", shape, tuple(map(names.index, reduced)), keepdim=True
            )
            cases.append(packed_case(reduction, shape, packing, packing))
    cases = share(cases)
    run_cases(compiler, rng, cases, passes)
    source = "".join(case.function(f"f{i}") for i, case in enumerate(cases))
    on_buffers = compiler.toolchain.optimize(source, ["--red-generalize", "--red-bufferize"])
    assert on_buffers.count("memref.alloc(") == len(cases)
    assert "memref.copy" not in on_buffers


@pytest.mark.parametrize("passes", pipelines.DEVICES)
def test_what_cannot_be_folded_is_copied(compiler, rng, share, passes):
    shape = (2, 5, 3, 7)
    other_tiles = Packing((1, 3), (2, 4))
    cases = [
        packed_case(Reduction("max", "f32", shape, (2,), keepdim=True), shape, NCHW8C, other_tiles),
        packed_case(Reduction("argmin", "i16", (None,) * 4, (1, 3), "i8"), shape, NCHW8C),
    ]
    run_cases(compiler, rng, share(cases), passes)


@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
def test_a_raised_reduction(compiler, passes):
    source = """
    func.func @f(%p: tensor<3x2x4xi32>, %start: tensor<3xi32>) -> tensor<3xi32>
        attributes {llvm.emit_c_interface} {
      %empty = tensor.empty() : tensor<3x5xi32>
      %x = linalg.unpack %p inner_dims_pos = [1] inner_tiles = [4] into %empty
          : tensor<3x2x4xi32> -> tensor<3x5xi32>
      %y = linalg.reduce { arith.andi }
          ins(%x : tensor<3x5xi32>) outs(%start : tensor<3xi32>) dimensions = [1]
      return %y : tensor<3xi32>
    }"""
    assert "linalg." not in compiler.toolchain.optimize(
        source, ["--convert-linalg-to-red", "--red-fuse"]
    )
    packed = Packing((1,), (4,)).pack(np.full((3, 5), 7, np.int32), 0)
    found = compiler.module(source, passes).function("f", "i32", 1)(packed, np.int32([1, 6, 15]))
    assert found.tolist() == [1, 6, 7]
