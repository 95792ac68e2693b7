"""`reduce_grad`."""

from typing import Any

import numpy as np

from red import _native, _op_writers
from red._dispatch import dispatch
from red._documentation import PARAMETERS, describe_parameters
from red._dtypes import DType, is_float
from red._flow import Lies, along
from red._functions import choose_correction
from red._lazy import refuse_lazy
from red._op import Op
from red._tracing import refuse_traced
from red._typing import Axis, Target, gives_array_after_kind


def _read_gradient(dtype: DType, dy: Any) -> list[Any]:
    """Python's numbers and lists take the type of x."""
    if dy is None or type(dy) is bool:
        raise TypeError(f"expected floats for dy, found {dy}")
    if type(dy) in (list, tuple, int, float) and is_float(dtype):
        refuse_traced(dy)
        refuse_lazy("dy", dy)
        with _native.DefaultFloatMode():
            return [np.array(dy, dtype)[()]]
    return [np.asarray(dy) if type(dy) in (int, float) else dy]


_REDUCE_GRAD = Op(
    "reduce_grad", _op_writers.reduce_grad, read=_read_gradient, flows=along(1, Lies.ACROSS_SLICES)
)
_PARAMETERS = PARAMETERS | {
    "kind": 'The name of the reduction, such as "var" or "nanmax".',
    "x": "The floats that were reduced. The result has their shape, type and library.",
    "dy": "The gradient of the reduction's result, in the shape of that result.",
    "axis": "The axes that were reduced.",
    "keepdims": "Whether dy has each reduced axis, with an extent of 1.",
}


@gives_array_after_kind
@describe_parameters(_PARAMETERS)
def reduce_grad(
    kind: str,
    x: Any,
    dy: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    ddof: float = 0,
    correction: float | None = None,
    out: Any = None,
    target: Target = None,
) -> Any:
    """The gradient of a reduction with respect to its input.

    Example:
        >>> red.reduce_grad("max", [2.0, 5.0, 5.0], 1.0)
        array([0. , 0.5, 0.5])
    """
    if correction is not None or type(ddof) is not int:
        ddof = choose_correction(ddof, correction)
    return dispatch(_REDUCE_GRAD, (x, dy), (kind, axis, keepdims, ddof), out, target)
