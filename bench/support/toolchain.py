"""The programs that turn MLIR text into a shared library."""

import json
import os
import platform
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def _run(command: Sequence[str | Path], source: bytes = b"") -> bytes:
    done = subprocess.run(command, input=source, capture_output=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(
            f"{' '.join(map(str, command))} ended with status {done.returncode}:\n"
            + done.stderr.decode(errors="replace")[:4000]
        )
    return done.stdout


def find_cuda(*files: str) -> Path | None:
    """The first of `files` that the CUDA Toolkit has, if there is a toolkit."""
    ptxas = shutil.which("ptxas")
    default = Path(ptxas).parents[1] if ptxas else "/usr/local/cuda"
    paths = (Path(os.environ.get("CUDA_HOME", default), file) for file in files)
    return next((path for path in paths if path.exists()), None)


@dataclass(frozen=True)
class Toolchain:
    red_opt: Path
    runtime: Path
    emulator: Path
    llvm_tools: Path
    c_compiler: Path
    optimization: str = "-O3"
    # If given, `opt` runs these passes in place of those of `optimization`.
    llvm_passes: str = ""

    @classmethod
    def find(cls) -> "Toolchain":
        """The tools of RED_BUILD_DIR, by default `build` in the repository."""
        build = Path(os.environ.get("RED_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
        paths = json.loads((build / "toolchain.json").read_text())
        fields: dict[str, Any] = {name: Path(path) for name, path in paths.items()}
        return cls(**fields)

    def optimize(self, source: str, passes: Sequence[str]) -> str:
        return _run([self.red_opt, *passes], source.encode()).decode()

    def diagnose(self, source: str, passes: Sequence[str]) -> tuple[str, str]:
        """The output of passes that succeed, and their remarks."""
        command = [str(self.red_opt), "--mlir-print-op-on-diagnostic=false", *passes]
        done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stderr[:4000])
        return done.stdout, done.stderr

    def compile(self, source: str, passes: Sequence[str], filetype: str = "obj") -> bytes:
        """Machine code, or with "asm" its text, optimized as by `mlir-runner -O3`."""
        lowered = _run([self.red_opt, *passes], source.encode())
        ir = _run([self.llvm_tools / "mlir-translate", "--mlir-to-llvmir"], lowered)
        # LLVM picks no target for a module that names none.
        triple = [] if b"target triple" in ir else [f"-mtriple={platform.machine()}-linux-gnu"]
        pipeline = f"-passes={self.llvm_passes}" if self.llvm_passes else self.optimization
        optimized = _run([self.llvm_tools / "opt", pipeline, *triple], ir)
        flags = [self.optimization, "-relocation-model=pic", f"-filetype={filetype}"]
        return _run([self.llvm_tools / "llc", *flags], optimized)

    def link(self, inputs: Sequence[str | Path], library: Path, emulated: bool = False) -> None:
        """`inputs` are objects, C files and flags."""
        runtime: list[str | Path] = [
            self.emulator if emulated else self.runtime,
            f"-Wl,-rpath,{self.runtime.parent}",
        ]
        _run([self.c_compiler, "-shared", "-fPIC", "-o", library, *inputs, *runtime, "-lm"])

    def build(
        self,
        source: str,
        library: Path,
        passes: Sequence[str] = ("--red-to-cpu",),
        extra_inputs: Sequence[str | Path] = (),
    ) -> None:
        code = library.with_suffix(".o")
        code.write_bytes(self.compile(source, passes))
        self.link([code, *extra_inputs], library, any("emulate" in each for each in passes))
