"""The function that writes each op's program, for the package and for `red.torch` and `red.jax`.

Each takes its traced arrays and then its options, and raises if one of them is wrong. `axes` is
anything that NumPy takes for `axis`. The reductions have theirs in `red._traced`.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from red._axes import reduce_shape, resolve_axes, resolve_one_axis
from red._broadcasting import join_axes, require_axes, stretch
from red._dtypes import (
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    from_name,
    is_float,
    to_supported,
    widen_float8,
)
from red._kinds import KINDS
from red._slices import Step
from red._traced import Traced, require_mask
from red._writer import UNIT_AXIS, Axes, Tensor, Writer

_DIFFERENTIABLE = tuple(name for name, kind in KINDS.items() if kind.has_gradient)


def _list_axes(x: Traced, axes: Any, name: str = "") -> list[int]:
    return sorted(resolve_axes(axes, x.ndim, name))


def _require_floats(**arrays: Traced | None) -> None:
    for role, array in arrays.items():
        if array is not None and not is_float(array.dtype):
            raise TypeError(f"expected floats for {role}, found {array.dtype}")


def _get_working_type(x: Traced) -> DType:
    return FLOAT64 if x.dtype == FLOAT64 else FLOAT32


def add_op(op: str, clauses: str, dtype: DType, x: Traced) -> Traced:
    """An op of `red` whose result has the shape of its one operand."""

    def write(text: Writer, whole: Tensor) -> Tensor:
        return text.emit_op(op, [whole], clauses, (dtype, whole.axes))[0]

    return x.graph.add(write, [x], dtype, x.ndim)


def _choose(x: Traced, where: Traced, otherwise: float) -> Traced:
    def write(text: Writer, whole: Tensor, mask: Tensor) -> Tensor:
        chosen = stretch(text, mask, whole, "`where`")
        return text.apply("select", chosen, whole, text.constant(otherwise, whole))

    return x.graph.add(write, [x, where], x.dtype, x.ndim)


def softmax(x: Traced, where: Traced | None, axes: Any, is_log: bool, dtype: str | None) -> Traced:
    _require_floats(x=x)
    result = x.dtype if dtype is None else from_name(dtype)
    if not is_float(result):
        raise TypeError(f"expected a float dtype, found {result}")
    if where is not None:
        # Not every 8-bit float has an infinity.
        masked = _choose(x.astype(widen_float8(x.dtype)), require_mask(where), -math.inf)
        whole = softmax(masked, None, axes, is_log, widen_float8(result).name)
        return _choose(whole, where, -math.inf if is_log else 0).astype(result)

    return add_op("softmax", f"axis = {_list_axes(x, axes)}{' log' * is_log}", result, x)


def _differentiate(
    op: str, clauses: str, x: Traced, dy: Traced, axes: Sequence[int] = (), keepdims: bool = False
) -> Traced:
    """`dy` has the shape of `x` reduced along `axes`."""

    def write(text: Writer, whole: Tensor, gradient: Tensor) -> Tensor:
        require_axes(gradient, reduce_shape(whole.axes, axes, keepdims, UNIT_AXIS), "dy")
        return text.emit_op(op, [whole, gradient], clauses, (whole.dtype, whole.axes))[0]

    return x.graph.add(write, [x, dy], x.dtype, x.ndim)


def reduce_grad(
    x: Traced, dy: Traced, name: str, axes: Any, keepdims: bool, correction: float
) -> Traced:
    own = name.removeprefix("nan") if isinstance(name, str) else name
    if own not in _DIFFERENTIABLE:
        raise ValueError(f"expected one of {', '.join(_DIFFERENTIABLE)} for kind, found {name!r}")
    if not math.isfinite(correction) or (correction and not KINDS[own].takes_correction):
        raise ValueError(
            f"expected a finite correction, and only for var or std; found {correction}"
        )
    _require_floats(x=x, dy=dy)
    axes, keepdims = _list_axes(x, axes, name), bool(keepdims)
    rules = Step(KINDS[own], x.dtype, x.dtype, own != name, correction=correction).spell_clauses()
    clauses = f"axis = {axes}{' keepdim' * keepdims} {rules}"
    return _differentiate(f"reduce_grad {own}", clauses, x, dy, axes, keepdims)


def softmax_grad(y: Traced, dy: Traced, axes: Any, is_log: bool) -> Traced:
    _require_floats(y=y, dy=dy)
    return _differentiate("softmax_grad", f"axis = {_list_axes(y, axes)}{' log' * is_log}", y, dy)


def _spell_norm(axes: list[int], eps: float) -> str:
    if not 0 <= eps < math.inf:
        raise ValueError(f"expected a finite eps of at least 0, found {eps}")
    return f"axis = {axes} eps = {eps:.17e}"


def _combine(op: str, x: Traced, other: Traced, axes: list[int], role: str) -> Traced:
    """A weight or a bias with as many axes as a slice lies along the slice."""
    places = axes if other.ndim == len(axes) else None

    def write(text: Writer, whole: Tensor, own: Tensor) -> Tensor:
        return text.apply(op, whole, text.convert(stretch(text, own, whole, role, places), x.dtype))

    return x.graph.add(write, [x, other], x.dtype, x.ndim)


def normalize(
    x: Traced, weight: Traced | None, bias: Traced | None, axes: Any, norm: str, eps: float
) -> Traced:
    _require_floats(x=x)
    axes = _list_axes(x, axes)
    y = add_op(f"normalize {norm}", _spell_norm(axes, eps), _get_working_type(x), x)
    if weight is not None:
        y = _combine("mulf", y, weight, axes, "weight")
    if bias is not None:
        y = _combine("addf", y, bias, axes, "bias")
    return y.astype(x.dtype)


def normalize_grad(
    x: Traced, dy: Traced, weight: Traced | None, axes: Any, norm: str, eps: float
) -> Traced:
    _require_floats(x=x, dy=dy)
    axes = _list_axes(x, axes)
    if weight is not None:
        dy = _combine("mulf", dy.astype(_get_working_type(x)), weight, axes, "weight")
    return _differentiate(f"normalize_grad {norm}", _spell_norm(axes, eps), x, dy)


def cross_entropy(
    logits: Traced, labels: Traced, dy: Traced | None, axes: Any, ignore: int | None
) -> Traced:
    """With `dy`, its gradient."""
    _require_floats(logits=logits, dy=dy)
    if labels.dtype.kind not in "iu":
        raise TypeError(f"expected integers for labels, found {labels.dtype}")
    if len(axes := _list_axes(logits, axes)) != 1:
        raise ValueError(f"expected one axis of classes, found {len(axes)}")
    if ignore is not None and not -(2**63) <= ignore < 2**63:
        raise ValueError(f"expected an ignore_index that fits into int64, found {ignore}")
    clauses = f"axis = {axes[0]}" + f" ignore = {ignore}" * (ignore is not None)

    def write(text: Writer, whole: Tensor, *rest: Tensor) -> Tensor:
        kept = reduce_shape(whole.axes, axes, False, UNIT_AXIS)
        for role, each in zip(("labels", "dy"), rest, strict=False):
            require_axes(each, kept, role)
        op, own = ("cross_entropy", kept) if dy is None else ("cross_entropy_grad", whole.axes)
        return text.emit_op(op, [whole, *rest], clauses, (whole.dtype, own))[0]

    operands = [logits, labels.astype(INT64) if labels.dtype.kind == "u" else labels]
    if dy is None:
        return logits.graph.add(write, operands, logits.dtype, logits.ndim - 1)
    return logits.graph.add(write, [*operands, dy], logits.dtype, logits.ndim)


def flatten_for_axis(x: Traced, axis: Any) -> Traced:
    """The array on which a sort or a scan along `axis` works. A scalar is one slice."""
    if x.ndim == 0 or (axis is None and x.ndim > 1):
        return x.graph.add(Writer.flatten, [x], x.dtype, 1)
    return x


def _resolve_sort(x: Traced, axis: Any) -> tuple[Traced, int, str]:
    """The array to sort, its axis, and the clauses that say so."""
    x = flatten_for_axis(x, axis)
    number = resolve_one_axis(axis, x.ndim)
    return x, number, f"axis = {number}" + " unsigned" * (x.dtype.kind == "u")


def argsort(x: Traced, axis: Any, descending: bool, dtype: str) -> Traced:
    x, _, clauses = _resolve_sort(x, axis)
    return add_op("argsort", clauses + " descending" * bool(descending), from_name(dtype), x)


def sort(x: Traced, axis: Any, descending: bool) -> Traced:
    x, _, clauses = _resolve_sort(x, axis)
    return add_op("sort", clauses + " descending" * bool(descending), x.dtype, x)


def topk(x: Traced, k: Any, axis: Any, largest: bool, dtype: str) -> tuple[Traced, ...]:
    """`dtype` is that of the positions."""
    slices, number, clauses = _resolve_sort(x, axis)
    k, types = operator.index(k), (x.dtype, from_name(dtype))
    # As in PyTorch, the top of a scalar is a scalar.
    if x.ndim == 0 and axis is not None and k == 1:
        return x, x.graph.add_constant(0, types[1])

    def write(text: Writer, whole: Tensor) -> list[Tensor]:
        if not 0 <= k <= whole.shape[number]:
            raise ValueError(f"expected k from 0 to {whole.shape[number]}, found {k}")
        axes = reduce_shape(whole.axes, [number], True, text.make_axis(k))
        op = f"topk {'max' if largest else 'min'}"
        return text.emit_op(op, [whole], f"{clauses} k = {k}", *((each, axes) for each in types))

    return x.graph.add_several(write, [slices], types, slices.ndim)


def _choose_matmul_types(a: DType, b: DType, dtype: DType | None) -> tuple[DType, DType]:
    """The type in which the op takes both operands, and that of its result."""
    if a != b:
        a, b = widen_float8(a), widen_float8(b)
    common = a if a == b else to_supported(np.multiply.resolve_dtypes((a, b, None))[2])
    result = widen_float8(common) if dtype is None else dtype
    if is_float(result):
        # Integers that a half cannot hold may still have a product that it can.
        return common if is_float(common) else FLOAT64 if result == FLOAT64 else FLOAT32, result
    if any(is_float(each) or not np.can_cast(each, result, "same_kind") for each in (a, b)):
        raise TypeError(
            f"expected a dtype of the same kind as {a} and {b}, or a wider kind; found {result}"
        )
    is_narrower = common.kind in "iu" and common.itemsize < result.itemsize
    return common if is_narrower else result, result


def _find_matmul_axes(a: Tensor, b: Tensor) -> Axes:
    found = f"found the shapes {a.shape} and {b.shape}"
    if a.shape[-1] != b.shape[-2:][0]:
        raise ValueError(f"expected as many columns in a as rows in b for matmul, {found}")
    try:
        batch = join_axes([replace(each, axes=each.axes[:-2]) for each in (a, b)], "matmul")
    except ValueError:
        raise ValueError(f"expected batches that broadcast for matmul, {found}") from None
    return batch + a.axes[-2:-1] + b.axes[1:][-1:]


def matmul(a: Traced, b: Traced, dtype: DType | None) -> Traced:
    for role, each in (("a", a), ("b", b)):
        if not 1 <= each.ndim < 64:
            raise ValueError(f"expected 1 to 63 axes for {role} of matmul, found {each.ndim}")
    taken, result = _choose_matmul_types(a.dtype, b.dtype, dtype)

    def write(text: Writer, *tensors: Tensor) -> Tensor:
        operands = [text.convert(each, taken) for each in tensors]
        clauses = "unsigned" * (taken.kind == "u")
        return text.emit_op("matmul", operands, clauses, (result, _find_matmul_axes(*tensors)))[0]

    return a.graph.add(write, [a, b], result, max(a.ndim, b.ndim, 2) - (a.ndim, b.ndim).count(1))
