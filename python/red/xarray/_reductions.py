"""xarray's rules for gaps in a reduction, and the methods that all its reducers share."""

import abc
import dataclasses
from collections.abc import Callable, Collection, Hashable, Iterable
from types import EllipsisType
from typing import Any, Generic, TypeVar

import numpy as np
import xarray as xr

import red
from red._dask import has_dask_array
from red._dtypes import is_float

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)
Dims = str | Collection[Hashable] | EllipsisType | None
Flag = bool | None
# Takes the name of one of `red`'s reductions, an array and options. It reduces the array's slices,
# or else its groups.
Reduce = Callable[..., Any]

# On a Dataset, these leave out the variables that hold no numbers.
_NUMERIC = frozenset({"sum", "prod", "mean", "var", "std", "median", "cumsum", "cumprod"})


def has_kernels(data: Any) -> bool:
    """Dates, strings, complex numbers and wrappers such as arrays with units are left to xarray."""
    chunk = data._meta if has_dask_array([data]) else data
    is_plain = type(chunk) in (np.ndarray, np.memmap) or isinstance(chunk, np.generic)
    return is_plain and data.dtype.kind in "biuf" and data.dtype != np.longdouble


def list_dims(dim: Dims, everything: Iterable[Hashable]) -> list[Hashable]:
    if dim is None or dim is ...:
        return list(everything)
    return [dim] if isinstance(dim, str) or not isinstance(dim, Iterable) else list(dim)


def list_coords_along(obj: xr.DataArray | xr.Dataset, dims: Iterable[Hashable]) -> list[Hashable]:
    """The coordinates that a reduction along `dims` drops."""
    return [name for name, each in obj.coords.items() if not set(each.dims).isdisjoint(dims)]


def list_non_numeric(dataset: xr.Dataset, dims: Iterable[Hashable]) -> list[Hashable]:
    """The variables that have one of `dims` and hold no numbers, such as dates or strings."""
    return [
        name
        for name, each in dataset.data_vars.items()
        if each.dtype.kind not in "biufc" and set(each.dims) & {*dims}
    ]


def keeps_attrs(keep_attrs: Flag) -> bool:
    return xr.get_options()["keep_attrs"] is not False if keep_attrs is None else keep_attrs


def map_variables(
    obj: Labelled, function: Callable[[xr.DataArray], xr.DataArray], keep_attrs: bool
) -> Labelled:
    """`function` of a DataArray, or of each variable of a Dataset."""

    def apply(array: xr.DataArray) -> xr.DataArray:
        found = function(array).copy(deep=False)
        found.attrs = array.attrs if keep_attrs else {}
        return found

    if isinstance(obj, xr.DataArray):
        return apply(obj)
    variables = {name: apply(each) for name, each in obj.data_vars.items()}
    return xr.Dataset(variables, attrs=obj.attrs if keep_attrs else None)


@dataclasses.dataclass(frozen=True)
class Reduction:
    """A method of xarray such as `sum`, and the options that it was given."""

    name: str
    options: dict[str, Any]

    @property
    def needs_numbers(self) -> bool:
        return self.name in _NUMERIC

    def reduce(self, obj: Labelled, dim: Dims, keep_attrs: Flag) -> Labelled:
        """Reduces whole slices."""
        options = dict(self.options)
        own = {key: options.pop(key) for key in ("axis", "keepdims") if key in options}
        if isinstance(obj, xr.Dataset):
            own["numeric_only"] = self.needs_numbers
        found = obj.reduce(Reduction(self.name, options), dim, keep_attrs=keep_attrs, **own)
        return found.assign_coords(obj.coords) if self.name.startswith("cum") else found

    def skips_gaps(self, data: Any) -> bool:
        """xarray's rule: `skipna` decides, and by default floats skip their NaNs."""
        skipna = self.options.get("skipna")
        return is_float(data.dtype) if skipna is None else bool(skipna)

    def get_kind(self, data: Any) -> str:
        """The name of `red`'s function for this reduction of `data`, such as "nansum"."""
        has_nan_twin = is_float(data.dtype) and self.name not in ("any", "all")
        return f"nan{self.name}" if has_nan_twin and self.skips_gaps(data) else self.name

    def apply(self, reduce: Reduce, data: Any) -> Any:
        if self.name == "count":
            return reduce("count_nonzero", data == data)
        options = {key: self.options[key] for key in self.options.keys() - {"skipna", "min_count"}}
        found, least = reduce(self.get_kind(data), data, **options), self.options.get("min_count")
        if least is None or not self.skips_gaps(data):
            return found
        return np.where(reduce("count_nonzero", data == data) < least, np.nan, found)

    @property
    def counts(self) -> bool:
        """Whether `apply` takes more than one op, and so gains from being fused."""
        return self.name == "count" or self.options.get("min_count") is not None

    def __call__(self, data: Any, axis: Any = None) -> Any:
        """Reduces the data of one variable, for xarray's `reduce`."""
        if not has_kernels(data):
            variable = xr.Variable(tuple(map(str, range(np.ndim(data)))), data)
            return getattr(variable, self.name)(axis=axis, **self.options).data
        if axis == () and self.name in ("min", "max", "sum", "prod", "mean", "median"):
            return data
        if self.name in ("cumsum", "cumprod"):
            for each in range(data.ndim) if axis is None else np.atleast_1d(axis).tolist():
                data = self.apply(along(each), data)
            return data
        return (_reduce_fused if self.counts else _reduce)(data, self, axis)


def along(axis: Any) -> Reduce:
    return lambda kind, x, **options: getattr(red, kind)(x, axis, **options)


def _reduce(data: Any, reduction: Reduction, axis: Any) -> Any:
    return reduction.apply(along(axis), data)


_reduce_fused = red.fuse(_reduce)


class Reducer(abc.ABC, Generic[Labelled]):
    """The reductions of an array, of its groups or of its blocks, with xarray's signatures."""

    @abc.abstractmethod
    def _reduce(self, reduction: Reduction, dim: Dims, keep_attrs: Flag) -> Labelled: ...

    def count(self, dim: Dims = None, *, keep_attrs: Flag = None, **more: Any) -> Labelled:
        """The number of elements that are not NaN."""
        return self._reduce(Reduction("count", more), dim, keep_attrs)

    def any(self, dim: Dims = None, *, keep_attrs: Flag = None, **more: Any) -> Labelled:
        """Whether any element is not 0."""
        return self._reduce(Reduction("any", more), dim, keep_attrs)

    def all(self, dim: Dims = None, *, keep_attrs: Flag = None, **more: Any) -> Labelled:
        """Whether all elements are not 0."""
        return self._reduce(Reduction("all", more), dim, keep_attrs)

    def min(
        self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None, **more: Any
    ) -> Labelled:
        """The least element."""
        return self._reduce(Reduction("min", {"skipna": skipna, **more}), dim, keep_attrs)

    def max(
        self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None, **more: Any
    ) -> Labelled:
        """The largest element."""
        return self._reduce(Reduction("max", {"skipna": skipna, **more}), dim, keep_attrs)

    def mean(
        self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None, **more: Any
    ) -> Labelled:
        """The mean."""
        return self._reduce(Reduction("mean", {"skipna": skipna, **more}), dim, keep_attrs)

    def median(
        self, dim: Dims = None, *, skipna: Flag = None, keep_attrs: Flag = None, **more: Any
    ) -> Labelled:
        """The middle element, or the mean of the middle two."""
        return self._reduce(Reduction("median", {"skipna": skipna, **more}), dim, keep_attrs)

    def sum(
        self,
        dim: Dims = None,
        *,
        skipna: Flag = None,
        min_count: int | None = None,
        keep_attrs: Flag = None,
        **more: Any,
    ) -> Labelled:
        """The sum. It is NaN where fewer than `min_count` elements count."""
        return self._reduce(
            Reduction("sum", {"skipna": skipna, "min_count": min_count, **more}), dim, keep_attrs
        )

    def prod(
        self,
        dim: Dims = None,
        *,
        skipna: Flag = None,
        min_count: int | None = None,
        keep_attrs: Flag = None,
        **more: Any,
    ) -> Labelled:
        """The product. It is NaN where fewer than `min_count` elements count."""
        return self._reduce(
            Reduction("prod", {"skipna": skipna, "min_count": min_count, **more}), dim, keep_attrs
        )

    def var(
        self,
        dim: Dims = None,
        *,
        skipna: Flag = None,
        ddof: int = 0,
        keep_attrs: Flag = None,
        **more: Any,
    ) -> Labelled:
        """The variance."""
        return self._reduce(
            Reduction("var", {"skipna": skipna, "ddof": ddof, **more}), dim, keep_attrs
        )

    def std(
        self,
        dim: Dims = None,
        *,
        skipna: Flag = None,
        ddof: int = 0,
        keep_attrs: Flag = None,
        **more: Any,
    ) -> Labelled:
        """The standard deviation."""
        return self._reduce(
            Reduction("std", {"skipna": skipna, "ddof": ddof, **more}), dim, keep_attrs
        )


class Wrapper:
    """Has the methods of one of xarray's helpers, such as its `GroupBy`, and replaces some."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._own, name)

    def __repr__(self) -> str:
        return f"red's {self._own!r}"


class IterableWrapper(Wrapper):
    """Wraps a helper that a loop can go through, such as xarray's groups or rolling windows."""

    def __iter__(self) -> Any:
        return iter(self._own)

    def __len__(self) -> int:
        return len(self._own)
