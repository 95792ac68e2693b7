"""PyTorch's rules for dimensions, types and `out`, with its kinds of exception."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

Dim = int | Sequence[int] | None

_MOST_DIMS = 64


def check_tensor(x: Any) -> None:
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"expected a tensor, found {type(x).__name__}")
    if x.ndim > _MOST_DIMS:
        raise RuntimeError(f"expected at most {_MOST_DIMS} dimensions, found {x.ndim}")


def is_surely(condition: Any) -> bool:
    """Whether `condition` is known to hold. One on extents that a trace does not know is not.

    Branching on such a condition would tie the trace to the present extents, or fail if they depend
    on data.
    """
    if not is_dynamo_compiling() and isinstance(condition, bool):
        return condition
    return bool(torch.fx.experimental.symbolic_shapes.statically_known_true(condition))


def has_shape(found: Sequence[int], wanted: Sequence[int]) -> bool:
    """Extents that a trace does not know are taken to agree. It checks that when it runs."""
    if len(found) != len(wanted):
        return False
    for own, other in zip(found, wanted, strict=True):
        if is_surely(own != other):
            return False
        if not is_surely(own == other):
            torch._check(own == other)
    return True


def require_elements(x: Any, kind: str, axes: Sequence[int], error: type[Exception]) -> None:
    for axis in axes:
        if is_surely(x.shape[axis] == 0):
            raise error(f"expected elements for {kind}, found none along {x.ndim + axis}")


def check_k(x: Any, k: int, axis: int) -> None:
    if is_surely(k < 0) or is_surely(k > x.shape[axis]):
        raise RuntimeError(f"expected k from 0 to {x.shape[axis]}, found {k}")


def name_pair(names: Any, found: Any) -> Any:
    """The pair of tensors `found` as one of `torch.return_types`, unless PyTorch has made it."""
    return names(found) if type(found) is tuple else found


def drop_none(**options: Any) -> dict[str, Any]:
    """Not every overload of a function of PyTorch takes each option, even as None."""
    return {name: each for name, each in options.items() if each is not None}


def require_floats(name: str, dtype: Any, error: type[Exception] = RuntimeError) -> None:
    if not dtype.is_floating_point:
        raise error(f"expected floats for {name}, found {dtype}")


def resolve_dim(x: Any, dim: Any) -> int:
    """`dim` as a negative number, counted from the end. A scalar is taken to have one dimension."""
    if isinstance(dim, bool):
        raise TypeError("expected an integer for a dimension, found a bool")
    rank, number = max(x.ndim, 1), operator.index(dim)
    if not -rank <= number < rank:
        raise IndexError(f"expected a dimension from {-rank} to {rank - 1}, found {number}")
    return number - rank if number >= 0 else number


def resolve_dims(x: Any, dim: Dim, none_means_all: bool = True) -> list[int]:
    """The dimensions, counted from the end. Most functions take an empty sequence for all."""
    listed = dim if isinstance(dim, Sequence) else [dim]
    if dim is None or (not listed and none_means_all):
        return list(range(-x.ndim, 0))
    axes = [resolve_dim(x, each) for each in listed]
    if len(set(axes)) < len(axes):
        raise RuntimeError(f"expected each dimension once, found {list(listed)}")
    return sorted(axes) if x.ndim else []


def convert(x: Any, dtype: Any) -> Any:
    """PyTorch casts the input to `dtype` first. Only a cast that loses something is made."""
    return x if torch.promote_types(x.dtype, dtype) == dtype else x.to(dtype)


def fill(out: Any, result: Any) -> Any:
    """`out` is None, a tensor, or a tuple for a pair of results."""
    if out is None:
        return result
    if isinstance(result, tuple):
        return tuple(fill(*pair) for pair in zip(out, result, strict=True))
    if result.requires_grad:
        raise RuntimeError("expected no `out` for a result that requires a gradient")
    if (out.dtype, out.device) != (result.dtype, result.device):
        raise RuntimeError(
            f"expected {result.dtype} on {result.device} for `out`, "
            f"found {out.dtype} on {out.device}"
        )
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
