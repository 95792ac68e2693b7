"""Sorts, a gradient, layers, a quantized and a packed reduction: one operand, one result."""

from typing import Any


def list_feature_cases(is_tiny: bool) -> list[tuple[dict[str, Any], str]]:
    """Each is a row for `timing.py`, which `peers.eager` can compute, and a function @f."""
    n = 2 if is_tiny else 1024
    cases = []

    def add(kind: str, shape: tuple[int, ...], dtype: str, x: str, y: str, body: str) -> None:
        row: dict[str, Any] = {
            "name": kind,
            "kind": kind,
            "dtype": dtype,
            "shape": shape,
            "axes": [],
        }
        row |= {"transposed": False, "is_large": False, "is_timed": True, "is_plain": False}
        row["result"] = y.rpartition("x")[2]
        x, y = f"tensor<{x}>", f"tensor<{y}>"
        signature = f"@f(%x: {x}) -> {y} attributes {{llvm.emit_c_interface}}"
        body = body.replace("X", x).replace("Y", y)
        cases.append((row, f"func.func {signature} {{\n{body}\nreturn %y : {y}\n}}\n"))

    add(
        "argsort",
        (n, 4096),
        "f32",
        f"{n}x4096xf32",
        f"{n}x4096xi64",
        "%y = red.argsort %x : X -> Y",
    )
    add(
        "top-50", (n, 8192), "f32", f"{n}x8192xf32", f"{n}x50xf32",
        f"%y, %p = red.topk max %x k = 50 : X -> Y, tensor<{n}x50xi64>",
    )  # fmt: skip
    add(
        "mean-gradient", (32 * n,), "f32", f"{32 * n}xf32", f"{32 * n}x768xf32",
        "%e = tensor.empty() : Y\n%y = red.reduce_grad mean %e, %x axis = 1 : Y, X -> Y",
    )  # fmt: skip
    add(
        "quantized-mean", (16 * n, 4096), "i8", f"{16 * n}x4096x!quant.uniform<i8:f32, 0.5:3>",
        f"{16 * n}xf32", "%y = red.reduce mean %x axis = 1 : X -> Y",
    )  # fmt: skip
    for kind, op, shape, dtype in (
        ("attention-softmax", "softmax %x", (48 * n, 512), "f32"),
        ("attention-bf16", "softmax %x", (32 * n, 1024), "bf16"),
        ("vocab-softmax", "softmax %x", (max(n // 8, 1), 128256), "f32"),
        ("layer-norm", "normalize standard %x", (32 * n, 768), "f32"),
        ("rms-norm-bf16", "normalize rms %x", (8 * n, 4096), "bf16"),
    ):
        whole = f"{shape[0]}x{shape[1]}x{dtype}"
        add(kind, shape, dtype, whole, whole, f"%y = red.{op} : X -> Y")
    plain = f"tensor<{n}x61x14x14xf32>"
    add(
        "packed-mean", (n, 8, 14, 14, 8), "f32", f"{n}x8x14x14x8xf32", f"{n}x14x14xf32",
        f"%e = tensor.empty() : {plain}\n"
        f"%u = linalg.unpack %x inner_dims_pos = [1] inner_tiles = [8] into %e : X -> {plain}\n"
        f"%y = red.reduce mean %u axis = 1 : {plain} -> Y",
    )  # fmt: skip
    return cases
