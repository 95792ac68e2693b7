"""Threads, the cache folder, and the runtime library."""

import contextlib
import ctypes
import functools
import operator
import os
from pathlib import Path

from red import _native
from red._gpu import GpuRuntime, OpenClRuntime

TARGETS = ("cpu", "cuda", "opencl", "emulator")
# The NVIDIA chips that the compiler knows, such as 80 for sm_80. The driver can compile the PTX of
# each for any later chip.
CHIPS = (75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)


def check_target(target: object) -> None:
    if target is not None and target not in TARGETS:
        raise ValueError(
            f"expected 'cpu', 'cuda', 'opencl' or 'emulator' for target, found {target!r}"
        )


# The tuning file of each target. The emulator uses that of "cuda".
tuning_files: dict[str, str] = {}


def get_tuned_target(target: str) -> str:
    return "cuda" if target == "emulator" else target


def spell_tuning_option(path: str) -> str:
    """The pipeline's option for a tuning file. It is in hex, since MLIR cannot escape a path."""
    return f"tuning-hex={os.fsencode(path).hex()}"


@functools.cache
def _choose_chip(target: str) -> int:
    """The newest chip whose code runs on every GPU here. Without a GPU, the oldest of all."""
    oldest = 0
    with contextlib.suppress(RuntimeError):
        oldest = GpuRuntime(load_runtime(target)).find_oldest_chip()
    return max((chip for chip in CHIPS if chip <= oldest), default=CHIPS[0])


def spell_device_limits(target: str) -> str:
    """The limits of this thread's OpenCL device, as options. Empty if there is no such device."""
    if target == "opencl":
        with contextlib.suppress(RuntimeError):
            size, memory, has_doubles = OpenClRuntime(load_runtime(target)).get_limits()
            return f"group-size={size} local-memory={memory} f64={has_doubles}"
    return ""


def get_pipeline_options(target: str, is_on_device: bool, own: str = "") -> str:
    """The options to compile with. `own` are the user's, which come last and so override."""
    memory = f"memory={'device' if is_on_device else 'host'}"
    if target == "cpu":
        defaults = [os.environ.get("RED_CPU_OPTIONS", "")]
    elif target == "opencl":
        defaults = [spell_device_limits(target), os.environ.get("RED_OPENCL_OPTIONS", ""), memory]
    else:
        defaults = [f"chip=sm_{_choose_chip(target)}", memory]
    if path := tuning_files.get(get_tuned_target(target)):
        defaults.append(spell_tuning_option(path))
    return " ".join(filter(None, [*defaults, own]))


def get_cache_folder() -> bytes:
    """The folder that keeps compiled kernels. It is empty if they are not to be kept."""
    if (chosen := os.environ.get("RED_CACHE_DIR")) is not None:
        return os.fsencode(chosen and os.path.abspath(chosen))
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.fsencode(os.path.join(base, "red")) if os.path.isabs(base) else b""


@functools.cache
def load_runtime(target: str) -> ctypes.CDLL:
    name = "libred_emulator.so" if target == "emulator" else "libred_runtime.so"
    return ctypes.CDLL(str(Path(_native.__file__).parent / "lib" / name))


def set_num_threads(count: int) -> None:
    """Sets the most threads that each later call uses.

    Args:
        count: From 1 to 4096. The variable RED_NUM_THREADS still caps it.

    Example:
        >>> before = red.get_num_threads()
        >>> red.set_num_threads(1)
        >>> red.get_num_threads()
        1
        >>> red.set_num_threads(before)
    """
    if not 1 <= operator.index(count) <= 4096:
        raise ValueError(f"expected 1 to 4096 threads, found {count}")
    _native.set_threads(operator.index(count))


def get_num_threads() -> int:
    """The most threads that a call uses. At first, that is all that the process may use.

    Example:
        >>> red.get_num_threads() >= 1
        True
    """
    return int(load_runtime("cpu").redGetThreadCount(ctypes.c_int64(_native.get_threads())))
