"""`partial`."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from red import _functions
from red._chunks import Chunk, split_shape, write_start
from red._groups import grouped
from red._jit import Call, plain_calls, remember
from red._lazy import refuse_lazy
from red._native import HostCall, describe_call
from red._reduce_with import reduce_with
from red._sorting import topk
from red._state import State

_FUNCTIONS: dict[str, Any] = {name: getattr(_functions, name) for name in _functions.__all__}
_FUNCTIONS["topk"] = topk


def partial(
    kind: str | Callable[[Any, Any], Any], x: Any, /, *arguments: Any, **options: Any
) -> State:
    """Reduces one chunk of an array to a `State`, which can merge with those of other chunks.

    Args:
        kind: The name of a reduction, such as "var", or "topk". For `reduce_with`, the merge.
        x: The chunk.
        arguments: That function's further arguments.
        options: Its keywords, all but `out`. With `labels` and `size`, the state is that of
            `grouped`, whose keywords these then are.

    Example:
        >>> states = [red.partial("mean", chunk) for chunk in ([1.0, 2.0], [6.0])]
        >>> red.merge(states).result()
        np.float64(3.0)
    """
    if callable(kind) and kind not in _FUNCTIONS.values():
        refuse_lazy("partial", x)
        return cast(State, reduce_with(kind, Chunk(x), *arguments, **options))
    if "labels" in options:
        refuse_lazy("partial", (x, labels := options.pop("labels")))
        if options.get("size") is None:
            raise TypeError(
                "expected `size` with `labels`, so that all chunks have the same groups"
            )
        return cast(State, grouped(cast(str, kind), Chunk(x), labels, *arguments, **options))
    key = None
    if type(x) is np.ndarray:
        key = describe_call(partial, (x,), (kind, arguments, *options.items()), None, None)
    if cached := plain_calls.get(key):
        recipe, start = cached
        return State(recipe, *split_shape(x.shape, recipe.axis), start.run((x,)))

    if not isinstance(kind, str) or kind not in _FUNCTIONS:
        names = ", ".join(_FUNCTIONS)
        raise ValueError(f"expected a merge or one of the names {names} for kind, found {kind!r}")
    refuse_lazy("partial", (x, arguments, *options.values()))
    state: State = _FUNCTIONS[kind](Chunk(x), *arguments, **options)
    recipe = state._recipe
    # Checking the options takes as long as reading a megabyte, so the next call like this one goes
    # straight to the kernel.
    if key and recipe.rank == x.ndim and not recipe.where:
        program = write_start(recipe, x.shape)
        code = Call(x, options.get("target")).get_code(program)
        fields = [(*each, False) for each in program.results]
        remember(key, (recipe, HostCall(code, program.axis_bits, [(0, None)], fields, list)))
    return state
