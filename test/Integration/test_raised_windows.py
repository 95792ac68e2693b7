"""linalg's pools and windows, with the pad before them, against upstream's own loops."""

import pytest

import pipelines
from guarded import guarded
from order_cases import assert_same_bits
from red_harness import DTYPES, Toolchain


def write(name, x, padded, pads, fill, window, y, index, body, element="f32"):
    """The form in which JAX writes a `reduce_window` of two axes. The start values vary."""
    x, padded, window, y = (f"tensor<{each}x{element}>" for each in (x, padded, window, y))
    loops = "affine_map<(i, j, k, l) ->"
    return f"""
func.func @{name}(%x: {x}, %start: {y}) -> {y} attributes {{llvm.emit_c_interface}} {{
  %fill = arith.constant {fill} : {element}
  %padded = tensor.pad %x {pads} {{
  ^bb0(%i: index, %j: index):
    tensor.yield %fill : {element}
  }} : {x} to {padded}
  %window = tensor.empty() : {window}
  %y = linalg.generic {{indexing_maps = [{loops} ({index})>, {loops} (k, l)>, {loops} (i, j)>],
                       iterator_types = ["parallel", "parallel", "reduction", "reduction"]}}
      ins(%padded, %window : {padded}, {window}) outs(%start : {y}) {{
  ^bb0(%in: {element}, %unused: {element}, %out: {element}):
    {body} : {element}
    linalg.yield %next : {element}
  }} -> {y}
  return %y : {y}
}}"""


ADD, MAX = "%next = arith.addf %out, %in", "%next = arith.maximumf %out, %in"
SQUARES = "%square = arith.mulf %in, %in : f32\n %next = arith.addf %out, %square"
LOWEST = "0xFF800000"
# The arguments of `write`, what the op becomes, and the shapes of its arguments.
CASES = {
    "zeros_count": (
        ("9x70", "11x72", "low[1, 1] high[1, 1]", "0.0", "3x3", "5x35", "2*i + k, 2*j + l", MAX),
        "window",
        [(9, 70), (5, 35)],
    ),
    "dynamic": (
        ("?x?", "?x?", "low[9, 2] high[4, 0]", "3.0", "7x4", "?x?", "i + 2*k, 3*j + l", SQUARES),
        "window",
        [(30, 50), (31, 16)],
    ),
    "columns": (
        ("50x40", "80x40", "low[30, 0] high[0, 0]", "1", "21x1", "60x40", "i + k, j + l",
         "%next = arith.xori %out, %in", "i32"),
        "window",
        [(50, 40), (60, 40)],
    ),
    "one_window_across": (
        ("20x5", "22x5", "low[2, 0] high[0, 0]", "0.0", "3x5", "20x1", "i + k, j + l", ADD),
        "window",
        [(20, 5), (20, 1)],
    ),
    "cumsum": (
        ("3x99", "3x197", "low[0, 98] high[0, 0]", "-0.0", "1x99", "3x99", "i + k, j + l", ADD),
        "scan",
        [(3, 99), (3, 99)],
    ),
    "reverse_cummax": (
        ("9x4", "17x4", "low[0, 0] high[8, 0]", LOWEST, "9x1", "9x4", "i + k, j + l", MAX),
        "scan",
        [(9, 4), (9, 4)],
    ),
    "no_scan_since_the_padding_counts": (
        ("3x9", "3x17", "low[0, 8] high[0, 0]", "1.0", "1x9", "3x9", "i + k, j + l", ADD),
        "window",
        [(3, 9), (3, 9)],
    ),
}  # fmt: skip
SOURCE = "".join(write(name, *case[0]) for name, case in CASES.items())


@pytest.mark.parametrize("name", CASES)
def test_each_is_raised_with_its_pad(name):
    arguments, form, _ = CASES[name]
    raised = Toolchain.find().optimize(
        write(name, *arguments), ["--convert-linalg-to-red=contractions"]
    )
    assert f"form = {form}" in raised
    assert "tensor.pad" not in raised


@pytest.mark.parametrize("passes", [pipelines.CPU, pipelines.GPU], ids=["cpu", "gpu"])
def test_each_has_the_results_of_plain_loops(compiler, rng, passes):
    """Small integers add exactly in any order."""
    libraries = [compiler.module(SOURCE, each) for each in (passes, pipelines.LOOPS)]
    for name, (arguments, _, shapes) in CASES.items():
        element = (*arguments, "f32")[8]
        arrays = [guarded(rng.integers(-9, 2, each).astype(DTYPES[element])) for each in shapes]
        found, expected = (each.function(name, element, 2)(*arrays) for each in libraries)
        assert_same_bits(found, expected, name)
