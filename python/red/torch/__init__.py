"""The functions of `torch` and `torch.nn.functional` that reduce, with `red`'s kernels.

They have PyTorch's names, arguments, result types and exceptions, and are registered ops: they
work under autograd, `torch.compile`, `torch.export` and `vmap`.
"""

from red.torch import _layers, _reductions
from red.torch._layers import *  # noqa: F403
from red.torch._modules import GroupNorm, LayerNorm, RMSNorm, swap_norms
from red.torch._reductions import *  # noqa: F403
from red.torch._sorting import argsort, topk

__all__ = ["GroupNorm", "LayerNorm", "RMSNorm", "argsort", "swap_norms", "topk"]
__all__ += _reductions.__all__
__all__ += _layers.__all__
