"""The functions of `red/Runtime/Gpu.h`."""

import ctypes

_OUT_OF_MEMORY = 3


class GpuRuntime:
    """`library` is the runtime, the emulator, or a library that was linked with one of them."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    def _call(self, name: str, *arguments: int) -> int:
        """Each of these functions takes words, and gives at most one."""
        function = ctypes.CFUNCTYPE(ctypes.c_void_p)((name, self._library))
        result = function(*map(ctypes.c_void_p, arguments))
        if status := self._library.redGpuTakeStatus():
            cause = ctypes.CFUNCTYPE(ctypes.c_char_p)(("redGpuDescribeFailure", self._library))()
            raise (MemoryError if status == _OUT_OF_MEMORY else RuntimeError)(cause.decode())
        return int(result or 0)

    def get_device(self) -> int:
        return ctypes.c_int32(self._call("redGpuGetDevice")).value

    def find_oldest_chip(self) -> int:
        return ctypes.c_int32(self._call("redGpuFindOldestChip")).value

    def enter_device(self, device: int) -> int:
        """Gives what `leave_device` takes."""
        return self._call("redGpuEnterDevice", device)

    def leave_device(self, context: int) -> None:
        self._call("redGpuLeaveDevice", context)

    def get_stream(self) -> int:
        return self._call("redGpuGetStream")

    def set_stream(self, stream: int) -> None:
        self._call("redGpuSetStream", stream)

    def allocate(self, size: int) -> int:
        return self._call("redGpuAllocate", size)

    def free(self, address: int) -> None:
        self._call("redGpuFree", address)

    def copy(self, target: int, source: int, size: int) -> None:
        self._call("redGpuCopy", target, source, size)

    def wait(self) -> None:
        self._call("redGpuWait")

    def wait_for_device(self) -> None:
        self._call("redGpuWaitForDevice")
