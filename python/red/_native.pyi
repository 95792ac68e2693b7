from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

version: str

class CompileError(ValueError): ...

def describe_kinds() -> str: ...

# For each RedType from 1 on: MLIR's name, NumPy's name, the bytes and DLPack's code.
def describe_types() -> list[tuple[str, str, int, int]]: ...
def set_threads(count: int) -> None: ...
def get_threads() -> int: ...

# Whether the calls of this thread use no other.
def set_works_alone(is_alone: bool, /) -> None: ...
def create_result(shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]: ...

class DefaultFloatMode:
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

# An operand is a NumPy array or a DeviceArray.

class Reducer:
    def __init__(self, source: str, target: str, options: str, cache_folder: bytes) -> None: ...
    def apply(self, axes: int, arguments: list[Any], results: list[Any]) -> None: ...

class Jit:
    def __init__(self, source: str, target: str, options: str, cache_folder: bytes) -> None: ...
    def call(self, arguments: list[Any], results: list[Any]) -> None: ...
    # The kernels of such a call. `names` are those of the arguments, and then of the results.
    def explain(self, arguments: list[Any], names: list[str]) -> str: ...

# A call on a GPU, for arrays like these at any addresses.
class DeviceCall:
    def __init__(
        self,
        code: Reducer | Jit,
        axes: int,
        arguments: list[Any],
        results: list[Any],
        runtime: int,
        device: int | None,
    ) -> None: ...
    # The bytes of its workspace.
    def measure(self) -> int: ...
    # `addresses` are those of the arguments, the results and the workspace, if it brings one.
    def run(self, stream: int, workspace_bytes: int, addresses: list[int]) -> None: ...

# Bytes that tell apart the items of these tuples: arrays by their types and extents, and the rest
# by value. None unless each is an aligned NumPy array, a number, None, a string, a dtype, or a
# tuple of such values without arrays.
def describe_values(*tuples: tuple[object, ...]) -> bytes | None: ...

# Whether each guard holds. `(owner, name, value)` says that an item of a dict, or an attribute of
# any other owner, is that very object. `(owner, name)` says that it is missing,
# `(owner, None, length)` that a dict has that length, and `(array, None, copy)` that an array is
# C-contiguous and has the type, shape and bytes of the copy.
def check_guards(guards: tuple[tuple[object, ...], ...], /) -> bool: ...

# Gives the stand-in for the result of an operation. Each operand is a stand-in, a Python number
# or an array. The key in `recording.nodes` is the operation, and then the node of each operand or
# the id of each number. All else is left to the methods of `recording`.
def record(recording: Any, operation: tuple[Any, ...], operands: tuple[Any, ...], /) -> Any: ...

# An array of rank 0, rounded in the default floating-point mode.
def pack_number(dtype: np.dtype[Any], number: object, /) -> NDArray[Any]: ...

# Gives the flag as it was. NumPy's own setter cannot restore it for a view of a tensor's memory.
def set_writeable(array: NDArray[Any], is_writeable: bool, /) -> bool: ...

# A call on NumPy arrays that has been made. `code` is a Reducer of `axes`, or without them a Jit.
# Each argument has its place among the operands, and for a number the type to give it. Each result
# has a shape and a dtype, and says whether it becomes a NumPy scalar. Unless the shapes are fixed,
# only their ranks count. `pack` takes a list of the results; without it there is one. With
# `may_refuse` the last result is of bools. `run` gives None if one is true, or an extent is wrong.
class HostCall:
    def __init__(
        self,
        code: Reducer | Jit,
        axes: int | None,
        arguments: Sequence[tuple[int, np.dtype[Any] | None]],
        results: Sequence[tuple[tuple[int, ...], np.dtype[Any], bool]],
        pack: Callable[[list[Any]], Any] | None,
        has_fixed_shapes: bool = False,
        may_refuse: bool = False,
    ) -> None: ...
    # Takes only operands that have the description of those of the first call.
    def run(self, operands: tuple[Any, ...], /) -> Any: ...

# The key of a call of `dispatch`: the op by its address, the options by value, numbers by type, and
# arrays by type and rank and by which extents are 0 or 1. None unless each operand is an aligned
# NumPy array, a number or None, and each option is a value of a known type.
def describe_call(
    op: object, operands: tuple[Any, ...], options: object, out: object, target: object, /
) -> bytes | None: ...

# `try_cached` runs the HostCall that `cache` has under that key, or gives None. Where it would give
# None, `dispatch` passes its arguments on to `fallback`.
def configure_dispatch(cache: dict[Any, Any], fallback: Callable[..., Any]) -> None: ...
def try_cached(
    op: object, operands: tuple[Any, ...], options: object, out: object, target: object, /
) -> Any: ...
def dispatch(
    op: object, operands: tuple[Any, ...], options: object, out: object, target: object, /
) -> Any: ...

# A call of `red.torch` that has been made. `makers` allocate its results.
class TensorCall:
    def __init__(
        self, code: Jit, arguments: list[Any], results: list[Any], makers: tuple[Any, ...]
    ) -> None: ...

# `exchange` is the capsule of DLPack's C exchange API. Each of `watchers` says whether something
# records or redirects PyTorch's ops.
def configure_tensors(
    exchange: object,
    plain_types: tuple[type, ...],
    watchers: tuple[Any, ...],
    is_grad_enabled: Any,
    forward_mode: Any,
) -> None: ...

# As `describe_call` and `try_cached`, for a cache of TensorCalls, and of functions that take a list
# of CUDA tensors.
def get_tensors_key(options: tuple[object, ...], /, *tensors: object) -> object: ...
def try_cached_tensors(
    cache: dict[Any, Any], options: tuple[object, ...], /, *tensors: object
) -> Any: ...

# A capsule for XLA's FFI, and the options with which it compiles.
def get_xla_handler() -> object: ...
def configure_xla(options: str, cache_folder: bytes) -> None: ...

# A RedType, the extents, whether it is a scalar, and whether it is strided.
_OperandType = tuple[int, tuple[int, ...], bool, bool]

class Program:
    def __init__(self, source: bytes, target: str, options: str, cache_folder: bytes) -> None: ...
    def describe_functions(self) -> dict[str, tuple[list[_OperandType], list[_OperandType]]]: ...
    def list_passings(self, name: str) -> list[int]: ...
    # The RedSignedness of each argument, and then of each result.
    def list_signs(self, name: str) -> list[int]: ...
    def list_stages(self) -> list[tuple[str, str]]: ...
    # The shapes of the results, and the bytes of workspace.
    def plan(self, name: str, arguments: list[Any]) -> tuple[list[tuple[int, ...]], int]: ...
    def fill(
        self,
        name: str,
        arguments: list[Any],
        results: list[Any],
        stream: int,
        workspace: int,
        workspace_bytes: int,
    ) -> None: ...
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
