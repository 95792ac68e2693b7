"""The groups of `red.torch` have the values of `red`'s, and derivatives of any order."""

import functools
import math

import pytest
import torch

import red.torch
from red.torch import _group_formulas

LABELS = torch.tensor([2, 0, -1, 2, 2, 0, 0, 1, 1])
OFFSETS = torch.tensor([1, 4, 6, 8])
SMOOTH = "sum mean prod max min ptp var std l1 l2 sum_sq log_sum"
SMOOTH += " logsumexp nansum nanmean nanstd nanmax nanprod"


def draw(*shape):
    generator = torch.Generator().manual_seed(len(shape))
    return (torch.rand(shape, dtype=torch.float64, generator=generator) + 0.5).requires_grad_()


@pytest.mark.sampled(3)
@pytest.mark.parametrize("kind", SMOOTH.split())
@pytest.mark.parametrize("name", ["grouped", "segmented"])
def test_derivatives_of_any_order(name, kind):
    keys, options = LABELS if name == "grouped" else OFFSETS, {"ddof": 1} if "std" in kind else {}

    def reduce(x):
        return getattr(red.torch, name)(kind, x, keys, -2, **options)

    x = draw(2, 9, 2)
    assert torch.equal(reduce(x), getattr(red, name)(kind, x.detach(), keys, -2, **options))
    assert torch.autograd.gradcheck(reduce, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(reduce, x)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("kind", sorted(set(red._functions.__all__) - {"amax", "amin"}))
def test_the_formula_agrees_with_the_kernel(kind):
    x = torch.tensor([1, 0, 9, math.nan, 2, 0, 3, math.nan, math.nan])
    found = red.torch.grouped(kind, x, LABELS, size=4)
    expected = _group_formulas.reduce(x, LABELS, 4, kind, -1, found.dtype, 0)
    torch.testing.assert_close(found, expected, equal_nan=True)


def find_gradient(kind, values, labels):
    x = torch.tensor(values, dtype=torch.float32, requires_grad=True)
    red.torch.grouped(kind, x, torch.tensor(labels), size=3).backward(torch.ones(3))
    return x.grad.tolist()


def test_corners_of_gradients():
    assert find_gradient("max", [2, 2, 1, 5], [0, 0, 0, -1]) == [0.5, 0.5, 0, 0]
    assert find_gradient("prod", [3, 0, 2, 0, 0], [0, 0, 0, 2, 2]) == [0, 6, 0, 0, 0]
    assert find_gradient("var", [1e7, 1e7 + 1], [1, 1]) == [-0.5, 0.5]
    assert find_gradient("l2", [3e20, 4e20, 0], [0, 0, 1]) == pytest.approx([0.6, 0.8, 0])
    assert find_gradient("nanmean", [1, math.nan, 3], [0, 0, 0]) == [0.5, 0, 0.5]
    assert find_gradient("logsumexp", [1e8, 1e8, -math.inf], [0, 0, 0]) == [0.5, 0.5, 0]


def test_transforms():
    x, add = draw(3, 9), functools.partial(red.torch.grouped, "sum", size=3)
    expected = add(x, LABELS, 1)
    assert torch.equal(torch.vmap(add, (0, None))(x, LABELS), expected)
    assert torch.equal(torch.vmap(add)(x, LABELS.expand(3, 9)), expected)
    compiled = torch.compile(add, backend="aot_eager", fullgraph=True)
    (gradient,) = torch.autograd.grad(compiled(x, LABELS, 1).sum(), x)
    assert torch.equal(gradient, (LABELS >= 0).expand(3, 9).double())


def test_wrong_keys_raise():
    with pytest.raises(IndexError, match="label"):
        red.torch.grouped("sum", draw(9), LABELS, size=2)
    with pytest.raises(ValueError, match="offsets"):
        red.torch.segmented("sum", draw(5), OFFSETS)
