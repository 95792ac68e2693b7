"""The norms of `torch.nn`, and a way to put them into a model."""

import functools
import inspect
import sys
import types
import warnings
from typing import Any, TypeVar

import torch

from red.torch._layers import group_norm, layer_norm, rms_norm
from red.torch._layout import order_axes, undo_order
from red.torch._recognize import Candidate, Plan, describe, recognize
from red.torch._rules import is_surely
from red.torch._support import needs_pytorch

_Model = TypeVar("_Model", bound=torch.nn.Module)


# TorchScript compiles these three, and needs their annotations.
class LayerNorm(torch.nn.LayerNorm):
    """`torch.nn.LayerNorm`, with the same arguments and `red`'s kernels.

    Example:
        >>> red.torch.LayerNorm(2, eps=0.0)(torch.tensor([1.0, 3.0])).tolist()
        [-1.0, 1.0]
    """

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(torch.nn.RMSNorm):
    """`torch.nn.RMSNorm`, with the same arguments and `red`'s kernels.

    Example:
        >>> red.torch.RMSNorm(2)(torch.tensor([1.0, 7.0])).detach()
        tensor([0.2000, 1.4000])
    """

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(torch.nn.GroupNorm):
    """`torch.nn.GroupNorm`, with the same arguments and `red`'s kernels.

    Example:
        >>> red.torch.GroupNorm(1, 2, eps=0.0)(torch.tensor([[1.0, 3.0], [4.0, 2.0]])).tolist()
        [[-1.0, 1.0], [1.0, -1.0]]
    """

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


_OURS = {each.__base__: each for each in (LayerNorm, RMSNorm, GroupNorm)}

# Static quantization finds a module's quantized twin by its exact class. It is deprecated, so a
# later PyTorch may lack it.
if _mappings := sys.modules.get("torch.ao.quantization.quantization_mappings"):
    _twins = _mappings.DEFAULT_STATIC_QUANT_MODULE_MAPPINGS
    _twins |= {ours: _twins[theirs] for theirs, ours in _OURS.items() if theirs in _twins}


def _follow_plan(module: Any, x: Any) -> Any:
    """None for a call that the plan of the module does not cover."""
    if not isinstance(x, torch.Tensor) or needs_pytorch(x) or not x.ndim:
        return None
    plan: Plan = module._red_plan
    weight, eps = getattr(module, plan.weight) if plan.weight else None, getattr(module, plan.eps)
    recipe = plan.recipes.get((x.dtype, None if weight is None else weight.dtype))
    if recipe is None or type(eps) is not float or needs_pytorch(weight):
        return None
    if weight is not None and not (
        weight.shape == (plan.width,)
        and weight.device == x.device
        and is_surely(x.shape[-1] == plan.width)
    ):
        return None
    for name, setting in plan.settings:
        if getattr(module, name) != setting:
            return None
    # CUDA's autocast widens the results of some ops. The plan was made without it.
    if x.is_cuda and x.dtype.itemsize < 4 and torch.is_autocast_enabled("cuda"):
        return None
    # The result of the module's own arithmetic would lie in memory as `x` does.
    if (order := order_axes(x)) is None:
        return recipe.apply(rms_norm, x, weight, eps)
    if order[-1] != x.ndim - 1:
        return None
    return undo_order(recipe.apply(rms_norm, x.permute(order), weight, eps), order)


def _create_empty(original: Any) -> Any:
    """A pickle names this function, since it could not find a derived class by its name."""
    return object.__new__(_derive(original))


@functools.cache
def _derive(original: Any) -> Any:
    """The subclass of a model's own norm that follows a plan."""
    follow_plan = _follow_plan

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        y = follow_plan(self, *args, *kwargs.values())
        return original.forward(self, *args, **kwargs) if y is None else y

    # TorchScript compiles the source of the wrapped function, with the globals of the wrapper.
    names = inspect.unwrap(original.forward).__globals__
    wrapper = types.FunctionType(forward.__code__, names, closure=forward.__closure__)
    members = {
        "forward": functools.wraps(original.forward)(wrapper),
        "__reduce_ex__": lambda self, _: (_create_empty, (original,), self.__getstate__()),
        "__module__": __name__,
    }
    # `transformers` goes by the name when it initializes weights, or spreads them over devices.
    return type(original)(original.__name__, (original,), members)


def swap_norms(model: _Model) -> _Model:
    """Makes the norms of `model` run `red`'s kernels, and warns if it has none that can.

    It takes each `LayerNorm`, `RMSNorm` and `GroupNorm` of `torch.nn`, but no subclass, which may
    compute something else. Of a model's own classes it takes those that prove to be RMS norms. Only
    a module's class changes, so parameters, hooks, optimizers and checkpoints stay valid.

    Args:
        model: It is changed in place, and returned.

    Example:
        >>> model = red.torch.swap_norms(torch.nn.Sequential(torch.nn.LayerNorm(4)))
        >>> isinstance(model[0], red.torch.LayerNorm)
        True
    """
    plans: dict[Candidate, Plan | None] = {}
    is_any_ours = False
    for module in model.modules():
        # Such a module would not run the `forward` of a new class.
        if "forward" in vars(module):
            continue
        if type(module) in _OURS:
            module.__class__ = _OURS[type(module)]
        elif "_red_plan" not in vars(module) and (candidate := describe(module)):
            if candidate not in plans:
                plans[candidate] = recognize(candidate)
            if plan := plans[candidate]:
                module._red_plan, module.__class__ = plan, _derive(candidate.kind)
        is_any_ours |= type(module).__module__ == __name__
    if not is_any_ours:
        warnings.warn(
            f"swap_norms swapped no norm of this {type(model).__name__}: expected a LayerNorm, "
            "RMSNorm or GroupNorm of torch.nn, or an RMS norm that red can match, found none",
            stacklevel=2,
        )
    return model
