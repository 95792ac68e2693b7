"""The op behind each of the reductions, with NumPy's rules for axes, masks and initial values.

Its operands are x, `where` and `initial`. Its options are a *variant*, `axis` and `keepdims`. The
variant is what only some reductions have: `tie`, `dtype`, that with `ddof`, or a quantization.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from red import _native
from red._arrays import broadcast, is_number, read_number
from red._axes import reduce_shape, resolve_axes
from red._broadcasting import require_broadcast
from red._dtypes import BOOL, DType, to_supported
from red._flow import along
from red._fusion.stand_in import StandIn
from red._jit import Program, Result
from red._lazy import refuse_lazy
from red._op import Op
from red._recipe import Recipe
from red._slices import Slice, choose_slice, refuse_missing
from red._traced import Traced, trace_reduction
from red._tracing import refuse_traced


def define_reduction(name: str) -> Op:
    return Op(
        name,
        functools.partial(_write, name),
        read=_read,
        flows=along(1),
        split=functools.partial(_split, name),
        prepare_alone=functools.partial(_prepare, name),
    )


def _read(_dtype: DType, where: Any, initial: Any) -> list[Any]:
    """`initial` stays a number of Python's until the type of the result is known."""
    if where is None:
        raise TypeError("expected bool for `where`, found None")
    if where is not True and issubclass(type(where), list | tuple | int | float | np.generic):
        refuse_traced(where)
        refuse_lazy("`where`", where)
        where = np.asarray(where, None if isinstance(where, float | np.generic) else BOOL)
    if initial is True or not (initial is None or is_number(initial) or type(initial) is StandIn):
        refuse_lazy("`initial`", initial)
        number = np.asarray(read_number(initial))
        if number.ndim:
            raise ValueError(f"expected a number for `initial`, found {number.ndim} axes")
        initial = number[()] if number.dtype.kind not in "OSU" else np.float64(number)
    return [where, initial]


def _write(
    name: str, x: Traced, where: Any, initial: Any, variant: Any, axis: Any, keepdims: Any
) -> Traced:
    axes = resolve_axes(axis, x.ndim, name)
    return trace_reduction(name, x, axes, bool(keepdims), variant, where, initial)


def _choose(
    name: str, operands: Sequence[Any], out: DType | None, variant: Any, is_empty: bool
) -> tuple[Slice, Any]:
    """What the call does to each slice, and its initial value in the type of the result."""
    x, where, initial = operands
    has_mask, has_initial = where is not True, initial is not None
    wanted = choose_slice(
        name, variant, to_supported(x.dtype), has_mask, has_initial, out=out, is_empty=is_empty
    )
    if has_mask:
        if where.dtype != BOOL:
            raise TypeError(f"expected bool for `where`, found {where.dtype}")
        require_broadcast(where.shape, x.shape, "`where`")
    return wanted, _native.pack_number(wanted.result, initial) if has_initial else None


def _prepare(
    name: str, operands: Sequence[Any], out: DType | None, variant: Any, axis: Any, keepdims: Any
) -> tuple[Program, list[Any]]:
    """A function of one slice serves every rank and every choice of axes."""
    x, where, _ = operands
    axes = resolve_axes(axis, len(x.shape), name)
    wanted, initial = _choose(name, operands, out, variant, any(x.shape[n] == 0 for n in axes))
    arguments = [x, broadcast(where, x.shape)] if wanted.has_mask else [x]
    arguments += [initial] * wanted.has_initial
    shape = reduce_shape(x.shape, axes, keepdims, 1)
    results = [Result(shape, wanted.result)] + [Result(shape, BOOL)] * wanted.reports_missing
    refuse = functools.partial(refuse_missing, name, wanted) if wanted.reports_missing else None
    return Program(wanted, results, axes, refuse), arguments


def _split(
    name: str, operands: Sequence[Any], out: DType | None, variant: Any, axis: Any, keepdims: Any
) -> tuple[Recipe, list[Any]]:
    x, where, _ = operands
    axes = tuple(sorted(resolve_axes(axis, len(x.shape), name)))
    wanted, initial = _choose(name, operands, out, variant, is_empty=False)
    if scales := wanted.quantization:
        # This raises for a zero point that its type cannot hold.
        scales.spell_types(wanted.input, wanted.result)
    with _native.DefaultFloatMode():
        recipe = Recipe(
            name,
            wanted.input.name,
            len(x.shape),
            axes,
            wanted.result.name,
            keepdims=bool(keepdims),
            where=wanted.has_mask,
            initial=None if initial is None else initial.item(),
            ddof=wanted.correction,
            tie="last" if wanted.last_tie else "first",
            quantization=scales and scales[1:],
        )
    return recipe, [x, where] if wanted.has_mask else [x]
