"""The functions of `red/Runtime/Gpu.h` and `OpenCl.h`."""

import ctypes
import functools
import weakref
from typing import Any

_OUT_OF_MEMORY = 3


@functools.cache
def _find(library: ctypes.CDLL, name: str, words: int) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * words)((name, library))


class Runtime:
    """`library` is the runtime, the emulator, or a library that was linked with one of them."""

    _PREFIX: str

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    def _call(self, name: str, *arguments: int) -> int:
        """Calls the runtime's function `name`, whose arguments and result are machine words."""
        result = _find(self._library, self._PREFIX + name, len(arguments))(*arguments)
        if status := self._library.redGpuTakeStatus():
            cause = ctypes.CFUNCTYPE(ctypes.c_char_p)(("redGpuDescribeFailure", self._library))()
            raise (MemoryError if status == _OUT_OF_MEMORY else RuntimeError)(
                cause.decode(errors="replace")
            )
        return int(result or 0)

    def _call_after(self, owner: object, name: str, *arguments: int) -> None:
        """Calls a function once `owner` is gone.

        That can happen in the middle of `_call`, whose status the finalizer must not take.
        """
        function = _find(self._library, self._PREFIX + name, len(arguments))
        weakref.finalize(owner, function, *arguments).atexit = False

    def allocate(self, size: int) -> int:
        return self._call("Allocate", size)

    def free(self, address: int) -> None:
        self._call("Free", address)

    def copy(self, target: int, source: int, size: int) -> None:
        self._call("Copy", target, source, size)

    def wait(self) -> None:
        self._call("Wait")


class GpuRuntime(Runtime):
    _PREFIX = "redGpu"

    def find_device(self, address: int) -> int:
        return ctypes.c_int32(self._call("FindDevice", address)).value

    def allocate_plain(self, size: int, owner: object, device: int) -> int:
        """Memory of the current `device`, which any stream may use while `owner` lives."""
        address = self._call("AllocatePlain", size)
        self._call_after(owner, "FreePlain", address, device)
        return address

    def is_capturing(self) -> bool:
        return bool(ctypes.c_int32(self._call("IsCapturing")).value)

    def find_oldest_chip(self) -> int:
        return ctypes.c_int32(self._call("FindOldestChip")).value

    def enter_device(self, device: int) -> int:
        """Makes `device` current, and gives the previous context, for `leave_device`."""
        return self._call("EnterDevice", device)

    def leave_device(self, context: int) -> None:
        self._call("LeaveDevice", context)

    def get_stream(self) -> int:
        return self._call("GetStream")

    def set_stream(self, stream: int) -> None:
        self._call("SetStream", stream)

    def wait_for_device(self) -> None:
        self._call("WaitForDevice")


class OpenClRuntime(Runtime):
    _PREFIX = "redOpenCl"

    def get_queue(self) -> int:
        return self._call("GetQueue")

    def set_queue(self, queue: int) -> None:
        self._call("SetQueue", queue)

    def get_limits(self) -> list[int]:
        """The fields of RedOpenClLimits."""
        limits = (ctypes.c_int64 * 3)()
        self._call("GetLimits", ctypes.addressof(limits))
        return list(limits)

    def adopt(self, buffer: int, owner: object) -> int:
        """An address for `buffer`, which lasts as long as `owner`."""
        address = self._call("Adopt", buffer)
        self._call_after(owner, "Free", address)
        return address
