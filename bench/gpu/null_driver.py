"""Puts null_driver.c in the place of the CUDA driver, for the rest of this process."""

import ctypes
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.support.toolchain import Toolchain

_Words = ctypes.POINTER(ctypes.POINTER(ctypes.c_uint64))
_Listener = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, *[ctypes.c_uint] * 3, _Words)


@dataclass(frozen=True)
class Launch:
    ptx: str
    name: str
    # Along x and y.
    grid: tuple[int, int]
    threads: int
    # Laid out as the kernel finds them.
    parameters: bytes

    @property
    def blocks(self) -> int:
        return self.grid[0] * self.grid[1]


def _pack(ptx: str, name: str, words: Any) -> bytes:
    declared = ptx.partition(f".entry {name}(")[2].partition(")")[0]
    packed = b""
    for number, bits in enumerate(re.findall(r"\.param \.\w(\d+)", declared)):
        size = int(bits) // 8
        packed += bytes(-len(packed) % size) + words[number][0].to_bytes(8, "little")[:size]
    return packed


class NullDriver:
    def __init__(self, folder: Path) -> None:
        library, source = folder / "libcuda.so.1", Path(__file__).with_suffix(".c")
        flags = ["-O2", "-shared", "-fPIC", f"-Wl,-soname,{library.name}"]
        subprocess.run([Toolchain.find().c_compiler, *flags, source, "-o", library], check=True)
        self._listener = ctypes.c_void_p.in_dll(ctypes.CDLL(str(library)), "onLaunch")

    def record(self, call: Callable[[], object]) -> list[Launch]:
        launches = []

        def note(image: bytes, kernel: bytes, x: int, y: int, threads: int, words: Any) -> None:
            ptx, name = image.decode(), kernel.decode()
            launches.append(Launch(ptx, name, (x, y), threads, _pack(ptx, name, words)))

        listener = _Listener(note)
        self._listener.value = ctypes.cast(listener, ctypes.c_void_p).value
        try:
            call()
        finally:
            self._listener.value = None
        return launches
