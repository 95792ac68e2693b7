"""The manual's recipe for ONNX passes ONNX's node tests, wherever torch-mlir can lower them."""

import copy

import numpy as np
import onnx
import pytest
from front_ends import run_main
from onnx_cases import collect

pytest.importorskip("torch_mlir")

from examples.from_onnx import import_onnx

OPS = {
    *("AveragePool", "MaxPool", "LpPool", "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"),
    *("CumSum", "ScatterElements", "ScatterND", "MatMul", "Conv", "TopK"),
}
# torch-mlir refuses these, or lowers the first two to other results. The manual lists them.
BEYOND_TORCH_MLIR = {
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "scatter_elements_mean_integer",
    *("lppool_2d_same_upper", "lppool_2d_same_lower", "lppool_2d_dilations"),
    *("matmul_1d_3d", "matmul_4d_1d", "maxpool_with_argmax_2d_precomputed_strides"),
    *("scatter_elements_with_reduction_max", "scatter_elements_with_reduction_min"),
    *("scatternd_mean", "scatternd_mean_integer"),
}
CASES = [
    case
    for case in collect(r"cumsum|.*pool|scatter|matmul$|conv$|topk", OPS)
    if case.name.removeprefix("test_") not in BEYOND_TORCH_MLIR
]


@pytest.mark.sampled(30)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(case):
    model = copy.deepcopy(case.model)
    ((inputs, outputs),) = case.data_sets
    if model.graph.node[0].op_type == "CumSum":
        # Exporters store the axis in the model, and torch-mlir needs it there.
        *inputs, axis = inputs
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(axis), "axis"))
    module, weights = import_onnx(model)
    for found, expected in zip(run_main(module, [*inputs, *weights]), outputs, strict=True):
        found = found.view(expected.dtype)
        np.testing.assert_allclose(found, expected, case.rtol, case.atol, strict=True)
