"""`red-compile` makes object files and static libraries, also for another system."""

import platform
import shlex
from pathlib import Path

import pytest

import aarch64

HOST = Path(__file__).with_name("two_modules_host.c")
LIBRARIES = ["-lstdc++", "-lm", "-pthread", "-ldl"]
MODULES = [HOST.with_name(f"{name}.mlir").read_text() for name in ("first", "second")]


def build_host(installed, folder, names, compiler, *flags):
    for name, module in zip(names, MODULES, strict=True):
        command = [installed.prefix / "bin/red-compile", "-", "-o", folder / name, *flags]
        installed.run(*command, input=module, env={"CC": compiler})
    assert {each.name for each in folder.iterdir()} == {*names, "first.h", "second.h"}
    files = [HOST, *(folder / name for name in names)]
    paths = [f"-I{folder}", f"-Wl,-rpath,{folder}"]
    installed.run(*shlex.split(compiler), *paths, *files, *LIBRARIES, "-o", folder / "host")
    return folder / "host"


def test_two_modules_in_one_program(installed, tmp_path):
    compiler = f"{shlex.quote(str(installed.tools.c_compiler))} -g '-DUNUSED=two words'"
    host = build_host(installed, tmp_path, ["libfirst.a", "second.o"], compiler)
    assert installed.run(host) == "passed\n"
    symbols = installed.run(installed.tools.llvm_tools / "llvm-nm", "-gUj", tmp_path / "second.o")
    assert {name.partition("_")[0] for name in symbols.split()} == {"second"}


@pytest.mark.skipif(not aarch64.IS_INSTALLED, reason="needs qemu-user and a cross compiler")
def test_aarch64(installed, tmp_path):
    names, compiler = ["libfirst.a", "libsecond.so"], "aarch64-linux-gnu-gcc -Wall"
    host = build_host(installed, tmp_path, names, compiler, "--triple=aarch64-linux-gnu")
    variables = {"QEMU_LD_PREFIX": aarch64.SYSROOT, "LD_PRELOAD": ""}
    assert installed.run(aarch64.QEMU, host, env=variables) == "passed\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names CPUs as foreign")
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--triple=riscv64-linux-gnu"], "expected Linux on x86_64 or aarch64"),
        (["--triple=aarch64-linux-gnu", "--cpu=x86-64-v3"], "found 'x86-64-v3'"),
        (["--cpu=neoverse-n1"], "takes a --triple"),
        (["--target=emulator"], "expected a shared library"),
    ],
)
def test_wrong_flags_leave_no_file(installed, tmp_path, flags, message):
    command = [installed.prefix / "bin/red-compile", "-", "-o", tmp_path / "first.o", *flags]
    done = installed.attempt(*command, input="func.func @f() { return }")
    assert done.returncode == 1
    assert message in done.stderr
    assert not any(tmp_path.iterdir())
