"""What a fused function gets in place of each array."""

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from red._arrays import is_absent
from red._dtypes import is_from_ml_dtypes, to_supported
from red._fusion import operations, views
from red._fusion.forms import NUMBER_TYPES, try_out
from red._fusion.operations import plan_ufunc
from red._fusion.recording import Recording, Value, active
from red._fusion.running import find_shapes, get_shape
from red._fusion.updating import evaluate, update_now
from red._native import record
from red._op import Op
from red._ufuncs import COMPARISONS, RULES

_OUTSIDE = "do that outside the fused function, and pass the result in"
# If only the indices are a stand-in, NumPy asks for their data, and PyTorch iterates over them.
_TABLE = "; to index a table, make that an argument"
_MATMUL_IN_PLACE = "matmul in place, or with options", "write `a = a @ b`, or use red.matmul"

# Python's binary operators, and the ufuncs that have their values.
_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "power",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "left_shift",
    "rshift": "right_shift",
    "matmul": "matmul",
    **dict(zip(("eq", "ne", "lt", "le", "gt", "ge"), COMPARISONS, strict=True)),
}
_UNARY_OPERATORS = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}
_OPERATOR_OF_UFUNC = {name: getattr(operator, f"__{own}__") for own, name in _OPERATORS.items()}
# PyTorch's names for the same. Its `sign` of a NaN is 0, and its `equal` compares whole tensors.
_TORCH_NAMES = {name: name for name in (*RULES, "where") if name not in ("sign", "equal")}
_TORCH_NAMES |= _OPERATORS | _UNARY_OPERATORS | {"div": "divide"}


def find_recording(*operands: Any) -> Recording | None:
    for each in operands:
        if type(each) is StandIn:
            return each.recording
    return None


def _refusal(what: str, way_round: str = _OUTSIDE) -> Any:
    return lambda self, *_arguments, **_options: self.recording.refuse(what, way_round)


def write_output(values: Any, out: Any) -> Any:
    """Gives `values`, after writing them to the `out` of a NumPy function, if there is one."""
    if out is None:
        return values
    if type(out) is not StandIn or out.node.slot is not None:
        return update_now(values.recording, np.copyto, out, values)
    return record(values.recording, (operations.plan_output,), (out, values))


class StandIn(Value):
    """An array of which only the form is known. Its operators are added below."""

    __slots__ = ()

    @property
    def dtype(self) -> Any:
        form = self.node.form
        is_tensor = form.library == "torch"
        return getattr(sys.modules["torch"], form.dtype.name) if is_tensor else form.dtype

    @property
    def ndim(self) -> int:
        return self.node.form.ndim

    @property
    def shape(self) -> Any:
        node, inputs, target = self.node, self.recording.inputs, self.recording.target
        self.recording.note_shape()
        if node.slot is None:
            shape = find_shapes((node,), inputs, target)[node]
        else:
            shape = get_shape(inputs[node.slot], target)
        return sys.modules["torch"].Size(shape) if node.form.library == "torch" else shape

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("expected an array with an axis for len, found none")
        return int(self.shape[0])

    @property
    def T(self) -> Any:
        return self.permute_axes(tuple(range(self.ndim))[::-1])

    @property
    def mT(self) -> Any:
        if self.ndim < 2:
            # The array's library says whether that is an error, and which.
            try_out(operator.attrgetter("mT"), [self.node.form], False)
        axes = tuple(range(self.ndim))
        return self.permute_axes(axes[:-2] + axes[:-3:-1])

    def permute_axes(self, order: tuple[int, ...]) -> Any:
        return views.take(self, views.plan_transposition, order)

    def reshape(self, shape: Any, *more: Any, order: str = "C") -> Any:
        if order != "C":
            self.recording.refuse("a reshape in another order than C's", "transpose it as well")
        extents = (shape, *more) if more or not np.iterable(shape) else shape
        return views.take(self, views.plan_reshape, tuple(map(operator.index, extents)))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Lets `isinstance` answer as it would unfused.

        PyTorch and JAX must not be told so: they would read this object as an array.
        """
        form, caller = self.node.form, sys._getframe(1)
        if form.library == "torch" and caller.f_code is sys.modules["torch"].is_tensor.__code__:
            return cast(type, sys.modules["torch"].Tensor)
        if caller.f_globals.get("__name__", "").partition(".")[0] in ("red", "torch", "jax"):
            return StandIn
        if form.is_scalar:
            return StandIn if is_from_ml_dtypes(form.dtype) else form.dtype.type
        if form.library == "numpy":
            return np.ndarray
        # The C++ code of PyTorch and JAX also asks for the class, and then the nearest Python frame
        # is the user's. So only code that names `isinstance` gets the array's class.
        if "isinstance" not in caller.f_code.co_names:
            return StandIn
        if form.library == "torch" and "Tensor" in caller.f_code.co_names:
            self.recording.refuse("isinstance of a tensor", "use torch.is_tensor")
        return cast(type, sys.modules["jax"].Array) if form.library == "jax" else StandIn

    def __repr__(self) -> str:
        if self.recording.nodes is None:
            return f"<a stand-in of red.fuse: {self.dtype}, ndim={self.ndim}>"
        return repr(evaluate(self.recording, self))

    def __str__(self) -> str:
        return repr(self) if self.recording.nodes is None else str(evaluate(self.recording, self))

    def __format__(self, layout: str) -> str:
        return format(evaluate(self.recording, self), layout)

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        dtype = to_supported(dtype)
        if not copy and dtype == self.node.form.dtype:
            return self
        return record(self.recording, (operations.plan_conversion, dtype), (self,))

    def to(self, dtype: Any) -> Any:
        if type(dtype).__name__ != "dtype":
            self.recording.refuse("`to` of anything but a dtype", _OUTSIDE)
        return self.astype(dtype, copy=False)

    __getitem__ = views.index

    def copy(self, _options: object = None) -> Any:
        return record(self.recording, (operations.plan_copy,), (self,))

    clone = __copy__ = __deepcopy__ = copy

    def __divmod__(self: Any, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> Any:
        return other // self, other % self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        name, recording = ufunc.__name__, self.recording
        if method != "__call__":
            recording.refuse(f"{name}.{method}", f"use a reduction of red, or {_OUTSIDE}")
        if name not in RULES and name != "matmul":
            recording.refuse(f"the ufunc {name}", _OUTSIDE)
        operation = plan_ufunc, name, ufunc, True
        # This is also how `array * tensor` arrives, which NumPy would leave to the tensor.
        is_reflected = operands[0] is not self and type(operands[0]) not in NUMBER_TYPES
        if is_reflected and self.node.form.library != "numpy" and name in _OPERATOR_OF_UFUNC:
            operation = plan_ufunc, name, _OPERATOR_OF_UFUNC[name], False
        if not options:
            return record(recording, operation, operands)
        if name == "matmul":
            recording.refuse(*_MATMUL_IN_PLACE)
        for option in options.keys() - {"out"}:
            recording.refuse(f"`{option}` of {name}", "use `astype` or np.where")
        return write_output(record(recording, operation, operands), options["out"][0])

    def __array_function__(self, function: Any, _types: Any, operands: Any, options: Any) -> Any:
        name = f"np.{function.__name__}"
        if function not in FUNCTIONS:
            self.recording.refuse(name, f"use red's function if it has one, or {_OUTSIDE}")
        return FUNCTIONS[function](self.recording, *operands, **options)

    @classmethod
    def __torch_function__(
        cls, function: Any, _types: Any, operands: Any = (), options: Any = None
    ) -> Any:
        """Records a function of PyTorch.

        This is also how `tensor += stand_in` arrives. Without this method, that would bind the name
        anew and update nothing.
        """
        own, recording = function.__name__, find_recording(*operands) or active.get()
        if recording is None:
            return NotImplemented
        name = _TORCH_NAMES.get(own[2:-2] if own.startswith("__") else own)
        is_update = own.endswith("_") and own.strip("_").removeprefix("i") in _TORCH_NAMES
        if is_update and not name and not options and type(operands[0]) is not StandIn:
            return update_now(recording, function, *operands)
        if not name or options or (name == "where" and len(operands) != 3):
            way_round = _OUTSIDE + _TABLE * (own == "__getitem__")
            recording.refuse(f"torch.{own}{' with options' * bool(name)}", way_round)
        return record(recording, (plan_ufunc, name, function, False), tuple(operands))

    def __getattr__(self, name: str) -> Any:
        # Libraries ask for such names to learn what an object is.
        if name.startswith("_"):
            raise AttributeError(name)
        if name in METHODS and self.node.form.follows_numpy:
            return functools.partial(METHODS[name], self)
        if name == "size" and self.node.form.library != "torch":
            return math.prod(self.shape)
        self.recording.refuse(
            f"the attribute `{name}` of an array", f"use a function of red or NumPy, or {_OUTSIDE}"
        )

    __bool__ = _refusal("a branch on data, as in `if`, `while`, `and` or `max`", "use np.where")
    __float__ = __int__ = __index__ = __round__ = __hash__ = _refusal(
        "a conversion of data to a Python number", "keep it an array, or return it"
    )
    __array__ = _refusal("a function that needs the data, such as np.asarray", _OUTSIDE + _TABLE)
    __setitem__ = _refusal("an assignment by indexing", "use np.where")
    __iter__ = _refusal("iteration over an array", _OUTSIDE + _TABLE)


def _make_update(name: str, function: Any, in_place: Any) -> Callable[[StandIn, Any], Any]:
    operation = operations.plan_update, name, function, in_place

    def update(x: StandIn, other: Any) -> Any:
        # The arrays of JAX and Dask never change: there `x += y` only binds x anew.
        if x.node.form.library == "dask":
            return function(x, other)
        if x.node.slot is not None and x.node.form.library != "jax":
            return update_now(x.recording, in_place, x, other)
        return record(x.recording, operation, (x, other))

    return update


def _update_by_matmul(x: Any, other: Any) -> Any:
    """PyTorch, JAX and Dask have no `@=`, so there Python only binds the name anew."""
    if x.node.form.library in ("numpy", "other"):
        x.recording.refuse(*_MATMUL_IN_PLACE)
    return x @ other


def _add_operator(own: str, name: str) -> None:
    function = getattr(operator, f"__{own}__")
    operation = plan_ufunc, name, function, False
    methods: dict[str, Callable[..., Any]] = {}
    if own in _UNARY_OPERATORS:
        methods[own] = lambda x: record(x.recording, operation, (x,))
    else:
        methods[own] = lambda x, other: record(x.recording, operation, (x, other))
    if in_place := getattr(operator, f"__i{own}__", None):
        methods[f"r{own}"] = lambda x, other: record(x.recording, operation, (other, x))
        update = _update_by_matmul if own == "matmul" else _make_update(name, function, in_place)
        methods[f"i{own}"] = update
    for spelling, method in methods.items():
        setattr(StandIn, f"__{spelling}__", method)


for _own, _name in (_OPERATORS | _UNARY_OPERATORS).items():
    _add_operator(_own, _name)


# `numpy_functions` fills these two. A function takes the recording first, and a method its array.
METHODS: dict[str, Callable[..., Any]] = {}
FUNCTIONS: dict[Any, Callable[..., Any]] = {}


def to_value(recording: Recording, x: Any) -> StandIn:
    return x if type(x) is StandIn else StandIn(recording, recording.take(x))


def record_op(
    recording: Recording, op: Op, operands: tuple[Any, ...], options: tuple[Any, ...], out: Any
) -> Any:
    """The arguments are those of `dispatch`."""
    if out is not None:
        recording.refuse(f"`out` of {op.name}", "return the result")
    recording.note_op(op.name)
    x = to_value(recording, operands[0])
    given: list[Any] = [x]
    places: list[Any] = [...]
    for each in op.read(x.node.form.dtype, *operands[1:]):
        if is_absent(each):
            places.append(each)
        else:
            places.append(...)
            given.append(each)
    found = record(recording, (operations.plan_op, op.bind(options), tuple(places)), tuple(given))
    if op.pack is None:
        return found
    numbers = range(len(found.node.form))
    return op.pack([record(recording, (operations.plan_item, n), (found,)) for n in numbers])
