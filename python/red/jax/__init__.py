"""The functions of `jax.numpy` and `jax.nn` that reduce, with `red`'s kernels, on the CPU.

They have JAX's names, arguments and result types. XLA calls the kernels itself, so they work
under `jit`, `grad`, `jvp` and `vmap`.
"""

from red.jax import _layers, _reductions
from red.jax._layers import *  # noqa: F403
from red.jax._lower import lower
from red.jax._reductions import *  # noqa: F403
from red.jax._sorting import argsort, top_k

__all__ = ["argsort", "lower", "top_k"]
__all__ += _reductions.__all__
__all__ += _layers.__all__
