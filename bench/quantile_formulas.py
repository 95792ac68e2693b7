"""Medians, quantiles and sorts, as each library's users write them."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.formula import Formula, Row, Spelling

_SHARE_OF_GAPS = 0.05
# `torch.quantile` refuses more elements.
_MOST_FOR_TORCH = 2**24


def _draw(row: Row) -> NDArray[Any]:
    """The input of an op that ignores NaNs has gaps, which are as likely at any value."""
    (x,) = row.draw()
    if row.op.startswith("nan"):
        x[np.random.default_rng(1).random(x.shape, np.float32) < _SHARE_OF_GAPS] = np.nan
    return x


def _median(row: Row) -> Formula:
    """Of two middle elements, PyTorch's `median` gives the lower."""
    x, axis, name = _draw(row), row.axis, row.op

    def in_torch(torch: Any, x: Any) -> Any:
        return getattr(torch, name)(x) if x.ndim == 1 else getattr(torch, name)(x, axis).values

    def plainly(library: Any, x: Any) -> Any:
        return getattr(library, name)(x, axis=axis)

    spellings: dict[str, list[Spelling]] = {
        **{library: [plainly] for library in ("red", "numpy", "bottleneck")},
        "torch": [in_torch],
        "numbagg": [lambda numbagg, x: numbagg.nanmedian(x, axis=axis)],
    }
    return Formula([x], lambda x: np.asarray(plainly(np, x)), spellings)


def _partition(row: Row) -> Formula:
    """The median of an odd number of elements, which has a single rank."""
    (x,), middle = row.draw(), row.shape[0] // 2
    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, x: red.median(x)],
        "numpy": [lambda numpy, x: numpy.partition(x, middle)[middle]],
        "bottleneck": [lambda bn, x: bn.partition(x, middle)[middle]],
        "torch": [lambda _, x: x.kthvalue(middle + 1).values],
    }
    return Formula([x], lambda x: np.asarray(np.median(x)), spellings)


def _quantiles(row: Row) -> Formula:
    """So many quantiles from 10% to 90%, by default just those two."""
    x, axis, name = _draw(row), row.axis, row.op
    q = np.linspace(0.1, 0.9, row.size or 2)

    def plainly(library: Any, x: Any) -> Any:
        return getattr(library, name)(x, q, axis=axis)

    spellings: dict[str, list[Spelling]] = {
        "red": [plainly],
        "numpy": [plainly],
        "numbagg": [lambda numbagg, x: numbagg.nanquantile(x, q, axis=axis)],
    }
    if row.shape[axis] <= _MOST_FOR_TORCH:
        spellings["torch"] = [
            lambda torch, x: getattr(torch, name)(x, torch.tensor(q, dtype=x.dtype), axis)
        ]
    return Formula([x], lambda x: np.asarray(plainly(np, x)), spellings)


def _sort(row: Row) -> Formula:
    def plainly(library: Any, x: Any) -> Any:
        return library.sort(x, row.axis)

    spellings: dict[str, list[Spelling]] = {
        "red": [plainly],
        "numpy": [plainly],
        "torch": [lambda torch, x: plainly(torch, x).values],
    }
    return Formula(row.draw(), lambda x: np.asarray(plainly(np, x)), spellings)


def _moving_median(row: Row) -> Formula:
    def in_bottleneck(bn: Any, x: Any) -> Any:
        return bn.move_median(x, row.size, axis=row.axis)

    def reference(x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(in_bottleneck(importlib.import_module("bottleneck"), x))

    spellings: dict[str, list[Spelling]] = {
        "red": [lambda red, x: red.moving("median", x, row.size, row.axis)],
        "bottleneck": [in_bottleneck],
    }
    return Formula(row.draw(), reference, spellings)


QUANTILE_FORMULAS: dict[str, Callable[[Row], Formula]] = {
    "median": _median,
    "nanmedian": _median,
    "partition": _partition,
    "quantile": _quantiles,
    "nanquantile": _quantiles,
    "sort": _sort,
    "moving_median": _moving_median,
}
