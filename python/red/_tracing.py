"""Refuses the tensors for which PyTorch records what is computed.

PyTorch cannot see into a call of `red`, so it would take the result for a constant.
"""

import sys
from typing import Any


def _is_making_graph() -> bool:
    # `make_fx` can be running only if its module has been loaded. Importing that here would be
    # slow.
    tracer = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return tracer is not None and tracer.get_proxy_mode() is not None


def may_be_recording(torch: Any) -> bool:
    """Whether PyTorch may be tracing or transforming. If not, only autograd can be recording."""
    core = torch._C
    return bool(
        core._is_tracing()
        or core._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
        or core._len_torch_dispatch_stack()
        or (core._is_torch_function_mode_enabled() and _is_making_graph())
    )


def is_plain_tensor(torch: Any, x: Any) -> bool:
    """Whether `x` can be read as it lies in memory, unless PyTorch `may_be_recording`."""
    try:
        return (
            (type(x) is torch.Tensor or type(x) is torch.nn.Parameter)
            and not (x.requires_grad and torch.is_grad_enabled())
            and not x.is_neg()
            and not x.is_nested
            # A tensor of zeros has no address, nor has one whose storage has been freed.
            and x.untyped_storage().data_ptr() != 0
        )
    except RuntimeError:
        # A sparse or wrapped tensor has no storage.
        return False


def _find_recorder(torch: Any, x: Any) -> str | None:
    if torch.jit.is_tracing():
        return "torch.jit.trace is tracing"
    if _is_making_graph():
        return "make_fx or torch.export is tracing"
    if torch._C._functorch.is_functorch_wrapped_tensor(x) or torch._is_functional_tensor(x):
        return "a transform of torch.func, such as vmap, grad or jvp, is tracing"
    if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"is a {type(x).__name__}, as in tracing or a wrapper of other tensors"
    if x.requires_grad and torch.is_grad_enabled():
        return "requires a gradient; use red.torch, pass x.detach(), or call under torch.no_grad()"
    tangent = torch.autograd.forward_ad.unpack_dual(x).tangent
    if tangent is not None and torch._C._is_fwd_grad_enabled():
        return "has a tangent for forward-mode gradients; pass x.detach()"
    return None


def refuse_traced(x: object) -> None:
    """Raises if `x` is a tensor that PyTorch is recording, or a list that holds one."""
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "fx"):
        return
    if isinstance(x, torch.Tensor):
        if recorder := _find_recorder(torch, x):
            raise TypeError(f"expected a plain tensor, found one that {recorder}")
    elif isinstance(x, torch.fx.Proxy):
        raise TypeError("expected a plain tensor, found a proxy that torch.fx is tracing")
    elif isinstance(x, list | tuple) and not {*map(type, x)} <= {bool, int, float}:
        for item in x:
            refuse_traced(item)
