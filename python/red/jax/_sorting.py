"""`jax.numpy.argsort` and `jax.lax.top_k`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from red import _programs
from red.jax._documentation import described
from red.jax._primitive import count_from_end, run, tangent_rules, to_array
from red.jax._sharding import gather_slices


@functools.partial(jax.jit, static_argnums=(1, 2, 3))
def _argsort(x: Any, axis: int, descending: bool, dtype: str) -> Any:
    return run(_programs.argsort, [x], axis, descending, dtype)


@described
def argsort(
    a: jax.typing.ArrayLike,
    axis: int | None = -1,
    *,
    stable: bool = True,
    descending: bool = False,
    dtype: Any = None,
) -> jax.Array:
    """`jax.numpy.argsort`. It is always stable.

    Example:
        >>> red.jax.argsort(jnp.array([2, 9, 4])).tolist()
        [0, 2, 1]
    """
    a = to_array(a, "argsort")
    a, axis = (a.ravel(), 0) if axis is None else (a, axis)
    positions = jax.dtypes.canonicalize_dtype(dtype or int)
    return _argsort(a, *count_from_end(axis, a.ndim), bool(descending), positions.name)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _find_top(x: Any, k: int, axis: int) -> Any:
    return run(_programs.topk, [gather_slices(x, (axis,))], k, axis, True, "int32")


def _differentiate_top(_: Any, tangents: Any, results: Any, _k: int, axis: int, *_rest: Any) -> Any:
    return jnp.take_along_axis(tangents[0], results[1], axis)


tangent_rules[_programs.topk] = _differentiate_top


@described
def top_k(operand: jax.typing.ArrayLike, k: int, *, axis: int = -1) -> Any:
    """`jax.lax.top_k`: the largest values, and their positions as `int32`.

    Example:
        >>> red.jax.top_k(jnp.array([2, 9, 4]), 2)[0].tolist()
        [9, 4]
    """
    x = to_array(operand, "top_k")
    (own,) = count_from_end(axis, x.ndim)
    if not 0 <= k <= x.shape[own]:
        raise ValueError(f"expected k from 0 to {x.shape[own]}, found {k}")
    return _find_top(x, int(k), own)
