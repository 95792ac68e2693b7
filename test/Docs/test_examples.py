"""The examples in the README and the manual work as shown.

An `mlir` block lowers with each pipeline, and a `python` block runs. In a `console` block each `$`
command runs, and its output has the pieces of text below it, in order; `...` separates pieces.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from red_harness import Toolchain

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.name}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


@pytest.mark.sampled
@pytest.mark.parametrize("block", blocks("mlir"))
@pytest.mark.parametrize(
    "pipeline", ["--red-to-cpu", "--red-to-loops", "--red-to-nvvm", "--red-to-opencl"]
)
def test_mlir_lowers(block, pipeline):
    source = f"#example = {block}\nfunc.func private @f()" if block.startswith("#red.") else block
    assert "llvm.func" in Toolchain.find().optimize(source, [pipeline])


@pytest.mark.parametrize("block", blocks("python"))
def test_python_runs(block):
    exec(block, {})


@pytest.mark.parametrize("block", blocks("console"))
def test_commands_print_what_is_shown(block):
    tools = Toolchain.find()
    path = os.pathsep.join(map(str, [tools.red_opt.parent, tools.llvm_tools, os.environ["PATH"]]))
    environment = {**os.environ, "PATH": path, "LLVM": str(tools.llvm_tools.parent)}
    for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
        command, expected = example.split("\n", 1)
        command = command.replace("build/lib", str(tools.runtime.parent))
        output = subprocess.check_output(
            ["bash", "-o", "pipefail", "-c", command], cwd=ROOT, env=environment, text=True
        )
        pieces = (re.escape("".join(piece.split())) for piece in expected.split("..."))
        assert re.search(".*".join(pieces), "".join(output.split())), output


@pytest.mark.parametrize(("holder", "element"), [("tensor", "f32"), ("memref", "f16")])
def test_the_passes_for_a_host_compiler_make_one_kernel_of_a_softmax(holder, element):
    (passes,) = re.findall(
        r"`(\S+,convert-red-to-vector)`", (ROOT / "docs/embedding.md").read_text()
    )
    x = f"{holder}<64x64x{element}>"
    softmax = f"linalg.softmax dimension(1) ins(%x : {x}) outs(%y : {x})"
    rest = (
        f"-> {x} {{\n%p = {softmax} -> {x}\nreturn %p : {x}"
        if holder == "tensor"
        else f"{{\n{softmax}\nreturn"
    )
    source = f"func.func @f(%x: {x}, %y: {x}) {rest}\n}}"
    lowered = Toolchain.find().optimize(source, [f"--pass-pipeline=builtin.module({passes})"])
    assert "linalg." not in lowered
    assert re.findall(r"call @(red_[a-z]+)_\d+\(", lowered) == ["red_staged"]


@pytest.mark.parametrize("name", ["ops.md", "passes.md"])
def test_the_reference_is_current(name):
    generated = Toolchain.find().red_opt.parents[1] / "docs" / name
    assert (ROOT / "docs" / name).read_text() == generated.read_text(), "run `make docs`"


@pytest.mark.parametrize(
    ("model", "page"), [("order", "order"), ("window_order", "windows"), ("group_order", "groups")]
)
def test_the_manual_shows_the_model_of_the_order(model, page):
    assert (ROOT / f"examples/{model}.py").read_text() in (ROOT / f"docs/{page}.md").read_text()
