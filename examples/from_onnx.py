"""Imports a model of ONNX with torch-mlir, with its weights as arguments."""

from typing import Any

import onnx
from numpy.typing import NDArray
from torch_mlir import ir, passmanager
from torch_mlir.dialects import torch
from torch_mlir.extras import onnx_importer

PASSES = "torch-onnx-to-torch-backend-pipeline,torch-backend-to-linalg-on-tensors-backend-pipeline"


def import_onnx(original: onnx.ModelProto) -> tuple[ir.Module, list[NDArray[Any]]]:
    """A module whose `main` takes the model's inputs and then its weights, and those weights."""
    model = onnx.shape_inference.infer_shapes(original, data_prop=True)
    graph = model.graph
    graph.name = "main"
    stored = {each.name for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in stored]
    constants, weights = [], []
    for each in graph.initializer:
        array = onnx.numpy_helper.to_array(each)
        # Small tensors may be shapes or axes, which torch-mlir needs as constants.
        if array.size <= 64:
            constants.append(each)
        else:
            weights.append(array)
            inputs.append(onnx.helper.make_tensor_value_info(each.name, each.data_type, each.dims))
    for field, entries in (graph.input, inputs), (graph.initializer, constants):
        del field[:]
        field.extend(entries)

    context = ir.Context()
    torch.register_dialect(context)
    info = onnx_importer.ModelInfo(model)
    module = info.create_module(context=context)
    onnx_importer.NodeImporter.define_function(info.main_graph, module.operation).import_all()
    passmanager.PassManager.parse(f"builtin.module({PASSES})", context).run(module.operation)
    return module, weights
