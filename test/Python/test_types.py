"""A type checker sees that a result is in the library of the array that was given."""

import os
from pathlib import Path

import pytest
from mypy import api

PACKAGE = Path(__file__).parents[2] / "python"

# Under --strict, mypy also reports a `type: ignore` that has no error to hide.
CALLS = """
from typing import Any
from typing_extensions import assert_type
import numpy as np
from numpy.typing import NDArray
import red

def scale(x: NDArray[np.float32], by: float) -> NDArray[np.float32]:
    return x

def on_numpy(x: NDArray[np.float32]) -> None:
    assert_type(red.sum(x, axis=0), NDArray[Any])
    assert_type(red.argmax([1, 2], tie="last"), NDArray[Any])
    assert_type(red.layer_norm(x, x, eps=0.1), NDArray[Any])
    assert_type(red.topk(x, 2).indices, NDArray[Any])
    assert_type(red.reduce_grad("sum", x, 1.0), NDArray[Any])
    assert_type(red.fuse(lambda: red.sum(x))(), NDArray[Any])
    assert_type(red.fuse(scale)(x, 2.0, target="cpu"), NDArray[np.float32])
    assert_type(red.fuse(scale).explain(x, 2.0), str)
    red.fuse(scale)(x, factor=2.0)  # type: ignore[call-overload]
    assert_type(red.reduce_with(np.add, x, 0), NDArray[Any])
    assert_type(red.matmul(x, b=x, dtype=np.float64), NDArray[Any])
    red.sum(x, axes=0)  # type: ignore[call-overload]
    red.argmax(x, tie="middle")  # type: ignore[call-overload]

def on_tensors(x: Tensor) -> None:
    assert_type(red.var(x, 1, ddof=1), Tensor)
    assert_type(red.softmax(x), Tensor)
    assert_type(red.argsort(x), Tensor)
    assert_type(red.matmul(a=x, b=x), Tensor)
    assert_type(red.reduce_with(max, x, 0), Tensor)
    assert_type(red.topk(x, 2).values, Tensor)
    assert_type(red.reduce_grad("sum", x, 1.0), Tensor)
"""
MADE_UP = """
class Tensor:
    def __dlpack_device__(self) -> tuple[int, int]: return 1, 0
"""
OF_PYTORCH = """
from torch import Tensor
import red.torch as red_torch
assert_type(red_torch.sum(Tensor()), Tensor)
"""


@pytest.mark.parametrize(
    ("tensor", "skipped"),
    [
        pytest.param(MADE_UP, "dask.*,jax.*,torch.*", id="any DLPack"),
        pytest.param(OF_PYTORCH, "dask.*,jax.*", id="PyTorch", marks=pytest.mark.exhaustive),
    ],
)
def test_an_array_stays_an_array(tensor, skipped, tmp_path):
    (tmp_path / "calls.py").write_text(CALLS + tensor)
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = True\nfollow_imports = silent\nmypy_path = {PACKAGE}\n"
        f"cache_dir = {os.devnull}\n[mypy-{skipped}]\nfollow_imports = skip\n"
    )
    report, errors, status = api.run(
        ["--config-file", str(tmp_path / "mypy.ini"), str(tmp_path / "calls.py")]
    )
    assert status == 0, report + errors
