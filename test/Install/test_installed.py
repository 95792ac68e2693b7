"""The CMake package, the plugin and the C API, from outside the source tree."""

import shutil
from pathlib import Path

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"


def build(installed, project, folder):
    installed.build(shutil.copytree(project, folder / "source"), folder / "build")
    return folder / "build"


def run_module(installed, module):
    llvm = installed.tools.llvm_tools
    libraries = [
        installed.prefix / "lib/libred_runtime.so",
        *(llvm.parent / f"lib/libmlir_{name}_utils.so" for name in ("runner", "c_runner")),
    ]
    flags = ["-entry-point-result=void", f"--shared-libs={','.join(map(str, libraries))}"]
    return installed.run(llvm / "mlir-runner", *flags, input=module)


def test_the_example_compiler(installed, tmp_path):
    postfix = build(installed, EXAMPLES / "compiler", tmp_path) / "postfix"
    module = installed.run(postfix, "x", "x", "mul", "sum", "x", "max", "add")
    assert "@red_" in module
    assert run_module(installed, module) == "212\n"
    assert installed.attempt(postfix, "x", "mul").returncode == 1


def test_the_example_hosts(installed, tmp_path):
    folder = build(installed, EXAMPLES / "host", tmp_path)
    assert installed.run(folder / "just_in_time") == "1\n0\n"
    assert installed.run(folder / "ahead_of_time") == "2 +- 1\n20 +- 10\n100 +- 0\n"


def test_the_c_api(installed, tmp_path):
    assert installed.run(build(installed, HERE, tmp_path) / "api_host") == "passed\n"


def test_the_plugin_does_what_red_opt_does(installed):
    plugin, demo = installed.prefix / "lib/libRedPlugin.so", EXAMPLES / "demo.mlir"
    loads = [f"--load-dialect-plugin={plugin}", f"--load-pass-plugin={plugin}"]
    for pipeline in ("red-to-nvvm{chip=sm_90}", "func.func(red-fuse)", "red-to-cpu"):
        flag = f"--pass-pipeline=builtin.module({pipeline})"
        module = installed.run(installed.tools.llvm_tools / "mlir-opt", *loads, flag, demo)
        assert module == installed.run(installed.prefix / "bin/red-opt", flag, demo)
    assert "[16,  20,  19]" in run_module(installed, module)


def test_nothing_points_into_the_source_tree(installed):
    for file in (installed.prefix / "lib/cmake").rglob("*.cmake"):
        text = file.read_text().replace(str(installed.tools.llvm_tools.parent), "")
        assert str(HERE.parents[1]) not in text, file
