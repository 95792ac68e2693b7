"""Stored integers that stand for `(stored - zero_point) * scale`."""

import operator
from typing import Any, NamedTuple

import numpy as np

from red import _native
from red._arrays import read_number
from red._dtypes import DType, is_float, to_mlir_type, to_supported

# MLIR's quantized types are expressed in `float32`, so a scale must be in its range.
_SMALLEST_SCALE = 2.0**-149
_LARGEST_SCALE = float(np.finfo(np.float32).max)


def _check_scale(scale: Any, name: str) -> float:
    scale = read_number(scale)
    if np.size(scale) != 1:
        raise ValueError(
            f"expected one number for `{name}`; per-axis quantization is not supported"
        )
    number = float(np.asarray(scale).item())
    if not _SMALLEST_SCALE <= number <= _LARGEST_SCALE:
        raise ValueError(f"expected a positive, finite float32 for `{name}`, found {scale}")
    return number


def _check_zero_point(zero_point: Any, name: str) -> int:
    zero_point = read_number(zero_point)
    if np.size(zero_point) != 1:
        raise ValueError(
            f"expected one number for `{name}`; per-axis quantization is not supported"
        )
    return operator.index(np.asarray(zero_point).item())


def _spell(dtype: DType, scale: float, zero_point: int) -> str:
    limits = np.iinfo(dtype)
    if not limits.min <= zero_point <= limits.max:
        raise ValueError(f"expected a zero point that {dtype} holds, found {zero_point}")
    return f"!quant.uniform<{dtype.kind}{8 * dtype.itemsize}:f32, {scale:.17e}:{zero_point}>"


class Quantization(NamedTuple):
    """The quantization of a call's input and result. None means as for the input."""

    dtype: DType | None
    scale: float
    zero_point: int
    out_scale: float | None
    out_zero_point: int | None

    def choose_result_type(self, source: DType) -> DType:
        if source.kind not in "iu" or source.itemsize > 2:
            raise TypeError(f"expected integers of 8 or 16 bits with `scale`, found {source}")
        result = source if self.dtype is None else self.dtype
        if is_float(result) and (self.out_scale, self.out_zero_point) != (None, None):
            raise ValueError(f"expected no `out_scale` or `out_zero_point` for a {result} result")
        if not is_float(result) and (result.kind not in "iu" or result.itemsize > 4):
            raise TypeError(f"expected a float dtype or integers of up to 32 bits, found {result}")
        return result

    def spell_types(self, source: DType, result: DType) -> tuple[str, str]:
        """The element types of the input and of the result."""
        element = to_mlir_type(result)
        if not is_float(result):
            zero_point = self.zero_point if self.out_zero_point is None else self.out_zero_point
            element = _spell(result, self.out_scale or self.scale, zero_point)
        return _spell(source, self.scale, self.zero_point), element

    def write(self, kind: str, source: DType, result: DType) -> str:
        """The function that reduces one slice."""
        taken, given = self.spell_types(source, result)
        x, y = f"tensor<?x{taken}>", f"tensor<{given}>"
        return (
            f"func.func @slice(%x: {x}) -> {y} {{\n"
            f"  %y = red.reduce {kind} %x : {x} -> {y}\n"
            f"  return %y : {y}\n}}"
        )


def quantize(
    dtype: Any, scale: Any, zero_point: Any, out_scale: Any, out_zero_point: Any
) -> Quantization:
    if scale is None:
        raise TypeError("expected `scale` with the options of quantized input")
    # A subnormal scale must not be read as 0.
    with _native.DefaultFloatMode():
        return Quantization(
            None if dtype is None else to_supported(dtype),
            _check_scale(scale, "scale"),
            0 if zero_point is None else _check_zero_point(zero_point, "zero_point"),
            None if out_scale is None else _check_scale(out_scale, "out_scale"),
            None if out_zero_point is None else _check_zero_point(out_zero_point, "out_zero_point"),
        )
