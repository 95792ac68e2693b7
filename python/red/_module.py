"""Whole MLIR modules, whose functions take and return arrays."""

import functools
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from red import _native
from red._arrays import Library, Operand, choose_queue, find_library, view_beside, view_to_write
from red._device import Queue, working_on
from red._dtypes import DType, from_red_type, is_float, to_mlir_type, to_supported
from red._lazy import refuse_lazy
from red._settings import check_target, get_cache_folder, get_pipeline_options, spell_device_limits

_NUMPY = Library(None)
# The values of RedPassing.
_BY_VALUE, _READ_ONLY, _WRITTEN = range(3)
# For each RedSignedness, the letter that MLIR puts before the type of such an integer.
_SIGNS = ("", "s", "u")


@dataclass(frozen=True)
class _OperandType:
    dtype: DType
    # A dynamic extent is negative.
    shape: tuple[int, ...]
    is_scalar: bool
    is_strided: bool
    passing: int = _BY_VALUE
    sign: str = ""

    def with_sign(self, signedness: int) -> "_OperandType":
        sign = _SIGNS[signedness]
        is_unsigned = sign == "u" and self.dtype.kind == "i"
        dtype = np.dtype(f"u{self.dtype.itemsize}") if is_unsigned else self.dtype
        return replace(self, dtype=dtype, sign=sign)

    def takes_type(self, dtype: DType) -> bool:
        """A signless integer takes the bits of signed and unsigned ones alike."""
        has_sign = not self.sign or dtype.kind == self.dtype.kind
        return has_sign and to_mlir_type(to_supported(dtype)) == to_mlir_type(self.dtype)

    def takes_as_it_is(self, x: object) -> bool:
        if type(x) is not np.ndarray or x.dtype != self.dtype or self.passing == _WRITTEN:
            return False
        return x.flags.c_contiguous and self._takes_address(x)

    def _takes_address(self, array: NDArray[Any]) -> bool:
        """The weights in a memory-mapped checkpoint are often misaligned, and too large to copy."""
        is_only_read = self.passing != _WRITTEN and not self.is_scalar
        return array.flags.aligned or (is_only_read and array.flags.c_contiguous)

    def fit(self, array: NDArray[Any]) -> NDArray[Any]:
        """`array`, or a copy if the function cannot take its layout."""
        has_layout = self.is_strided or array.flags.c_contiguous
        if has_layout and array.dtype.isnative and self._takes_address(array):
            return array
        return array.astype(to_supported(array.dtype), order="C")

    def __str__(self) -> str:
        element = self.sign + to_mlir_type(self.dtype)
        extents = "".join("?x" if extent < 0 else f"{extent}x" for extent in self.shape)
        holder = "tensor" if self.passing == _BY_VALUE and not self.is_strided else "memref"
        return element if self.is_scalar else f"{holder}<{extents}{element}>"


def _repeats_elements(array: NDArray[Any]) -> bool:
    return any(n > 1 and not step for n, step in zip(array.shape, array.strides, strict=True))


class _Programs:
    """One source, compiled for each target when that is first needed."""

    def __init__(self, source: bytes, target: str | None, options: str) -> None:
        self.target = target
        self._source, self._options = source, options
        self._compiled: dict[tuple[str, bool, str], _native.Program] = {}
        self.on_host = self.get(target or "cpu", is_on_device=False)

    def get(self, target: str, is_on_device: bool) -> _native.Program:
        key = target, is_on_device, spell_device_limits(target)
        if key not in self._compiled:
            # Options for the CPU mean nothing to a GPU that an array has chosen.
            own = self._options if target == (self.target or "cpu") else ""
            options = get_pipeline_options(target, is_on_device, own)
            self._compiled[key] = _native.Program(self._source, target, options, get_cache_folder())
        return self._compiled[key]


class Function:
    """A public function of a `Module`. Several results come as a tuple.

    Example:
        >>> module = red.compile("func.func @same(%x: f64) -> f64 { return %x : f64 }")
        >>> module.same
        <red.Function @same(f64) -> (f64)>
        >>> module.same(2.0)
        np.float64(2.0)
    """

    def __init__(
        self,
        programs: _Programs,
        name: str,
        arguments: list[_OperandType],
        results: list[_OperandType],
    ) -> None:
        self.name = name
        self._programs, self._arguments, self._results = programs, arguments, results
        self._dtypes = [each.dtype for each in results]

    def __repr__(self) -> str:
        arguments, results = (
            ", ".join(map(str, each)) for each in (self._arguments, self._results)
        )
        return f"<red.Function @{self.name}({arguments}) -> ({results})>"

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) != len(self._arguments):
            count = len(self._arguments)
            raise TypeError(f"expected {count} arguments for @{self.name}, found {len(arguments)}")
        pairs = list(zip(arguments, self._arguments, strict=True))
        if all(kind.takes_as_it_is(given) for given, kind in pairs):
            results = self._run_on_host(_NUMPY, list(arguments))
        else:
            refuse_lazy(f"@{self.name}", arguments)
            library = find_library(next((x for x, kind in pairs if not kind.is_scalar), None))
            queue = choose_queue(library, self._programs.target)
            with working_on(queue):
                views = [self._view(n, x, kind, queue) for n, (x, kind) in enumerate(pairs)]
                if queue:
                    results = self._run_on_device(library, queue, views)
                else:
                    results = self._run_on_views(library, views)
        return results[0] if len(results) == 1 else tuple(results) or None

    def _view(self, number: int, given: Any, kind: _OperandType, queue: Queue | None) -> Any:
        role = f"argument {number} of @{self.name}"
        place = None if kind.is_scalar else queue
        if kind.passing == _WRITTEN:
            array = view_to_write(given, place, role)
        else:
            array = view_beside(given, place, role, aligns=queue is not None)
        # Python's numbers have no type of their own, but a float is no integer.
        integers = "b" if kind.dtype.kind == "b" else "biu" if kind.sign else "bi"
        if type(given) in (list, tuple, bool, int, float) and (
            is_float(kind.dtype) or array.dtype.kind in integers or 0 in array.shape
        ):
            array = np.array(given, kind.dtype)
        if not kind.takes_type(array.dtype):
            found = _OperandType(
                array.dtype, array.shape, kind.is_scalar and not array.shape, False
            )
            raise TypeError(f"{role}: expected {kind}, found {found} ({array.dtype})")
        if queue and isinstance(array, np.ndarray) and not kind.is_scalar:
            return queue.lend(array)
        return array

    def _run_on_host(self, library: Library, operands: list[Any]) -> list[Any]:
        arrays = self._programs.on_host.call(self.name, operands, self._dtypes)
        return [
            array[()] if kind.is_scalar else library.adopt(array, None)
            for array, kind in zip(arrays, self._results, strict=True)
        ]

    def _run_on_views(self, library: Library, views: list[NDArray[Any]]) -> list[Any]:
        """Runs the function on the host. A view that it cannot take is copied, and written back."""
        operands = [kind.fit(view) for view, kind in zip(views, self._arguments, strict=True)]
        written = [n for n, kind in enumerate(self._arguments) if kind.passing == _WRITTEN]
        for number in written:
            self._keep_apart(number, views, operands)
        results = self._run_on_host(library, operands)
        for number in written:
            if operands[number] is not views[number]:
                np.copyto(views[number], operands[number])
        return results

    def _keep_apart(
        self, written: int, views: list[NDArray[Any]], operands: list[NDArray[Any]]
    ) -> None:
        """Handles the arguments that overlap the one numbered `written`.

        A tensor must not see the writes, so it is copied. A memref must see them, so the call is
        refused if either of the two has had to be copied.
        """
        own = views[written]
        for number, (view, kind) in enumerate(zip(views, self._arguments, strict=True)):
            if kind.passing == _BY_VALUE:
                if np.may_share_memory(operands[number], operands[written]):
                    operands[number] = view.copy()
            elif (operands[written] is not own or operands[number] is not view) and (
                _repeats_elements(own) if number == written else np.shares_memory(own, view)
            ):
                other = "itself" if number == written else f"argument {number}"
                raise ValueError(
                    f"argument {written} of @{self.name} is written, and overlaps {other}: "
                    "expected a layout that needs no copy"
                )

    def _run_on_device(self, library: Library, queue: Queue, operands: list[Operand]) -> list[Any]:
        program = self._programs.get(queue.target, is_on_device=True)
        shapes, size = program.plan(self.name, operands)
        results: list[Any] = [
            np.empty((), kind.dtype)
            if kind.is_scalar
            else library.allocate(queue, shape, kind.dtype)
            for kind, shape in zip(self._results, shapes, strict=True)
        ]
        workspace = library.allocate_workspace(queue, size)
        address = workspace.address if workspace else 0
        program.fill(self.name, operands, results, queue.stream, address, size)
        return [
            each[()] if kind.is_scalar else library.adopt(each, queue)
            for each, kind in zip(results, self._results, strict=True)
        ]


class Module:
    """What `compile` returns. Each public function is an attribute and an item, by its name.

    Example:
        >>> module = red.compile("func.func @same(%x: f64) -> f64 { return %x : f64 }")
        >>> module.functions
        ['same']
        >>> module["same"] is module.same
        True
    """

    def __init__(self, source: bytes, target: str | None, options: str) -> None:
        self.target = target
        self._programs = _Programs(source, target, options)
        self._on_host = self._programs.on_host
        self._functions: dict[str, Function] = {}
        for name, sides in self._on_host.describe_functions().items():
            signs = iter(self._on_host.list_signs(name))
            arguments, results = (
                [
                    _OperandType(from_red_type(each[0]), *each[1:]).with_sign(next(signs))
                    for each in side
                ]
                for side in sides
            )
            pairs = zip(arguments, self._on_host.list_passings(name), strict=True)
            arguments = [replace(kind, passing=how) for kind, how in pairs]
            self._functions[name] = Function(self._programs, name, arguments, results)

    @property
    def functions(self) -> list[str]:
        """The names of the public functions."""
        return list(self._functions)

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            raise KeyError(f"expected one of the functions {self.functions}, found {name!r}")
        return self._functions[name]

    def __getattr__(self, name: str) -> Function:
        if name not in vars(self).get("_functions", ()):
            raise AttributeError(f"the module has no function {name!r}")
        return self[name]

    def __repr__(self) -> str:
        return f"<red.Module for {self.target or 'cpu'}: {', '.join(self.functions)}>"

    @functools.cached_property
    def _listing(self) -> dict[str, str]:
        return dict(self._on_host.list_stages())

    @property
    def stages(self) -> list[str]:
        """The names that `ir` takes, in order."""
        return [stage for stage in self._listing if stage not in ("assembly", "ptx", "opencl")]

    def ir(self, stage: str = "input") -> str:
        """The module's text after `stage`, which is one of `stages`. "llvm" is the LLVM IR."""
        if stage not in self.stages:
            raise ValueError(f"expected one of the stages {self.stages}, found {stage!r}")
        return self._listing[stage]

    def assembly(self) -> str:
        """The code for the CPU. For a GPU target, that launches the kernels."""
        return self._listing["assembly"]

    def ptx(self) -> str:
        """The kernels for a GPU, which this machine need not have."""
        program = self._programs.get("cuda", is_on_device=False)
        return dict(program.list_stages()).get("ptx", "")

    def source(self) -> str:
        """The kernels in OpenCL C, for which this machine needs no driver."""
        program = self._programs.get("opencl", is_on_device=False)
        return dict(program.list_stages())["opencl"]


@runtime_checkable
class _MlirModule(Protocol):
    """A module or an op of MLIR's Python bindings, of which each front end has its own copy."""

    @property
    def operation(self) -> Any: ...


def _read_source(source: object) -> bytes:
    if isinstance(source, str) and re.fullmatch(r"[^\n{]*\.mlir(bc)?", source):
        source = Path(source)
    if isinstance(source, os.PathLike):
        return Path(source).read_bytes()
    if isinstance(source, _MlirModule):
        # Bytecode of a later MLIR does not open, but its text does.
        source = source.operation.get_asm()
    if not isinstance(source, str | bytes):
        raise TypeError(
            "expected MLIR as str or bytes, a path, or a module of MLIR, found "
            f"{type(source).__name__}; docs/frameworks.md shows how to get it from a framework"
        )
    return source.encode() if isinstance(source, str) else source


def compile(
    source: str | bytes | os.PathLike[str] | _MlirModule,
    target: Literal["cpu", "cuda", "opencl", "emulator"] | None = None,
    *,
    options: str = "",
) -> Module:
    """Compiles MLIR to a `Module`, or raises a `CompileError`.

    Args:
        source: Text, bytecode, the path of a file with either, or a module of any MLIR Python
            package, such as torch-mlir's. A `str` of one line that ends in ".mlir" or ".mlirbc"
            is a path.
        target: Where the functions run. By default, each call runs where its arrays are.
        options: Those of `--red-to-cpu`, or for another target of `--red-to-nvvm` or `--red-to-
            opencl`.

    Example:
        >>> source = '''
        ... func.func @total(%x: tensor<?xf64>) -> tensor<f64> {
        ...   %y = red.reduce sum %x : tensor<?xf64> -> tensor<f64>
        ...   return %y : tensor<f64>
        ... }'''
        >>> red.compile(source).total([1.0, 2.0])
        np.float64(3.0)
    """
    check_target(target)
    return Module(_read_source(source), target, options)
