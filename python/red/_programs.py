"""The compiled functions behind `red.torch` and `red.jax`.

Each takes traced arrays, of which some may be None, and then its options. Axes count from the
end, so that `vmap` can put a further axis in front and change nothing else.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from red import _op_writers
from red._dtypes import FLOAT32, FLOAT64, INT64, DType, from_name, is_float
from red._kinds import find_kind
from red._slices import ReductionWriter, choose_slice
from red._traced import Traced, trace_reduction
from red._writer import Tensor, Writer

Function = Callable[..., Any]
_Axes = tuple[int, ...]

# The frameworks take these as they are.
argsort, topk, reduce_grad = _op_writers.argsort, _op_writers.topk, _op_writers.reduce_grad
softmax, softmax_grad = _op_writers.softmax, _op_writers.softmax_grad


def _count_up(x: Traced, axes: _Axes) -> _Axes:
    return tuple(sorted(axis + x.ndim for axis in axes))


def reduce_along(name: str, x: Traced, axes: _Axes, keepdims: bool = True) -> Traced:
    variant = (None, 0) if find_kind(name).takes_correction else None
    return trace_reduction(name, x, _count_up(x, axes), keepdims, variant)


def _locate(x: Traced, name: str, axes: _Axes, keepdims: bool) -> Traced:
    """The position that the reduction `name` finds, or -1 if it ignores every element."""
    wanted = choose_slice(name, "first", x.dtype)

    def write_ops(text: Writer, whole: Tensor) -> Tensor:
        found, *is_missing = ReductionWriter(text, wanted, axes, keepdims).write(whole, None, None)
        if not is_missing:
            return found
        return text.apply("select", is_missing[0], text.constant(-1, found), found)

    return x.graph.add(write_ops, [x], INT64, x.ndim - (not keepdims) * len(axes))


def reduce(
    x: Traced,
    where: Traced | None,
    name: str,
    axes: _Axes,
    keepdims: bool,
    dtype: str,
    correction: float,
) -> Traced:
    """Any reduction. A `min` or `max` whose mask chooses no element gives the identity."""
    kind, own, result = find_kind(name), _count_up(x, axes), from_name(dtype)
    if kind.finds_position:
        return _locate(x, name, own, keepdims).astype(result)
    variant: Any = result if is_float(result) or kind.is_total else None
    if kind.takes_correction:
        variant = variant, correction
    initial = None
    if where is not None and kind.is_extreme:
        ignores_nan = name.startswith("nan") and is_float(x.dtype)
        start = math.nan if ignores_nan else kind.get_identity(x.dtype)
        initial = x.graph.add_constant(start, x.dtype)
    return trace_reduction(name, x, own, keepdims, variant, where, initial).astype(result)


def extreme(x: Traced, name: str, axis: int, keepdims: bool) -> tuple[Traced, Traced]:
    """The `min` or `max`, and its position."""
    position = _locate(x, f"arg{name}", _count_up(x, (axis,)), keepdims)
    return reduce_along(name, x, (axis,), keepdims), position


def _widen(x: Any) -> Any:
    return x.astype(FLOAT64 if x.dtype == FLOAT64 else FLOAT32)


def log_softmax_tangent(y: Traced, dx: Traced, axes: _Axes) -> Any:
    """The forward-mode derivative, given the result `y`."""
    change = reduce_along("sum", np.exp(_widen(y)) * dx, axes)
    return (_widen(dx) - change).astype(y.dtype)


def _reinterpret(x: Traced, dtype: DType) -> Any:
    return x.graph.add(lambda text, own: text.bitcast(own, dtype), [x], dtype, x.ndim)


def _find_unit(x: Traced, axes: _Axes, least: float) -> Any:
    """For each slice, a power of two near its largest magnitude, or near `least` if that is more.

    The unit and its reciprocal are both normal numbers, so that scaling by them loses no digit.
    """
    tiny, bits = float(np.finfo(x.dtype).tiny), np.dtype(f"i{x.dtype.itemsize}")
    exponents = _reinterpret(x, bits) & int(np.array(math.inf, x.dtype).view(bits))
    # The initial 0 serves an empty slice.
    highest = trace_reduction("max", exponents, _count_up(x, axes), True, initial=0)
    largest = _reinterpret(highest, x.dtype)
    lowest = math.ldexp(0.5, math.frexp(min(max(least, tiny), 1 / tiny))[1])
    return np.minimum(np.maximum(largest, lowest), 1 / tiny)


class _SpelledNorm:
    """A norm in elementwise ops and reductions, for what `red.normalize` cannot give.

    That is a negative `eps`, which the frameworks allow, and the moments of each slice. Those are
    found of the slice divided by its unit, where no square overflows, or underflows and matters.
    """

    def __init__(self, x: Traced, axes: _Axes, norm: str, eps: float) -> None:
        self._x, self._axes, self._is_centered, self._eps = _widen(x), axes, norm == "standard", eps
        self._scale = 1 / _find_unit(self._x, axes, math.sqrt(abs(eps)))
        # The pivot is the rounded mean. The offset is what it lacks.
        self._pivot = self._mean(self._x) * self._scale if self._is_centered else None
        self._deviation = self._deviate()
        spread = self._mean(self._deviation * self._deviation)
        if self._is_centered:
            self._offset = self._mean(self._deviation)
            spread = np.maximum(spread - self._offset * self._offset, 0)
        # Equal values have only `eps` under the root, which their scale may take out of range.
        self._is_flat = (spread == 0) & (self._scale * math.sqrt(max(eps, 0)) < 2**-40) & (eps > 0)
        factor = 1 / np.sqrt(spread + eps * self._scale * self._scale)
        self._factor = np.where(self._is_flat, 0, factor)

    def _mean(self, terms: Any) -> Any:
        return reduce_along("mean", terms, self._axes)

    def _deviate(self) -> Any:
        scaled = self._x * self._scale
        return scaled - self._pivot if self._is_centered else scaled

    def get_result(self) -> Any:
        """The normalized values, with no weight and no bias."""
        centered = self._deviation - self._offset if self._is_centered else self._deviation
        return centered * self._factor

    def restate_result(self) -> Any:
        """The values of `get_result`, in ops that it does not share. Sharing would store them."""
        centered = self._x * -self._scale
        if self._is_centered:
            centered = centered + self._pivot + self._offset
        return centered * -self._factor

    def differentiate(self, dy: Traced, weight: Traced | None) -> Any:
        """The gradient with respect to x.

        With y for the result and c for dy times the weight, that is c - mean(c) - y mean(c y),
        divided by the root of the spread plus `eps`. An RMS norm lacks the second term.
        """
        change = dy.astype(self._x.dtype)
        change = change if weight is None else change * weight.astype(change.dtype)
        product = self._mean(change * self._deviation)
        if self._is_centered:
            center = self._mean(change)
            change, product = change - center, product - self._offset * center
        inner = change - self.get_result() * (product * self._factor)
        of_flat = 1 / math.sqrt(self._eps) if self._eps > 0 else 1
        factor, scale = (
            np.where(self._is_flat, of_flat, self._factor),
            np.where(self._is_flat, 1, self._scale),
        )
        return inner * factor * scale


def normalize(
    x: Traced, weight: Traced | None, bias: Traced | None, axes: _Axes, norm: str, eps: float
) -> Any:
    if 0 <= eps < math.inf:
        return _op_writers.normalize(x, weight, bias, axes, norm, eps)
    y = _SpelledNorm(x, axes, norm, eps).get_result()
    y = y if weight is None else y * weight
    return (y if bias is None else y + bias).astype(x.dtype)


def normalize_grad(
    x: Traced, dy: Traced, weight: Traced | None, axes: _Axes, norm: str, eps: float
) -> Any:
    if 0 <= eps < math.inf:
        return _op_writers.normalize_grad(x, dy, weight, axes, norm, eps)
    return _SpelledNorm(x, axes, norm, eps).differentiate(dy, weight).astype(x.dtype)


def normalize_grads(
    x: Traced,
    dy: Traced,
    weight: Traced | None,
    axes: _Axes,
    norm: str,
    eps: float,
    shared: _Axes,
) -> tuple[Traced, Traced, Traced]:
    """With respect to x, the weight and the bias. Those two are the same along `shared`.

    The norm is spelled out, so that the kernel of the first also finds the moments for the others.
    """
    spelled = _SpelledNorm(x, axes, norm, eps)
    return (
        spelled.differentiate(dy, weight).astype(x.dtype),
        reduce_along("sum", spelled.restate_result() * _widen(dy), shared, keepdims=False),
        reduce_along("sum", _widen(dy), shared, keepdims=False),
    )


def normalize_weight_grads(x: Traced, *arguments: Any) -> tuple[Traced, Traced]:
    """`normalize_grads` without the gradient of the bias, which would read `dy` once more."""
    return normalize_grads(x, *arguments)[:2]


def cross_entropy(
    logits: Traced, labels: Traced, axis: int, ignore: int | None, summed: _Axes, is_mean: bool
) -> Any:
    """The losses, summed or averaged over the axes `summed`. A mean leaves out ignored labels."""
    # One loss may be too large for a `float16`, and the mean of many not.
    x = _widen(logits) if is_mean and logits.dtype == np.float16 else logits
    losses = _op_writers.cross_entropy(x, labels, None, axis, ignore)
    if not is_mean:
        return reduce_along("sum", losses, summed, keepdims=False) if summed else losses
    # This is a ratio of two means, since the sum of the losses may overflow.
    wide, counts = _widen(losses), labels != ignore
    means: Any = [reduce_along("mean", x, summed, False) for x in (wide, counts.astype(wide.dtype))]
    return (means[0] / means[1]).astype(logits.dtype)


def cross_entropy_grad(
    logits: Traced, labels: Traced, dy: Traced, axis: int, ignore: int | None
) -> Traced:
    return _op_writers.cross_entropy(logits, labels, dy, axis, ignore)
