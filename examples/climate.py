"""Summarizes daily temperatures on a grid, which have gaps, with xarray's methods on `red`."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import red.xarray  # noqa: F401


def summarize(cube: Any, area: xr.DataArray) -> dict[str, xr.DataArray]:
    """Pass `cube.red` for `red`'s kernels, or the plain `cube` for xarray's own."""
    return {
        "mean": cube.mean("time"),
        "deviation": cube.std("time"),
        "climatology": cube.groupby("time.month").mean(),
        "global mean": cube.weighted(area).mean(("lat", "lon")),
        "monthly trend": cube.rolling(time=31, min_periods=1, center=True).mean(),
        "median": cube.median("time"),
        "extremes": cube.quantile([0.1, 0.9], "time"),
        "degree days": cube.cumsum("time"),
    }


def find_areas(cube: xr.DataArray) -> Any:
    return np.cos(np.deg2rad(cube.lat))


def draw_cube(days: int, lats: int, lons: int, dtype: str = "float32") -> xr.DataArray:
    """A twentieth of the readings are missing, and all of those in the first row of places."""
    rng, lat = np.random.default_rng(0), np.linspace(-89, 89, lats)
    season = 10 * np.sin(np.arange(days) * 2 * np.pi / 365)[:, None, None]
    values = 25 - abs(lat[:, None]) / 3 + season + rng.normal(0, 4, (days, lats, lons))
    values[rng.random(values.shape) < 0.05] = values[:, 0] = np.nan
    coords = {"time": pd.date_range("2001", periods=days), "lat": lat, "lon": np.arange(lons)}
    return xr.DataArray(values.astype(dtype), coords, name="temperature", attrs={"units": "°C"})


if __name__ == "__main__":
    cube = draw_cube(1460, 45, 90)
    print(xr.Dataset(summarize(cube.red, find_areas(cube))))
