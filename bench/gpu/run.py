"""Checks `red` on this machine's GPU, also under compute-sanitizer, and then times it."""

import argparse
import ctypes
import shutil
import subprocess
import sys
from pathlib import Path

from bench.gpu.check import check_all
from bench.support.device import Device

BUNDLE = Path(__file__).resolve().parent
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")


def _sanitize() -> bool:
    sanitizer = shutil.which("compute-sanitizer") or shutil.which(
        "/usr/local/cuda/bin/compute-sanitizer"
    )
    if not sanitizer:
        print("compute-sanitizer was not found, so its checks did NOT run.")
        return True
    again = [sys.executable, __file__, "--only", "check"]
    commands = (
        [sanitizer, f"--tool={tool}", "--error-exitcode=1", *again] for tool in SANITIZER_TOOLS
    )
    return all(subprocess.run(command, check=False).returncode == 0 for command in commands)


def main() -> int:
    steps = ["check", "sanitize", "time"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=steps, default=steps)
    parser.add_argument("--emulate", action="store_true", help="try the bundle without a GPU")
    arguments = parser.parse_args()
    suffix = "_emulated" if arguments.emulate else ""

    # Loaded first, this copy stands for the path on the machine that built the bundle.
    runtime = "libred_emulator.so" if arguments.emulate else "libred_runtime.so"
    ctypes.CDLL(str(BUNDLE / "lib" / runtime))

    if "check" in arguments.only and not check_all(
        Device(BUNDLE / f"lib/checks{suffix}.so"), BUNDLE / "checks.zip"
    ):
        return 1
    if "sanitize" in arguments.only and not arguments.emulate and not _sanitize():
        return 1
    if "time" in arguments.only:
        # Only this step needs PyTorch.
        from bench.gpu.timing import time_all

        return int(not time_all(BUNDLE, f"cases{suffix}", arguments.emulate))
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RuntimeError as error:
        sys.exit(f"error: {error}")
