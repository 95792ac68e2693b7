"""The commands that the wheel installs."""

import os
import sys
from pathlib import Path


def _run(name: str) -> None:
    program = Path(__file__).parent / "bin" / f"private-{name}"
    os.execv(program, [name, *sys.argv[1:]])


def red_opt() -> None:
    _run("red-opt")


def red_compile() -> None:
    _run("red-compile")


def red_lsp_server() -> None:
    _run("red-lsp-server")


def red_tune() -> None:
    _run("red-tune")
