"""Importing this gives each DataArray and Dataset of xarray the accessor `red`.

Behind it are xarray's own methods, with their defaults, labels and attributes, and with `red`'s
kernels. Over Dask they stay lazy.

Example:
    >>> import xarray as xr, red.xarray
    >>> rain = xr.DataArray([1.0, np.nan, 5.0], dims="time")
    >>> rain.red.mean("time").item()
    3.0
"""

import xarray

from red.xarray._accessor import Accessor

__all__ = ["Accessor"]

xarray.register_dataarray_accessor("red")(Accessor)
xarray.register_dataset_accessor("red")(Accessor)
