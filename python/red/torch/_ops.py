"""Registers the ops of `torch.ops.red`: their kernels, shapes, gradients and rules for `vmap`.

Each has the arguments of its function in `red._programs`, where axes count from the end, and a twin
of the same name in `_formulas`.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from red import _programs, _weighted_loss
from red._layers import check_labels
from red.torch import _formulas
from red.torch._autograd import count_tensors, differentiate, pull_back
from red.torch._calls import run
from red.torch._formulas import get_loss_type, get_reduced_shape, get_working_type
from red.torch._rules import check_k, is_surely, require_elements
from red.torch._support import is_in_forward_mode, needs_pytorch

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


def define(
    schema: str,
    infer: Callable[..., Any],
    function: _programs.Function | None = None,
    weights: _Axes = (),
    prepare: Callable[..., tuple[Any, ...] | None] = lambda *_: None,
    run_batched: Callable[..., Any] = _run_batched,
) -> Any:
    """`infer` gives empty results. `function` is by default the program with the op's name.

    `prepare` sees the arguments of each run, with the extents and data that a trace may not know.
    It may raise, or give other options for the program. `run_batched` is the rule for `vmap`.
    """
    name = schema.partition("(")[0]
    program = function or getattr(_programs, name)
    _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    op = getattr(torch.ops.red, name).default
    count = count_tensors(op)

    def compute(*arguments: Any) -> Any:
        options = prepare(*arguments) or arguments[count:]
        return run(program, arguments[:count], tuple(map(_to_plain, options)))

    for device in ("CPU", "CUDA"):
        _LIBRARY.impl(name, compute, device)
    torch.library.register_fake(op, infer, lib=_LIBRARY)
    torch.library.register_vmap(op, functools.partial(run_batched, op, weights), lib=_LIBRARY)
    return op


def add_derivatives(
    op: Any, *rules: Callable[..., Any], formula: Callable[..., Any] | None = None
) -> None:
    differentiate(_LIBRARY, op, formula or getattr(_formulas, op._opname), *rules)


def define_gradient(schema: str, infer: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Gives a function that calls the new op, or its formula where the op has no kernel."""
    op = define(schema, infer, **options)
    formula, count = getattr(_formulas, op._opname), count_tensors(op)
    add_derivatives(op)

    def run_either(*arguments: Any) -> Any:
        # These formulas may start a transform of `torch.func`, which a kernel of an op cannot.
        has_kernel = not (is_in_forward_mode() or needs_pytorch(*arguments[:count]))
        return (op if has_kernel else formula)(*arguments)

    return run_either


def empty_like(x: Any, *_: Any) -> Any:
    return x.new_empty(x.shape)


def _spread(gradient: Any, shape: Sequence[int], axes: _Axes) -> Any:
    """A view that gives each element the gradient of its slice."""
    return gradient.reshape(get_reduced_shape(shape, axes, True)).expand(shape)


def _limit_correction(x: Any, axes: _Axes, correction: float) -> float:
    """Infinity for a correction that leaves no positive divisor. PyTorch then divides by 0."""
    is_excessive = correction and correction >= math.prod(x.shape[axis] for axis in axes)
    return math.inf if is_excessive else correction


def _prepare_reduce(
    x: Any, kind: str, axes: _Axes, keepdim: bool, dtype: Any, correction: float
) -> tuple[Any, ...]:
    kind = kind.removesuffix("_of_all")
    if kind.endswith(("min", "max")):
        require_elements(x, kind, axes, IndexError)
    return kind, axes, keepdim, dtype, _limit_correction(x, axes, correction)


def _reduce_program(x: Any, *options: Any) -> Any:
    if options[-1] == math.inf:
        return _reduce_program(x, *options[:-1], 0) * math.inf
    return _programs.reduce(x, None, *options)


def _reduce_grad_program(
    x: Any, dy: Any, kind: str, axes: Any, keepdim: bool, correction: float
) -> Any:
    if correction == math.inf:
        return _reduce_grad_program(x, dy, kind, axes, keepdim, 0) * math.inf
    if kind.endswith("_of_all"):
        # PyTorch's `max(x)` and `min(x)` let the NaNs of `x` share the gradient, if there are any.
        found = _programs.reduce_along(kind.removesuffix("_of_all"), x, axes)
        x, kind = (np.isnan(x) | (x == found)).astype(x.dtype), "max"
    dx: Any = _programs.reduce_grad(x, dy, kind, axes, keepdim, correction)
    if kind == "logsumexp":
        # Beside an infinity, PyTorch gives each other element 0 and not NaN.
        is_swamped = (_programs.reduce_along("max", x, axes) == math.inf) & (x != math.inf)
        dx = np.where(is_swamped, 0, dx)
    return dx


def _softmax_unmasked(x: Any, *options: Any) -> Any:
    return _programs.softmax(x, None, *options)


reduce = define(
    "reduce(Tensor x, str kind, int[] axes, bool keepdim, ScalarType dtype, float correction)"
    " -> Tensor",
    lambda x, _, axes, keepdim, dtype, __: x.new_empty(
        get_reduced_shape(x.shape, axes, keepdim), dtype=dtype
    ),
    _reduce_program,
    prepare=_prepare_reduce,
)
reduce_grad = define_gradient(
    "reduce_grad(Tensor x, Tensor dy, str kind, int[] axes, bool keepdim, float correction)"
    " -> Tensor",
    empty_like,
    function=_reduce_grad_program,
    prepare=lambda x, _, kind, axes, keepdim, correction: (
        kind,
        axes,
        keepdim,
        _limit_correction(x, axes, correction),
    ),
)


def _reduce_backward(
    ctx: Any, dys: Any, x: Any, kind: str, axes: _Axes, keepdim: bool, _: Any, correction: float
) -> list[Any]:
    (dy,) = dys
    if x is not None:
        return [reduce_grad(x, dy, kind, axes, keepdim, correction)]
    if kind == "mean":
        dy = dy / math.prod(ctx.input_shape[axis] for axis in axes)
    return [_spread(dy.to(ctx.input_type), ctx.input_shape, axes)]


add_derivatives(
    reduce,
    _reduce_backward,
    lambda given, _, kind, *__: [None] if kind in ("sum", "mean") else given,
)


def _create_pair(x: Any, shape: Sequence[int]) -> tuple[Any, Any]:
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


def _scatter(ctx: Any, dy: Any, positions: Any, axis: int) -> list[Any]:
    return [dy.new_zeros(ctx.input_shape).scatter(axis, positions, dy)]


def _extreme_backward(
    ctx: Any, dys: Any, positions: Any, _: str, axis: int, keepdim: bool
) -> list[Any]:
    if keepdim:
        return _scatter(ctx, dys[0], positions, axis)
    return _scatter(ctx, dys[0].unsqueeze(axis), positions.unsqueeze(axis), axis)


extreme = define(
    "extreme(Tensor x, str kind, int axis, bool keepdim) -> (Tensor, Tensor)",
    lambda x, _, axis, keepdim: _create_pair(x, get_reduced_shape(x.shape, [axis], keepdim)),
    prepare=lambda x, kind, axis, _: require_elements(x, kind, [axis], IndexError),
)
add_derivatives(extreme, _extreme_backward, lambda _, found, *__: [found[1]])

topk = define(
    "topk(Tensor x, SymInt k, int axis, bool largest, ScalarType dtype) -> (Tensor, Tensor)",
    lambda x, k, axis, *_: _create_pair(x, get_reduced_shape(x.shape, [axis], True, k)),
    prepare=lambda x, k, axis, *_: check_k(x, k, axis),
)
add_derivatives(
    topk,
    lambda ctx, dys, positions, _k, axis, *_: _scatter(ctx, dys[0], positions, axis),
    lambda _, found, *__: [found[1]],
)

argsort = define(
    "argsort(Tensor x, int axis, bool descending, ScalarType dtype) -> Tensor",
    lambda x, _, __, dtype: x.new_empty(x.shape, dtype=dtype),
)
add_derivatives(argsort)

softmax = define(
    "softmax(Tensor x, int[] axes, bool is_log, ScalarType dtype) -> Tensor",
    lambda x, _, __, dtype: x.new_empty(x.shape, dtype=dtype),
    _softmax_unmasked,
)
softmax_grad = define_gradient(
    "softmax_grad(Tensor y, Tensor dy, int[] axes, bool is_log) -> Tensor", empty_like
)
add_derivatives(
    softmax,
    lambda ctx, dys, y, axes, is_log, _: [softmax_grad(y, *dys, axes, is_log).to(ctx.input_type)],
    lambda _, y, *__: [y],
)

normalize = define(
    "normalize(Tensor x, Tensor? weight, Tensor? bias, int[] axes, str norm, float eps) -> Tensor",
    empty_like,
    weights=(1, 2),
)
_NORM_GRADIENT = "Tensor x, Tensor dy, Tensor? weight, int[] axes, str norm, float eps"
normalize_grad = define_gradient(
    f"normalize_grad({_NORM_GRADIENT}) -> Tensor", empty_like, weights=(2,)
)


def _infer_norm_gradients(x: Any, *arguments: Any) -> tuple[Any, ...]:
    shape, dtype = get_reduced_shape(x.shape, arguments[-1], False), get_working_type(x)
    return empty_like(x), x.new_empty(shape, dtype=dtype), x.new_empty(shape, dtype=dtype)


normalize_grads = define_gradient(
    f"normalize_grads({_NORM_GRADIENT}, int[] shared) -> (Tensor, Tensor, Tensor)",
    _infer_norm_gradients,
    weights=(2,),
)
normalize_weight_grads = define_gradient(
    f"normalize_weight_grads({_NORM_GRADIENT}, int[] shared) -> (Tensor, Tensor)",
    lambda *arguments: _infer_norm_gradients(*arguments)[:2],
    weights=(2,),
)


def _are_surely_equal(shape: Sequence[int], other: Sequence[int]) -> bool:
    return len(shape) == len(other) and all(map(is_surely, map(operator.eq, shape, other)))


def _to_gradient_of(parameter: Any, total: Any, shape: Sequence[int]) -> Any:
    """`total` has an element for each of `shape`, to which `parameter` broadcasts."""
    if not _are_surely_equal(total.shape, parameter.shape):
        total = total.reshape(shape).sum_to_size(parameter.shape)
    return total.to(parameter.dtype)


def _normalize_backward(ctx: Any, dys: Any, x: Any, weight: Any, bias: Any, *options: Any) -> Any:
    if not any(ctx.needs_input_grad[1:3]):
        return [normalize_grad(x, *dys, weight, *options)]
    shape, *others = (each.shape for each in (weight, bias) if each is not None)
    # Under `vmap`, only one of the two may have the axis of the batch.
    if others and not _are_surely_equal(shape, *others):
        shape = torch.broadcast_shapes(shape, *others)
    shared = [
        axis for axis in range(-x.ndim, 0) if axis < -len(shape) or is_surely(shape[axis] == 1)
    ]
    op = normalize_grads if ctx.needs_input_grad[2] else normalize_weight_grads
    dx, *sums = op(x, *dys, weight, *options, shared)
    return dx, *(
        None if own is None else _to_gradient_of(own, total, shape)
        for own, total in zip((weight, bias), sums, strict=False)
    )


add_derivatives(normalize, _normalize_backward)

cross_entropy = define(
    "cross_entropy(Tensor logits, Tensor labels, int axis, int ignore, int[] summed, bool is_mean)"
    " -> Tensor",
    lambda logits, labels, _, __, summed, ___: logits.new_empty(
        get_reduced_shape(labels.shape, summed, False)
    ),
    prepare=lambda logits, labels, axis, ignore, *_: check_labels(
        labels, logits.detach(), axis, ignore, None
    ),
)
cross_entropy_grad = define_gradient(
    "cross_entropy_grad(Tensor logits, Tensor labels, Tensor dy, int axis, int ignore) -> Tensor",
    empty_like,
)


def _cross_entropy_backward(
    _: Any, dys: Any, logits: Any, labels: Any, axis: int, ignore: int, summed: _Axes, is_mean: bool
) -> list[Any]:
    (dy,) = dys
    if is_mean:
        # A half could not hold the count, nor its reciprocal.
        dy = dy.to(get_working_type(dy))
        dy = dy / reduce(labels != ignore, "count_nonzero", summed, False, torch.int64, 0)
    return [cross_entropy_grad(logits, labels, _spread(dy, labels.shape, summed), axis, ignore)]


add_derivatives(cross_entropy, _cross_entropy_backward)


def _infer_weighted_loss(logits: Any, target: Any, weight: Any, axis: int, *options: Any) -> Any:
    shape = get_reduced_shape(get_reduced_shape(logits.shape, [axis], False), options[-2], False)
    types = get_loss_type(logits, target, weight), get_working_type(logits, target, weight)
    return tuple(logits.new_empty(shape, dtype=each) for each in types)


def _prepare_weighted_loss(
    logits: Any, target: Any, weight: Any, axis: int, ignore: int, *options: Any
) -> tuple[Any, ...]:
    if not target.is_floating_point():
        check_labels(target, logits.detach(), axis, ignore, None)
    return axis, ignore, *options, get_loss_type(logits, target, weight)


_LOSS_TENSORS = "Tensor logits, Tensor target, Tensor? weight"
_LOSS_OPTIONS = "int axis, int ignore, float smoothing, int[] summed"
weighted_cross_entropy = define(
    f"weighted_cross_entropy({_LOSS_TENSORS}, {_LOSS_OPTIONS}, bool is_mean) -> (Tensor, Tensor)",
    _infer_weighted_loss,
    _weighted_loss.loss,
    weights=(2,),
    prepare=_prepare_weighted_loss,
)
weighted_cross_entropy_grad = define_gradient(
    f"weighted_cross_entropy_grad({_LOSS_TENSORS}, Tensor dy, {_LOSS_OPTIONS}) -> Tensor",
    empty_like,
    function=_weighted_loss.loss_grad,
    weights=(2,),
)


def _weighted_loss_backward(ctx: Any, dys: Any, divisor: Any, *arguments: Any) -> list[Any]:
    found = [None] * 3
    if any(wanted := [False, *ctx.needs_input_grad[1:3]]):
        found = pull_back(_formulas.weighted_cross_entropy, arguments, wanted, *dys)
    if ctx.needs_input_grad[0]:
        dy = dys[0].to(divisor.dtype) / divisor
        found[0] = weighted_cross_entropy_grad(*arguments[:3], dy, *arguments[3:-1])
    return found


add_derivatives(
    weighted_cross_entropy, _weighted_loss_backward, lambda given, found, *_: [found[1], *given]
)
