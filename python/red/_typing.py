"""Tells a type checker that a function's result is in the library of its array.

Each decorator here gives back its function as it is, under the type of a set of overloads. NumPy's
arrays, lists and numbers give a NumPy array; as in NumPy, one of rank 0 is in truth a scalar. An
array with DLPack, such as a tensor, and a Dask array give their own type.
"""

from collections.abc import Callable, Sequence
from typing import (
    Any,
    Concatenate,
    Literal,
    ParamSpec,
    Protocol,
    SupportsIndex,
    TypeVar,
    cast,
    overload,
)

import numpy as np
from numpy.typing import NDArray

from red._top_k import TopK

Axis = SupportsIndex | Sequence[SupportsIndex] | None
Target = Literal["cpu", "cuda", "opencl", "emulator"] | None


class _HasDlpack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _IsChunked(Protocol):
    @property
    def numblocks(self) -> Any: ...


# What gives a result of NumPy's, and what gives one of its own type.
ReadByNumpy = NDArray[Any] | np.generic | Sequence[Any] | float
ArrayT = TypeVar("ArrayT", bound=_HasDlpack | _IsChunked)
_P = ParamSpec("_P")
_Result = TypeVar("_Result", covariant=True)


class ArrayFunction(Protocol[_P]):
    __name__: str

    @overload
    def __call__(self, x: ReadByNumpy, *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...
    @overload
    def __call__(self, x: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> ArrayT: ...
    @overload
    def __call__(self, x: object, *args: _P.args, **kwargs: _P.kwargs) -> Any: ...

    # Some functions have one of these names for their first array.
    @overload
    def __call__(self, *, y: object, **kwargs: Any) -> Any: ...
    @overload
    def __call__(self, *, logits: object, **kwargs: Any) -> Any: ...


class TopFunction(Protocol[_P]):
    __name__: str

    @overload
    def __call__(
        self, x: ReadByNumpy, *args: _P.args, **kwargs: _P.kwargs
    ) -> TopK[NDArray[Any]]: ...
    @overload
    def __call__(self, x: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> TopK[ArrayT]: ...
    @overload
    def __call__(self, x: object, *args: _P.args, **kwargs: _P.kwargs) -> TopK[Any]: ...


class ProductFunction(Protocol[_P]):
    __name__: str

    @overload
    def __call__(self, a: ReadByNumpy, *args: _P.args, **kwargs: _P.kwargs) -> NDArray[Any]: ...
    @overload
    def __call__(self, a: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> ArrayT: ...
    @overload
    def __call__(self, a: object, *args: _P.args, **kwargs: _P.kwargs) -> Any: ...


class KindFunction(Protocol[_P]):
    __name__: str

    @overload
    def __call__(
        self, kind: str, x: ReadByNumpy, *args: _P.args, **kwargs: _P.kwargs
    ) -> NDArray[Any]: ...
    @overload
    def __call__(self, kind: str, x: ArrayT, *args: _P.args, **kwargs: _P.kwargs) -> ArrayT: ...
    @overload
    def __call__(self, kind: str, x: object, *args: _P.args, **kwargs: _P.kwargs) -> Any: ...


class Fused(Protocol[_P, _Result]):
    """A function that `red.fuse` has compiled. A `ParamSpec` cannot gain the keyword `target`."""

    __name__: str

    @overload
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _Result: ...
    @overload
    def __call__(self, *args: Any, target: str | None, **kwargs: Any) -> _Result: ...

    # As a method, it is bound like any function.
    def __get__(self, instance: object, owner: type | None = None) -> "Fused[..., _Result]": ...

    def explain(self, *args: Any, **kwargs: Any) -> str: ...


def gives_array(function: Callable[Concatenate[Any, _P], Any]) -> ArrayFunction[_P]:
    return cast("ArrayFunction[_P]", function)


def gives_top(function: Callable[Concatenate[Any, _P], Any]) -> TopFunction[_P]:
    return cast("TopFunction[_P]", function)


def gives_product(function: Callable[Concatenate[Any, _P], Any]) -> ProductFunction[_P]:
    """For a function whose first array is called `a`."""
    return cast("ProductFunction[_P]", function)


def gives_array_after_kind(function: Callable[Concatenate[str, Any, _P], Any]) -> KindFunction[_P]:
    """For a function that takes the name of a reduction before its array."""
    return cast("KindFunction[_P]", function)
