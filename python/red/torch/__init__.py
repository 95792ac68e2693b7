"""The functions of `torch` and `torch.nn.functional` that reduce, with `red`'s kernels.

They have PyTorch's names, arguments, result types and exceptions, and are registered ops: they
work under autograd, `torch.func`, `torch.compile` and `torch.export`. Where `red` has no kernel,
PyTorch's own function runs.
"""

import torch

from red.torch import _layers, _reductions
from red.torch._groups import grouped, segmented
from red.torch._layers import *  # noqa: F403
from red.torch._losses import cross_entropy
from red.torch._modules import GroupNorm, LayerNorm, RMSNorm, swap_norms
from red.torch._reductions import *  # noqa: F403
from red.torch._scans import cumprod, cumsum, linear_recurrence, logcumsumexp
from red.torch._sorting import argsort, topk

__all__ = ["GroupNorm", "LayerNorm", "RMSNorm", "argsort", "cross_entropy", "swap_norms", "topk"]
__all__ += ["cumprod", "cumsum", "grouped", "linear_recurrence", "logcumsumexp", "segmented"]
__all__ += _reductions.__all__
__all__ += _layers.__all__

# TorchScript runs without Python, so it compiles a call of one of ours as one of PyTorch's own.
# It is deprecated, so a later PyTorch may lack it.
if hasattr(torch.jit, "_builtins"):
    _others = "argsort", "topk", "cumprod", "cumsum", "logcumsumexp"
    for _name in (*_others, *_reductions.__all__, *_layers.__all__):
        torch.jit._builtins._register_builtin(globals()[_name], f"aten::{_name}")
    vars(cross_entropy)["__prepare_scriptable__"] = lambda: torch.nn.functional.cross_entropy
