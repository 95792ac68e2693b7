"""`grouped` and `segmented`, and their op in `torch.ops.red`."""

from typing import Any

import torch

from red._group_writers import MOST_GROUPS, reduce_groups
from red._kinds import find_kind
from red._named_kinds import find_name, list_names, read_integer
from red.torch import _group_formulas
from red.torch._calls import call
from red.torch._documentation import described
from red.torch._formulas import get_reduced_shape
from red.torch._group_formulas import Groups
from red.torch._ops import add_derivatives, define
from red.torch._rules import check_tensor, resolve_dim
from red.torch._support import needs_pytorch


def _program(
    x: Any, keys: Any, size: int | None, kind: str, axis: int, dtype: str, ddof: float
) -> Any:
    info = find_kind(kind)
    variant: Any = (
        "first" if info.finds_position else (dtype, ddof) if info.takes_correction else dtype
    )
    return reduce_groups(x, keys, size, None, kind, variant, axis)


def _infer(
    x: Any, keys: Any, size: int | None, _kind: str, axis: int, dtype: Any, _ddof: float
) -> Any:
    groups = keys.shape[0] - 1 if size is None else size
    return x.new_empty(get_reduced_shape(x.shape, [axis], True, groups), dtype=dtype)


def _run_batched(
    op: Any, _weights: Any, info: Any, axes: Any, x: Any, keys: Any, *options: Any
) -> Any:
    """A call has one set of keys, so a batch of them takes a call for each."""
    x = x.expand(info.batch_size, *x.shape) if axes[0] is None else x.movedim(axes[0], 0)
    if axes[1] is None:
        return op(x, keys, *options), 0
    pairs = zip(x.unbind(), keys.unbind(axes[1]), strict=True)
    return torch.stack([op(*pair, *options) for pair in pairs]), 0


# Without a size, the keys are offsets.
_op = define(
    "grouped(Tensor x, Tensor keys, SymInt? size, str kind, int axis, ScalarType dtype, float ddof)"
    " -> Tensor",
    _infer,
    _program,
    run_batched=_run_batched,
)


def _choose_type(kind: str, dtype: Any) -> Any:
    """PyTorch's rule: integers have totals of `int64`, and other results of the default float."""
    info = find_kind(kind)
    if info.finds_position or kind == "count_nonzero":
        return torch.int64
    if info.result == "boolean":
        return torch.bool
    if dtype.is_floating_point or info.is_extreme:
        return dtype
    return torch.int64 if info.is_total else torch.get_default_dtype()


def _backward(
    ctx: Any,
    dys: Any,
    x: Any,
    keys: Any,
    size: int | None,
    kind: str,
    axis: int,
    _: Any,
    ddof: float,
) -> list[Any]:
    def run(name: str, terms: Any, own_ddof: float = 0) -> Any:
        return _op(terms, keys, size, name, axis, _choose_type(name, terms.dtype), own_ddof)

    (dy,) = dys
    if x is None:
        # These two need only the shape of x, and its labels.
        x = dy.new_zeros(()).expand(ctx.input_shape)
    groups = Groups(x, keys, size, axis)
    if kind == "mean":
        ones = keys.new_ones((), dtype=torch.bool).expand(x.shape[axis], *[1] * (-1 - axis))
        dy = (
            dy.to(torch.promote_types(dy.dtype, torch.float32))
            / run("count_nonzero", ones).clamp(min=1)
        ).to(dy.dtype)
    if kind in ("sum", "mean"):
        return [groups.spread(dy)]
    return [_group_formulas.find_gradient(groups, run, x, dy, kind, ddof).to(ctx.input_type)]


add_derivatives(
    _op,
    _backward,
    lambda given, _, __, kind, *___: [None, given[1]] if kind in ("sum", "mean") else given,
    formula=_group_formulas.reduce,
)


def _reduce(x: Any, keys: Any, kind: str, size: int | None, dim: int, ddof: float) -> Any:
    check_tensor(x)
    check_tensor(keys)
    name = find_name(kind)
    if name is None:
        raise ValueError(f"expected one of the names {list_names()} for kind, found {kind!r}")
    if ddof and not find_kind(name).takes_correction:
        raise TypeError(f"expected `ddof` only for a variance or a deviation, found it for {name}")
    if not x.ndim:
        raise IndexError("expected a dimension to group, found a scalar")
    run = _group_formulas.reduce if needs_pytorch(x, keys) else _op
    return run(x, keys, size, name, resolve_dim(x, dim), _choose_type(name, x.dtype), float(ddof))


@described
def grouped(
    kind: str,
    input: torch.Tensor,
    labels: torch.Tensor,
    dim: int = 0,
    *,
    size: int | None = None,
    ddof: float = 0,
) -> torch.Tensor:
    """`red.grouped`, with gradients. Elements that tie for a minimum or maximum share its gradient.

    Example:
        >>> red.torch.grouped("sum", torch.tensor([1.0, 10.0, 3.0]), torch.tensor([0, 2, 0]))
        tensor([ 4.,  0., 10.])
    """
    if size is None:
        check_tensor(labels)
        size = max(int(labels.max()) + 1, 0) if labels.numel() else 0
    elif not isinstance(size, torch.SymInt):
        size = read_integer("size", size, 0, MOST_GROUPS)
    return call(_reduce, ("grouped", kind, size, dim, ddof), input, labels)


@described
def segmented(
    kind: str, input: torch.Tensor, offsets: torch.Tensor, dim: int = 0, *, ddof: float = 0
) -> torch.Tensor:
    """`red.segmented`, with gradients.

    Example:
        >>> red.torch.segmented("max", torch.tensor([1.0, 10.0, 3.0]), torch.tensor([0, 1, 3]))
        tensor([ 1., 10.])
    """
    return call(_reduce, ("segmented", kind, None, dim, ddof), input, offsets)
