"""The types of a fused function's values.

No rule of promotion is restated here. An operation is tried out on arrays of one element, so the
user's own library says what it gives, or raises what it would raise unfused.
"""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from red._arrays import Library, find_library, is_instance
from red._dask import has_dask_array
from red._dtypes import DType, to_supported
from red._jit import MOST_CACHED, Call
from red._native import view_memory
from red._traced import refuse
from red._tracing import is_plain_tensor, may_be_recording

NUMBER_TYPES = frozenset({bool, int, float})
Number = bool | int | float


class Form(NamedTuple):
    """All that a function can learn of an array without reading it."""

    # Dask and any "other" library, such as PyOpenCL, are taken to promote as NumPy does.
    library: Literal["numpy", "torch", "jax", "dask", "other"]
    dtype: DType
    ndim: int
    # Whether it is one of NumPy's scalars, which cannot be updated in place.
    is_scalar: bool = False
    # Whether it is a JAX array that promotes as a Python number does.
    is_weak: bool = False
    is_on_device: bool = False
    # The library's global settings that bear on promotion.
    settings: object = None

    @property
    def follows_numpy(self) -> bool:
        """PyTorch and JAX have their own operators and methods, with other defaults and types."""
        return self.library not in ("torch", "jax")


def is_array(x: object) -> bool:
    """Whether `x` gets a stand-in as an argument. Scalars and lists do not."""
    kind = type(x)
    return not isinstance(x, (np.generic, type)) and (
        hasattr(kind, "__array__")
        or hasattr(kind, "__dlpack__")
        or has_dask_array([x])
        or is_instance(x, "pyopencl.array", "Array")
        or hasattr(x, "__cuda_array_interface__")
    )


@functools.lru_cache(MOST_CACHED)
def has_own_arithmetic(kind: type) -> bool:
    """Whether operators do more than work on the elements, as for `np.matrix` or pandas."""
    if issubclass(kind, np.ndarray):
        return kind not in (np.ndarray, np.memmap)
    torch: Any = sys.modules.get("torch")
    if issubclass(kind, getattr(torch, "Tensor", ())):
        return kind not in (torch.Tensor, torch.nn.Parameter)
    is_plain = hasattr(kind, "__dlpack__") or kind.__module__.startswith("dask.array.")
    return hasattr(kind, "__array_ufunc__") and not is_plain


@functools.cache
def _describe_tensor(dtype: DType, ndim: int, is_on_device: bool, default_dtype: object) -> Form:
    return Form("torch", dtype, ndim, is_on_device=is_on_device, settings=default_dtype)


def _describe(x: Any, dtype: DType, ndim: int, is_on_device: bool) -> Form:
    if is_instance(x, "torch", "Tensor"):
        return _describe_tensor(dtype, ndim, is_on_device, sys.modules["torch"].get_default_dtype())
    if is_instance(x, "jax", "Array"):
        config = sys.modules["jax"].config
        settings = config.jax_enable_x64, config.jax_numpy_dtype_promotion
        return Form("jax", dtype, ndim, False, x.weak_type, is_on_device, settings)
    if is_on_device or (hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray)):
        return Form("other", dtype, ndim, is_on_device=is_on_device)
    return Form("numpy", dtype, ndim, isinstance(x, np.generic))


@functools.cache
def _get_torch_library() -> Library:
    return find_library(sys.modules["torch"].empty(0, device="cpu"))


def read(x: Any, target: str | None) -> tuple[Form, Any, Library | None]:
    """The form of `x`, a NumPy array on its memory, and its library.

    An array on a GPU, or one of Dask, is given as it is, and with no library.
    """
    if is_instance(x, "torch", "Tensor"):
        torch = sys.modules["torch"]
        if x.is_cuda:
            return _describe(x, to_supported(x.dtype), x.ndim, True), x, None
        # `find_library` would take several times as long as a small kernel, so a plain tensor skips
        # it.
        if x.is_cpu and is_plain_tensor(torch, x) and not may_be_recording(torch):
            dtype, address = to_supported(x.dtype), x.data_ptr()
            if address % dtype.itemsize == 0:
                array = view_memory(x, address, dtype, x.shape, x.stride())
                form = _describe_tensor(dtype, array.ndim, False, torch.get_default_dtype())
                return form, array, _get_torch_library()
    if has_dask_array([x]):
        if math.isnan(x.size):
            refuse("a Dask array with chunks of unknown extents", "call its `compute_chunk_sizes`")
        return Form("dask", to_supported(x.dtype), x.ndim), x, None
    library = find_library(x)
    if library.get_queue(target or "cuda"):
        view = Call(x, target).x
        return _describe(x, view.dtype, len(view.shape), True), x, None
    view = library.view(None)
    return _describe(x, view.dtype, len(view.shape), False), view, library


def _make_example(operand: Form | Number, in_numpy: bool) -> Any:
    if not isinstance(operand, Form):
        return operand
    ones = np.ones((1,) * operand.ndim, operand.dtype)
    if in_numpy or operand.library == "numpy":
        return ones[()] if operand.is_scalar else ones
    if operand.library == "torch":
        torch = sys.modules["torch"]
        return torch.ones(ones.shape, dtype=getattr(torch, operand.dtype.name), device="cpu")
    numpy = sys.modules["jax"].numpy
    return numpy.full(ones.shape, ones.item()) if operand.is_weak else numpy.asarray(ones)


class Trial(NamedTuple):
    form: Form
    # Whether the result is the first operand itself, as after an update in place.
    is_first: bool


def try_out(
    function: Callable[..., Any], operands: Sequence[Form | Number], is_numpys: bool
) -> Trial:
    """Finds the form of an operation's result, by calling `function` on arrays of one element.

    `is_numpys` says that `function` is NumPy's, and not an operator or a tensor's own. NumPy cannot
    read every tensor, such as one on a GPU or of `bfloat16`. A fused function can, and then follows
    NumPy's rules and stays in the tensor's library.
    """
    forms = [each for each in operands if isinstance(each, Form)]
    tensor = next((each for each in forms if each.library != "numpy"), None)
    is_on_device = any(each.is_on_device for each in forms)

    def run(in_numpy: bool) -> Trial:
        examples = [_make_example(each, in_numpy) for each in operands]
        with np.errstate(all="ignore"):
            result = function(*examples)
        form = _describe(result, to_supported(result.dtype), result.ndim, is_on_device)
        if in_numpy and tensor:
            form = tensor._replace(dtype=form.dtype, ndim=form.ndim, is_weak=False)
        # NumPy has only one `True_`, so for a scalar being the same object means nothing.
        return Trial(form, result is examples[0] and not isinstance(result, np.generic))

    has_no_examples = any(each.library in ("dask", "other") for each in forms)
    if not tensor or has_no_examples or (is_numpys and is_on_device):
        return run(in_numpy=True)
    try:
        return run(in_numpy=False)
    except TypeError:
        if not is_numpys and all(each.library != "numpy" for each in forms):
            raise
    return run(in_numpy=True)
