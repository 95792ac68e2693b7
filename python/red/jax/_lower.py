"""Turns a function of JAX into text that `red` compiles."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from jaxlib.mlir.passmanager import PassManager

from red.jax._primitive import FFI_TARGET

# jaxlib has no lowering to linalg for these. The pass `red-import` has.
_IMPORTED = {"case", "if", "optimization_barrier", "return", "scatter", "sort", "while"}

stablehlo.register_stablehlo_passes()


def _walk(parent: Any) -> Iterator[Any]:
    """The ops inside `parent`. The caller may erase the one that it has just got."""
    for region in parent.regions:
        for block in region.blocks:
            for op in list(block.operations):
                yield from _walk(op.operation)
                yield op.operation


def _run(passes: str, module: Any) -> None:
    PassManager.parse(f"builtin.module({passes})").run(module)


def _replace(op: Any, values: Any) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def _inline_calls(function: Any, symbols: Any) -> None:
    """jaxlib's own inliner leaves each `func.call`, and nothing would fuse across those."""
    for call in _walk(function):
        if call.name != "func.call":
            continue
        callee = symbols[call.attributes["callee"].value].operation
        _inline_calls(callee, symbols)
        copy = callee.clone(ir.InsertionPoint(call)).operation
        body = copy.regions[0].blocks[0]
        for argument, operand in zip(body.arguments, call.operands, strict=True):
            argument.replace_all_uses_with(operand)
        *steps, end = body.operations
        for step in steps:
            step.move_before(call)
        _replace(call, list(end.operands))
        copy.erase()


def _replace_by_op(op: Any, name: str, operands: Any = (), **attributes: Any) -> None:
    types, before = [op.result.type], ir.InsertionPoint(op)
    new = ir.Operation.create(name, types, list(operands), attributes, loc=op.location, ip=before)
    _replace(op, new.results)


def _prepare(op: Any) -> None:
    """Rewrites what jaxlib lowers badly or not at all."""
    if op.name == "stablehlo.slice" and 0 in op.result.type.shape:
        _replace_by_op(op, "tensor.empty")
    elif op.name == "stablehlo.concatenate":
        # jaxlib's loop would have a branch for each element.
        _replace_by_op(op, "tensor.concat", op.operands, dim=op.attributes["dimension"])
    elif op.name == "stablehlo.reduce" and not len(op.attributes["dimensions"]):
        # JAX demands the identity as the start value, so this changes no element.
        _replace(op, list(op.operands)[: len(op.results)])
    elif op.name in ("stablehlo.reduce", "stablehlo.reduce_window"):
        # JAX also demands an associative merge. The linalg op keeps this promise.
        op.attributes["red.associative"] = ir.UnitAttr.get()


def _refuse(op: Any) -> None:
    name = op.name
    if name == "stablehlo.custom_call":
        name = op.attributes["call_target_name"].value
    if name == FFI_TARGET:
        raise NotImplementedError(
            "expected JAX's own functions, found one of red.jax, which only XLA can call; "
            "write jax.numpy or jax.nn, and red.compile makes the same kernels"
        )
    raise NotImplementedError(
        f"expected ops that red can compile, found {name}; "
        "compute that with JAX, and pass its result as an argument"
    )


def _lower_module(module: Any) -> str:
    _run("func.func(stablehlo-legalize-composite-to-call)", module)
    symbols = ir.SymbolTable(module)
    _inline_calls(symbols["main"].operation, symbols)
    _run("symbol-dce,func.func(chlo-legalize-to-stablehlo)", module)
    for op in _walk(module):
        _prepare(op)
    _run("stablehlo-legalize-to-linalg,canonicalize", module)
    for op in _walk(module):
        dialect, _, name = op.name.partition(".")
        if dialect in ("chlo", "mhlo", "sdy", "stablehlo") and name not in _IMPORTED:
            _refuse(op)
    return str(module)


def lower(function: Callable[..., Any], *examples: Any) -> str:
    """The text of `function`, for `red.compile`, `red-opt` or the C API.

    Its function `main` takes the leaves of the arguments, in the order of `jax.tree.leaves`, and
    returns those of the result. An op that `red` lacks, such as an FFT, is a `NotImplementedError`.

    Args:
        function: Anything that `jax.jit` takes. Arrays that it closes over are written into the
            text, so pass large ones as arguments.
        examples: Its arguments, or a `jax.ShapeDtypeStruct` in place of each array.

    Example:
        >>> import jax.numpy as jnp
        >>> x = np.float32([3, 1, 2])
        >>> red.compile(red.jax.lower(lambda x: jnp.cumsum(jnp.sort(x)), x)).main(x)
        array([1., 3., 6.], dtype=float32)
    """
    traced = jax.jit(function, keep_unused=True).trace(*examples)
    original = traced.lower(lowering_platforms=("cpu",)).compiler_ir("stablehlo")
    with original.context:
        # JAX caches the original, and may still compile it.
        return _lower_module(original.operation.clone(ip=False).operation)
