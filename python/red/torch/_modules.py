"""The norms of `torch.nn`, and a way to put them into a model."""

from typing import Any, TypeVar

import torch

from red.torch._layers import group_norm, layer_norm, rms_norm

_Model = TypeVar("_Model", bound=torch.nn.Module)


class LayerNorm(torch.nn.LayerNorm):
    def forward(self, input: Any) -> Any:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(torch.nn.RMSNorm):
    def forward(self, x: Any) -> Any:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(torch.nn.GroupNorm):
    def forward(self, input: Any) -> Any:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


_OURS = {each.__base__: each for each in (LayerNorm, RMSNorm, GroupNorm)}


def swap_norms(model: _Model) -> _Model:
    """Makes each `LayerNorm`, `RMSNorm` and `GroupNorm` of `torch.nn` in `model` one of ours.

    Only their class changes, so parameters, hooks, optimizers and checkpoints stay valid. A
    subclass may compute something else, and is left alone.
    """
    for module in model.modules():
        if type(module) in _OURS:
            module.__class__ = _OURS[type(module)]
    return model
