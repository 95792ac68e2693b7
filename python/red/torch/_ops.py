"""Registers the ops of `torch.ops.red`: their kernels, shapes, gradients and rules for `vmap`.

Each has the arguments of its function in `red._programs`, where axes count from the end.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from red import _programs
from red._axes import reduce_shape
from red._layers import check_labels
from red.torch._calls import run

_LIBRARY = torch.library.Library("red", "DEF")
_Axes = Sequence[int]


def _to_plain(option: Any) -> Any:
    if isinstance(option, torch.dtype):
        return str(option).removeprefix("torch.")
    return tuple(option) if isinstance(option, list) else option


def _put_batch_first(tensor: Any, axis: int | None, size: int) -> Any:
    return tensor.expand(size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)


def _run_batched(op: Any, weights: _Axes, info: Any, axes: Any, *arguments: Any) -> Any:
    """`weights` are the numbers of the arguments that broadcast to the first."""
    batched = list(arguments)
    for number, (tensor, axis) in enumerate(zip(arguments, axes, strict=True)):
        if isinstance(tensor, torch.Tensor) and not (axis is None and number in weights):
            own = batched[number] = _put_batch_first(tensor, axis, info.batch_size)
            if number in weights:
                batched[number] = own[(slice(None), *[None] * (batched[0].ndim - own.ndim))]
    results = op(*batched)
    return results, (0,) * len(results) if isinstance(results, tuple) else 0


def _define(
    schema: str,
    infer: Callable[..., Any],
    function: _programs.Function | None = None,
    weights: _Axes = (),
    check: Callable[..., None] | None = None,
) -> Any:
    """`infer` gives empty results. `function` is by default the program with the op's name."""
    name, count = schema.partition("(")[0], schema.partition("->")[0].count("Tensor")
    program = function or getattr(_programs, name)

    def compute(*arguments: Any) -> Any:
        if check:
            check(*arguments)
        return run(program, arguments[:count], tuple(map(_to_plain, arguments[count:])))

    _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    op = getattr(torch.ops.red, name).default
    for device in ("CPU", "CUDA"):
        _LIBRARY.impl(name, compute, device)
    torch.library.register_fake(op, infer, lib=_LIBRARY)
    torch.library.register_vmap(op, functools.partial(_run_batched, op, weights), lib=_LIBRARY)
    return op


def _differentiate(op: Any, backward: Callable[..., Any], saves: Callable[..., Any]) -> None:
    """`saves` picks tensors from the arguments and results.

    `backward` takes the context, the first result's gradient, those tensors and then the options.
    It gives the gradients of the first arguments.
    """

    def set_up(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*saves(inputs, output))
        ctx.input_shape, ctx.input_type = inputs[0].shape, inputs[0].dtype
        ctx.arguments = [None if isinstance(each, torch.Tensor) else each for each in inputs]

    def run_backward(ctx: Any, gradient: Any, *_: Any) -> tuple[Any, ...]:
        count = str(op._schema).partition("->")[0].count("Tensor")
        found = backward(ctx, gradient, *ctx.saved_tensors, *ctx.arguments[count:])
        return *found, *[None] * (len(ctx.arguments) - len(found))

    torch.library.register_autograd(op, run_backward, setup_context=set_up, lib=_LIBRARY)


def _refuse_second_derivative(*_: Any) -> None:
    raise RuntimeError("expected a first derivative; red.torch has no second one of this function")


def _define_gradient(schema: str, infer: Callable[..., Any], weights: _Axes = ()) -> Any:
    op = _define(schema, infer, weights=weights)
    _differentiate(op, _refuse_second_derivative, lambda *_: ())
    return op


def _reduce_shape(shape: Sequence[int], axes: _Axes, keepdim: bool, unit: int = 1) -> Any:
    return reduce_shape(shape, [axis + len(shape) for axis in axes], keepdim, unit)


def _empty_like(x: Any, *_: Any) -> Any:
    return x.new_empty(x.shape)


def _spread(gradient: Any, shape: Sequence[int], axes: _Axes) -> Any:
    """A view that gives each element the gradient of its slice."""
    return gradient.reshape(_reduce_shape(shape, axes, True)).expand(shape)


def _reduce_unmasked(x: Any, *options: Any) -> Any:
    return _programs.reduce(x, None, *options)


def _softmax_unmasked(x: Any, *options: Any) -> Any:
    return _programs.softmax(x, None, *options)


reduce = _define(
    "reduce(Tensor x, str kind, int[] axes, bool keepdim, ScalarType dtype, float correction)"
    " -> Tensor",
    lambda x, _, axes, keepdim, dtype, __: x.new_empty(
        _reduce_shape(x.shape, axes, keepdim), dtype=dtype
    ),
    _reduce_unmasked,
)
reduce_grad = _define_gradient(
    "reduce_grad(Tensor x, Tensor dy, str kind, int[] axes, bool keepdim, float correction)"
    " -> Tensor",
    _empty_like,
)


def _reduce_backward(
    ctx: Any, dy: Any, x: Any, kind: str, axes: _Axes, keepdim: bool, _: Any, correction: float
) -> list[Any]:
    if x is not None:
        return [reduce_grad(x, dy, kind, axes, keepdim, correction)]
    if kind == "mean":
        dy = dy / math.prod(ctx.input_shape[axis] for axis in axes)
    return [_spread(dy.to(ctx.input_type), ctx.input_shape, axes)]


_differentiate(
    reduce, _reduce_backward, lambda given, _: [None if given[1] in ("sum", "mean") else given[0]]
)


def _create_pair(x: Any, shape: Sequence[int]) -> tuple[Any, Any]:
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


def _scatter(ctx: Any, dy: Any, positions: Any, axis: int) -> list[Any]:
    return [dy.new_zeros(ctx.input_shape).scatter(axis, positions, dy)]


def _extreme_backward(
    ctx: Any, dy: Any, positions: Any, _: str, axis: int, keepdim: bool
) -> list[Any]:
    if not keepdim:
        dy, positions = dy.unsqueeze(axis), positions.unsqueeze(axis)
    return _scatter(ctx, dy, positions, axis)


extreme = _define(
    "extreme(Tensor x, str kind, int axis, bool keepdim) -> (Tensor, Tensor)",
    lambda x, _, axis, keepdim: _create_pair(x, _reduce_shape(x.shape, [axis], keepdim)),
)
_differentiate(extreme, _extreme_backward, lambda _, found: [found[1]])

topk = _define(
    "topk(Tensor x, int k, int axis, bool largest, ScalarType dtype) -> (Tensor, Tensor)",
    lambda x, k, axis, *_: _create_pair(x, _reduce_shape(x.shape, [axis], True, k)),
)
_differentiate(
    topk,
    lambda ctx, dy, positions, _k, axis, *_: _scatter(ctx, dy, positions, axis),
    lambda _, found: [found[1]],
)

argsort = _define(
    "argsort(Tensor x, int axis, bool descending, ScalarType dtype) -> Tensor",
    lambda x, _, __, dtype: x.new_empty(x.shape, dtype=dtype),
)
_LIBRARY.impl("argsort", torch.library.fallthrough_kernel, "Autograd")

softmax = _define(
    "softmax(Tensor x, int[] axes, bool is_log, ScalarType dtype) -> Tensor",
    lambda x, _, __, dtype: x.new_empty(x.shape, dtype=dtype),
    _softmax_unmasked,
)
softmax_grad = _define_gradient(
    "softmax_grad(Tensor y, Tensor dy, int[] axes, bool is_log) -> Tensor", _empty_like
)
_differentiate(
    softmax,
    lambda ctx, dy, y, axes, is_log, _: [softmax_grad(y, dy, axes, is_log).to(ctx.input_type)],
    lambda _, y: [y],
)

normalize = _define(
    "normalize(Tensor x, Tensor? weight, Tensor? bias, int[] axes, str norm, float eps) -> Tensor",
    _empty_like,
    weights=(1, 2),
)
_NORM_GRADIENT = "Tensor x, Tensor dy, Tensor? weight, int[] axes, str norm, float eps"
normalize_grad = _define_gradient(f"normalize_grad({_NORM_GRADIENT}) -> Tensor", _empty_like, (2,))


def _infer_norm_gradients(x: Any, *arguments: Any) -> tuple[Any, ...]:
    shape, dtype = (
        _reduce_shape(x.shape, arguments[-1], False),
        torch.promote_types(x.dtype, torch.float32),
    )
    return _empty_like(x), x.new_empty(shape, dtype=dtype), x.new_empty(shape, dtype=dtype)


normalize_grads = _define_gradient(
    f"normalize_grads({_NORM_GRADIENT}, int[] shared) -> (Tensor, Tensor, Tensor)",
    _infer_norm_gradients,
    (2,),
)


def _normalize_backward(ctx: Any, dy: Any, x: Any, weight: Any, bias: Any, *options: Any) -> Any:
    if not any(ctx.needs_input_grad[1:3]):
        return [normalize_grad(x, dy, weight, *options)]
    # Under `vmap`, only one of the two may have the axis of the batch.
    shape = torch.broadcast_shapes(*(each.shape for each in (weight, bias) if each is not None))
    shared = [
        axis for axis in range(-x.ndim, 0) if axis < -len(shape) or shape[axis] != x.shape[axis]
    ]
    dx, *sums = normalize_grads(x, dy, weight, *options, shared)
    return dx, *(
        None if own is None else total.reshape(shape).sum_to_size(own.shape).to(own.dtype)
        for own, total in zip((weight, bias), sums, strict=True)
    )


_differentiate(normalize, _normalize_backward, lambda given, _: given[:3])

cross_entropy = _define(
    "cross_entropy(Tensor logits, Tensor labels, int axis, int ignore, int[] summed, bool is_mean)"
    " -> Tensor",
    lambda logits, labels, _, __, summed, ___: logits.new_empty(
        _reduce_shape(labels.shape, summed, False)
    ),
    check=lambda logits, labels, axis, ignore, *_: check_labels(
        labels, logits.detach(), axis, ignore, None
    ),
)
cross_entropy_grad = _define_gradient(
    "cross_entropy_grad(Tensor logits, Tensor labels, Tensor dy, int axis, int ignore) -> Tensor",
    _empty_like,
)


def _cross_entropy_backward(
    _: Any, dy: Any, logits: Any, labels: Any, axis: int, ignore: int, summed: _Axes, is_mean: bool
) -> list[Any]:
    if is_mean:
        # A half could not hold the count, nor its reciprocal.
        dy = dy.to(torch.promote_types(dy.dtype, torch.float32))
        dy = dy / reduce(labels != ignore, "count_nonzero", summed, False, torch.int64, 0)
    return [cross_entropy_grad(logits, labels, _spread(dy, labels.shape, summed), axis, ignore)]


_differentiate(cross_entropy, _cross_entropy_backward, lambda given, _: given[:2])
