"""Softmax, the norms, cross entropy and their gradients, on traced arrays.

Each function takes its arrays, then the axes of a slice, then its options.
"""

import math
from collections.abc import Sequence

from red._axes import reduce_shape
from red._broadcasting import require_axes, stretch
from red._dtypes import FLOAT32, FLOAT64, INT64, DType, from_name, is_float, widen_float8
from red._traced import Traced, require_mask
from red._writer import UNIT_AXIS, Axes, Tensor, Writer

_Axes = tuple[int, ...]


def _require_floats(**arrays: Traced | None) -> None:
    for role, array in arrays.items():
        if array is not None and not is_float(array.dtype):
            raise TypeError(f"expected floats for {role}, found {array.dtype}")


def _get_working_type(x: Traced) -> DType:
    return FLOAT64 if x.dtype == FLOAT64 else FLOAT32


def emit(
    text: Writer, op: str, operands: Sequence[Tensor], clauses: str, dtype: DType, axes: Axes
) -> Tensor:
    names, types = ", ".join(x.name for x in operands), ", ".join(x.type for x in operands)
    return text.emit(f"red.{op} {names} {clauses} : {types} ->", dtype, axes)


def _choose(x: Traced, where: Traced, otherwise: float) -> Traced:
    def write(text: Writer, whole: Tensor, mask: Tensor) -> Tensor:
        chosen = stretch(text, mask, whole, "`where`")
        return text.apply("select", chosen, whole, text.constant(otherwise, whole))

    return x.graph.add(write, [x, where], x.dtype, x.ndim)


def softmax(
    x: Traced, where: Traced | None, axes: _Axes, is_log: bool, dtype: str | None
) -> Traced:
    _require_floats(x=x)
    result = x.dtype if dtype is None else from_name(dtype)
    if not is_float(result):
        raise TypeError(f"expected a float dtype, found {result}")
    if where is not None:
        # Not every 8-bit float has an infinity.
        masked = _choose(x.astype(widen_float8(x.dtype)), require_mask(where), -math.inf)
        whole = softmax(masked, None, axes, is_log, widen_float8(result).name)
        return _choose(whole, where, -math.inf if is_log else 0).astype(result)

    def write(text: Writer, whole: Tensor) -> Tensor:
        clauses = f"axis = {sorted(axes)}{' log' * is_log}"
        return emit(text, "softmax", [whole], clauses, result, whole.axes)

    return x.graph.add(write, [x], result, x.ndim)


def _differentiate(op: str, clauses: str, x: Traced, dy: Traced) -> Traced:
    def write(text: Writer, whole: Tensor, gradient: Tensor) -> Tensor:
        require_axes(gradient, whole.axes, "dy")
        return emit(text, op, [whole, gradient], clauses, whole.dtype, whole.axes)

    return x.graph.add(write, [x, dy], x.dtype, x.ndim)


def softmax_grad(y: Traced, dy: Traced, axes: _Axes, is_log: bool) -> Traced:
    _require_floats(y=y, dy=dy)
    return _differentiate("softmax_grad", f"axis = {sorted(axes)}{' log' * is_log}", y, dy)


def _spell_norm(axes: _Axes, eps: float) -> str:
    if not 0 <= eps < math.inf:
        raise ValueError(f"expected a finite eps of at least 0, found {eps}")
    return f"axis = {sorted(axes)} eps = {eps:.17e}"


def _combine(op: str, x: Traced, other: Traced, axes: _Axes, role: str) -> Traced:
    """A weight or a bias with as many axes as a slice lies along the slice."""
    places = sorted(axes) if other.ndim == len(axes) else None

    def write(text: Writer, whole: Tensor, own: Tensor) -> Tensor:
        return text.apply(op, whole, text.convert(stretch(text, own, whole, role, places), x.dtype))

    return x.graph.add(write, [x, other], x.dtype, x.ndim)


def normalize(
    x: Traced, weight: Traced | None, bias: Traced | None, axes: _Axes, norm: str, eps: float
) -> Traced:
    _require_floats(x=x)
    clauses, working = _spell_norm(axes, eps), _get_working_type(x)

    def write(text: Writer, whole: Tensor) -> Tensor:
        return emit(text, f"normalize {norm}", [whole], clauses, working, whole.axes)

    y = x.graph.add(write, [x], working, x.ndim)
    if weight is not None:
        y = _combine("mulf", y, weight, axes, "weight")
    if bias is not None:
        y = _combine("addf", y, bias, axes, "bias")
    return y.astype(x.dtype)


def normalize_grad(
    x: Traced, dy: Traced, weight: Traced | None, axes: _Axes, norm: str, eps: float
) -> Traced:
    _require_floats(x=x, dy=dy)
    if weight is not None:
        dy = _combine("mulf", dy.astype(_get_working_type(x)), weight, axes, "weight")
    return _differentiate(f"normalize_grad {norm}", _spell_norm(axes, eps), x, dy)


def cross_entropy(
    logits: Traced, labels: Traced, dy: Traced | None, axes: _Axes, ignore: int | None
) -> Traced:
    """With `dy`, its gradient."""
    _require_floats(logits=logits, dy=dy)
    if labels.dtype.kind not in "iu":
        raise TypeError(f"expected integers for labels, found {labels.dtype}")
    if len(axes) != 1:
        raise ValueError(f"expected one axis of classes, found {len(axes)}")
    if ignore is not None and not -(2**63) <= ignore < 2**63:
        raise ValueError(f"expected an ignore_index that fits into int64, found {ignore}")
    clauses = f"axis = {axes[0]}" + f" ignore = {ignore}" * (ignore is not None)

    def write(text: Writer, whole: Tensor, *rest: Tensor) -> Tensor:
        kept = reduce_shape(whole.axes, axes, False, UNIT_AXIS)
        for role, each in zip(("labels", "dy"), rest, strict=False):
            require_axes(each, kept, role)
        op, own = ("cross_entropy", kept) if dy is None else ("cross_entropy_grad", whole.axes)
        return emit(text, op, [whole, *rest], clauses, whole.dtype, own)

    operands = [logits, labels.astype(INT64) if labels.dtype.kind == "u" else labels]
    if dy is None:
        return logits.graph.add(write, operands, logits.dtype, logits.ndim - 1)
    return logits.graph.add(write, [*operands, dy], logits.dtype, logits.ndim)
