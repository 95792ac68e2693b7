from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

version: str

class CompileError(ValueError): ...

def set_threads(count: int) -> None: ...
def get_threads() -> int: ...
def create_result(shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]: ...

class DefaultFloatMode:
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

# An operand is a NumPy array or a DeviceArray.

class Reducer:
    def __init__(self, source: str, target: str, options: str, cache_folder: bytes) -> None: ...
    def apply(self, axes: int, arguments: list[Any], results: list[Any], stream: int) -> None: ...

# A key is the name, variant, target, dtypes of x and out, and whether there are a mask and an
# initial value. A value is the reducer, the result's dtype, and whether it also reports NaNs.
# Gives None unless the call is a plain one that `cache` has.
def try_cached(
    cache: dict[Any, tuple[Reducer, np.dtype[Any], bool]],
    name: str,
    variant: object,
    target: object,
    x: object,
    axis: object,
    keepdims: object,
    out: object,
    where: object,
    initial: object,
    /,
) -> Any: ...

# A RedType, the extents, whether it is a scalar, and whether it is strided.
_OperandType = tuple[int, tuple[int, ...], bool, bool]

class Program:
    def __init__(self, source: bytes, target: str, options: str, cache_folder: bytes) -> None: ...
    def describe_functions(self) -> dict[str, tuple[list[_OperandType], list[_OperandType]]]: ...
    def list_passings(self, name: str) -> list[int]: ...
    def list_stages(self) -> list[tuple[str, str]]: ...
    def plan(self, name: str, arguments: list[Any]) -> list[tuple[int, ...]]: ...
    def fill(self, name: str, arguments: list[Any], results: list[Any], stream: int) -> None: ...
    def call(
        self, name: str, arguments: list[Any], dtypes: list[np.dtype[Any]]
    ) -> list[NDArray[Any]]: ...

class Imported:
    def __init__(self, capsule: object) -> None: ...
    # The address, DLPack's (code, bits, lanes), the extents and the strides.
    def describe(self) -> tuple[int, tuple[int, int, int], tuple[int, ...], tuple[int, ...]]: ...
    def view(self, dtype: np.dtype[Any]) -> NDArray[Any]: ...

def can_write(capsule: object) -> bool: ...
def view_memory(
    owner: object, address: int, dtype: np.dtype[Any], shape: Sequence[int], strides: Sequence[int]
) -> NDArray[Any]: ...
def export_cuda(
    owner: object,
    address: int,
    code: int,
    bits: int,
    shape: Sequence[int],
    strides: Sequence[int],
    device: int,
) -> object: ...
