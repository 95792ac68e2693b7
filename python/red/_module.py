"""Whole MLIR modules, whose functions take and return arrays."""

import contextlib
import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from red import _native
from red._arrays import Library, Operand, choose_queue, find_library, view_beside
from red._device import Queue
from red._dtypes import DType, from_red_type, is_float, to_mlir_type
from red._settings import check_target, get_cache_folder, get_pipeline_options

_NUMPY = Library(None)


@dataclass(frozen=True)
class _OperandType:
    dtype: DType
    # Negative where dynamic.
    shape: tuple[int, ...]
    is_scalar: bool
    is_strided: bool

    def takes_as_it_is(self, x: object) -> bool:
        return type(x) is np.ndarray and x.dtype == self.dtype and x.flags.carray

    def __str__(self) -> str:
        element = to_mlir_type(self.dtype)
        extents = "".join("?x" if extent < 0 else f"{extent}x" for extent in self.shape)
        holder = "memref" if self.is_strided else "tensor"
        return element if self.is_scalar else f"{holder}<{extents}{element}>"


class Function:
    """A public function of a module. Several results come as a tuple."""

    def __init__(
        self,
        module: "Module",
        name: str,
        arguments: list[_OperandType],
        results: list[_OperandType],
    ) -> None:
        self.name = name
        self._module, self._arguments, self._results = module, arguments, results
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
        library, queue, operands = _NUMPY, None, list(arguments)
        if not all(kind.takes_as_it_is(given) for given, kind in pairs):
            library = find_library(next((x for x, kind in pairs if not kind.is_scalar), None))
            queue = choose_queue(library, self._module.target)
            with queue.entered() if queue else contextlib.nullcontext():
                operands = [
                    self._view(n, given, kind, queue) for n, (given, kind) in enumerate(pairs)
                ]
                results = self._run_on_device(library, queue, operands) if queue else []
        if not queue:
            arrays = self._module._on_host.call(self.name, operands, self._dtypes)
            results = [
                array[()] if kind.is_scalar else library.adopt(array, None)
                for array, kind in zip(arrays, self._results, strict=True)
            ]
        return results[0] if len(results) == 1 else tuple(results) or None

    def _view(self, number: int, given: Any, kind: _OperandType, queue: Queue | None) -> Operand:
        role = f"argument {number} of @{self.name}"
        array = view_beside(given, None if kind.is_scalar else queue, role)
        # Python's numbers have no type of their own, but a float is no integer.
        if type(given) in (list, tuple, bool, int, float) and (
            is_float(kind.dtype) or array.dtype.kind in ("b", kind.dtype.kind) or 0 in array.shape
        ):
            array = np.array(given, kind.dtype)
        if to_mlir_type(array.dtype) != to_mlir_type(kind.dtype):
            found = _OperandType(
                array.dtype, array.shape, kind.is_scalar and not array.shape, False
            )
            raise TypeError(f"{role}: expected {kind}, found {found} ({array.dtype})")
        if not isinstance(array, np.ndarray) or kind.is_scalar:
            return array
        if queue:
            return queue.upload(array)
        return array if kind.is_strided or array.flags.c_contiguous else array.copy()

    def _run_on_device(self, library: Library, queue: Queue, operands: list[Operand]) -> list[Any]:
        program = self._module._get_program(queue.target, is_on_device=True)
        results: list[Any] = [
            np.empty((), kind.dtype)
            if kind.is_scalar
            else library.allocate(queue, shape, kind.dtype)
            for kind, shape in zip(self._results, program.plan(self.name, operands), strict=True)
        ]
        program.fill(self.name, operands, results, queue.stream)
        return [
            each[()] if kind.is_scalar else library.adopt(each, queue)
            for each, kind in zip(results, self._results, strict=True)
        ]


class Module:
    """What `compile` returns. A function is an attribute, or an item, by its name."""

    def __init__(self, source: bytes, target: str | None, options: str) -> None:
        self.target = target
        self._source, self._options = source, options
        self._programs: dict[tuple[str, bool], _native.Program] = {}
        self._on_host = self._get_program(target or "cpu", is_on_device=False)
        self._signatures = {
            name: [[_OperandType(from_red_type(t), *rest) for t, *rest in side] for side in sides]  # type: ignore[arg-type]
            for name, sides in self._on_host.describe_functions().items()
        }

    def _get_program(self, target: str, is_on_device: bool) -> _native.Program:
        if (target, is_on_device) not in self._programs:
            # Options for the CPU mean nothing to a GPU that an array has chosen.
            own = self._options if target == (self.target or "cpu") else ""
            options = get_pipeline_options(target, is_on_device, own)
            self._programs[target, is_on_device] = _native.Program(
                self._source, target, options, get_cache_folder()
            )
        return self._programs[target, is_on_device]

    @property
    def functions(self) -> list[str]:
        return list(self._signatures)

    def __getitem__(self, name: str) -> Function:
        if name not in self._signatures:
            raise KeyError(f"expected one of the functions {self.functions}, found {name!r}")
        return Function(self, name, *self._signatures[name])

    def __getattr__(self, name: str) -> Function:
        if name not in vars(self).get("_signatures", ()):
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
        return [stage for stage in self._listing if stage not in ("assembly", "ptx")]

    def ir(self, stage: str = "input") -> str:
        """The module after a pass. "llvm" is the optimized LLVM IR."""
        if stage not in self.stages:
            raise ValueError(f"expected one of the stages {self.stages}, found {stage!r}")
        return self._listing[stage]

    def assembly(self) -> str:
        """The code for the CPU. For a GPU target, that launches the kernels."""
        return self._listing["assembly"]

    def ptx(self) -> str:
        """The kernels for a GPU, which this machine need not have."""
        program = self._get_program("cuda", is_on_device=False)
        return dict(program.list_stages()).get("ptx", "")


def compile(
    source: str | bytes,
    target: Literal["cpu", "cuda", "emulator"] | None = None,
    *,
    options: str = "",
) -> Module:
    """Compiles MLIR text or bytecode.

    By default each call runs where its arrays are. `options` are those of `--red-to-cpu`, or for
    another target of `--red-to-nvvm`.
    """
    check_target(target)
    if not isinstance(source, str | bytes):
        raise TypeError(f"expected MLIR as str or bytes, found {type(source).__name__}")
    return Module(source.encode() if isinstance(source, str) else source, target, options)
