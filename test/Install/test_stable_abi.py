"""From Python 3.12 on, as in the GPU bundle, the native module may use only the stable ABI."""

import json
import shlex
import subprocess
import sys

import pytest

from red_harness import Toolchain

# nanobind needs these two, which joined that ABI in 3.12.
LATER_FUNCTIONS = """
#include <Python.h>
extern "C" PyObject *PyObject_Vectorcall(PyObject *, PyObject *const *, size_t, PyObject *);
extern "C" PyObject *PyObject_VectorcallMethod(PyObject *, PyObject *const *, size_t, PyObject *);
"""


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a later Python's build checks this")
def test_the_native_module_compiles_for_the_stable_abi(tmp_path):
    (tmp_path / "later.h").write_text(LATER_FUNCTIONS)
    flags = ["-DPy_LIMITED_API=0x030B0000", "-fsyntax-only", "-include", tmp_path / "later.h"]
    database = Toolchain.find().red_opt.parents[1] / "compile_commands.json"
    units = [each for each in json.loads(database.read_text()) if "/python/native/" in each["file"]]
    assert units
    for unit in units:
        command = [*shlex.split(unit["command"].partition(" -o ")[0]), *flags, unit["file"]]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
