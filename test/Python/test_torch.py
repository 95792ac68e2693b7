"""PyTorch never takes a result for a constant, and its tensors stay as they were."""

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import red
from red_harness import Reduction

SUM = Reduction("sum", "f32", (None,), (0,)).function("f")
# Each takes a tensor of three floats by another route.
ROUTES = {
    "x": red.max,
    "list": lambda x: red.max([x, x]),
    "initial": lambda x: red.sum([1.0], initial=x[0]),
    "scale": lambda x: red.sum(np.int8([1, 2]), scale=x[0]),
    "sort": lambda x: red.topk(x, 1)[0],
    "dy": lambda x: red.reduce_grad("sum", [[1.0] * 3], x, 0),
    "module": lambda x: red.compile(SUM).f(x),
}


def with_tangent(function, x):
    with forward_ad.dual_level():
        function(forward_ad.make_dual(x, x))


def with_fake(function, x):
    with FakeTensorMode() as mode:
        function(mode.from_tensor(x))


def export(function, x):
    module = type("Module", (torch.nn.Module,), {"forward": lambda _, x: function(x)})
    torch.export.export(module(), (x,), strict=False)


RECORDERS = {
    "make_fx": lambda f, x: make_fx(lambda x: f(x))(x),
    "make_fx or": lambda f, x: make_fx(lambda x: f(x), pre_dispatch=True)(x),
    "torch.export": export,
    "torch.jit.trace": lambda f, x: torch.jit._get_trace_graph(f, x),
    "torch.fx": lambda f, x: torch.fx.symbolic_trace(lambda x: f(x)),
    "FakeTensor": with_fake,
    "tangent": with_tangent,
    "gradient": lambda f, x: f(x.requires_grad_()),
    "vmap": lambda f, x: torch.vmap(f)(x[None]),
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x,)),
    "grad": lambda f, x: torch.func.grad(f)(x),
    "torch.func": lambda f, x: torch.func.functionalize(f)(x),
}


@pytest.mark.parametrize("cause", RECORDERS)
@pytest.mark.filterwarnings("ignore")
def test_what_records_is_named(cause):
    for route in ROUTES.values():
        route(torch.ones(3))
        with pytest.raises(TypeError, match=cause):
            RECORDERS[cause](route, torch.ones(3))


@pytest.mark.filterwarnings("ignore")
def test_torch_compile_calls_red_each_time():
    function = torch.compile(lambda x: x - red.max(x), backend="eager")
    for top in (3.0, 7.0):
        assert function(torch.tensor([1.0, top])).tolist() == [1 - top, 0]


@pytest.mark.parametrize("scope", [torch.no_grad, torch.inference_mode])
def test_a_parameter_where_no_gradient_is_recorded(scope):
    x = torch.nn.Parameter(torch.tensor([3.0, 1, 2]))
    for route in ROUTES.values():
        expected = route(x.detach())
        with scope():
            assert route(x).tolist() == expected.tolist()


def test_modes_and_functions_that_need_no_record():
    class Largest(torch.autograd.Function):
        forward = staticmethod(lambda _, x: red.max(x))
        backward = staticmethod(lambda _, dy: dy.expand(3))

    assert Largest.apply(torch.ones(3, requires_grad=True)) == 1
    with FlopCounterMode(display=False), forward_ad.dual_level():
        assert red.sum(torch.ones(3)) == 3


def test_a_tensor_can_still_be_resized():
    for name, route in ROUTES.items():
        # NumPy reads the tensors of a list.
        if name != "list":
            route(x := torch.ones(3))
            assert x.resize_(100).shape == (100,)
    x, out = torch.ones(3, dtype=torch.bfloat16), torch.zeros(())
    mask = torch.ones(3, dtype=torch.bool)
    assert red.sum(x, where=mask, out=out) == 3
    assert all(each.resize_(100).shape == (100,) for each in (x, out, mask))


def test_tensors_without_memory():
    assert red.sum(torch._efficientzerotensor(5)) == 0
    x = torch.ones(5)
    x.untyped_storage().resize_(0)
    with pytest.raises(TypeError, match="freed"):
        red.sum(x)
