"""NumPy's functions and the methods of its arrays, for stand-ins.

Each has NumPy's signature, and is written with `red`'s own functions. Importing this module
registers them.
"""

import contextlib
import functools
import inspect
import math
import operator
import string
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from red import _functions, _quantiles, _scans, _sorting
from red._dtypes import BOOL, FLOAT64, is_float, to_supported
from red._fusion import operations
from red._fusion.forms import read, try_out
from red._fusion.operations import plan_ufunc
from red._fusion.recording import Recording
from red._fusion.stand_in import FUNCTIONS, METHODS, StandIn, to_value, write_output
from red._native import record

Function = Callable[..., Any]


def _add(*names: str) -> Callable[[Function], Function]:
    """Makes NumPy's functions and methods with these `names` run the decorated function."""

    def register(function: Function) -> Function:
        for name in names:
            FUNCTIONS[operator.attrgetter(name)(np)] = functools.partial(_call, name, function)
            # The method `sort` works in place, unlike the function.
            if hasattr(np.ndarray, name) and name != "sort":
                METHODS[name] = function
        return function

    return register


def _call(name: str, function: Function, recording: Recording, /, *given: Any, **named: Any) -> Any:
    x = to_value(recording, given[0] if given else named.pop("a" if "a" in named else "x"))
    # Unfused, NumPy would call the methods of such an array, which have other defaults and types.
    if not x.node.form.follows_numpy:
        recording.refuse(f"np.{name} of a PyTorch or JAX array", "use red's function, or indexing")
    return function(x, *given[1:], **named)


def _add_twin(own: Function, name: str, parameters: str) -> None:
    """`own` does what NumPy's function `name` does, but takes those `parameters` as keywords."""
    known, order = inspect.signature(own).parameters, parameters.split()

    @_add(name)
    def call(x: StandIn, *given: Any, **named: Any) -> Any:
        if len(given) > len(order):
            raise TypeError(f"expected at most `{parameters}` as the options of {name}")
        options = dict(**dict(zip(order, given, strict=False)), **named)
        for option in options.keys() - known.keys():
            x.recording.refuse(f"`{option}` of np.{name}", "leave it out")
        _refuse_differences(x.recording, name, options)
        return own(x, **options)


def _refuse_differences(recording: Recording, name: str, options: dict[str, Any]) -> None:
    """Refuses the options with which `red` can differ from NumPy by more than rounding."""
    way_round = f"use red.{name}"
    dtype = options.get("dtype")
    if name.endswith("mean") and dtype is not None and not is_float(to_supported(dtype)):
        recording.refuse(f"np.{name} with an integer `dtype`", way_round)
    if max(options.get("ddof", 0), options.get("correction") or 0) > 1:
        recording.refuse(f"np.{name} with a `ddof` above 1", way_round)


for _module, _names, _parameters in [
    (_functions, "sum prod nansum nanprod", "axis dtype out keepdims initial where"),
    (_functions, "min max amin amax nanmin nanmax", "axis out keepdims initial where"),
    (_functions, "mean nanmean", "axis dtype out keepdims"),
    (_functions, "var std nanvar nanstd", "axis dtype out ddof keepdims"),
    (_functions, "any all ptp", "axis out keepdims"),
    (_functions, "argmin argmax", "axis out"),
    (_functions, "count_nonzero", "axis"),
    (_scans, "cumsum cumprod nancumsum nancumprod", "axis dtype out"),
    (_sorting, "sort argsort", "axis kind order"),
    (_quantiles, "median nanmedian", "axis out overwrite_input keepdims"),
    (
        _quantiles,
        "quantile nanquantile percentile nanpercentile",
        "q axis out overwrite_input method keepdims",
    ),
]:
    for _name in _names.split():
        _add_twin(getattr(_module, _name), _name, _parameters)


@_add("linalg.norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    # NumPy raises here for an order that does not suit the axes.
    try_out(lambda each: np.linalg.norm(each, ord, axis), [x.node.form], True)
    x = x if is_float(x.dtype) else x.astype(FLOAT64)
    is_vector = x.ndim == 1 if axis is None else np.size(axis) == 1
    if ord in (None, "fro", "f") or (is_vector and ord == 2):
        return _functions.l2(x, axis, keepdims=keepdims)
    if not is_vector:
        x.recording.refuse(f"the matrix norm of order {ord}", "write it with sum and max")
    if ord == math.inf:
        return _functions.max(abs(x), axis, keepdims=keepdims, initial=0)
    if ord == -math.inf:
        return _functions.min(abs(x), axis, keepdims=keepdims)
    terms = (x != 0).astype(x.dtype) if ord == 0 else abs(x) if ord == 1 else abs(x) ** float(ord)
    total = _functions.sum(terms, axis, keepdims=keepdims)
    return total if ord in (0, 1) else total ** (1 / float(ord))


def _spread(x: Any, places: list[int], rank: int) -> Any:
    """A view of `rank` axes, of which those at `places` are the axes of `x`."""
    x = _transpose(x, sorted(range(x.ndim), key=places.__getitem__))
    return x[(*(slice(None) if axis in places else None for axis in range(rank)), ...)]


@_add("average")
def _average(
    x: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    if returned:
        x.recording.refuse("`returned` of np.average", "add up the weights yourself")
    if weights is None:
        return _functions.mean(x, axis, keepdims=keepdims)
    weights = to_value(x.recording, weights if type(weights) is StandIn else np.asarray(weights))
    if weights.shape != x.shape:
        if axis is None:
            raise TypeError("expected an axis, since the weights differ in shape from the array")
        axes = normalize_axis_tuple(axis, x.ndim)
        if weights.shape != (wanted := tuple(x.shape[each] for each in axes)):
            raise ValueError(f"expected the shape {wanted} for the weights, found {weights.shape}")
        with x.recording.making_copy():
            weights = _spread(weights, list(axes), x.ndim)
    dtype = np.result_type(x.dtype, weights.dtype, *[FLOAT64] * (not is_float(x.dtype)))
    x, weights = x.astype(dtype), weights.astype(dtype)
    sums = (_functions.sum(each, axis, keepdims=keepdims) for each in (x * weights, weights))
    return record(x.recording, (operations.plan_weighted_mean,), tuple(sums))


def _name_axes(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """The letters of each operand's axes, and of the result's. Those of an ellipsis are digits."""
    taken, arrow, given = subscripts.replace(" ", "").partition("->")
    terms = taken.split(",")
    counts = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    batch = "".join(chr(ord("0") + n) for n in range(max(counts)))
    if not arrow:
        given = "..." + "".join(sorted(c for c in string.ascii_letters if taken.count(c) == 1))
    pairs = zip(terms, counts, strict=True)
    return [t.replace("...", batch[len(batch) - n :]) for t, n in pairs], given.replace(
        "...", batch
    )


def _einsum(recording: Recording, subscripts: Any, *given: Any, **options: Any) -> Any:
    if not isinstance(subscripts, str) or len(given) > 2 or options.keys() - {"optimize"}:
        recording.refuse(
            "np.einsum of anything but subscripts and one or two arrays", "use several einsums"
        )
    arrays: list[Any] = [
        to_value(recording, x if type(x) is StandIn else np.asarray(x)) for x in given
    ]
    forms = [x.node.form for x in arrays]
    if not all(form.follows_numpy for form in forms):
        recording.refuse("np.einsum of a PyTorch or JAX array", "use `@`, or red.sum of a product")
    dtype = try_out(functools.partial(np.einsum, subscripts), forms, True).form.dtype
    terms, result = _name_axes(subscripts, [x.ndim for x in arrays])
    if any(len(set(term)) < len(term) for term in terms):
        recording.refuse("a diagonal in np.einsum", "take it outside the fused function")
    letters = "".join(dict.fromkeys(result + "".join(terms)))
    spread = (
        _spread(x.astype(dtype, copy=False), list(map(letters.index, term)), len(letters))
        for x, term in zip(arrays, terms, strict=True)
    )
    summed = tuple(range(len(result), len(letters)))
    is_view = len(arrays) == 1 and not summed
    with contextlib.nullcontext() if is_view else recording.making_copy():
        product = functools.reduce(operator.mul, spread)
    if not summed:
        return product if result else product[()]
    return (
        _functions.any(product, summed)
        if dtype == BOOL
        else _functions.sum(product, summed, dtype=dtype)
    )


FUNCTIONS[np.einsum] = _einsum


@_add("transpose")
def _transpose(x: Any, axes: Any = None, *more: Any) -> Any:
    """As a method, `transpose` also takes its axes as separate arguments."""
    axes = (axes, *more) if more else range(x.ndim)[::-1] if axes is None else axes
    order = normalize_axis_tuple(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"expected {x.ndim} axes for a transpose, found {len(order)}")
    return x.permute_axes(order)


@_add("swapaxes")
def _swap_axes(x: Any, axis1: Any, axis2: Any) -> Any:
    first, second = (normalize_axis_index(each, x.ndim) for each in (axis1, axis2))
    return _transpose(x, [{first: second, second: first}.get(n, n) for n in range(x.ndim)])


@_add("moveaxis")
def _move_axes(x: Any, source: Any, destination: Any) -> Any:
    # Each axis of this empty array has its own number as its extent.
    return _transpose(x, np.moveaxis(np.empty(range(x.ndim)), source, destination).shape)


@_add("expand_dims")
def _expand_dims(x: Any, axis: Any) -> Any:
    rank = x.ndim + np.size(axis)
    added = normalize_axis_tuple(axis, rank)
    return _spread(x, [each for each in range(rank) if each not in added], rank)


@_add("squeeze")
def _squeeze(x: Any, axis: Any = None) -> Any:
    return x.reshape(np.broadcast_to(0, x.shape).squeeze(axis).shape)


@_add("reshape", "ravel")
def _reshape(x: Any, shape: Any = -1, order: str = "C") -> Any:
    return x.reshape(-1, order=shape) if isinstance(shape, str) else x.reshape(shape, order=order)


def _flatten(x: Any, order: str = "C") -> Any:
    with x.recording.making_copy():
        return x.reshape(-1, order=order).copy()


def _where(recording: Recording, *operands: Any) -> Any:
    if len(operands) != 3:
        recording.refuse("np.where with one argument", "do that outside the fused function")
    return record(recording, (plan_ufunc, "where", np.where, True), operands)


def _clip_below(x: Any, low: Any) -> Any:
    return np.clip(x, low, None)


def _clip_above(x: Any, high: Any) -> Any:
    return np.clip(x, None, high)


def _clip(
    recording: Recording,
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    form = a.node.form if type(a) is StandIn else read(a, None)[0]
    if form.dtype.kind in "iu":
        # NumPy drops a bound that no integer of this type could pass.
        count = 1 << 8 * form.dtype.itemsize
        lowest = -count // 2 if form.dtype.kind == "i" else 0
        low = None if type(low) is int and low < lowest else low
        high = None if type(high) is int and high >= lowest + count else high
    if low is None and high is None:
        values = to_value(recording, a).copy()
    elif high is None:
        values = record(recording, (plan_ufunc, "maximum", _clip_below, True), (a, low))
    elif low is None:
        values = record(recording, (plan_ufunc, "minimum", _clip_above, True), (a, high))
    else:
        values = record(recording, (plan_ufunc, "clip", np.clip, True), (a, low, high))
    return write_output(values, out)


def _round(recording: Recording, a: Any, decimals: int = 0, out: Any = None) -> Any:
    if decimals != 0:
        recording.refuse("np.round with `decimals`", "scale by a power of 10, and round that")
    return write_output(record(recording, (plan_ufunc, "rint", np.round, True), (a,)), out)


METHODS["flatten"] = _flatten
METHODS["clip"], METHODS["round"] = np.clip, np.round
FUNCTIONS.update(
    {
        np.where: _where,
        np.clip: _clip,
        np.round: _round,
        np.around: _round,
        np.ndim: lambda _, a: a.ndim,
        np.shape: lambda _, a: tuple(a.shape),
        np.astype: lambda _, x, dtype, copy=True: x.astype(dtype, copy=copy),
    }
)
