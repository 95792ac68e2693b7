"""The scans of `red.torch` have PyTorch's values, and gradients that are scans."""

import functools
import math

import pytest
import torch

import red.torch

NAMES = pytest.mark.parametrize("name", ["cumsum", "cumprod", "logcumsumexp"])


def draw(*shape):
    generator = torch.Generator().manual_seed(len(shape))
    return torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_()


def find_gradient(name, values):
    x = torch.tensor(values, dtype=torch.float32, requires_grad=True)
    getattr(red.torch, name)(x, 0).sum().backward()
    return x.grad.tolist()


@NAMES
def test_derivatives_of_any_order(name):
    scan, x = functools.partial(getattr(red.torch, name), dim=0), draw(5, 2)
    torch.testing.assert_close(scan(x), getattr(torch, name)(x, 0))
    assert torch.autograd.gradcheck(scan, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(scan, x)


def test_corners_of_gradients():
    assert find_gradient("cumprod", [3, 0, 2, 5]) == [1, 39, 0, 0]
    assert find_gradient("cumprod", [0, 2.0**100, 2.0**100]) == [math.inf, 0, 0]
    assert find_gradient("logcumsumexp", [1e8, 1e8]) == [1.5, 0.5]
    assert find_gradient("logcumsumexp", [0, -math.inf, 0]) == [2.5, 0, 0.5]


def step_by_step(a, b, initial, reverse):
    states = []
    for t in range(b.shape[1])[:: -1 if reverse else 1]:
        states.append(initial := a.expand(b.shape)[:, t] * initial + b[:, t])
    return torch.stack(states[:: -1 if reverse else 1], 1)


@pytest.mark.parametrize(("shape", "reverse"), [((2, 5, 3), False), ((3,), True)])
def test_a_recurrence_and_its_derivatives(shape, reverse):
    def recur(a, b, initial):
        return red.torch.linear_recurrence(a, b, 1, initial=initial, reverse=reverse)

    given = draw(*shape), draw(2, 5, 3) + 1, draw(2, 3)
    torch.testing.assert_close(recur(*given), step_by_step(*given, reverse))
    assert torch.autograd.gradcheck(recur, given, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(recur, given, fast_mode=True)


def test_a_recurrence_under_transforms():
    def loss(a, b, recur=lambda a, b: red.torch.linear_recurrence(a, b, 1, initial=0.5)):
        return recur(a, b).square().sum()

    a, b = draw(4, 3), draw(2, 5, 3)
    by_loop = functools.partial(loss, recur=lambda a, b: step_by_step(a, b, 0.5, False))
    found, expected = (torch.vmap(torch.func.grad(f), (0, None))(a, b) for f in (loss, by_loop))
    torch.testing.assert_close(found, expected)
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(*(torch.autograd.grad(f(a[0], b), b) for f in (compiled, by_loop)))


def test_types_and_errors_of_a_recurrence():
    halves = torch.ones(4096, dtype=torch.float16)
    assert red.torch.linear_recurrence(1, halves)[-1] == halves.new_tensor(4096)
    assert red.torch.linear_recurrence(10, torch.tensor([1, 2])).tolist() == [1, 12]
    with pytest.raises(RuntimeError):
        red.torch.linear_recurrence(0.5, torch.ones(2, 3), initial=torch.ones(3))
    with pytest.raises(IndexError):
        red.torch.linear_recurrence(0.5, torch.ones(3), 1)
