"""The route of CUDA arrays, with arrays of a made-up library in the emulator's memory."""

import ctypes
import gc
from pathlib import Path

import numpy as np
import pytest
from cuda_arrays import DOUBLE, QUEUE, CudaArray, OnlyInterface, X

import red
from red import _native
from red._device import CudaQueue, DeviceArray
from red._settings import load_runtime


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


def test_quantiles_on_a_device_copy_nothing_back(capfd, monkeypatch):
    x, q = CudaArray.upload(X), CudaArray.upload(np.array([0.25, 7.0]))
    clamping = red.fuse(lambda x, q: red.quantile(x, q, 0))
    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    found = red.median(x, 1, target="emulator"), clamping(x, q, target="emulator")
    trace = capfd.readouterr().err
    assert "cuLaunchKernel" in trace and "Memcpy" not in trace
    np.testing.assert_array_equal(found[0].download(), np.median(X, 1))
    np.testing.assert_array_equal(found[1].download(), np.quantile(X, [0.25, 1], 0))


def test_groups_on_a_device_skip_wrong_keys_and_copy_nothing_back(capfd, monkeypatch):
    x, labels = CudaArray.upload(X), np.arange(37) % 6 - 1
    keys = CudaArray.upload(labels)
    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    found = red.grouped("sum", x, keys, size=3, target="emulator")
    trace = capfd.readouterr().err
    assert "cuLaunchKernel" in trace and "Memcpy" not in trace
    np.testing.assert_array_equal(found.download(), [X[labels == g].sum(0) for g in range(3)])
    assert red.grouped("sum", x, keys, target="emulator").download().shape == (5, 50)
    found = red.segmented("sum", x, [2, 9, -(2**40), 2**40, 5], target="emulator").download()
    np.testing.assert_array_equal(found[0], X[2:9].sum(0))
    counts, _ = red.histogram(x, 4, target="emulator")
    np.testing.assert_array_equal(counts.download(), np.histogram(X, 4)[0])


def test_views_masks_and_initial_values():
    dense = CudaArray.upload(X).inner
    view = DeviceArray(dense.address + 4, X.dtype, (25, 37), (2, 50), 0, dense)
    mask = X[:, 0] > 3
    for where in (mask, CudaArray.upload(mask)):
        found = red.sum(CudaArray(view), 1, where=where, initial=2, target="emulator")
        np.testing.assert_array_equal(found.download(), X[:, 1::2].T.sum(1, where=mask, initial=2))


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


class LikeNumba(OnlyInterface):
    def __array__(self, *_, **__):
        raise AssertionError("downloaded")


def test_the_cuda_array_interface_comes_before_a_download():
    x, mask = (LikeNumba(CudaArray.upload(each).inner) for each in (X, X > 3))
    sums = red.sum(x, 1, where=mask, target="emulator")
    np.testing.assert_array_equal(CudaArray(sums).download(), X.sum(1, where=X > 3))
    labels = np.arange(37)
    losses = red.cross_entropy(x, LikeNumba(CudaArray.upload(labels).inner), target="emulator")
    np.testing.assert_array_equal(CudaArray(losses).download(), red.cross_entropy(X, labels))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **on: red.softmax(x, **on),
        lambda x, **on: red.topk(x, 3, **on)[1],
        lambda x, **on: red.reduce_grad("sum_sq", x, 1.0, **on),
        lambda x, **on: red.fuse(lambda x: red.sum(x * 2, 1))(x, **on),
    ],
    ids=["softmax", "topk", "gradient", "fused"],
)
def test_no_function_downloads_such_an_array(call):
    found = call(LikeNumba(CudaArray.upload(X).inner), target="emulator")
    assert found.__dlpack_device__() == (2, 0)
    np.testing.assert_array_equal(np.asarray(found), call(X))


def test_a_result_with_no_library_works_as_its_number():
    x = LikeNumba(CudaArray.upload(np.int64([[3, -3], [1, 1]])).inner)
    total = red.sum(x, target="emulator")
    assert (int(total), float(total), "abc"[total], total + 1) == (2, 2.0, "c", 3)
    assert total == 2
    assert np.add(1, 1, out=np.zeros(()), where=red.any(x, target="emulator")) == 2
    with pytest.raises(TypeError, match="in host memory to write"):
        total += 1
    assert not red.sum(LikeNumba(x.inner, shape=(1, 2)), target="emulator")


def test_an_array_that_names_no_device_is_reduced_where_it_is():
    x = CudaArray.upload(X, queue=CudaQueue("emulator", 1, 0)).inner
    sums = red.sum(OnlyInterface(x), 1, target="emulator")
    assert sums.__dlpack_device__() == (2, 1)
    np.testing.assert_array_equal(np.asarray(sums), X.sum(1))


def test_a_call_with_no_result_waits_for_an_array_that_names_no_stream():
    class Writable(CudaArray):
        def __dlpack__(self, **options):
            # A library is free to export a copy, unless it is told not to.
            return self.inner.__dlpack__(copy=options.get("copy") is not False)

    x, module = Writable(CudaArray.upload(X).inner), red.compile(DOUBLE, "emulator")
    module.f(x)
    with (other := CudaQueue("emulator", 0, 5)).entered():
        np.testing.assert_array_equal(other.download(x.inner), 2 * X)


def test_a_result_honours_dlpack_s_copy_and_device():
    sums = red.sum(OnlyInterface(CudaArray.upload(X).inner), 1, target="emulator")

    def take(**options):
        imported = _native.Imported(sums.__dlpack__(**options))
        address, _, shape, strides = imported.describe()
        return DeviceArray(address, sums.dtype, shape, strides, 0, imported)

    assert take().address == take(copy=False, dl_device=(2, 0)).address == sums.address
    assert take(copy=True).address != sums.address
    np.testing.assert_array_equal(CudaArray(take(copy=True)).download(), X.sum(1))
    np.testing.assert_array_equal(np.from_dlpack(sums, device="cpu"), X.sum(1))
    for options in ({"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 1)}):
        with pytest.raises(BufferError, match="expected"):
            sums.__dlpack__(**options)
    with pytest.raises(ValueError, match="found copy=False"):
        np.asarray(sums, copy=False)


def test_a_dropped_result_outlasts_its_readers_and_spoils_no_capture():
    emulator, stream = load_runtime("emulator"), ctypes.c_void_p(7)
    emulator.redEmulatorEndCapture.restype = ctypes.c_void_p
    x, module = CudaArray.upload(X, stream=5), red.compile(DOUBLE, "emulator")
    result = red.reduce_grad("sum_sq", x, X[0], 0, target="emulator")
    # A kernel that uses the result now waits on a stream that the result knows nothing of.
    module.f(OnlyInterface(result.inner, stream=9))
    gc.collect()
    before = emulator.redEmulatorCountBytes()
    emulator.redEmulatorBeginCapture(stream)
    del result
    assert emulator.redEmulatorEndCapture(stream)
    assert emulator.redEmulatorCountBytes() == before - X.nbytes
    with QUEUE.entered():
        QUEUE.runtime.wait_for_device()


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


@pytest.mark.exhaustive
def test_a_module_on_device_arrays():
    source = (Path(__file__).parents[1] / "Install" / "kernels.mlir").read_text()
    centred, peaks = red.compile(source, "emulator").centred(CudaArray.upload(X), 2)
    np.testing.assert_allclose(centred.download(), 2 * (X - X.mean(1, keepdims=True)), 1e-5, 1e-5)
    assert peaks.download().ravel().tolist() == X.argmax(0).tolist()
