"""Proves that a function would do the same again, so that it need not run.

A function can reach only its arguments and what its code names: globals, the cells of its closure,
its defaults, and attributes of those. If all of these are constants, small NumPy arrays, modules,
or functions known to depend on nothing else, it does the same for as long as the names stay bound
as they are and the arrays keep their bytes. Anything else, such as a list or an object, gives no
proof, and the function then runs in every call. So an omission here costs time, and never gives a
stale value.
"""

import builtins
import dis
import functools
import types
from typing import Any, NamedTuple

import numpy as np

from red._fusion.watching import MOST_COPIED_BYTES
from red._jit import MOST_CACHED
from red._native import describe_values

# See `_native.check_guards`.
Guards = tuple[tuple[object, ...], ...]

_CONSTANT_TYPES = (type(None), type(...), bool, int, float, complex, str, bytes, range)
_PURE_BUILTINS = """abs all any bool dict divmod enumerate filter float int isinstance len list map
    max min pow range reversed round slice sorted str sum tuple type zip"""
# NumPy's pure functions that do not go through `__array_function__`. `_is_fixed` knows the others
# by their type.
_PURE_IN_NUMPY = (
    "arange array asarray dtype errstate eye finfo full iinfo isscalar ndarray ones zeros"
)
_PURE_IDS = {
    *(id(getattr(builtins, name)) for name in _PURE_BUILTINS.split()),
    *(id(getattr(np, name)) for name in _PURE_IN_NUMPY.split()),
    id(functools.reduce),
}
_PURE_MODULES = (
    "math",
    "_operator",
    "red._functions",
    "red._gradient",
    "red._groups",
    "red._layers",
    "red._matmul",
    "red._quantiles",
    "red._reduce_with",
    "red._scans",
    "red._sorting",
    "red._windows",
)
# The `__getattr__` of these only imports a submodule, which the guard of its name then notices.
_LAZY_MODULES = ("numpy", "red", "scipy")
# Through these an array, or NumPy, reaches files or memory that no guard covers.
_LEAKY_ATTRIBUTES = frozenset({"base", "ctypes", "dump", "flags", "setflags", "tofile"})
_IMPURE_IN_NUMPY = ("save", "savetxt", "savez", "savez_compressed", "empty_like")


class _UnprovableError(Exception):
    pass


class _Names(NamedTuple):
    globals: frozenset[str]
    attributes: frozenset[str]


@functools.lru_cache(MOST_CACHED)
def _list_names(code: types.CodeType) -> _Names | None:
    """What `code` and the functions in it read. None if they do anything else with a name."""
    found: dict[str, set[str]] = {"LOAD_GLOBAL": set(), "LOAD_ATTR": set()}
    found["LOAD_METHOD"] = found["LOAD_ATTR"]
    for each in dis.get_instructions(code):
        rebinds = each.opname in ("STORE_DEREF", "DELETE_DEREF") and each.argval in code.co_freevars
        if each.opname in found and not each.argval.startswith("__"):
            found[each.opname].add(each.argval)
        elif rebinds or each.opcode in dis.hasname or each.opname == "MATCH_CLASS":
            return None
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            if (inner := _list_names(constant)) is None:
                return None
            found["LOAD_GLOBAL"] |= inner.globals
            found["LOAD_ATTR"] |= inner.attributes
    return _Names(frozenset(found["LOAD_GLOBAL"]), frozenset(found["LOAD_ATTR"]))


def _is_fixed(x: Any) -> bool:
    """Whether `x` is a constant, or a library's function that reads only its arguments."""
    kind = type(x)
    if kind in _CONSTANT_TYPES or id(x) in _PURE_IDS:
        return True
    if kind is type(np.where):
        return x.__name__ not in _IMPURE_IN_NUMPY
    if kind is np.ufunc:
        # One of `np.frompyfunc` has loops for objects alone, and calls Python's code.
        return any("O" not in loop for loop in x.types)
    if kind is types.BuiltinFunctionType:
        return x.__module__ in _PURE_MODULES
    if kind is types.FunctionType:
        return x.__globals__.get("__name__") in _PURE_MODULES
    if issubclass(kind, np.number | np.bool_):
        return kind.__module__ == "numpy"
    if issubclass(kind, np.dtype):
        return x.names is None and x.metadata is None
    is_library_class = kind is type and x.__module__ in ("builtins", "numpy", "ml_dtypes")
    return is_library_class and issubclass(x, np.generic | Exception)


def _can_compare_quickly(x: Any) -> bool:
    is_numeric = describe_values((x,)) is not None
    return is_numeric and x.nbytes <= MOST_COPIED_BYTES and x.flags.c_contiguous


class _Walk:
    """Collects guards for all that a function can reach.

    A module may be passed from one function to another. So an attribute that any function names is
    guarded in every module that is found.
    """

    def __init__(self) -> None:
        self.guards: list[tuple[object, ...]] = []
        self._seen: set[int] = set()
        self._attributes: set[str] = set()
        self._namespaces: list[dict[str, Any]] = []

    def visit(self, x: Any) -> None:
        if id(x) in self._seen or _is_fixed(x):
            return
        self._seen.add(id(x))
        kind = type(x)
        if kind is tuple or kind is frozenset:
            for each in x:
                self.visit(each)
        elif kind is types.ModuleType:
            if x.__name__ not in _LAZY_MODULES and self._read(vars(x), "__getattr__"):
                raise _UnprovableError
            self._add_namespace(x)
        elif kind is functools.partial:
            self.visit(x.func)
            self.visit(x.args)
            self._read_all(x.keywords)
            self._add_namespace(x)
        elif kind is types.FunctionType:
            self._visit_function(x)
        elif kind is np.ndarray and _can_compare_quickly(x):
            self.guards.append((x, None, x.copy()))
        else:
            raise _UnprovableError

    def _get(self, owner: object, name: str) -> Any:
        self.guards.append((owner, name, value := getattr(owner, name)))
        return value

    def _read(self, namespace: dict[str, Any], name: str) -> bool:
        """Gives whether the name is bound."""
        if type(namespace) is not dict:
            raise _UnprovableError
        if name not in namespace:
            self.guards.append((namespace, name))
            return False
        self.guards.append((namespace, name, value := namespace[name]))
        self.visit(value)
        return True

    def _read_all(self, keywords: dict[str, Any]) -> None:
        self.guards.append((keywords, None, len(keywords)))
        for name in list(keywords):
            self._read(keywords, name)

    def _add_namespace(self, owner: object) -> None:
        self._namespaces.append(namespace := self._get(owner, "__dict__"))
        for name in list(self._attributes):
            self._read(namespace, name)

    def _visit_function(self, function: Any) -> None:
        self._add_namespace(function)
        if function.__globals__.get("__name__") == "red._fuse" and hasattr(function, "__wrapped__"):
            return self.visit(function.__wrapped__)
        names = _list_names(self._get(function, "__code__"))
        if names is None or names.attributes & _LEAKY_ATTRIBUTES:
            raise _UnprovableError
        fresh, namespaces = names.attributes - self._attributes, list(self._namespaces)
        self._attributes |= fresh
        for namespace in namespaces:
            for name in fresh:
                self._read(namespace, name)
        for name in names.globals:
            if not self._read(function.__globals__, name):
                self._read(function.__builtins__, name)
        for cell in function.__closure__ or ():
            self.visit(self._get(cell, "cell_contents"))
        self.visit(self._get(function, "__defaults__"))
        if keywords := self._get(function, "__kwdefaults__"):
            self._read_all(keywords)


def find_guards(function: object) -> Guards | None:
    """While these hold, `function` does the same with the same arguments. None if unknown."""
    walk = _Walk()
    try:
        walk.visit(function)
    except (_UnprovableError, RecursionError, ValueError):
        # An empty cell raises the ValueError.
        return None
    return tuple(walk.guards)
