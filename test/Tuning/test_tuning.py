"""`red-tune` and its files. Nothing here depends on which schedule is the fastest."""

import json
import re
import subprocess

import numpy as np
import pytest

import red
from red_harness import Reduction, Toolchain
from red_harness.opencl import needs_pocl

TOOLS = Toolchain.find()
ROWS = Reduction("sum", "f32", (37, 5000), (1,)).function("f")
DYNAMIC = Reduction("max", "f32", (None, None), (0,)).function("f")
# No tile pass would choose these numbers.
ODD = (
    '#red.cpu_schedule<cpu = "native", vector_bits = 128, grain = 999, '
    "versions = [<long_rows, strip = 1, streams = 2, prefetch = 512>]>"
)


def run(tool, *arguments):
    command = [TOOLS.red_opt.with_name(tool), *arguments]
    return subprocess.run(command, capture_output=True, errors="replace", check=False)


def tune(folder, source, *flags):
    (folder / "f.mlir").write_text(source)
    done = run("red-tune", folder / "f.mlir", *flags)
    assert done.returncode == 0, done.stderr
    return done, folder / "f.tuning.json"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    return tune(tmp_path_factory.mktemp("tuned"), ROWS)


@pytest.fixture
def edit(tuned, tmp_path):
    """Gives a copy of the file with other fields, or another schedule."""

    def write(schedule=ODD, **fields):
        content = json.loads(tuned[1].read_text())
        content["entries"][0]["schedule"] = schedule
        path = tmp_path / "my tuning.json"
        path.write_text(json.dumps(content | fields))
        return path

    yield write
    red.set_tuning(None)


def test_a_run_shows_progress_and_writes_its_winner(tuned):
    done, path = tuned
    assert re.search(r"op 1/1 \[#+\] 100%", done.stderr)
    assert int(re.search(r"the best of (\d+) schedules", done.stdout)[1]) >= 8
    (entry,) = json.loads(path.read_text())["entries"]
    assert entry["schedule"] in done.stdout
    assert entry["schedule"] in TOOLS.optimize(ROWS, [f"--red-tile-cpu=tuning={path}"])


def test_dynamic_extents_come_from_the_flag(tmp_path):
    done, path = tune(tmp_path, DYNAMIC, "--extents=30,700")
    assert "at kept(700 by [1, 1]) reduced(30 by [700])" in done.stdout
    module = red.compile(DYNAMIC, options=f"tuning={path}")
    for shape in [(30, 700), (3, 2), (5000, 3), (9, 1)]:
        x = np.random.default_rng(0).random(shape, np.float32)
        assert (module.f(x) == x.max(0)).all()


def test_sorts_and_gradients_are_tuned_and_an_empty_op_is_skipped(tmp_path):
    source = """
    func.func @f(%x: tensor<9x40xf32>, %dy: tensor<9xf32>, %none: tensor<?x4xf32>)
        -> (tensor<9x40xi64>, tensor<9x40xf32>, tensor<0xf32>) {
      %p = red.argsort %x : tensor<9x40xf32> -> tensor<9x40xi64>
      %g = red.reduce_grad sum %x, %dy axis = 1
          : tensor<9x40xf32>, tensor<9xf32> -> tensor<9x40xf32>
      %empty = tensor.extract_slice %none[0, 0] [0, 4] [1, 1] : tensor<?x4xf32> to tensor<0x4xf32>
      %e = red.reduce sum %empty axis = 1 : tensor<0x4xf32> -> tensor<0xf32>
      return %p, %g, %e : tensor<9x40xi64>, tensor<9x40xf32>, tensor<0xf32>
    }"""
    _, path = tune(tmp_path, source)
    assert len(json.loads(path.read_text())["entries"]) == 2


def test_a_contraction_is_skipped(tmp_path):
    source = """
    func.func @f(%x: tensor<9x40xf32>, %w: tensor<40x32xf32>) -> tensor<9x32xf32> {
      %y = red.matmul %x, %w : tensor<9x40xf32>, tensor<40x32xf32> -> tensor<9x32xf32>
      return %y : tensor<9x32xf32>
    }"""
    done, path = tune(tmp_path, source)
    assert "it is a contraction" in done.stdout + done.stderr
    assert json.loads(path.read_text())["entries"] == []


def test_the_emulator_stands_in_for_a_gpu(tmp_path):
    source = Reduction("var", "f32", (3, 96), (1,)).function("f")
    done, path = tune(tmp_path, source, "--target=emulator")
    assert "say nothing of a GPU" in done.stderr
    assert json.loads(path.read_text())["target"] == "gpu"
    x = np.random.default_rng(0).random((3, 96), np.float32)
    plain = red.compile(source, "emulator").f(x)
    assert (red.compile(source, "emulator", options=f"tuning={path}").f(x) == plain).all()
    with pytest.raises(red.CompileError, match=r"is for another target: expected .*, found gpu"):
        red.compile(source, options=f"tuning={path}")


@needs_pocl
def test_opencl_has_its_own_files(tmp_path):
    source = Reduction("sum", "f32", (300, 96), (1,)).function("f")
    _, path = tune(tmp_path, source, "--target=opencl")
    assert json.loads(path.read_text())["target"] == "opencl"
    x = np.random.default_rng(0).random((300, 96), np.float32)
    assert (red.compile(source, "opencl", options=f"tuning={path}").f(x) == red.sum(x, 1)).all()
    with pytest.raises(
        red.CompileError, match=r"is for another target: expected gpu, found opencl"
    ):
        red.set_tuning(path, "emulator")


def test_a_file_changes_the_schedule_and_no_bit(edit, tmp_path, monkeypatch):
    x = np.random.default_rng(0).random((37, 5000), np.float32)
    expected = red.sum(x, 1)
    monkeypatch.setenv("RED_CACHE_DIR", str(tmp_path / "cache"))
    red.set_tuning(None)
    red.sum(x, 1)
    red.set_tuning(edit())
    kernels = len(list((tmp_path / "cache").iterdir()))
    assert red.sum(x, 1).tobytes() == expected.tobytes()
    assert len(list((tmp_path / "cache").iterdir())) == kernels + 1
    module = red.compile(ROWS)
    assert "grain = 999" in module.ir("red-tile-cpu")
    assert module.f(x).tobytes() == expected.tobytes()


@pytest.mark.parametrize("name", ["o'brien", 'a" b}{,cpu=x', "100%%", "\udcff\n"])
def test_any_path_serves(edit, tmp_path, name):
    folder = tmp_path / name
    folder.mkdir()
    path = edit().rename(folder / f"{name}.json")
    red.set_tuning(path)
    assert "grain = 999" in red.compile(ROWS).ir("red-tile-cpu")
    assert red.sum(np.ones((37, 5000), np.float32), 1).tolist() == [5000] * 37

    source = folder / f"{name}.mlir"
    source.write_text("func.func @f() { return }")
    done = run("red-compile", source, f"--tuning={path}", "-o", folder / "lib%f.so")
    assert done.returncode == 0, done.stderr
    assert run("red-tune", source).returncode == 0
    written = {"lib%f.so", "%f.h", f"{name}.tuning.json"}
    assert {file.name for file in folder.iterdir()} == {path.name, source.name, *written}


def test_the_options_of_a_module_override_the_file_of_the_process(edit, tuned):
    red.set_tuning(edit())
    assert "grain = 999" not in red.compile(ROWS, options=f"tuning={tuned[1]}").ir("red-tile-cpu")


def test_red_compile_takes_a_file(edit, tmp_path):
    (tmp_path / "f.mlir").write_text(ROWS)
    arguments = [tmp_path / "f.mlir", "-o", tmp_path / "libf.so"]
    refused = run("red-compile", *arguments, f"--tuning={edit(target='other')}")
    assert (refused.returncode, "another target" in refused.stderr) == (1, True)
    assert not (tmp_path / "libf.so").exists()
    assert run("red-compile", *arguments, f"--tuning={edit()}").returncode == 0


@pytest.mark.parametrize(
    "schedule",
    [
        "#red.retired<1>",
        "unit",
        ODD.replace("long_rows", "columns").replace("streams = 2", "streams = 1"),
        ODD.replace("strip = 1", "strip = 1000000000"),
    ],
)
def test_a_stale_entry_is_skipped_with_a_warning(edit, schedule):
    output, warnings = TOOLS.diagnose(ROWS, [f"--red-tile-cpu=tuning={{{edit(schedule)}}}"])
    assert "warning: skipped a stale entry" in warnings
    assert output == TOOLS.optimize(ROWS, ["--red-tile-cpu"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": "other"}, r"is for another target: expected \S+, found other"),
        ({"version": 3}, "is from a later release of red"),
        ({"format": "yours"}, "is damaged: expected the format"),
        ({"entries": [{"op": 1}]}, "is damaged: expected an op and a schedule"),
        ({"entries": None}, "is damaged: expected a target and a list"),
    ],
)
def test_a_file_that_cannot_serve_is_refused(edit, fields, message):
    with pytest.raises(red.CompileError, match=message):
        red.set_tuning(edit(**fields))
    assert red.sum(np.float32([1, 2])) == 3


def test_a_file_that_is_no_json_is_refused(tuned, tmp_path):
    path = tmp_path / "broken.json"
    with pytest.raises(RuntimeError, match=r"(?s)status 1.*cannot be read"):
        TOOLS.optimize(ROWS, [f"--red-to-cpu=tuning={path}"])
    for content in (b"", tuned[1].read_bytes()[:-20], b"[" * 100_000, bytes(range(256))):
        path.write_bytes(content)
        with pytest.raises(RuntimeError, match=r"(?s)status 1.*is damaged"):
            TOOLS.optimize(ROWS, [f"--red-to-cpu=tuning={path}"])


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("func.func @f(", [], "error"),
        (ROWS, ["--target=tpu"], "tpu"),
        (ROWS, ["--cpu=abacus"], "abacus"),
        (ROWS, ["--target=emulator", "--cpu=x86-64"], "expected --target=cpu"),
        (DYNAMIC, ["--extents=0"], "expected --extents from 1"),
        (ROWS, ["-o", "/no/such/folder/f.json"], "expected the name of a file to write"),
    ],
    ids=["syntax", "target", "cpu", "cpu-of-gpu", "extents", "output"],
)
def test_a_failed_run_keeps_the_old_file(tmp_path, source, flags, message):
    (tmp_path / "f.mlir").write_text(source)
    (tmp_path / "f.tuning.json").write_text("old")
    done = run("red-tune", tmp_path / "f.mlir", *flags)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert (tmp_path / "f.tuning.json").read_text() == "old"
