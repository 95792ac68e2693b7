"""The route of PyTorch's CUDA tensors. CPU tensors in the emulator's memory pass for them."""

import ctypes
import gc
import operator
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import red
import red.torch
from bench.gpu.host_cost import pass_for_cuda
from red import _jit
from red._device import CudaQueue
from red._gpu import GpuRuntime
from red._settings import load_runtime
from red.torch import _calls

STREAM = 77
RNG = np.random.default_rng(0)
ROWS, LONG = RNG.standard_normal((37, 50), np.float32), RNG.standard_normal(40_000, np.float32)
LABELS = RNG.integers(0, 50, 37)


class Cuda:
    """PyTorch's allocator and its current stream."""

    def __init__(self):
        self.stream, self.allocations, self._kept = STREAM, 0, []
        self.emulator = load_runtime("emulator")
        self.runtime = GpuRuntime(self.emulator)

    def allocate(self, shape, dtype):
        shape = (shape,) if isinstance(shape, int) else tuple(shape)
        if 0 in shape:
            return torch.empty(shape, dtype=dtype)
        self.allocations += 1
        size = int(np.prod(shape)) * dtype.itemsize
        with CudaQueue("emulator", 0, 999).entered():
            self._kept.append(self.runtime.allocate(size))
        memory = (ctypes.c_char * size).from_address(self._kept[-1])
        return torch.frombuffer(memory, dtype=dtype).view(shape)

    def write(self, tensor, x):
        with CudaQueue("emulator", 0, self.stream).entered():
            self.runtime.copy(tensor.data_ptr(), x.ctypes.data, x.nbytes)
        return tensor

    def upload(self, x):
        return self.write(self.allocate(x.shape, torch.from_numpy(x).dtype), x)

    def download(self, tensor):
        x = np.empty(tensor.shape, str(tensor.dtype).removeprefix("torch."))
        with CudaQueue("emulator", 0, self.stream).entered():
            self.runtime.copy(x.ctypes.data, tensor.data_ptr(), x.nbytes)
        return x

    def close(self):
        self.runtime.wait_for_device()
        for address in self._kept:
            self.runtime.free(address)


def _forget_calls():
    """DLPack still says that the tensors are on the CPU, so `red.torch` would mix them up."""
    _jit.replays.clear()
    _jit.plain_calls.clear()


@pytest.fixture
def cuda(monkeypatch):
    own = Cuda()
    gc.collect()
    _forget_calls()
    monkeypatch.setattr(
        torch.Tensor,
        "new_empty",
        lambda x, shape, dtype=None: own.allocate(shape, dtype or x.dtype),
    )
    with pass_for_cuda(lambda _: own.stream):
        yield own
    own.close()
    _forget_calls()


def list_driver_calls(capfd):
    """Those of `red`, and not of the allocator above."""
    calls = re.findall(r"call (\w+) stream=(\d+)", capfd.readouterr().err)
    return [(name, int(stream)) for name, stream in calls if stream != "999"]


@red.fuse
def spread(x):
    return red.max(x, 1) - red.min(x, 1), red.mean(x, 0)


CALLS = {
    "sum": (lambda x, **on: red.sum(x, 1, keepdims=True, **on), ROWS),
    "masked": (lambda x, m, **on: red.mean(x, 0, where=m, **on), ROWS, ROWS[0] > -9),
    "parts": (red.var, LONG),
    "layer_norm": (red.layer_norm, ROWS, ROWS[0], ROWS[1]),
    "cross_entropy": (red.cross_entropy, ROWS, LABELS),
    "argsort": (red.argsort, LONG),
    "topk": (lambda x, **on: red.topk(x, 3, **on), ROWS),
    "gradient": (lambda x, dy, **on: red.reduce_grad("l2", x, dy, 0, **on), ROWS, ROWS[0]),
    "grouped": (lambda x, labels, **on: red.grouped("sum", x, labels, size=50, **on), ROWS, LABELS),
    "fused": (spread, ROWS),
}


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize("name", CALLS)
def test_a_repeated_call_only_launches(cuda, name, monkeypatch, capfd):
    function, *arrays = CALLS[name]
    function(*map(cuda.upload, arrays), target="emulator")
    arrays[0] = np.ascontiguousarray(arrays[0][::-1])
    tensors, expected = list(map(cuda.upload, arrays)), as_tuple(function(*arrays))
    with monkeypatch.context() as patch:
        patch.setenv("RED_EMULATOR_TRACE", "1")
        patch.delattr(_jit.Call, "run")
        found = as_tuple(function(*tensors, target="emulator"))
    assert set(list_driver_calls(capfd)) == {("cuLaunchKernel", STREAM)}
    for tensor, array in zip(found, expected, strict=True):
        np.testing.assert_array_equal(cuda.download(tensor), array, strict=True)


TORCH_CALLS = {
    "sum": (lambda x: red.torch.sum(x, 1, keepdim=True), ROWS),
    "max": (lambda x: tuple(red.torch.max(x, 0)), ROWS),
    "crews": (lambda x: red.torch.softmax(x, 0), LONG),
    "layer_norm": (lambda x, b: red.torch.layer_norm(x, [50], None, b), ROWS, ROWS[0]),
    "group_norm": (lambda x: red.torch.group_norm(x, 5), ROWS),
    "cross_entropy": (red.torch.cross_entropy, ROWS, LABELS),
}


@pytest.fixture
def emulated_torch(cuda, monkeypatch):
    """`red.torch` takes no target."""
    monkeypatch.setattr(_calls, "Call", lambda x, _: _jit.Call(x, "emulator"))
    return cuda


@pytest.fixture(params=TORCH_CALLS)
def torch_call(request):
    """The function, its arrays, and what it gives on the CPU with the first one reversed."""
    function, x, *others = TORCH_CALLS[request.param]
    arrays = [np.ascontiguousarray(x[::-1]), *others]
    return function, arrays, as_tuple(function(*map(torch.from_numpy, arrays)))


def test_a_repeated_call_of_red_torch_only_launches(torch_call, emulated_torch, monkeypatch, capfd):
    (function, arrays, expected), cuda = torch_call, emulated_torch
    function(*(cuda.upload(np.ones_like(each)) for each in arrays))
    tensors, cuda.stream = list(map(cuda.upload, arrays)), STREAM + 1
    with monkeypatch.context() as patch:
        patch.setenv("RED_EMULATOR_TRACE", "1")
        patch.delattr(_calls, "Call")
        found = as_tuple(function(*tensors))
    calls = list_driver_calls(capfd)
    assert {stream for _, stream in calls} == {STREAM + 1}
    assert any("Launch" in name for name, _ in calls)
    assert not any("Synchronize" in name for name, _ in calls)
    for tensor, right in zip(found, expected, strict=True):
        np.testing.assert_array_equal(cuda.download(tensor), right.numpy(), strict=True)


def test_red_torch_records_a_call_that_it_has_made_before(emulated_torch):
    x = emulated_torch.upload(ROWS)
    assert red.torch.softmax(x, 1).grad_fn is None
    assert red.torch.softmax(x.requires_grad_(), 1).grad_fn is not None


def test_a_fused_function_sees_its_surroundings(cuda):
    fused = red.fuse(lambda x, k: red.sum(x * weights, 1) * 2**-k)
    for k in (1, 2, 3):
        weights = cuda.upload(ROWS[k])
        found = cuda.download(fused(cuda.upload(ROWS), k, target="emulator"))
        np.testing.assert_array_equal(found, red.sum(ROWS * ROWS[k], 1) * 2**-k, strict=True)
    with pytest.raises(TypeError, match="in place of a given array on a GPU"):
        red.fuse(lambda x: operator.iadd(x, 1))(weights, target="emulator")


def test_a_repeated_call_is_told_from_others_like_it(cuda):
    square = np.ascontiguousarray(ROWS[:, :37])
    x = cuda.upload(square)

    def total(x, axis=1, **options):
        return cuda.download(red.sum(x, axis, target="emulator", **options))

    for _ in range(2):
        np.testing.assert_array_equal(total(x), red.sum(square, 1))
        np.testing.assert_array_equal(total(x.T), red.sum(square.T, 1))
        np.testing.assert_array_equal(total(x[1:]), red.sum(square[1:], 1))
        for size in (50, 60):
            found = red.grouped("sum", x, cuda.upload(LABELS), size=size, target="emulator")
            expected = red.grouped("sum", square, LABELS, size=size)
            np.testing.assert_array_equal(cuda.download(found), expected, strict=True)
        assert total(x, dtype=torch.float64).dtype == np.float64
        assert total(x.view(torch.int32)).dtype == np.int64
    with pytest.raises(TypeError, match="found a bool"):
        total(x, True)
    with pytest.raises(TypeError, match="requires a gradient"):
        total(x.detach().requires_grad_())
    with pytest.raises(TypeError, match="make_fx"):
        make_fx(lambda x: total(x))(x)
    with pytest.raises(TypeError, match="vmap"):
        torch.vmap(total)(torch.ones(2, 37, 37))
    with forward_ad.dual_level(), pytest.raises(TypeError, match="tangent"):
        total(forward_ad.make_dual(torch.ones(37, 37), torch.ones(37, 37)))


def test_a_module_takes_its_workspace_from_pytorch(cuda, monkeypatch, capfd):
    source = """func.func @f(%x: tensor<?xf32>) -> tensor<f32> {
      %y = red.reduce sum %x : tensor<?xf32> -> tensor<f32>
      return %y : tensor<f32>
    }"""
    total, x = red.compile(source, "emulator").f, cuda.upload(LONG)
    total(x)
    before = cuda.allocations
    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    result = total(x)
    assert list_driver_calls(capfd) == [("cuLaunchKernel", STREAM)]
    assert cuda.allocations == before + 2
    assert cuda.download(result) == red.sum(LONG)


def test_a_host_mask_is_freed_on_the_stream_that_reads_it(cuda, monkeypatch, capfd):
    x, mask = cuda.upload(ROWS), ROWS > 0
    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    result = red.sum(x, 1, where=mask, target="emulator")
    gc.collect()
    assert list_driver_calls(capfd)[-2:] == [("cuLaunchKernel", STREAM), ("cuMemFreeAsync", STREAM)]
    np.testing.assert_array_equal(cuda.download(result), red.sum(ROWS, 1, where=mask))


def describe(tensor, stream):
    """The same memory, as an array of another library."""
    fields = {"data": (tensor.data_ptr(), False), "typestr": "<f4", "shape": tensor.shape}
    return SimpleNamespace(__cuda_array_interface__=fields | {"stream": stream})


def test_a_tensor_is_waited_for_by_a_call_on_another_stream(cuda):
    x = cuda.upload(ROWS)
    weight = red.sum(x, 0, target="emulator")
    found = red.rms_norm(describe(x, 5), weight, target="emulator")
    expected = red.rms_norm(ROWS, red.sum(ROWS, 0))
    np.testing.assert_array_equal(np.asarray(found), expected)


def test_an_array_of_another_stream_may_change_once_the_call_returns(cuda):
    x, weight = cuda.upload(ROWS), cuda.upload(ROWS[0])
    found = red.rms_norm(x, describe(weight, 5), target="emulator")
    cuda.stream = 5
    cuda.write(weight, ROWS[1])
    cuda.stream = STREAM
    np.testing.assert_array_equal(cuda.download(found), red.rms_norm(ROWS, ROWS[0]))


def test_an_array_of_another_stream_does_not_spoil_a_capture(cuda):
    emulator, stream = cuda.emulator, ctypes.c_void_p(STREAM)
    emulator.redEmulatorEndCapture.restype = ctypes.c_void_p
    x, weight = cuda.upload(ROWS), cuda.upload(ROWS[0])
    emulator.redEmulatorBeginCapture(stream)
    try:
        found = red.rms_norm(x, describe(weight, None), target="emulator")
    finally:
        graph = ctypes.c_void_p(emulator.redEmulatorEndCapture(stream))
    emulator.redEmulatorReplay(graph, stream)
    np.testing.assert_array_equal(cuda.download(found), red.rms_norm(ROWS, ROWS[0]))


def test_an_output_of_another_library_is_assigned_after_the_kernel(cuda):
    class Output(SimpleNamespace):
        def __setitem__(self, _, tensor):
            cuda.stream = 5
            self.values = cuda.download(tensor)
            cuda.stream = STREAM

    out = Output(**vars(describe(cuda.upload(ROWS[0]), 5)))
    red.sum(cuda.upload(ROWS), 0, out=out, target="emulator")
    np.testing.assert_array_equal(out.values, red.sum(ROWS, 0))


@pytest.mark.parametrize("function", [red.var, red.softmax])
def test_a_graph_replays_on_any_stream(cuda, function):
    emulator, x = cuda.emulator, cuda.upload(LONG)
    emulator.redEmulatorEndCapture.restype = ctypes.c_void_p
    stream = ctypes.c_void_p(STREAM)
    emulator.redEmulatorBeginCapture(stream)
    try:
        results = [function(x, target="emulator") for _ in range(2)]
    finally:
        graph = ctypes.c_void_p(emulator.redEmulatorEndCapture(stream))
    assert np.isnan(cuda.download(results[0])).all()
    for cuda.stream in (5, 6):
        values = LONG * np.float32(cuda.stream)
        cuda.write(x, values)
        emulator.redEmulatorReplay(graph, ctypes.c_void_p(cuda.stream))
        for each in results:
            np.testing.assert_array_equal(cuda.download(each), function(values))


@pytest.mark.exhaustive
def test_the_cost_of_a_call_can_be_measured_without_a_gpu():
    table = subprocess.check_output([sys.executable, "-m", "bench.gpu.host_cost"], text=True)
    assert re.search(r"`sum` of rows \| \d+\.\d \|", table)
