import contextlib
import ctypes
import itertools
import platform
import re
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
import torch

from red_harness.device import Device
from red_harness.opencl import create_queue, needs_pocl

HERE = Path(__file__).parent
KERNELS = HERE / "kernels.mlir"


def red_compile(installed, *flags):
    compiler = f"--cc={installed.tools.c_compiler}"
    return installed.attempt(installed.prefix / "bin/red-compile", compiler, *flags)


def create(installed, folder, *flags):
    library = folder / "libkernels.so"
    done = red_compile(installed, KERNELS, "-o", library, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(file.name for file in folder.iterdir()) == ["kernels.h", "libkernels.so"]
    return library


def run_host(installed, library):
    host, flags = library.parent / "host", ["-std=c11", "-Wall", "-pedantic", "-Werror"]
    paths = [f"-I{library.parent}", f"-Wl,-rpath,{library.parent}"]
    installed.run(
        installed.tools.c_compiler, *flags, *paths, HERE / "library_host.c", library, "-o", host
    )
    return installed.run(host)


def test_a_library_stands_alone_and_can_allocate_nothing(installed, tmp_path):
    library = create(installed, tmp_path)
    assert not re.search("LLVM|MLIR|omp|libred", installed.run("ldd", library))
    symbols = installed.run(installed.tools.llvm_tools / "llvm-nm", "-DUj", library).split()
    assert all(name.startswith("kernels_") for name in symbols)
    installed.run(installed.tools.c_compiler, "-xc++", "-fsyntax-only", tmp_path / "kernels.h")
    assert run_host(installed, library) == "passed\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
def test_a_cpu_that_lacks_instructions_is_told(installed, tmp_path):
    # No CPU has both AVX-512 and this one's XOP.
    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text()
    cpu, feature = ("bdver4", "xop") if has_avx512 else ("x86-64-v4", "avx512f")
    message = run_host(installed, create(installed, tmp_path, f"--cpu={cpu}"))
    assert (
        message == f"this library was built for {cpu} and needs {feature}, which this CPU lacks\n"
    )


class Array(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
    )


class Operands:
    """Those of @centred, with x at `address` if that is given."""

    def __init__(self, x, address=None):
        self.x, self.scale = x, np.float32([3])
        self.shapes = np.array([x.shape, (0, 0), (0, 0)], np.int64)
        shapes = [each.ctypes.data for each in self.shapes]
        self.arguments = (Array * 2)(
            (address or x.ctypes.data, 3, 2, shapes[0]), (self.scale.ctypes.data, 3, 0)
        )
        self.results = (Array * 2)((None, 0, 0, shapes[1]), (None, 0, 0, shapes[2]))


@contextlib.contextmanager
def flushing_subnormals():
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def test_a_library_keeps_to_the_default_floating_point_mode(installed, tmp_path):
    library = ctypes.CDLL(str(create(installed, tmp_path)))
    # Rows of 0 and 2, times the smallest subnormal.
    operands = Operands(np.tile(np.uint32([0, 2]), (64, 4096)).view(np.float32))
    with flushing_subnormals():
        status = library.kernels_centred(operands.arguments, operands.results, None)
        still_flushes = operands.x[0, 1] * 1 == 0
    assert (status, still_flushes) == (0, True)
    y = np.frombuffer(ctypes.string_at(operands.results[0].data, operands.x.nbytes), np.float32)
    np.testing.assert_array_equal(y, 3 * (operands.x - operands.x[0, 1] / 2).ravel())


def test_a_wrapper_keeps_to_the_default_floating_point_mode(installed, tmp_path):
    (tmp_path / "f.mlir").write_text("""
    func.func @f(%n: i8, %x: f64) -> f64 attributes {llvm.emit_c_interface} {
      %factor = arith.sitofp %n : i8 to f64
      %y = arith.mulf %x, %factor : f64
      return %y : f64
    }""")
    assert red_compile(installed, tmp_path / "f.mlir", "-o", tmp_path / "libf.so").returncode == 0
    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int8, ctypes.c_double)
    wrapper = signature(("_mlir_ciface_f", ctypes.CDLL(str(tmp_path / "libf.so"))))
    with flushing_subnormals():
        found = wrapper(-3, 2.0**-1070)
    assert found == -3 * 2.0**-1070


def test_unsigned_operands(installed, tmp_path):
    (tmp_path / "f.mlir").write_text("""
    func.func @top(%x: tensor<3xui8>) -> tensor<ui8> {
      %s = builtin.unrealized_conversion_cast %x : tensor<3xui8> to tensor<3xi8>
      %m = red.reduce max %s unsigned : tensor<3xi8> -> tensor<i8>
      %y = builtin.unrealized_conversion_cast %m : tensor<i8> to tensor<ui8>
      return %y : tensor<ui8>
    }""")
    assert red_compile(installed, tmp_path / "f.mlir", "-o", tmp_path / "libf.so").returncode == 0
    assert "results[0]: tensor<ui8>" in (tmp_path / "f.h").read_text()
    x, shape, y = np.uint8([1, 200, 3]), np.int64([3]), np.uint8([0])
    arrays = Array(x.ctypes.data, 6, 1, shape.ctypes.data), Array(y.ctypes.data, 6, 0)
    assert ctypes.CDLL(str(tmp_path / "libf.so")).f_top(*map(ctypes.byref, arrays), None) == 0
    assert y[0] == 200


def list_refused(installed, folder, prefix, names):
    """Which of `names`, all of which start with `prefix` and an underscore, are refused."""
    functions = (f'func.func @"{name[len(prefix) + 1 :]}"() {{ return }}\n' for name in names)
    (folder / "f.mlir").write_text("".join(functions))
    done = red_compile(installed, folder / "f.mlir", f"--prefix={prefix}", "-o", folder / "f.so")
    return [name for name in names if f" {name}, which is" in done.stderr]


@pytest.mark.parametrize(
    "name",
    ["int64_t", "static_cast", "INT8_MAX", "_Static_assert", "pthread_create", "A_RED_H"],
)
def test_a_name_that_c_has_taken_is_refused(installed, tmp_path, name):
    assert list_refused(installed, tmp_path, name.rpartition("_")[0], [name]) == [name]
    assert [file.name for file in tmp_path.iterdir()] == ["f.mlir"]


@pytest.mark.exhaustive
def test_each_name_that_a_header_brings_is_refused(installed, tmp_path):
    assert not list_refused(installed, tmp_path, "f", ["f_g"])
    words = set()
    for language, flag in itertools.product(("-xc", "-xc++"), ("-dM", "-P")):
        text = installed.run(installed.tools.c_compiler, language, "-E", flag, tmp_path / "f.h")
        words |= set(re.findall(r"(?:#define |typedef [^;]* )(_*[A-Za-z0-9]+_\w+)", text))
    # The compiler has hundreds of prefixes of its own, so only a few of those are tried.
    reserved = sorted(word for word in words if word.startswith("_"))
    names = sorted(words - {*reserved, "f_RED_H"}) + reserved[::100]
    assert {"int64_t", "SIZE_MAX", "RED_RUNTIME_TYPES_H"} <= set(names)
    for prefix, group in itertools.groupby(names, lambda name: re.match("_*[^_]+", name)[0]):
        own = list(group)
        assert list_refused(installed, tmp_path, prefix, own) == own


def test_harmless_names_compile(installed, tmp_path):
    """The source's own `tan` must not get the calls that are meant for libm's."""
    (tmp_path / "f.mlir").write_text("""
    func.func @tan(%x: f64) -> f64 attributes {llvm.emit_c_interface} {
      return %x : f64
    }
    func.func @static_cast(%x: f64) -> f64 attributes {llvm.emit_c_interface} {
      %y = math.tan %x : f64
      return %y : f64
    }
    func.func @int() { return }
    func.func @"a-b"() { return }""")
    for prefix in ("3d", "3D"):
        library = tmp_path / f"lib{prefix}.so"
        assert red_compile(installed, tmp_path / "f.mlir", "-o", library).returncode == 0
    host = '#include "3d.h"\n#include "3D.h"\nint f(void) { return _3d_int == _3D_static_cast; }'
    for language in ("-xc", "-xc++"):
        flags = [language, "-fsyntax-only", f"-I{tmp_path}", "-"]
        installed.run(installed.tools.c_compiler, *flags, input=host)
    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)
    wrapper = signature(("_mlir_ciface_static_cast", ctypes.CDLL(str(library))))
    assert wrapper(1.0) == pytest.approx(np.tan(1.0))


def test_a_header_must_not_hide_one_that_it_includes(installed, tmp_path):
    done = red_compile(installed, KERNELS, "-o", tmp_path / "libstdint.so")
    assert "found stdint.h" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_header_says_which_arguments_are_written(installed, tmp_path):
    (tmp_path / "f.mlir").write_text("""
    func.func @f(%from: memref<4xf32>, %to: memref<4xf32>) {
      memref.copy %from, %to : memref<4xf32> to memref<4xf32>
      return
    }""")
    assert red_compile(installed, tmp_path / "f.mlir", "-o", tmp_path / "libf.so").returncode == 0
    comments = "[0]: memref<4xf32>\n/// arguments[1]: memref<4xf32>, which is written\n"
    assert comments in (tmp_path / "f.h").read_text()


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="needs a machine without a GPU")
def test_a_cuda_library_reports_that_there_is_no_gpu(installed, tmp_path):
    path = create(installed, tmp_path, "--target=cuda", "--chip=sm_90")
    assert b".target sm_90" in path.read_bytes()
    assert not re.search("LLVM|MLIR|libcuda|libred", installed.run("ldd", path))
    library, operands = ctypes.CDLL(str(path)), Operands(np.ones((2, 3), np.float32))
    library.kernels_describe_failure.restype = ctypes.c_char_p
    assert library.kernels_centred(operands.arguments, operands.results, None) == 5
    assert b"no CUDA" in library.kernels_describe_failure()
    assert operands.results[0].data is None


def test_a_device_workspace(installed, tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("RED_EMULATOR_TRACE", "1")
    path = create(installed, tmp_path, "--target=emulator", "--memory=device")
    library, device = ctypes.CDLL(str(path)), Device(path)
    x = np.random.default_rng(0).integers(0, 9, (3, 16384)).astype(np.float32)
    address = device.allocate(x.nbytes)
    device.write(address, x.tobytes())
    operands, size = Operands(x, address), ctypes.c_int64()
    arrays = operands.arguments, operands.results
    assert library.kernels_centred_plan(*arrays, None, ctypes.byref(size)) == 0
    assert operands.shapes[1:].tolist() == [[3, 16384], [16384, 1]]
    for result, array in zip(operands.results, (x, x[0].astype(np.int8)), strict=True):
        result.data = device.allocate(array.nbytes)
    context = (ctypes.c_int64 * 2)(0, 77)
    call = (ctypes.c_int64 * 4)(ctypes.addressof(context), 0, device.allocate(size.value), size)

    capfd.readouterr()
    assert library.kernels_centred(*arrays, call) == 0
    trace = capfd.readouterr().err.splitlines()
    assert len(trace) >= 2
    assert all("cuLaunchKernel" in line and "stream=77" in line for line in trace), trace
    device.wait_for_device()
    y = np.frombuffer(device.read(operands.results[0].data, x.nbytes), np.float32)
    np.testing.assert_array_equal(y.reshape(x.shape), 3 * (x - x.mean(1, keepdims=True)))
    assert list(device.read(operands.results[1].data, 16384)) == x.argmax(0).tolist()


@needs_pocl
def test_an_opencl_library_stands_alone(installed, tmp_path):
    library = create(installed, tmp_path, "--target=opencl", "--group-size=64")
    assert not re.search("LLVM|MLIR|OpenCL|libred", installed.run("ldd", library))
    library, x = ctypes.CDLL(str(library)), np.float32([[1, 2, 6], [0, 4, 5]])
    operands = Operands(x)
    assert library.kernels_centred(operands.arguments, operands.results, None) == 0
    y = np.frombuffer(ctypes.string_at(operands.results[0].data, x.nbytes), np.float32)
    assert y.tolist() == [-6, -3, 9, -9, 3, 6]


@needs_pocl
def test_a_host_hands_over_its_opencl_queue_and_buffers(installed, tmp_path):
    path = create(installed, tmp_path, "--target=opencl", "--memory=device")
    library, queue = ctypes.CDLL(str(path)), create_queue()
    adopt = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("kernels_adopt_buffer", library))
    x = np.float32([[1, 2, 6], [0, 4, 5]])
    arrays = [cl.array.to_device(queue, each) for each in (x, x * 0, np.int8([9, 9, 9]))]
    first, *rest = (adopt(each.data.int_ptr) for each in arrays)
    operands = Operands(x, first)
    assert library.kernels_centred_plan(operands.arguments, operands.results, None, None) == 0
    operands.results[0].data, operands.results[1].data = rest
    context = (ctypes.c_int64 * 2)(0, queue.int_ptr)
    call = (ctypes.c_int64 * 4)(ctypes.addressof(context))
    assert library.kernels_centred(operands.arguments, operands.results, call) == 0
    assert [each.get().tolist() for each in arrays[1:]] == [[[-6, -3, 9], [-9, 3, 6]], [0, 1, 0]]


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("func.func @f( {", [], "bad.mlir:1:"),
        ("func.func @f(%x: tensor<4xcomplex<f32>>) { return }", [], "with element types that"),
        ("func.func @f(%x: memref<f32>) -> memref<f32> { return %x : memref<f32> }", [], "tensors"),
        ("func.func @f() { return }\nfunc.func @f_plan() { return }", [], "out_f_plan twice"),
        ("func.func @redEntries() { return }", [], "runtime does not use, found @redEntries"),
        ("func.func @f() { return }", ["--cc=false"], "could not link"),
        ("func.func @f() { return }", ["--cc=no-such-compiler"], "found no 'no-such-compiler'"),
        ("func.func @f() { return }", ["--target=tpu"], "found 'tpu'"),
        ("func.func @f() { return }", ["--chip=sm_90"], "expected --target=cuda for --chip"),
        ("func.func @f() { return }", ["--f64=true"], "expected --target=opencl for --f64"),
        ("func.func @f() { return }", ["--cpu=pentium9"], "found 'pentium9'"),
        ("func.func @f() { return }", ["--cpu=native fuse=false"], "expected a name or a number"),
    ],
)
def test_a_failure_leaves_the_old_files_and_no_other(installed, tmp_path, source, flags, message):
    files = {"bad.mlir": source, "libout.so": "old library", "out.h": "old header"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = [installed.prefix / "bin/red-compile", "bad.mlir", "-o", "libout.so", *flags]
    done = installed.attempt(*command, cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == files
