"""Each public function has a docstring that lists its parameters, and an example that runs."""

import doctest
import inspect
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import red
import red.jax
import red.torch

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (red, red.torch, red.jax)
    for name in module.__all__
    if name not in ("CompileError", "amin", "amax") or module is red.torch
}
# Each example compiles a kernel. Those of the frameworks are much alike, so a few stand for all.
QUICK = "red.torch.sum", "red.torch.swap_norms", "red.jax.sum"


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_has_each_parameter_and_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    assert "\nExample:\n    >>> " in text
    if inspect.isfunction(PUBLIC[name]):
        for parameter in inspect.signature(PUBLIC[name]).parameters:
            assert f"\n    {parameter}: " in text.partition("\nArgs:")[2]


@pytest.mark.parametrize(
    "name",
    [
        name
        if name.count(".") == 1 or name in QUICK
        else pytest.param(name, marks=pytest.mark.exhaustive)
        for name in PUBLIC
    ],
)
def test_the_example_gives_what_it_shows(name, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    names = {"jnp": jnp, "np": np, "red": red, "torch": torch}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed


def test_the_package_works_without_docstrings():
    subprocess.run([sys.executable, "-OO", "-c", "import red"], check=True)
