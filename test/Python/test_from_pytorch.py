"""What torch-mlir exports compiles as it comes, and gives PyTorch's results."""

import functools

import numpy as np
import pytest
import torch
from front_ends import assert_close, floats, integers, list_scalar_ops, run_main, with_corners
from torch.nn.functional import scaled_dot_product_attention

import red

fx = pytest.importorskip("torch_mlir.fx")

x, updates = floats(20, 33), floats(50, 33)
hard = with_corners(floats(20, 33))
rows, places = integers(0, 19, 50), integers(0, 19, 50, 33)
distinct = np.array([7, -1, 2])


def scatter(reduction, include_self=True):
    def function(x, places, updates):
        return x.scatter_reduce(0, places, updates, reduction, include_self=include_self)

    return function, x, places, updates


def add_rows(x, rows, updates):
    return x.scatter_add(0, rows[:, None].expand_as(updates), updates)


CASES = {
    "cumsum": (lambda x: x.cumsum(1), x),
    "cumsum-of-a-mask": (lambda x: (x > 0).cumsum(0), x),
    "cumsum-of-halves": (lambda x: x.cumsum(0), np.ones((3000, 2), np.float16)),
    "cumprod": (lambda x: x.cumprod(0), x),
    "logcumsumexp": (lambda x: x.logcumsumexp(0), x),
    "sort": (lambda x: x.sort(dim=1), floats(3, 500)),
    "sort-with-nans": (lambda x: x.sort(0)[0], hard),
    "sort-descending": (lambda x: x.sort(1, descending=True)[0], places),
    "argsort": (lambda x: x.argsort(0), x),
    "topk": (lambda x: x.topk(5), x),
    "topk-with-nans": (lambda x: x.topk(5)[0], hard),
    "topk-smallest": (lambda x: x.topk(3, 0, largest=False), x),
    "sort-and-slice": (lambda x: x.sort(1)[0][:, 2:4], x),
    "kthvalue": (lambda x: x.kthvalue(4), x),
    "kthvalue-of-integers": (lambda x: x.kthvalue(4, 0)[0], places),
    "scatter": (lambda x, at: x.scatter(1, at, x[:, :1] + 1), x, places[:20, :1].copy()),
    "scatter-add": (lambda x, at, y: x.scatter_add(0, at, y), x, places, updates),
    "scatter-add-of-rows": (add_rows, x, rows, updates),
    "scatter-add-of-a-corner": (
        lambda x, at, y: x[None].scatter_add(1, at[None], y[None]),
        *(x, places[:9, :30].astype(np.int32), updates),
    ),
    "scatter-max": scatter("amax"),
    "scatter-min-alone": scatter("amin", include_self=False),
    "scatter-prod": scatter("prod"),
    "scatter-mean": scatter("mean"),
    "index-add": (lambda x, at, y: x.index_add(0, at, y), x, rows, updates),
    "index-add-columns": (lambda x, at, y: x.index_add(1, at, y.T[:20]), x, rows, updates),
    "index-put": (lambda x, at, y: x.index_put((at,), y[:3]), x, distinct, updates),
    "index-put-one": (lambda x, at, y: x.index_put((at,), y[:1]), x, distinct[1:2], updates),
    "index-put-pairs": (lambda x, at, y: x.index_put((at, at), y[:, 0], True), x, rows, updates),
    "bincount": (torch.bincount, rows),
}


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments):
        results = self.function(*arguments)
        return tuple(results) if isinstance(results, tuple) else (results,)


def export(function, *arrays, output_type="linalg-on-tensors", **options):
    examples = map(torch.from_numpy, arrays)
    return fx.export_and_import(Function(function), *examples, output_type=output_type, **options)


def in_pytorch(function, *arrays):
    return [each.numpy() for each in Function(function)(*map(torch.from_numpy, arrays))]


@functools.cache
def export_case(name):
    return str(export(*CASES[name]))


@pytest.mark.parametrize("name", CASES)
def test_an_op_becomes_kernels(name):
    function, *arrays = CASES[name]
    assert_close(run_main(export_case(name), arrays), in_pytorch(function, *arrays))
    assert list_scalar_ops(export_case(name)) == []


@pytest.mark.sampled(4)
@pytest.mark.parametrize("target", ["emulator", "opencl"])
@pytest.mark.parametrize("name", CASES)
def test_a_device_gives_the_same_bits(name, target):
    arrays = CASES[name][1:]
    found, expected = (run_main(export_case(name), arrays, each) for each in (target, "cpu"))
    for own, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(own, other, strict=True)


@pytest.mark.parametrize("name", ["cumsum", "sort", "topk-smallest", "index-add", "index-put"])
def test_dynamic_extents(name):
    function, *arrays = CASES[name]
    shapes = [dict.fromkeys(range(each.ndim), torch.export.Dim.AUTO) for each in arrays]
    source = str(export(function, *arrays, dynamic_shapes=(tuple(shapes),)))
    assert "?" in source
    arrays[0] = floats(len(arrays[0]) + 5, arrays[0].shape[1])
    assert_close(run_main(source, arrays), in_pytorch(function, *arrays))


def test_only_the_first_elements_of_a_sort_are_found():
    imported = red.compile(export_case("topk")).ir("red-import")
    assert "red.topk max" in imported
    assert "red.argsort" not in imported


def test_rows_that_share_an_index_share_a_label():
    imported = red.compile(export_case("scatter-add-of-rows")).ir("red-import")
    assert "tensor<50x33xf32>, tensor<50xi32> -> tensor<20x33xf32>" in imported


@pytest.mark.parametrize("name", ["index-add", "index-put", "index-put-one", "scatter-add"])
@pytest.mark.parametrize("wrong", [20, -21, 2**32])
def test_an_index_out_of_range_is_an_error(name, wrong):
    _, x, at, updates = CASES[name]
    with pytest.raises(IndexError):
        run_main(export_case(name), [x, np.full_like(at, wrong), updates])


def test_the_last_of_several_updates_wins():
    (result,) = run_main(export_case("index-put"), [x, np.array([4, 4, 4]), updates])
    np.testing.assert_array_equal(result[4], updates[2])


def test_an_element_that_no_update_touches_keeps_its_bits():
    (result,) = run_main(export_case("index-add"), [hard, np.zeros_like(rows), updates])
    np.testing.assert_array_equal(result[1:].view(np.uint32), hard[1:].view(np.uint32))


queries, keys, values = floats(2, 4, 37, 16), floats(2, 4, 41, 16), floats(2, 4, 41, 16)
counts = floats(2, 1, 37, 41) > 0
counts[:, :, 5] = False
ATTENTIONS = {
    "plain": ({}, queries, keys, values),
    "causal": ({"is_causal": True}, queries, keys, values),
    "scaled": ({"scale": 0.3}, queries, keys, values),
    "grouped": ({"enable_gqa": True}, queries, keys[:, :2].copy(), values[:, :2].copy()),
    "boolean-mask": ({}, queries, keys, values, counts),
    "added-mask": ({}, queries, keys, values, np.where(counts, floats(41), -np.inf)),
    "halves": ({}, *(each.astype(np.float16) for each in (queries, keys, values))),
}
FUSED = {
    "backend_legal_ops": ["aten.scaled_dot_product_attention"],
    "decomposition_table": {
        op: parts
        for op, parts in fx.get_decomposition_table().items()
        if "scaled_dot_product" not in str(op)
    },
}


@pytest.mark.parametrize("options", [{}, FUSED], ids=["spelled", "fused"])
@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention(name, options):
    """The masks leave one query no key, for which PyTorch gives zeros."""
    given, *arrays = ATTENTIONS[name]
    function = functools.partial(scaled_dot_product_attention, **given)
    source = str(export(function, *arrays, **options))
    assert ("tm_tensor.attention" in source) == bool(options)
    tolerance = 2e-3 if name == "halves" else 1e-5
    assert_close(run_main(source, arrays), in_pytorch(function, *arrays), tolerance)


def test_a_module_needs_no_text():
    function, *arrays = CASES["cumsum"]
    module = export(function, *arrays)
    for source in module, module.operation:
        assert_close(run_main(source, arrays), in_pytorch(function, *arrays))


@pytest.mark.parametrize(
    ("output_type", "recipe"),
    [("raw", "linalg-on-tensors"), ("torch", "linalg-on-tensors"), ("stablehlo", "to-linalg")],
)
def test_another_dialect_gets_the_recipe(output_type, recipe):
    with pytest.raises(red.CompileError, match=f"{recipe}, as docs/frameworks.md shows"):
        red.compile(export(torch.exp, x, output_type=output_type))


def test_tosa():
    layers = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3, padding=1),
        torch.nn.ReLU(),
        torch.nn.MaxPool2d(2),
        torch.nn.Conv2d(8, 8, 3, groups=8),
        torch.nn.AvgPool2d(2),
        torch.nn.ConvTranspose2d(8, 4, 2, stride=2),
        torch.nn.Flatten(),
        torch.nn.Linear(144, 10),
        torch.nn.Softmax(1),
    ).requires_grad_(False)
    images = floats(2, 3, 16, 16)
    source = str(export(layers, images, output_type="tosa"))
    assert "linalg" not in source
    assert_close(run_main(source, [images]), in_pytorch(layers, images))
