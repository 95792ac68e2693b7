"""The one primitive of `red.jax`: a traced program, called through XLA's FFI."""

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax._src import dispatch
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from red import _native, _programs
from red._axes import resolve_axes
from red._dtypes import to_supported
from red._graph_writer import write_function
from red._jit import Program
from red._lazy import refuse_lazy
from red._settings import get_cache_folder, get_pipeline_options
from red.jax import _sharding
from red.jax._programs import Axes

FFI_TARGET = "red_call"
jax.ffi.register_ffi_target(FFI_TARGET, _native.get_xla_handler(), platform="cpu")

_primitive = Primitive("red")
_primitive.multiple_results = True

# For the programs whose first result is of floats. A rule takes the arrays, their tangents, the
# results and then the options, and gives that result's tangent. None stands for a tangent of zero.
tangent_rules: dict[_programs.Function, Callable[..., Any]] = {}
# For the programs that can be linear in one array. A rule takes the place of that array, the
# arrays with zeros in that place, the result's gradient and then the options. It gives the gradient
# of that array.
transpose_rules: dict[_programs.Function, Callable[..., Any]] = {}
# For the programs that can work on slices that are cut among devices. A rule takes the type of the
# first array and the options. It gives None, or `run_on_parts` of `_sharding.partition`.
split_rules: dict[_programs.Function, Callable[..., Any]] = {}


@dataclass(frozen=True)
class _Call:
    function: _programs.Function
    # For each of the function's arrays, whether it is an operand or None.
    present: tuple[bool, ...]
    options: tuple[Any, ...]

    @functools.cached_property
    def axes(self) -> Axes:
        """The axes of a slice. Every program has an option named `axes` or `axis`."""
        given = inspect.signature(self.function).bind(*self.present, *self.options).arguments
        return tuple(given["axes"]) if "axes" in given else (given["axis"],)

    def spread(self, operands: Sequence[Any]) -> list[Any]:
        """An entry for each of the function's arrays."""
        waiting = iter(operands)
        return [next(waiting) if each else None for each in self.present]

    def write(self, operands: Sequence[Any]) -> Program:
        types = [(to_supported(each.dtype), tuple(each.shape)) for each in operands]
        return write_function(self.function, self.spread(types), self.options)

    def bind(self, *operands: Any) -> tuple[Any, ...]:
        aligned = _sharding.align(operands, self.axes)
        return tuple(_primitive.bind(*aligned, call=self))


def run(function: _programs.Function, arrays: Sequence[Any], *options: Any) -> Any:
    """Some of `arrays` may be None. The others have one rank, but for those of each slice."""
    call = _Call(function, tuple(each is not None for each in arrays), options)
    results = call.bind(*(each for each in arrays if each is not None))
    return results if len(results) > 1 else results[0]


def require_linear(is_linear: bool, found: str) -> None:
    if not is_linear:
        raise NotImplementedError(f"expected a linear function to transpose, found {found}")


def define_pair(
    tangent: _programs.Function, gradient: _programs.Function, find_change: Callable[..., Any]
) -> None:
    """Gives rules to a pair of `red.jax._programs`.

    `find_change` gives the part of a second derivative that is due to the first two arrays, or
    None. It takes whether that is of the gradient, the arrays, their tangents and the options.
    """

    def define(own: _programs.Function, other: _programs.Function) -> None:
        def differentiate(arrays: Any, tangents: Any, _: Any, *options: Any) -> Any:
            changes = []
            if tangents[2] is not None:
                changes.append(run(own, [*arrays[:2], tangents[2]], *options))
            if any(each is not None for each in tangents[:2]):
                changes.append(find_change(own is gradient, arrays, tangents, *options))
            return add(changes)

        def transpose(place: int, arrays: Any, dy: Any, *options: Any) -> Any:
            require_linear(place == 2, "the point of a derivative")
            return run(other, [*arrays[:2], dy], *options)

        tangent_rules[own], transpose_rules[own] = differentiate, transpose

    define(tangent, gradient)
    define(gradient, tangent)


def to_array(x: Any, name: str) -> Any:
    """As in JAX, a list is refused, since `jit` would take each element for an argument."""
    refuse_lazy(name, x)
    if isinstance(x, list | tuple):
        raise TypeError(f"expected an array or a scalar for {name}, found {type(x).__name__}")
    return jnp.asarray(x)


def count_from_end(axis: Any, rank: int) -> Axes:
    # As NumPy's `mean` does, JAX lets a scalar have no axis.
    return tuple(sorted(each - rank for each in resolve_axes(axis, rank, "mean")))


def expand(x: Any, rank: int) -> Any:
    """With axes of extent 1 in front."""
    return None if x is None else jnp.expand_dims(x, tuple(range(rank - jnp.ndim(x))))


def is_float(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))


def widen(x: Any) -> Any:
    """Converts `x` to the type that kernels compute in."""
    return x if x.dtype == jnp.float64 else x.astype(jnp.float32)


def mask(where: Any, x: Any, otherwise: float = 0) -> Any:
    return x if where is None else jnp.where(where, x, otherwise)


def add(tangents: Sequence[Any]) -> Any:
    """The sum of `tangents`, among which None stands for zero."""
    terms = [widen(each) for each in tangents if each is not None]
    return functools.reduce(operator.add, terms) if terms else None


def _infer(*operands: Any, call: _Call) -> list[Any]:
    results = call.write(operands).results
    return [_sharding.infer_result(operands[0], call.axes, y.shape, y.dtype) for y in results]


def _lower(context: Any, *operands: Any, call: _Call) -> Any:
    _native.configure_xla(get_pipeline_options("cpu", is_on_device=False), get_cache_folder())
    source = call.write(context.avals_in).source.write()
    place, types = context.module_context.axis_context, (context.avals_in, context.avals_out)
    if names := _sharding.list_open_axes():
        mapped = _sharding.map_over_shards(call.bind, names, call.axes, *types)
        return mlir.lower_fun(mapped, multiple_results=True)(context, *operands)
    # Inside `shard_map` or `custom_partitioning` there is no such list: arrays are a device's own.
    devices = getattr(place, "device_assignment", None) or ()
    if len(devices) < 2:
        return jax.ffi.ffi_lowering(FFI_TARGET)(context, *operands, source=source)

    def run_on_shards(*arrays: Any) -> Any:
        shapes = ([each.shape for each in side] for side in types)
        rule = split_rules.get(call.function)
        on_parts = rule and rule(arrays[0].dtype, *call.options)
        # JAX's persistent cache cannot see into the call, and must not take it for another one.
        with set_xla_metadata(red_source=source):
            return _sharding.partition(call.bind, on_parts, call.axes, *shapes)(*arrays)

    return mlir.lower_fun(run_on_shards, multiple_results=True)(context, *operands)


def _run_batched(operands: Sequence[Any], axes: Sequence[int | None], call: _Call) -> Any:
    pairs = list(zip(operands, axes, strict=True))
    size = next(each.shape[axis] for each, axis in pairs if axis is not None)
    batched = [
        jax.lax.broadcast(each, (size,)) if axis is None else jnp.moveaxis(each, axis, 0)
        for each, axis in pairs
    ]
    results = call.bind(*batched)
    return results, [0] * len(results)


def _differentiate(operands: Any, tangents: Any, call: _Call) -> Any:
    results = call.bind(*operands)
    changes = [ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results]
    given = call.spread([None if type(each) is ad.Zero else each for each in tangents])
    if is_float(results[0].dtype):
        rule = tangent_rules[call.function]
        change = rule(call.spread(operands), given, results, *call.options)
        changes[0] = changes[0] if change is None else _fit(change, changes[0].aval)
    return results, changes


def _fit(x: Any, kind: Any) -> Any:
    """`x`, broadcast and converted to the type `kind`."""
    x = x.astype(kind.dtype)
    return x if jax.typeof(x) == kind else x + ad.zeros_like_aval(kind)


def _transpose(gradients: Any, *operands: Any, call: _Call) -> Any:
    if type(gradients[0]) is ad.Zero:
        return [None] * len(operands)
    places = [n for n, x in enumerate(call.spread(operands)) if ad.is_undefined_primal(x)]
    require_linear(len(places) == 1 and call.function in transpose_rules, call.function.__name__)
    arrays = [ad.zeros_like_aval(x.aval) if ad.is_undefined_primal(x) else x for x in operands]
    rule = transpose_rules[call.function]
    gradient = rule(places[0], call.spread(arrays), gradients[0], *call.options)
    return [_fit(gradient, x.aval) if ad.is_undefined_primal(x) else None for x in operands]


dispatch.simple_impl(_primitive)
# `custom_partitioning` needs this of a primitive whose lowering uses it, and JAX has no public way.
dispatch.prim_requires_devices_during_lowering.add(_primitive)
_primitive.def_abstract_eval(_infer)
mlir.register_lowering(_primitive, _lower, platform="cpu")
batching.primitive_batchers[_primitive] = _run_batched
ad.primitive_jvps[_primitive] = _differentiate
ad.primitive_transposes[_primitive] = _transpose
