"""Each op of `torch.ops.red`, with the same arguments, spelled in PyTorch's own ops.

They run where `red` has no kernel: in forward mode, for second and higher derivatives, and when
an exported program is converted to ONNX.
"""

from collections.abc import Sequence
from typing import Any

import torch

from red._axes import reduce_shape
from red.torch._autograd import pull_back
from red.torch._support import is_exporting_to_onnx

_Axes = Sequence[int]


def get_working_type(*tensors: Any) -> Any:
    is_double = any(each is not None and each.dtype == torch.float64 for each in tensors)
    return torch.float64 if is_double else torch.float32


def get_loss_type(*tensors: Any) -> Any:
    """The widest of the floats among `tensors`, of which some may be None."""
    dtype = tensors[0].dtype
    for each in tensors[1:]:
        dtype = dtype if each is None else torch.promote_types(dtype, each.dtype)
    return dtype


def get_reduced_shape(shape: Sequence[int], axes: _Axes, keepdim: bool, unit: int = 1) -> Any:
    return reduce_shape(shape, [axis + len(shape) for axis in axes], keepdim, unit)


def _widen(x: Any) -> Any:
    return x.to(get_working_type(x))


def _to_double(x: Any) -> Any:
    """PyTorch's ops rescue nothing that overflows or cancels, so floats get room for that.

    The runtimes of ONNX lack some ops on doubles.
    """
    return x.double() if x.is_floating_point() and not is_exporting_to_onnx() else x


def _join_slices(x: Any, axes: _Axes) -> Any:
    """`x` with each of its slices along one axis, which is the last."""
    if not axes:
        return x.unsqueeze(-1)
    return x.movedim(tuple(axes), tuple(range(-len(axes), 0))).flatten(-len(axes))


def _find_extreme_of_all(slices: Any, name: str) -> Any:
    """Unlike `amax`, `torch.max(x)` lets the NaNs of `x` share the derivative."""
    is_nan = slices.isnan()
    nans = is_nan.sum(-1)
    of_nans = slices.masked_fill(~is_nan, 0).sum(-1) / nans.clamp(min=1)
    return torch.where(nans > 0, of_nans, getattr(torch, name)(slices.masked_fill(is_nan, 0), -1))


def reduce(x: Any, kind: str, axes: _Axes, keepdim: bool, dtype: Any, correction: float) -> Any:
    slices, name = _join_slices(_to_double(x), axes), kind.removesuffix("_of_all")
    name = f"a{name}" if name in ("min", "max") else name
    if kind.endswith("_of_all") and x.is_floating_point():
        y = _find_extreme_of_all(slices, name)
    elif kind in ("sum", "nansum", "prod", "mean", "nanmean"):
        y = getattr(torch, name)(slices, -1, dtype=torch.promote_types(slices.dtype, dtype))
    elif kind in ("var", "std"):
        # PyTorch's derivatives subtract a rounded mean, which is exact enough only if it is small.
        centered = slices - slices.detach().mean(-1, keepdim=True)
        y = getattr(torch, name)(centered, -1, correction=correction)
    elif kind == "count_nonzero":
        y = (slices != 0).sum(-1)
    else:
        y = getattr(torch, name)(slices, -1)
    return y.to(dtype).reshape(get_reduced_shape(x.shape, axes, keepdim))


def reduce_grad(x: Any, dy: Any, kind: str, axes: _Axes, keepdim: bool, correction: float) -> Any:
    wide = _widen(x)
    arguments = wide, kind, axes, keepdim, wide.dtype, correction
    return pull_back(reduce, arguments, [True], dy.to(wide.dtype))[0].to(x.dtype)


def extreme(x: Any, kind: str, axis: int, keepdim: bool) -> Any:
    return tuple(getattr(torch, kind)(x, axis, keepdim))


def topk(x: Any, k: int, axis: int, largest: bool, dtype: Any) -> Any:
    values, positions = torch.topk(x, k, axis, largest)
    return values, positions.to(dtype)


def argsort(x: Any, axis: int, descending: bool, dtype: Any) -> Any:
    return torch.argsort(x, dim=axis, descending=descending, stable=True).to(dtype)


def scan(x: Any, kind: str, axis: int, reverse: bool, dtype: Any) -> Any:
    name = {"sum": "cumsum", "prod": "cumprod", "logsumexp": "logcumsumexp"}[kind]
    wide = _to_double(x.to(torch.promote_types(x.dtype, dtype)))
    y = getattr(torch, name)(wide.flip(axis) if reverse else wide, axis)
    return (y.flip(axis) if reverse else y).to(dtype)


def scan_grad(x: Any, dy: Any, kind: str, axis: int) -> Any:
    wide = _widen(x)
    arguments = wide, kind, axis, False, wide.dtype
    return pull_back(scan, arguments, [True], dy.to(wide.dtype))[0].to(x.dtype)


def shift(x: Any, start: Any, steps: int, axis: int, reverse: bool) -> Any:
    """`x` moved on by `steps` in the direction of a scan, with `start` filling in behind."""
    filler = x.new_zeros(get_reduced_shape(x.shape, [axis], True, steps)) + start
    both = torch.cat([x, filler.to(x.dtype)] if reverse else [filler.to(x.dtype), x], axis)
    return both.narrow(axis, steps if reverse else 0, x.shape[axis])


def recurrence(b: Any, a: Any, initial: Any, axis: int, reverse: bool) -> Any:
    """Each round doubles the number of steps that an element has taken in."""
    dtype = torch.promote_types(b.dtype, torch.float32) if b.is_floating_point() else b.dtype
    h, decay, steps = b.to(dtype), a.to(dtype).expand(b.shape), 1
    while steps < b.shape[axis]:
        h = h + decay * shift(h, 0, steps, axis, reverse)
        decay, steps = decay * shift(decay, 1, steps, axis, reverse), 2 * steps
    return (h.clone() if initial is None else h + decay * initial).to(b.dtype)


def recurrence_grad(dy: Any, a: Any, axis: int, reverse: bool) -> Any:
    later = shift(a.expand(dy.shape), 0, 1, axis, not reverse)
    return recurrence(dy, later, None, axis, not reverse)


def softmax(x: Any, axes: _Axes, is_log: bool, dtype: Any) -> Any:
    (axis,) = axes
    if is_log:
        return torch.log_softmax(_to_double(x), axis).to(dtype)
    return torch.softmax(x, axis, dtype)


def softmax_grad(y: Any, dy: Any, axes: _Axes, is_log: bool) -> Any:
    if is_log:
        wide, dy = _to_double(y), _to_double(dy)
        return (dy - wide.exp() * dy.sum(axes, keepdim=True)).to(y.dtype)
    wide, dy = _widen(y), _widen(dy)
    return (wide * (dy - (wide * dy).sum(axes, keepdim=True))).to(y.dtype)


def normalize(x: Any, weight: Any, bias: Any, axes: _Axes, norm: str, eps: float) -> Any:
    y = _widen(x)
    # A slice is first divided by a power of two near its largest element, so that no square leaves
    # the range. The norm is the same for any such unit, which therefore needs no derivative.
    limits = torch.finfo(y.dtype)
    sizes = torch.nn.functional.pad(_join_slices(y.detach().abs(), axes), (0, 1))
    largest = sizes.amax(-1).clamp(max(abs(eps) ** 0.5, limits.tiny), limits.max / 4)
    unit = (2 ** largest.log2().floor()).reshape(get_reduced_shape(x.shape, axes, True))
    y = y / unit
    if norm == "standard":
        # The second mean is what the first has lost in rounding.
        y = y - y.mean(axes, keepdim=True)
        y = y - y.mean(axes, keepdim=True)
        # Equal values go back to a unit of 1, where `eps` cannot underflow and leave 0 / 0.
        back = torch.where(y.abs().sum(axes, keepdim=True) == 0, unit, 1)
        y, unit = y * back, unit / back
    y = y * ((y * y).mean(axes, keepdim=True) + torch.full_like(unit, eps) / unit / unit).rsqrt()
    y = y if weight is None else y * weight
    return (y if bias is None else y + bias).to(x.dtype)


def normalize_grad(x: Any, dy: Any, weight: Any, *options: Any) -> Any:
    return pull_back(normalize, (x, weight, None, *options), [True], dy)[0]


def normalize_grads(
    x: Any, dy: Any, weight: Any, axes: _Axes, norm: str, eps: float, shared: _Axes
) -> Any:
    terms = normalize(_widen(x), None, None, axes, norm, eps) * _widen(dy), _widen(dy)
    sums = (_join_slices(each, shared).sum(-1) for each in terms)
    return normalize_grad(x, dy, weight, axes, norm, eps), *sums


def normalize_weight_grads(*arguments: Any) -> Any:
    return normalize_grads(*arguments)[:2]


def weighted_cross_entropy(
    logits: Any,
    target: Any,
    weight: Any,
    axis: int,
    ignore: int,
    smoothing: float,
    summed: _Axes,
    is_mean: bool,
) -> Any:
    working = get_working_type(logits, target, weight)
    x = _to_double(logits.to(working))
    weights = x.new_ones(()) if weight is None else weight.to(x.dtype)
    classes = x.shape[axis]
    if target.is_floating_point():
        shares, counts = target.to(x.dtype), torch.ones_like(x.sum(axis))
    else:
        labels = target.unsqueeze(axis)
        is_ignored = labels == ignore
        positions = torch.arange(classes, device=x.device).reshape(-1, *[1] * (-axis - 1))
        x, weights = x.masked_fill(is_ignored, 0), weights * ~is_ignored
        shares = (positions == labels).to(x.dtype)
        # `gather` refuses a label that is out of range.
        counts = weights.expand_as(x).gather(axis, labels.masked_fill(is_ignored, 0)).squeeze(axis)
    shares = (shares * (1 - smoothing) + smoothing / torch.sym_max(classes, 1)) * weights
    logs = torch.log_softmax(x, axis)
    losses = (shares * -logs.masked_fill((shares == 0) & logs.isinf(), 0)).sum(axis)
    loss, divisor = (_join_slices(each, summed).sum(-1) for each in (losses, counts))
    divisor = divisor if is_mean else torch.ones_like(divisor)
    return (loss / divisor).to(get_loss_type(logits, target, weight)), divisor.to(working)


def weighted_cross_entropy_grad(
    logits: Any,
    target: Any,
    weight: Any,
    dy: Any,
    axis: int,
    ignore: int,
    smoothing: float,
    summed: _Axes,
) -> Any:
    arguments = logits.to(dy.dtype), target, weight, axis, ignore, smoothing, summed, False
    return pull_back(weighted_cross_entropy, arguments, [True], dy)[0].to(logits.dtype)


def cross_entropy(
    logits: Any, labels: Any, axis: int, ignore: int, summed: _Axes, is_mean: bool
) -> Any:
    return weighted_cross_entropy(logits, labels, None, axis, ignore, 0, summed, is_mean)[0]


def cross_entropy_grad(logits: Any, labels: Any, dy: Any, axis: int, ignore: int) -> Any:
    wide = dy.to(get_working_type(logits))
    return weighted_cross_entropy_grad(logits, labels, None, wide, axis, ignore, 0, [])
