"""The reductions of `jax.numpy`, and `jax.nn.logsumexp`."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from red._functions import choose_correction
from red._kinds import find_kind
from red.jax._documentation import described
from red.jax._primitive import count_from_end, expand, is_float, to_array
from red.jax._reduction_rules import Reduction, find_counted, reduce

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "prod",
    "ptp",
    "std",
    "sum",
    "var",
]


def _merge(name: str, first: Any, second: Any) -> Any:
    """Merges two arrays elementwise, by a kernel: XLA's ops take a subnormal number for 0."""
    pairs = jnp.stack([jnp.where(True, first, second), second], -1)
    return reduce(Reduction(name, (-1,), False, second.dtype.name), pairs, None)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _reduce_traced(name: str, given: tuple[tuple[str, Any], ...], a: Any, **arrays: Any) -> Any:
    options, kind = dict(given), find_kind(name)
    # This computes nothing. It gives JAX's result type, or raises what JAX would.
    model = getattr(jax.nn if name == "logsumexp" else jnp, name)
    expected = jax.eval_shape(functools.partial(model, **options), a, **arrays)
    axes = count_from_end(options["axis"], a.ndim)
    where, initial = expand(arrays.get("where"), a.ndim), arrays.get("initial")
    dtype = expected.dtype
    if initial is not None and is_float(dtype) and dtype.itemsize < 4:
        # The result is rounded once, after the initial value has come in.
        dtype = jnp.dtype(jnp.float32)
    if kind.is_extreme and not a.size and initial is not None:
        # There is no element to read, and so nothing to run a kernel on.
        return model(a, **options, **arrays)
    where = None if where is None else where.astype(bool)
    if kind.needs_count and options["dtype"] is not None and not is_float(options["dtype"]):
        # JAX converts each element to an integer `dtype`, and not only their mean.
        a, where = a.astype(options["dtype"]), find_counted(name, a, where)
    wanted = Reduction(name, axes, options["keepdims"], dtype.name, options.get("ddof", 0))
    result = reduce(wanted, a, where)
    if initial is not None:
        if kind.is_extreme and name != kind.name and is_float(dtype):
            # Such a result is NaN if its slice has only NaNs.
            result = jnp.where(jnp.isnan(result), kind.get_identity(dtype), result)
        result = _merge(kind.name, initial.astype(dtype), result)
    return result.astype(expected.dtype)


@jax.jit
def _subtract(first: Any, second: Any) -> Any:
    return _merge("sum", first, -second)


def _choose_correction(ddof: Any, correction: Any) -> float:
    """The correction as a float. It is compiled into the kernel, so it cannot be traced."""
    return float(choose_correction(ddof, correction))


def _reduce(
    name: str,
    a: Any,
    axis: Any,
    keepdims: Any,
    initial: Any = None,
    where: Any = None,
    **options: Any,
) -> Any:
    options |= {
        "axis": tuple(axis) if isinstance(axis, Sequence) else axis,
        "keepdims": bool(keepdims),
    }
    given = {"initial": initial, "where": where}
    arrays = {role: to_array(each, name) for role, each in given.items() if each is not None}
    return _reduce_traced(name, tuple(options.items()), to_array(a, name), **arrays)


@described
def sum(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    promote_integers: bool = True,
) -> jax.Array:
    """`jax.numpy.sum`.

    Example:
        >>> red.jax.sum(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [3.0, 8.0]
    """
    return _reduce(
        "sum",
        a,
        axis,
        keepdims,
        initial,
        where,
        dtype=dtype,
        out=out,
        promote_integers=promote_integers,
    )


@described
def prod(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
    promote_integers: bool = True,
) -> jax.Array:
    """`jax.numpy.prod`.

    Example:
        >>> red.jax.prod(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [2.0, 15.0]
    """
    return _reduce(
        "prod",
        a,
        axis,
        keepdims,
        initial,
        where,
        dtype=dtype,
        out=out,
        promote_integers=promote_integers,
    )


@described
def nansum(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.nansum`.

    Example:
        >>> red.jax.nansum(jnp.array([1.0, jnp.nan, 3.0])).tolist()
        4.0
    """
    return _reduce("nansum", a, axis, keepdims, initial, where, dtype=dtype, out=out)


@described
def nanprod(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.nanprod`.

    Example:
        >>> red.jax.nanprod(jnp.array([1.0, jnp.nan, 3.0])).tolist()
        3.0
    """
    return _reduce("nanprod", a, axis, keepdims, initial, where, dtype=dtype, out=out)


@described
def min(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.min`.

    Example:
        >>> red.jax.min(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [1.0, 3.0]
    """
    return _reduce("min", a, axis, keepdims, initial, where, out=out)


@described
def max(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.max`.

    Example:
        >>> red.jax.max(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [2.0, 5.0]
    """
    return _reduce("max", a, axis, keepdims, initial, where, out=out)


@described
def nanmin(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.nanmin`.

    Example:
        >>> red.jax.nanmin(jnp.array([1.0, jnp.nan, 3.0])).tolist()
        1.0
    """
    return _reduce("nanmin", a, axis, keepdims, initial, where, out=out)


@described
def nanmax(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.nanmax`.

    Example:
        >>> red.jax.nanmax(jnp.array([1.0, jnp.nan, 3.0])).tolist()
        3.0
    """
    return _reduce("nanmax", a, axis, keepdims, initial, where, out=out)


amin, amax = min, max


@described
def mean(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.mean`.

    Example:
        >>> red.jax.mean(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [1.5, 4.0]
    """
    return _reduce("mean", a, axis, keepdims, where=where, dtype=dtype, out=out)


@described
def nanmean(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.nanmean`.

    Example:
        >>> red.jax.nanmean(jnp.array([1.0, jnp.nan, 3.0])).tolist()
        2.0
    """
    return _reduce("nanmean", a, axis, keepdims, where=where, dtype=dtype, out=out)


@described
def var(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    *,
    correction: float | None = None,
) -> jax.Array:
    """`jax.numpy.var`.

    Example:
        >>> red.jax.var(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [0.25, 1.0]
    """
    return _reduce(
        "var",
        a,
        axis,
        keepdims,
        where=where,
        dtype=dtype,
        out=out,
        ddof=_choose_correction(ddof, correction),
    )


@described
def std(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    *,
    correction: float | None = None,
) -> jax.Array:
    """`jax.numpy.std`.

    Example:
        >>> red.jax.std(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [0.5, 1.0]
    """
    return _reduce(
        "std",
        a,
        axis,
        keepdims,
        where=where,
        dtype=dtype,
        out=out,
        ddof=_choose_correction(ddof, correction),
    )


@described
def nanvar(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    *,
    correction: float | None = None,
) -> jax.Array:
    """`jax.numpy.nanvar`.

    Example:
        >>> red.jax.nanvar(jnp.array([1.0, jnp.nan, 3.0])).tolist()
        1.0
    """
    return _reduce(
        "nanvar",
        a,
        axis,
        keepdims,
        where=where,
        dtype=dtype,
        out=out,
        ddof=_choose_correction(ddof, correction),
    )


@described
def nanstd(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    *,
    correction: float | None = None,
) -> jax.Array:
    """`jax.numpy.nanstd`.

    Example:
        >>> red.jax.nanstd(jnp.array([1.0, jnp.nan, 3.0])).tolist()
        1.0
    """
    return _reduce(
        "nanstd",
        a,
        axis,
        keepdims,
        where=where,
        dtype=dtype,
        out=out,
        ddof=_choose_correction(ddof, correction),
    )


@described
def all(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.all`.

    Example:
        >>> red.jax.all(jnp.array([[0, 1], [2, 3]]), axis=1).tolist()
        [False, True]
    """
    return _reduce("all", a, axis, keepdims, where=where, out=out)


@described
def any(
    a: jax.typing.ArrayLike,
    axis: Any = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> jax.Array:
    """`jax.numpy.any`.

    Example:
        >>> red.jax.any(jnp.array([[0, 1], [2, 3]]), axis=1).tolist()
        [True, True]
    """
    return _reduce("any", a, axis, keepdims, where=where, out=out)


@described
def argmin(
    a: jax.typing.ArrayLike, axis: Any = None, out: None = None, keepdims: bool | None = None
) -> jax.Array:
    """`jax.numpy.argmin`.

    Example:
        >>> red.jax.argmin(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [0, 0]
    """
    return _reduce("argmin", a, axis, keepdims, out=out)


@described
def argmax(
    a: jax.typing.ArrayLike, axis: Any = None, out: None = None, keepdims: bool | None = None
) -> jax.Array:
    """`jax.numpy.argmax`.

    Example:
        >>> red.jax.argmax(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [1, 1]
    """
    return _reduce("argmax", a, axis, keepdims, out=out)


@described
def nanargmin(
    a: jax.typing.ArrayLike, axis: Any = None, out: None = None, keepdims: bool | None = None
) -> jax.Array:
    """`jax.numpy.nanargmin`.

    Example:
        >>> red.jax.nanargmin(jnp.array([1.0, jnp.nan, 3.0])).tolist()
        0
    """
    return _reduce("nanargmin", a, axis, keepdims, out=out)


@described
def nanargmax(
    a: jax.typing.ArrayLike, axis: Any = None, out: None = None, keepdims: bool | None = None
) -> jax.Array:
    """`jax.numpy.nanargmax`.

    Example:
        >>> red.jax.nanargmax(jnp.array([1.0, jnp.nan, 3.0])).tolist()
        2
    """
    return _reduce("nanargmax", a, axis, keepdims, out=out)


@described
def count_nonzero(a: jax.typing.ArrayLike, axis: Any = None, keepdims: bool = False) -> jax.Array:
    """`jax.numpy.count_nonzero`.

    Example:
        >>> red.jax.count_nonzero(jnp.array([[0, 1], [2, 3]]), axis=1).tolist()
        [1, 2]
    """
    return _reduce("count_nonzero", a, axis, keepdims)


@described
def ptp(
    a: jax.typing.ArrayLike, axis: Any = None, out: None = None, keepdims: bool = False
) -> jax.Array:
    """`jax.numpy.ptp`.

    Example:
        >>> red.jax.ptp(jnp.array([[1.0, 2.0], [3.0, 5.0]]), axis=1).tolist()
        [1.0, 2.0]
    """
    return _subtract(max(a, axis, out, keepdims), min(a, axis, out, keepdims))


@described
def logsumexp(
    a: jax.typing.ArrayLike, axis: Any = None, *, keepdims: bool = False, where: Any = None
) -> jax.Array:
    """`jax.nn.logsumexp`, without `b` and `return_sign`.

    Example:
        >>> red.jax.logsumexp(jnp.array([1000.0, 0.0])).tolist()
        1000.0
    """
    return _reduce("logsumexp", a, axis, keepdims, where=where)
