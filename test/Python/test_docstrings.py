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


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_has_each_parameter_and_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    assert "\nExample:\n    >>> " in text
    if inspect.isfunction(PUBLIC[name]):
        for parameter in inspect.signature(PUBLIC[name]).parameters:
            assert f"\n    {parameter}: " in text.partition("\nArgs:")[2]


@pytest.mark.sampled(10)
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_gives_what_it_shows(name, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    names = {"jnp": jnp, "np": np, "red": red, "torch": torch}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed


@pytest.mark.exhaustive
def test_the_package_works_without_docstrings():
    subprocess.run([sys.executable, "-OO", "-c", "import red"], check=True)
