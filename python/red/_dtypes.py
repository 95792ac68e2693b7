"""The element types, as NumPy, MLIR and DLPack name them."""

import importlib
from typing import Any

import numpy as np

DType = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT64: DType = np.dtype(np.int64)
UINT64: DType = np.dtype(np.uint64)

_WIDTHS = (8, 16, 32, 64)
# In the order of RedType, which starts at 1.
_RED_TYPES = ("float16", "bfloat16", "float32", "float64", "bool", *(f"int{n}" for n in _WIDTHS))
# DLPack's code, bits and lanes.
_DLPACK_TYPES = {
    **{f"int{bits}": (0, bits, 1) for bits in _WIDTHS},
    **{f"uint{bits}": (1, bits, 1) for bits in _WIDTHS},
    **{f"float{bits}": (2, bits, 1) for bits in _WIDTHS[1:]},
    "bfloat16": (4, 16, 1),
    "bool": (6, 8, 1),
}
_DLPACK_COMPLEX = 5

# What `to_supported` has answered: a name is slow to get.
_supported: dict[Any, DType] = {}


def from_name(name: str) -> DType:
    if name == "bfloat16":
        # This makes the name known to NumPy. Only now, since it can take a second.
        importlib.import_module("ml_dtypes")
    dtype: DType = np.dtype(name)
    return dtype


def from_red_type(number: int) -> DType:
    return from_name(_RED_TYPES[number - 1])


def from_dlpack_type(kind: tuple[int, int, int]) -> DType:
    for name, each in _DLPACK_TYPES.items():
        if each == kind:
            return from_name(name)
    raise refuse(f"complex{kind[1]}" if kind[0] == _DLPACK_COMPLEX else f"DLPack's type {kind}")


def to_dlpack_type(dtype: DType) -> tuple[int, int, int]:
    return _DLPACK_TYPES[dtype.name]


def to_mlir_type(dtype: DType) -> str:
    if dtype == BOOL:
        return "i1"
    return (
        "bf16" if is_bfloat16(dtype) else f"{'f' if is_float(dtype) else 'i'}{8 * dtype.itemsize}"
    )


def is_bfloat16(dtype: DType) -> bool:
    return bool(dtype.type.__name__ == "bfloat16")


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or is_bfloat16(dtype)


def refuse(found: object) -> TypeError:
    return TypeError(
        "expected bool, integers, float16, bfloat16, float32 or float64 as the element type, "
        f"found {found}"
    )


def to_supported(dtype: Any) -> DType:
    """In this machine's byte order. Also takes PyTorch's dtypes."""
    try:
        return _supported[dtype]
    except (KeyError, TypeError):
        pass
    is_torch = type(dtype).__module__ == "torch"
    name = str(dtype).removeprefix("torch.") if is_torch else np.dtype(dtype).name
    if name not in _DLPACK_TYPES:
        raise refuse(dtype if is_torch else np.dtype(dtype))
    _supported[dtype] = from_name(name)
    return _supported[dtype]
