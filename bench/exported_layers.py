"""The cases of layer_cases.py and a GELU, as torch-mlir spells them, against PyTorch eager."""

import functools
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import red
from bench.exported import export, time_in_turns
from bench.layer_cases import LAYER_CASES, LayerCase
from bench.layer_contenders import get_torch_function
from bench.ways import from_torch, keep_freed_memory, to_torch

_GELU = LayerCase("gelu", "gelu", "f32", (4096, 3072), 1)


def _list_graphs() -> Iterator[tuple[LayerCase, str, Callable[..., Any]]]:
    for case in LAYER_CASES:
        yield case, case.name, get_torch_function(case)
    yield _GELU, "gelu", torch.nn.functional.gelu
    yield _GELU, "gelu-tanh", functools.partial(torch.nn.functional.gelu, approximate="tanh")


def _sample(case: LayerCase, result: NDArray[Any]) -> NDArray[Any]:
    return case.sample(result).astype(np.float64)


def report_exported_layers() -> None:
    print("| case | red µs | PyTorch µs | speed-up |\n| --- | ---: | ---: | ---: |")
    ratios = []
    for case, name, function in _list_graphs():
        arrays = case.data()
        tensors = list(map(to_torch, arrays))
        ours = functools.partial(red.compile(export(function, *tensors)).main, *arrays)
        theirs = functools.partial(function, *tensors)
        if not case.agrees(_sample(case, ours()), _sample(case, from_torch(theirs()))):
            raise SystemExit(f"red computed {name} wrongly")
        own, other = time_in_turns([ours, theirs])
        ratios.append(other / own)
        print(f"| {name} | {own * 1e6:.0f} | {other * 1e6:.0f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geomean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    keep_freed_memory()
    with torch.no_grad():
        report_exported_layers()
