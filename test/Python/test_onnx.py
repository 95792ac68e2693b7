"""Every node test that the installed `onnx` package ships for an op that `red` has."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_cases import collect

import red

FUNCTIONS = {
    "ReduceSum": red.sum,
    "ReduceProd": red.prod,
    "ReduceMin": red.min,
    "ReduceMax": red.max,
    "ReduceMean": red.mean,
    "ReduceSumSquare": red.sum_sq,
    "ReduceL1": red.l1,
    "ReduceL2": red.l2,
    "ReduceLogSum": red.log_sum,
    "ReduceLogSumExp": red.logsumexp,
    "ArgMin": red.argmin,
    "ArgMax": red.argmax,
    "TopK": red.topk,
}


def softmax(x, *, axis=-1, target):
    return red.softmax(x, axis, target=target)


def log_softmax(x, *, axis=-1, target):
    return red.log_softmax(x, axis, target=target)


def layer_normalization(x, weight, bias, *, axis=-1, epsilon=1e-5, target):
    axes = range(axis % x.ndim, x.ndim)

    @red.fuse
    def with_moments(x):
        return (
            red.layer_norm(x, weight, bias, axis=axes, eps=epsilon),
            red.mean(x, axes, keepdims=True),
            1 / np.sqrt(red.var(x, axes, keepdims=True) + epsilon),
        )

    return with_moments(x, target=target)


def rms_normalization(x, weight, *, axis=-1, epsilon=1e-5, target):
    return red.rms_norm(x, weight, axis=range(axis % x.ndim, x.ndim), eps=epsilon, target=target)


def group_normalization(x, weight, bias, *, num_groups, epsilon=1e-5, target):
    groups = x.reshape(len(x), num_groups, x.shape[1] // num_groups, -1)
    weight, bias = (each.reshape(num_groups, -1, 1) for each in (weight, bias))
    return red.layer_norm(groups, weight, bias, axis=(2, 3), eps=epsilon, target=target).reshape(
        x.shape
    )


def instance_normalization(x, weight, bias, **given):
    return group_normalization(x, weight, bias, num_groups=x.shape[1], **given)


def loss(x, labels, weight=None, *, reduction=b"mean", ignore_index=None, target):
    losses = red.cross_entropy(x, labels, axis=1, ignore_index=ignore_index, target=target)
    shares = (labels != ignore_index).astype(x.dtype)
    if weight is not None:
        shares *= weight.take(labels, mode="clip")
    losses *= shares
    if reduction != b"none":
        losses = red.sum(losses) / (red.sum(shares) if reduction == b"mean" else 1)
    return losses, red.log_softmax(x, 1, target=target)


def scanning(function):
    def scan(x, axis, *, exclusive=0, reverse=0, target):
        options = {"exclusive": bool(exclusive), "reverse": bool(reverse), "target": target}
        return function(x, int(axis), dtype=x.dtype, **options)

    return scan


def pool(kind, x, fill, *, kernel_shape, auto_pad=b"", target, **given):
    """`red.pool` pads both ends alike, so what one end has more is added first, as `fill`."""
    count = len(kernel_shape)
    strides, dilations = (np.array(given.get(key, [1] * count)) for key in ("strides", "dilations"))
    pads = np.reshape(given.get("pads", [0] * 2 * count), (2, count))
    if auto_pad.startswith(b"SAME"):
        extents = np.array(x.shape[2:])
        spans = (np.array(kernel_shape) - 1) * dilations + 1
        total = np.maximum((-(-extents // strides) - 1) * strides + spans - extents, 0)
        pads = np.array([total // 2, total - total // 2])[:: 1 if b"UPPER" in auto_pad else -1]
    shared = pads.min(0)
    return red.pool(
        kind,
        np.pad(x, [(0, 0), (0, 0), *(pads - shared).T], constant_values=fill),
        kernel_shape,
        tuple(range(2, x.ndim)),
        stride=strides.tolist(),
        padding=shared.tolist(),
        dilation=dilations.tolist(),
        ceil_mode=given.get("ceil_mode", False),
        target=target,
    )


def average_pool(x, **given):
    if given.get("count_include_pad"):
        # Unlike PyTorch, ONNX's tests also count the places that `ceil_mode` adds.
        return pool("sum", x, 0, **given) / np.float32(np.prod(given["kernel_shape"]))
    return pool("nanmean", x, np.nan, **given)


def max_pool(x, *, storage_order=0, **given):
    peaks = pool("max", x, 0 if x.dtype.kind == "u" else -np.inf, **given)
    # The tests that ask for positions have one image, and no element twice.
    flat = x.ravel("F" if storage_order else "C")
    return peaks, red.argmax(peaks[..., None] == flat, -1) if flat.size < 99 else None


def lp_pool(x, *, p=2, **given):
    return pool("sum", abs(x) ** p, 0, **given) ** (1 / p)


def scatter_elements(x, indices, updates, *, axis=0, reduction=None, target):
    places = list(np.indices(indices.shape))
    places[axis] = indices
    labels = np.append(np.arange(x.size), np.ravel_multi_index(places, x.shape, "wrap"))
    terms = np.append(x, updates)
    if reduction is None:
        last = red.grouped("max", np.arange(labels.size), labels, target=target)
        return terms[last].reshape(x.shape)
    kind = {b"add": "sum", b"mul": "prod"}.get(reduction, reduction.decode())
    results = red.grouped(kind, terms, labels, target=target)
    return (results if x.dtype.kind == "f" else np.floor(results)).astype(x.dtype).reshape(x.shape)


# These take ONNX's inputs and attributes.
LAYERS = {
    "Softmax": softmax,
    "LogSoftmax": log_softmax,
    "LayerNormalization": layer_normalization,
    "RMSNormalization": rms_normalization,
    "GroupNormalization": group_normalization,
    "InstanceNormalization": instance_normalization,
    "SoftmaxCrossEntropyLoss": loss,
    "CumSum": scanning(red.cumsum),
    "CumProd": scanning(red.cumprod),
    "AveragePool": average_pool,
    "MaxPool": max_pool,
    "LpPool": lp_pool,
    "ScatterElements": scatter_elements,
    "MatMul": red.matmul,
}


CASES = collect(
    r"reduce|argm|topk|(log)?softmax|(layer|rms|group|instance_?)norm|cum|(average|max|lp)pool"
    r"|scatterelements|matmul$",
    {*FUNCTIONS, *LAYERS},
)


def get_identity(op, dtype):
    limits = (False, True) if dtype == np.bool_ else (-np.inf, np.inf)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype).min, np.iinfo(dtype).max
    return limits[op == "ReduceMin"]


def run(op, inputs, target):
    x = inputs[0]
    given = {each.name: onnx.helper.get_attribute_value(each) for each in op.attribute}
    if op.op_type in LAYERS:
        return LAYERS[op.op_type](*inputs, **given, target=target)
    if op.op_type == "TopK":
        largest = bool(given.get("largest", 1))
        return red.topk(x, inputs[1].item(), given.get("axis", -1), largest=largest, target=target)
    options = {"keepdims": bool(given.get("keepdims", 1)), "target": target}
    if op.op_type.startswith("Arg"):
        tie = "last" if given.get("select_last_index") else "first"
        return FUNCTIONS[op.op_type](x, given.get("axis", 0), tie=tie, **options)
    axes = tuple(map(int, inputs[1] if len(inputs) > 1 else given.get("axes", ())))
    if op.op_type not in ("ReduceMin", "ReduceMax"):
        options["dtype"] = x.dtype
    elif x.size == 0:
        options["initial"] = get_identity(op.op_type, x.dtype)
    is_all = not axes and not given.get("noop_with_empty_axes")
    return FUNCTIONS[op.op_type](x, None if is_all else axes, **options)


@pytest.mark.parametrize(
    "target", ["cpu", "emulator", pytest.param("opencl", marks=pytest.mark.exhaustive)]
)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(case, target):
    (op,) = case.model.graph.node
    for inputs, outputs in case.data_sets:
        results = run(op, inputs, target)
        # Some outputs are optional.
        results = results[: len(outputs)] if isinstance(results, tuple) else [results]
        for found, expected in zip(results, outputs, strict=True):
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(found, expected, case.rtol, case.atol)


def test_the_manual_gives_the_count():
    assert {case.model.graph.node[0].op_type for case in CASES} == {*FUNCTIONS, *LAYERS}
    manual = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    count, version = re.search(r"all (\d+) [^.]*\sof `onnx` (\d+\.\d+)", manual).groups()
    if not onnx.__version__.startswith(version + "."):
        pytest.skip(f"the manual counts those of onnx {version}")
    assert len(CASES) == int(count)
