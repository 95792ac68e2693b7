"""The benchmark's cases in one form, for any library's arrays on a GPU."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import red
from bench.cases import LARGE_BYTES, Case, read_cases
from bench.layer_cases import LAYER_CASES, LayerCase
from bench.support.reduction import DTYPES

# What the heading of a table has in place of a card's name, if no GPU made it.
EMULATED = "EMULATED"


@dataclass(frozen=True)
class Operand:
    dtype: str
    shape: tuple[int, ...]
    is_transposed: bool = False
    # If these are labels, the number of classes.
    classes: int = 0

    @property
    def strides(self) -> tuple[int, ...]:
        shape, axes = self.shape, range(len(self.shape))
        return tuple(math.prod(shape[:n] if self.is_transposed else shape[n + 1 :]) for n in axes)

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.dtype].itemsize


@dataclass(frozen=True)
class GpuCase:
    name: str
    # The name of `red`'s function.
    kind: str
    operands: tuple[Operand, ...]
    axes: tuple[int, ...]
    result_bytes: int
    # Further arguments of that function.
    options: tuple[tuple[str, Any], ...] = ()
    # A function @f with static extents that does the same.
    source: str = ""
    # "forward" or "backward" for a function of `red.torch`. A backward case runs both passes, and
    # its last operand is the gradient of the result.
    torch_pass: str = ""
    # Whether it is timed early, and only beside the peers that compile nothing.
    is_first_look: bool = False
    # For `pool` and `grouped`, the reduction of each window or group.
    reduction: str = ""

    @property
    def bytes(self) -> int:
        """The least that it must move through memory."""
        return sum(each.bytes for each in self.operands) + self.result_bytes

    @property
    def is_large(self) -> bool:
        return self.operands[0].bytes >= LARGE_BYTES

    @property
    def is_sort(self) -> bool:
        return self.kind in ("argsort", "topk", "median")

    @property
    def is_scan(self) -> bool:
        return self.kind in ("cumsum", "logcumsumexp")

    @property
    def is_staged(self) -> bool:
        return self.kind in {case.op for case in LAYER_CASES}

    @property
    def is_like_copy(self) -> bool:
        """Whether it writes about as much as it reads."""
        return 2 * self.result_bytes >= self.operands[0].bytes

    def bind(self, target: str | None = None) -> Callable[..., Any]:
        """As a user of Python would call it."""
        options = dict(self.options)
        if self.axes:
            options["axis"] = self.axes[0] if len(self.axes) == 1 else self.axes
        first = [self.reduction] if self.reduction else []
        return functools.partial(getattr(red, self.kind), *first, target=target, **options)


def _from_plain(case: Case) -> GpuCase:
    options = (("dtype", DTYPES[case.result_dtype]),) if case.result_dtype else ()
    operand = Operand(case.dtype, case.shape, case.transposed)
    source = case.reduction().function("f")
    return GpuCase(case.name, case.kind, (operand,), case.axes, case.result_bytes, options, source)


def _spell(operand: Operand) -> str:
    return f"tensor<{'x'.join([*map(str, operand.shape), operand.dtype])}>"


def _write_layer(case: LayerCase, operands: list[Operand], result: Operand) -> str:
    x, y = _spell(operands[0]), _spell(result)
    op = {
        "softmax": "softmax %x0 AXIS",
        "log_softmax": "softmax %x0 AXIS log",
        "layer_norm": "normalize standard %x0 AXIS",
        "rms_norm": "normalize rms %x0 AXIS",
        "cross_entropy": "cross_entropy %x0, %x1 AXIS ignore = -100",
    }[case.op].replace("AXIS", f"axis = {case.axis}")
    taken = ", ".join(map(_spell, operands if case.is_loss else operands[:1]))
    lines = [f"%y0 = red.{op} : {taken} -> {y}"]
    weights = [] if case.is_loss else operands[1:]
    for n, (weight, apply) in enumerate(zip(weights, ("mulf", "addf"), strict=False), 1):
        spread = f"linalg.broadcast ins(%x{n} : {_spell(weight)}) outs(%x0 : {x}) dimensions = [0]"
        lines += [f"%w{n} = {spread}", f"%y{n} = arith.{apply} %y{n - 1}, %w{n} : {x}"]
    parameters = ", ".join(f"%x{n}: {_spell(each)}" for n, each in enumerate(operands))
    body = "\n".join([*lines, f"return %y{len(weights)} : {y}"])
    return f"func.func @f({parameters}) -> {y} {{\n{body}\n}}"


def _from_layer(case: LayerCase) -> GpuCase:
    x, length = Operand(case.dtype, case.shape), case.shape[case.axis]
    weights = {"layer_norm": 2, "rms_norm": 1}.get(case.op, 0)
    operands, result = [x, *[Operand(case.dtype, (length,))] * weights], x
    if case.is_loss:
        operands.append(Operand("i64", case.shape[:1], classes=length))
        result = Operand(case.dtype, case.shape[:1])
    source = _write_layer(case, operands, result)
    return GpuCase(case.name, case.op, tuple(operands), (case.axis,), result.bytes, (), source)


def create_matmul(dtype: str, m: int, n: int, k: int, is_transposed: bool = False) -> GpuCase:
    """`is_transposed` is about the second operand."""
    a, b = Operand(dtype, (m, k)), Operand(dtype, (k, n), is_transposed)
    y = Operand(dtype, (m, n))
    # An argument that is a tensor must be contiguous.
    strided = f"memref<{k}x{n}x{dtype}, strided<{list(b.strides)}, offset: ?>>"
    source = f"""func.func @f(%a: {_spell(a)}, %m: {strided}) -> {_spell(y)} {{
  %b = bufferization.to_tensor %m restrict : {strided} to {_spell(b)}
  %y = red.matmul %a, %b : {_spell(a)}, {_spell(b)} -> {_spell(y)}
  return %y : {_spell(y)}
}}"""
    return GpuCase(f"matmul-{dtype}-{m}x{n}x{k}", "matmul", (a, b), (), y.bytes, (), source)


def _sort(name: str, dtype: str, rows: int, length: int, k: int | None = None) -> GpuCase:
    x = Operand(dtype, (rows, length))
    if k is None:
        return GpuCase(name, "argsort", (x,), (1,), rows * length * 8)
    return GpuCase(name, "topk", (x,), (1,), rows * k * (8 + DTYPES[dtype].itemsize), (("k", k),))


def _scan(name: str, kind: str, dtype: str, shape: tuple[int, ...], axis: int) -> GpuCase:
    x = Operand(dtype, shape)
    return GpuCase(name, kind, (x,), (axis,), x.bytes)


def _median(name: str, shape: tuple[int, ...], axis: int) -> GpuCase:
    """The extent along `axis` is made odd, since of two middle elements PyTorch gives the lower."""
    x = Operand("f32", tuple(n | (own == axis) for own, n in enumerate(shape)))
    return GpuCase(name, "median", (x,), (axis,), x.bytes // x.shape[axis])


def create_pool(
    name: str, kind: str, shape: tuple[int, ...], axes: tuple[int, ...], window: int, stride: int
) -> GpuCase:
    """Its padding is half a window."""
    x = Operand("f32", shape)
    options = ("window", window), ("stride", stride), ("padding", window // 2)
    return GpuCase(
        name, "pool", (x,), axes, x.bytes // stride ** len(axes), options, reduction=kind
    )


def create_groups(name: str, kind: str, shape: tuple[int, ...], size: int) -> GpuCase:
    """Its labels lie along the first axis, in random order."""
    x, labels = Operand("f32", shape), Operand("i64", shape[:1], classes=size)
    result_bytes = x.bytes // shape[0] * size
    return GpuCase(
        name, "grouped", (x, labels), (0,), result_bytes, (("size", size),), reduction=kind
    )


def _through_torch(case: GpuCase) -> list[GpuCase]:
    x = case.operands[0]
    result = x if case.is_like_copy else Operand(x.dtype, x.shape[:1])
    forward = replace(case, name=f"torch-{case.name}", source="", torch_pass="forward")
    # Going back, it reads `x` or the result again, and writes the gradient of `x`.
    backward = replace(
        forward,
        name=f"{forward.name}-backward",
        operands=(*case.operands, result),
        result_bytes=case.result_bytes + 2 * x.bytes,
        torch_pass="backward",
    )
    return [forward, backward]


def list_torch_cases(cases: list[GpuCase]) -> list[GpuCase]:
    """Some of `cases` as `red.torch` runs them."""
    names = "attention-softmax", "layer-norm", "rms-norm-bf16", "cross-entropy"
    return [own for case in cases if case.name in names for own in _through_torch(case)]


def list_cases(most_elements: int | None = None) -> list[GpuCase]:
    """The plain cases, the staged ones, and a few that the CPU's tables lack."""
    plain = [
        *read_cases(),
        Case("vocab-argmax-bf16", "argmax", "bf16", (256, 128256), (1,), False),
        Case("argmax-i8", "argmax", "i8", (16384, 4096), (1,), False),
        Case("column-argmax-u8", "argmax", "u8", (16384, 4096), (0,), False),
        Case("vocab-logsumexp-bf16", "logsumexp", "bf16", (256, 128256), (1,), False),
        Case("layernorm-var-bf16", "var", "bf16", (32768, 1024), (1,), False),
    ]
    layers, rows = LAYER_CASES, 128
    if most_elements:
        plain = [case.scaled_down(most_elements) for case in plain]
        layers = [
            replace(
                case, shape=replace(plain[0], shape=case.shape).scaled_down(most_elements).shape
            )
            for case in layers
        ]
        rows = 1
    sorts = [
        _sort("vocab-top-50", "f32", rows, min(128256, most_elements or 128256), k=50),
        _sort("router-top-2", "f32", rows * rows * 16, 64, k=2),
        _sort("argsort", "f32", rows * 8, 4096),
        _sort("long-argsort", "f32", 1, most_elements or 1 << 24),
        _median("series-median", (most_elements or 1 << 24,), 0),
        _median("stack-median", (15, rows * rows * 64), 0),
    ]
    scans = [
        _scan("series-cumsum", "cumsum", "f32", (most_elements or 1 << 24,), 0),
        _scan("short-cumsum", "cumsum", "f32", (rows * rows * 64, 16), 1),
        _scan("time-cumsum", "cumsum", "f32", (1460, rows * rows), 0),
        _scan("log-cumsum", "logcumsumexp", "f32", (rows * 32, 4096), 1),
    ]
    pools = [
        create_pool("series-mean", "mean", (1, 1, most_elements or 1 << 24), (2,), 101, 1),
        create_pool("max-pool", "max", (rows, 16, 112, 112), (2, 3), 3, 2),
    ]
    groups = [
        create_groups("graph-sum", "sum", (rows * 3125, 64), rows * 400),
        create_groups("table-sum", "sum", (most_elements or 10_000_000,), 1000),
    ]
    return [*map(_from_plain, plain), *map(_from_layer, layers), *sorts, *scans, *pools, *groups]
