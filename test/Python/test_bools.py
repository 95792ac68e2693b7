"""Any byte but 0 is true, as in NumPy. A mask from Pillow has bytes of 255."""

import numpy as np
import pytest
import torch

import red

BYTES = np.random.default_rng(0).choice(np.uint8([0, 0, 1, 2, 128, 255]), (5, 70))
ODD, PLAIN = BYTES.view(bool), BYTES != 0
TARGETS = ["cpu", "emulator"]


@pytest.mark.sampled
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "max", "all", "argmax", "argsort"])
def test_as_the_input(name, target):
    for axis in (0, 1):
        found, expected = (getattr(red, name)(x, axis, target=target) for x in (ODD, PLAIN))
        assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("target", TARGETS)
def test_as_a_mask(target):
    x = np.arange(ODD.size, dtype=np.int32).reshape(ODD.shape)
    for mask in (ODD, torch.from_numpy(ODD)):
        assert red.sum(x, where=mask, target=target) == x.sum(where=PLAIN)
        assert red.mean(x, where=mask, target=target) == x.mean(where=PLAIN)


def test_as_a_scalar():
    two = np.array(2, np.uint8).view(bool)
    widen = red.compile("""
    func.func @f(%flag: i1) -> i32 {
      %0 = arith.extui %flag : i1 to i32
      return %0 : i32
    }""").f
    assert widen(two) == 1
    assert red.max(np.zeros(3, bool), initial=two)
