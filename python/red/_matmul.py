"""`matmul`."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from red import _op_writers
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import DType, to_supported
from red._flow import matmul_flows
from red._op import Op, read_numbers
from red._typing import Target, gives_product


def _read(dtype: DType, b: Any) -> Any:
    """The dispatcher would take None or True for an operand that was left out."""
    if b is None:
        raise TypeError("expected an array for b, found None")
    return read_numbers(dtype, np.True_ if b is True else b)


_MATMUL = Op("matmul", _op_writers.matmul, read=_read, flows=matmul_flows)


@gives_product
@describe_parameters(
    PARAMETERS
    | {
        "a": "An array of any library, or a list. The result is in the same library.",
        "b": "Another. Its last axis but one is summed against the last axis of a.",
        "dtype": "The element type of the result. Integers are multiplied and added in it, so "
        "pass `np.int32` for bytes.",
    }
)
def matmul(
    a: Any, b: Any, *, dtype: DTypeLike | None = None, out: Any = None, target: Target = None
) -> Any:
    """The matrix product, with NumPy's rules for shapes and types.

    An operand with one axis is a single row on the left, or a single column on the right. The axes
    before the last two are a batch, and broadcast. Floats of under 32 bits add in `float32`. A row
    of the result has the same bits alone or in any batch, however the operands lie in memory.

    Example:
        >>> red.matmul([[1, 2], [3, 4]], [10, 1])
        array([12, 34])
        >>> red.matmul(np.int8([100, 100]), np.int8([100, 100]), dtype=np.int32)
        np.int32(20000)
    """
    return dispatch(_MATMUL, (a, b), (None if dtype is None else to_supported(dtype),), out, target)
