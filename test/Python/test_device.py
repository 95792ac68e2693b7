"""The route of CUDA arrays, with arrays of a made-up library in the emulator's memory."""

import gc
from pathlib import Path

import numpy as np
import pytest

import red
from red import _native
from red._device import CudaQueue, DeviceArray

QUEUE = CudaQueue("emulator", 0, 0)
X = np.random.default_rng(0).integers(0, 9, (37, 50)).astype(np.float32)


class CudaArray:
    """Has what CuPy's arrays have: DLPack, and a stream."""

    def __init__(self, inner, stream=None):
        self.inner, self.waiting = inner, []
        self.__cuda_array_interface__ = {"stream": stream}
        self.__dlpack_device__ = inner.__dlpack_device__

    def __dlpack__(self, stream=None):
        self.waiting.append(stream)
        return self.inner.__dlpack__()

    def __array_namespace__(self):
        return CudaArray

    @staticmethod
    def from_dlpack(other):
        imported = _native.Imported(other.__dlpack__())
        address, _, shape, strides = imported.describe()
        return CudaArray(DeviceArray(address, other.dtype, shape, strides, 0, imported))

    @staticmethod
    def upload(x, stream=None):
        with QUEUE.entered():
            array, dense = QUEUE.allocate(x.shape, x.dtype), np.ascontiguousarray(x)
            QUEUE.runtime.copy(array.address, dense.ctypes.data, x.nbytes)
            return CudaArray(array, stream)

    def download(self):
        with QUEUE.entered():
            return QUEUE.download(self.inner)


def test_a_call_runs_on_the_array_s_stream_with_no_copy(capfd, monkeypatch):
    x = CudaArray.upload(X, stream=77)
    gc.collect()
    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    result = red.argmax(x, 1, target="emulator")
    calls = [line.split()[2:] for line in capfd.readouterr().err.splitlines()]
    assert ["cuLaunchKernel", "stream=77"] in calls
    assert all(stream == "stream=77" and "Memcpy" not in name for name, stream in calls)
    assert x.waiting == [77]
    np.testing.assert_array_equal(result.download(), X.argmax(1), strict=True)


def test_views_masks_and_initial_values():
    dense = CudaArray.upload(X).inner
    view = DeviceArray(dense.address + 4, X.dtype, (25, 37), (2, 50), 0, dense)
    mask = X[:, 0] > 3
    for where in (mask, CudaArray.upload(mask)):
        found = red.sum(CudaArray(view), 1, where=where, initial=2, target="emulator")
        np.testing.assert_array_equal(found.download(), X[:, 1::2].T.sum(1, where=mask, initial=2))


class OnlyInterface:
    def __init__(self, inner, **fields):
        self.inner = inner
        self.__cuda_array_interface__ = inner.__cuda_array_interface__ | fields


def test_an_array_with_only_the_cuda_array_interface(capfd, monkeypatch):
    dense = CudaArray.upload(X).inner
    transposed = OnlyInterface(dense, shape=(50, 37), strides=(4, 200), stream=77)
    mask = OnlyInterface(CudaArray.upload(X[:, 0] > 3).inner, strides=None, stream=5)
    gc.collect()
    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    sums = red.sum(transposed, 1, where=mask, target="emulator")
    calls = [line.split()[2:] for line in capfd.readouterr().err.splitlines()]
    wait, launch = ["cuStreamSynchronize", "stream=5"], ["cuLaunchKernel", "stream=77"]
    assert calls.index(wait) < calls.index(launch)
    np.testing.assert_array_equal(CudaArray(sums).download(), X.T.sum(1, where=X[:, 0] > 3))

    order = red.argsort(OnlyInterface(sums), target="emulator")
    assert (
        CudaArray(order).download().tolist()
        == CudaArray(sums).download().argsort(0, "stable").tolist()
    )
    with pytest.raises(ValueError, match="found one on CUDA"):
        red.sum(transposed, target="cpu")
    for fields in ({"mask": mask}, {"typestr": ">f4"}, {"strides": (200, 3)}):
        with pytest.raises(TypeError, match=r"masked|byte order"):
            red.sum(OnlyInterface(dense, **fields), target="emulator")


def test_sorts_and_gradients():
    x = CudaArray.upload(X)
    np.testing.assert_array_equal(
        red.argsort(x, 0, target="emulator").download(), X.argsort(0, "stable")
    )
    found = red.reduce_grad("sum_sq", x, X[0], 0, target="emulator")
    np.testing.assert_array_equal(found.download(), 2 * X * X[0])


def test_mistakes():
    x = CudaArray.upload(np.float32([[np.nan, np.nan], [1, 2]]))
    with pytest.raises(ValueError, match="only NaNs"):
        red.nanargmin(x, 1, target="emulator")
    with pytest.raises(ValueError, match="found one on CUDA"):
        red.sum(x, target="cpu")
    with pytest.raises(ValueError, match="found it on cuda:0"):
        red.sum(np.ones((2, 2)), where=CudaArray.upload(np.ones(2, bool)))
    with pytest.raises(ValueError, match="found it in host memory"):
        red.sum(x, 0, out=np.zeros(2, np.float32), target="emulator")


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="needs a machine without a GPU")
def test_without_a_gpu_the_process_lives_on():
    for call in (lambda: red.sum(CudaArray.upload(X)), lambda: red.sum(X, target="cuda")):
        with pytest.raises(RuntimeError, match="no CUDA"):
            call()


def test_a_failed_launch_frees_what_it_took(capfd, monkeypatch):
    red.sum(X, 1, target="emulator")
    gc.collect()
    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    monkeypatch.setenv("RED_EMULATOR_FAIL", "cuLaunchKernel")
    with pytest.raises(RuntimeError, match="cuLaunchKernel failed"):
        red.sum(X, 1, target="emulator")
    trace = capfd.readouterr().err
    assert trace.count("cuMemAllocFromPoolAsync") == trace.count("cuMemFreeAsync") == 2
    monkeypatch.delenv("RED_EMULATOR_FAIL")
    np.testing.assert_array_equal(red.sum(X, 1, target="emulator"), X.sum(1))


def test_a_module_on_device_arrays():
    source = (Path(__file__).parents[1] / "Install" / "kernels.mlir").read_text()
    centred, peaks = red.compile(source, "emulator").centred(CudaArray.upload(X), 2)
    np.testing.assert_allclose(centred.download(), 2 * (X - X.mean(1, keepdims=True)), 1e-5, 1e-5)
    assert peaks.download().ravel().tolist() == X.argmax(0).tolist()
