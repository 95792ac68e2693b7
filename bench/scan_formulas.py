"""Running reductions and linear recurrences, as each library's users write them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.formula import Formula, Row, Spelling

# The function of `red` and PyTorch, that of `jax.lax`, and NumPy's ufunc.
_NAMES = {
    "sum": ("cumsum", "cumsum", np.add),
    "prod": ("cumprod", "cumprod", np.multiply),
    "max": ("cummax", "cummax", np.maximum),
    "logsumexp": ("logcumsumexp", "cumlogsumexp", np.logaddexp),
}
# A loop in Python over more steps than this takes too long to be a usual way.
_MOST_PYTHON_STEPS = 4096


def _scan(row: Row) -> Formula:
    (x,), axis, (name, of_jax, ufunc) = row.draw(), row.axis, _NAMES[row.kind]
    if x.dtype.kind == "i":
        x %= 100
    elif row.kind == "prod":
        x = 1 + x / 64

    def in_torch(torch: Any, x: Any) -> Any:
        found = getattr(torch, name)(x, axis)
        return found.values if row.kind == "max" else found

    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, x: getattr(red, name)(x, axis)],
        "numpy": [lambda _, x: ufunc.accumulate(x, axis)],
        "torch": [in_torch],
        "jax": [lambda jax, x: getattr(jax.lax, of_jax)(x, axis)],
    }
    return Formula([x], lambda x: ufunc.accumulate(x, axis), spellings, is_by_rows=axis > 0)


def _step_by_step(library: Any, a: Any, b: Any, axis: int) -> Any:
    h = library.empty_like(b)
    factors, terms, states = (library.moveaxis(each, axis, 0) for each in (a, b, h))
    states[0] = terms[0]
    for t in range(1, len(terms)):
        states[t] = factors[t] * states[t - 1] + terms[t]
    return h


def _by_doubling(library: Any, a: Any, b: Any, axis: int) -> Any:
    a, h = (library.moveaxis(each + 0, axis, 0) for each in (a, b))
    steps = 1
    while steps < len(h):
        h[steps:] += a[steps:] * h[:-steps]
        a[steps:] = a[steps:] * a[:-steps]
        steps *= 2
    return library.moveaxis(h, 0, axis)


def _recurrence(row: Row) -> Formula:
    """h[t] = a[t] h[t - 1] + b[t], with a factor from 0.9 to 1 for each element."""
    (a, b), axis = row.draw(row.shape), row.axis

    def by_jax_loop(jax: Any, a: Any, b: Any) -> Any:
        a, b = (jax.numpy.moveaxis(each, axis, 0) for each in (a, b))
        found = jax.lax.scan(lambda h, step: (step[0] * h + step[1],) * 2, b[0] * 0, (a, b))[1]
        return jax.numpy.moveaxis(found, 0, axis)

    def by_jax_tree(jax: Any, a: Any, b: Any) -> Any:
        return jax.lax.associative_scan(
            lambda f, g: (f[0] * g[0], f[1] * g[0] + g[1]), (a, b), axis=axis
        )[1]

    way = _step_by_step if row.shape[axis] <= _MOST_PYTHON_STEPS else _by_doubling
    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, a, b: red.linear_recurrence(a, b, axis)],
        "jax": [by_jax_loop, by_jax_tree],
    }
    for peer in ("numpy", "torch"):
        spellings[peer] = [lambda library, a, b: way(library, a, b, axis)]

    def reference(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(_step_by_step(np, a, b, axis))

    return Formula([0.95 + a / 10, b], reference, spellings)


SCAN_FORMULAS: dict[str, Callable[[Row], Formula]] = {"scan": _scan, "recurrence": _recurrence}
