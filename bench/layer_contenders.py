"""The contenders for the cases of layer_cases.py."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import red
from bench.layer_cases import EPS, LayerCase
from bench.ways import (
    Way,
    checked,
    compile_with_torch,
    from_torch,
    jit,
    open_onnx_session,
    plain_copy,
    plain_read,
    to_torch,
    warm_up,
)


def _red(case: LayerCase, _folder: Path, flags: str) -> list[Way]:
    os.environ["RED_CPU_OPTIONS"] = flags
    x, *rest = case.data()
    forward = functools.partial(getattr(red, case.op), x, *rest, axis=case.axis)
    if not case.is_backward:
        return [checked(forward)]
    dy = case.gradient()
    if case.op.endswith("softmax"):
        arguments = [forward(), dy]
    else:
        arguments = [x, *rest, dy] if case.is_loss else [x, dy, rest[0]]
    return [checked(functools.partial(getattr(red, f"{case.op}_grad"), *arguments, axis=case.axis))]


def get_torch_function(case: LayerCase) -> Callable[..., Any]:
    import torch.nn.functional as functional

    function = getattr(functional, case.op)
    if case.op.endswith("norm"):
        return lambda x, *rest: function(x, case.shape[-1:], *rest, eps=EPS)
    return functools.partial(
        function, **({"reduction": "none"} if case.is_loss else {"dim": case.axis})
    )


def _torch(case: LayerCase, _folder: Path, _flags: str) -> list[Way]:
    import torch

    function, (x, *rest) = get_torch_function(case), map(to_torch, case.data())
    if not case.is_backward:
        return [checked(functools.partial(function, x, *rest), from_torch)]
    # Only the backward pass is timed, and only for x.
    y, dy = function(x.requires_grad_(), *rest), to_torch(case.gradient())
    return [checked(lambda: torch.autograd.grad(y, x, dy, retain_graph=True)[0], from_torch)]


def _torch_compile(case: LayerCase, _folder: Path, _flags: str) -> list[Way]:
    function = get_torch_function(case)
    return compile_with_torch(lambda *arguments: function(*arguments), case.data())


def _jax(case: LayerCase, _folder: Path, _flags: str) -> list[Way]:
    import jax

    def compute(x: Any, *rest: Any) -> Any:
        wide, axis = x.astype("float32"), case.axis
        if case.is_loss:
            picked = jax.numpy.take_along_axis(wide, rest[0][:, None], axis)[:, 0]
            y = jax.nn.logsumexp(wide, axis) - picked
        elif case.op == "layer_norm":
            y = jax.nn.standardize(wide, axis, epsilon=EPS) * rest[0] + rest[1]
        elif case.op == "rms_norm":
            y = wide * jax.lax.rsqrt((wide * wide).mean(axis, keepdims=True) + EPS) * rest[0]
        else:
            y = getattr(jax.nn, case.op)(wide, axis)
        return y.astype(x.dtype)

    return jit(compute, case.data())


_ONNX_OPS = {
    "softmax": "Softmax",
    "log_softmax": "LogSoftmax",
    "layer_norm": "LayerNormalization",
    # RMSNormalization, under the name that every version of ONNX Runtime knows.
    "rms_norm": "SimplifiedLayerNormalization",
    "cross_entropy": "SoftmaxCrossEntropyLoss",
}


def _onnxruntime(case: LayerCase, _folder: Path, _flags: str) -> list[Way]:
    from onnx import helper, numpy_helper

    if case.dtype == "bf16":
        return []
    x, *rest = case.data()
    constants = {f"c{number}": numpy_helper.from_array(each) for number, each in enumerate(rest)}
    nodes = [helper.make_node("Constant", [], [name], value=c) for name, c in constants.items()]
    options: dict[str, Any] = {"reduction": "none"} if case.is_loss else {"axis": case.axis}
    nodes.append(helper.make_node(_ONNX_OPS[case.op], ["x", *constants], ["y"], **options))
    call = open_onnx_session(nodes, x, ["y"])
    return [Way(call, lambda: call()[0])] if call else []


def _plain_copy(case: LayerCase, folder: Path, flags: str) -> list[Way]:
    """Moves as many bytes as the case. Where the result is small, it only reads."""
    if case.is_loss and not case.is_backward:
        return plain_read(case, folder, flags)
    return plain_copy(case.input_bytes + case.result_bytes, folder, case.is_large)


def _without_page_faults(contender: Callable[..., list[Way]]) -> Callable[..., list[Way]]:
    def prepare(*arguments: Any) -> list[Way]:
        ways = contender(*arguments)
        for way in ways:
            warm_up(way.call)
        return ways

    return prepare


LAYER_CONTENDERS: dict[str, Callable[[Any, Path, str], list[Way]]] = {
    name: _without_page_faults(contender)
    for name, contender in {
        "layer": _red,
        "torch.layer": _torch,
        "compile.layer": _torch_compile,
        "jax.layer": _jax,
        "ort.layer": _onnxruntime,
        "copy": _plain_copy,
    }.items()
}
