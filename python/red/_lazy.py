"""Refuses what Dask has yet to compute. NumPy would load it whole, and say nothing."""

import sys
from typing import Any


def unwrap_xarray(x: Any) -> Any:
    """The Dask array inside an array of xarray, or None if it has none. Any other `x` stays."""
    xarray = sys.modules.get("xarray")
    names = "DataArray", "Variable", "NamedArray"
    if not any(isinstance(x, getattr(xarray, name, ())) for name in names):
        return x
    return x.data if x.chunks is not None else None


def refuse_lazy(role: str, x: Any) -> None:
    """Refuses a Dask collection, an array of xarray over one, or a list that holds either."""
    if "dask" not in sys.modules:
        return
    if isinstance(x, list | tuple):
        if not {*map(type, x)} <= {bool, int, float}:
            for item in x:
                refuse_lazy(role, item)
    elif hasattr(type(x), "__dask_graph__") and sys.modules["dask"].is_dask_collection(
        unwrap_xarray(x)
    ):
        raise TypeError(
            f"expected data in memory for {role}, found a Dask array or a wrapper of one "
            f"({type(x).__name__}); pass its chunks, as `x.map_blocks` does, or `x.compute()`"
        )
