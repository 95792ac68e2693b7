"""Read-only arrays that border on a page which may not be touched."""

import ctypes
import mmap

import numpy as np

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def _protect(address, size, protection):
    if _libc.mprotect(address, size, protection) != 0:
        raise OSError(ctypes.get_errno(), "mprotect failed")


def guarded(values, at_end=True, gap=0):
    """A copy of `values` that ends `gap` elements before a guard page, or starts after one."""
    page = mmap.PAGESIZE
    used = values.nbytes + gap * values.itemsize
    size = -(-used // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    start = page + (size - used if at_end else gap * values.itemsize)
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    _protect(memory.ctypes.data, size + 2 * page, 0)
    _protect(memory.ctypes.data + page, size, mmap.PROT_READ)
    return copy


def span(shape, strides):
    """The elements from the lowest to the highest of a view."""
    if 0 in shape:
        return 0
    return 1 + sum(
        abs(stride) * (extent - 1) for extent, stride in zip(shape, strides, strict=True)
    )


def view(buffer, shape, strides):
    """The view with these strides, in elements, that spans all of `buffer`."""
    first = sum(-s * (n - 1) for n, s in zip(shape, strides, strict=True) if s < 0 and n > 0)
    raw = buffer.view(f"u{buffer.itemsize}")[first:]
    byte_strides = [stride * buffer.itemsize for stride in strides]
    return np.lib.stride_tricks.as_strided(raw, shape, byte_strides).view(buffer.dtype)
