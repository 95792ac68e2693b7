"""The element types, as NumPy, MLIR and DLPack name them."""

import importlib
from typing import Any, NamedTuple

import numpy as np

from red import _native

DType = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT64: DType = np.dtype(np.int64)
UINT64: DType = np.dtype(np.uint64)

_DLPACK_INT, _DLPACK_UINT, _DLPACK_COMPLEX = 0, 1, 5


class _ElementType(NamedTuple):
    mlir_name: str
    numpy_name: str
    size: int
    dlpack_code: int

    @property
    def dlpack_type(self) -> tuple[int, int, int]:
        """DLPack's description of the type: its code, its bits and its lanes."""
        return self.dlpack_code, 8 * self.size, 1


# The compiler's table, in the order of RedType, which starts at 1.
_RED_TYPES = [_ElementType(*row) for row in _native.describe_types()]
# To MLIR, an unsigned integer has the type of the signed one.
_UNSIGNED_TYPES = [
    each._replace(numpy_name=f"u{each.numpy_name}", dlpack_code=_DLPACK_UINT)
    for each in _RED_TYPES
    if each.dlpack_code == _DLPACK_INT
]
_BY_NAME = {each.numpy_name: each for each in _RED_TYPES + _UNSIGNED_TYPES}

# The answers of `to_supported` so far. Getting the name of a dtype is slow.
_supported: dict[Any, DType] = {}


def from_name(name: str) -> DType:
    if name not in np.sctypeDict:
        # Importing ml_dtypes teaches NumPy names such as bfloat16. It can take a second, so it
        # waits until such a name is needed.
        importlib.import_module("ml_dtypes")
    dtype: DType = np.dtype(name)
    return dtype


def from_red_type(number: int) -> DType:
    return from_name(_RED_TYPES[number - 1].numpy_name)


def from_dlpack_type(kind: tuple[int, int, int]) -> DType:
    for name, each in _BY_NAME.items():
        if each.dlpack_type == kind:
            return from_name(name)
    raise refuse(f"complex{kind[1]}" if kind[0] == _DLPACK_COMPLEX else f"DLPack's type {kind}")


def to_dlpack_type(dtype: DType) -> tuple[int, int, int]:
    return _BY_NAME[dtype.name].dlpack_type


def to_mlir_type(dtype: DType) -> str:
    return _BY_NAME[dtype.name].mlir_name


def is_from_ml_dtypes(dtype: DType) -> bool:
    """Whether `dtype` is `bfloat16` or an 8-bit float, which NumPy cannot export."""
    return dtype.isbuiltin == 2


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or is_from_ml_dtypes(dtype)


def widen_float8(dtype: DType) -> DType:
    """Sums would soon leave the range of an 8-bit float, so it is read as `float32`."""
    return FLOAT32 if is_float(dtype) and dtype.itemsize == 1 else dtype


def refuse(found: object) -> TypeError:
    *floats, last = (name for name in _BY_NAME if "float" in name)
    return TypeError(
        f"expected bool, integers, {', '.join(floats)} or {last} as the element type, found {found}"
    )


def to_supported(dtype: Any) -> DType:
    """NumPy's dtype for one of NumPy or PyTorch, in native byte order. Raises if `red` lacks it."""
    try:
        return _supported[dtype]
    except (KeyError, TypeError):
        pass
    is_torch = type(dtype).__module__ == "torch"
    name = str(dtype).removeprefix("torch.") if is_torch else np.dtype(dtype).name
    if name not in _BY_NAME:
        raise refuse(dtype if is_torch else np.dtype(dtype))
    _supported[dtype] = from_name(name)
    return _supported[dtype]
