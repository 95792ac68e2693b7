"""Measures in a new process, which inherits no heap, threads or loaded libraries from this one."""

import contextlib
import io
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

_Result = TypeVar("_Result")


def call_in_new_process(function: Callable[..., _Result], *arguments: Any) -> _Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _capture(report: Callable[..., None], *arguments: Any) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        report(*arguments)
    return printed.getvalue()


def report_in_new_process(report: Callable[..., None], *arguments: Any) -> None:
    """Runs `report` in a new process, and prints its output here, where it can be recorded."""
    print(call_in_new_process(_capture, report, *arguments), end="")
