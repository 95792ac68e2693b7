"""`red.torch` on PyTorch's own samples, which are read from the installed package."""

import warnings

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

import red.torch

# The elementwise `max` and `min` of two tensors are PyTorch's own.
OTHER_VARIANTS = ("binary",)
OPS = [
    op
    for op in op_db
    if op.name.removeprefix("nn.functional.") in red.torch.__all__
    and op.variant_test_name not in OTHER_VARIANTS
]
TYPES = [torch.float32, torch.float64, torch.bfloat16, torch.float16]
TYPES += [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]


def name_op(op):
    return op.full_name.removeprefix("nn.functional.")


def get_own(op):
    return getattr(red.torch, op.name.removeprefix("nn.functional."))


def attempt(function, sample):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return function(sample.input, *sample.args, **sample.kwargs)
    except Exception as error:
        return error


def compare(op, sample):
    expected = attempt(op.op, sample)
    # The second call skips the dispatcher.
    for _ in range(2):
        found, message = attempt(get_own(op), sample), f"{sample.summary()}: {expected!r}"
        assert type(found) is type(expected), f"{found!r} for {message}"
        if not isinstance(expected, Exception):
            compare_results(op, sample, found, expected, message)


def compare_results(op, sample, found, expected, message):
    # PyTorch may give equal elements in any order.
    if op.name in ("topk", "argsort"):
        is_top = op.name == "topk"
        dim = sample.kwargs.get("dim", (*sample.args[is_top:], -1)[0])
        found, expected = (
            [sample.input.gather(dim, each[1]), each[0]]
            if is_top
            else [sample.input.gather(dim, each)]
            for each in (found, expected)
        )
        if is_top and not (*sample.args, True, True, True)[3]:
            found, expected = ([x.sort(dim)[0] for x in each] for each in (found, expected))
    dtype, tolerance = sample.input.dtype, {}
    if dtype.is_floating_point and isinstance(expected, torch.Tensor):
        # PyTorch rounds halves several times on the way.
        eps = max(
            torch.finfo(each).eps for each in (dtype, expected.dtype) if each.is_floating_point
        )
        tolerance = dict.fromkeys(("rtol", "atol"), (8 if eps > 1e-4 else 256) * eps)
        tolerance = tolerance if expected.is_floating_point() else {}
    torch.testing.assert_close(
        found, expected, equal_nan=True, msg=lambda text: f"{text}\n{message}", **tolerance
    )


def test_each_function_has_samples():
    functions = {name for name in red.torch.__all__ if name.islower()}
    functions -= {"grouped", "linear_recurrence", "segmented", "swap_norms"}
    assert {op.name.removeprefix("nn.functional.") for op in OPS} == functions


@pytest.mark.parametrize("op", OPS, ids=name_op)
def test_samples(share, op, seed, request):
    """Each type is many compilations, so a round has `float32` or one other."""
    torch.manual_seed(seed)
    others = [each for each in TYPES[1:] if each in op.supported_dtypes("cpu")]
    if not request.config.getoption("exhaustive"):
        others = [others[(seed + OPS.index(op)) % len(others)]]
    for dtype in share([torch.float32, *others]):
        samples = list(op.sample_inputs("cpu", dtype))
        assert samples
        for sample in share(samples, one_in=3):
            compare(op, sample)


@pytest.mark.parametrize("op", [op for op in OPS if op.error_inputs_func], ids=name_op)
def test_wrong_inputs(op):
    for wrong in op.error_inputs("cpu"):
        found = attempt(get_own(op), wrong.sample_input)
        assert isinstance(found, wrong.error_type), f"{found!r}: {wrong.error_regex}"


@pytest.mark.sampled(8)
@pytest.mark.parametrize("op", [op for op in OPS if op.supports_autograd], ids=name_op)
def test_gradients_of_samples(share, op, seed):
    torch.manual_seed(seed)
    samples = list(op.sample_inputs("cpu", torch.float64, requires_grad=True))
    for sample in share(samples, one_in=6):
        given = (sample.input, *sample.args, *sample.kwargs.values())
        tensors = [each for each in given if getattr(each, "requires_grad", False)]
        results = [attempt(function, sample) for function in (get_own(op), op.op)]
        found, expected = (each[0] if isinstance(each, tuple) else each for each in results)
        if isinstance(expected, Exception) or not expected.isfinite().all():
            continue
        # The order of an unsorted `topk` is free.
        dy = expected.detach().cos() if op.name == "topk" else torch.randn_like(expected)
        own = found.detach().cos() if op.name == "topk" else dy
        torch.testing.assert_close(
            torch.autograd.grad(found, tensors, own),
            torch.autograd.grad(expected, tensors, dy),
            msg=lambda text, sample=sample: f"{text}\n{sample.summary()}",
        )
