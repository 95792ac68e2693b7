"""`red.torch` under autograd, `torch.compile`, `torch.export` and `vmap`, and in a model."""

import copy
import io
import shutil

import pytest
import torch
import torch.nn.functional as F
from processes import run

import red.torch

LABELS = torch.tensor([2, -100, 0])
WEIGHTS = torch.tensor([0.5, 1, 2, 0, 3], dtype=torch.float64)
# Each takes a module with the function, a [3, 5] tensor and a [5] one.
CALLS = {
    "sum": lambda m, x, w: m.sum(x, dim=1, keepdim=True),
    "mean": lambda m, x, w: m.mean(x, (0,)),
    "nanmean": lambda m, x, w: m.nanmean(x),
    "prod": lambda m, x, w: m.prod(x, 0),
    "var": lambda m, x, w: m.var(x, 1),
    "std": lambda m, x, w: m.std(x, correction=0),
    "amax": lambda m, x, w: m.amax(x, -1),
    "min": lambda m, x, w: m.min(x, 0).values,
    "logsumexp": lambda m, x, w: m.logsumexp(x, 1),
    "topk": lambda m, x, w: m.topk(x, 2).values,
    "argsort": lambda m, x, w: x.gather(1, m.argsort(x, descending=True)),
    "argmax": lambda m, x, w: w[m.argmax(x, 1)],
    "softmax": lambda m, x, w: m.softmax(x, 0),
    "log_softmax": lambda m, x, w: m.log_softmax(x, -1),
    "layer_norm": lambda m, x, w: m.layer_norm(x, (5,), w, w * w),
    "rms_norm": lambda m, x, w: m.rms_norm(x, [5], w, 1e-3),
    "group_norm": lambda m, x, w: m.group_norm(x.T[None, :4], 2, w[:4], w[1:]),
    "cross_entropy": lambda m, x, w: m.cross_entropy(x, LABELS),
    "smoothed": lambda m, x, w: m.cross_entropy(x, LABELS, WEIGHTS, label_smoothing=0.2),
    "soft": lambda m, x, w: m.cross_entropy(x, x.cos(), w),
}


class Theirs:
    def __getattr__(self, name):
        return getattr(F if "norm" in name or "entropy" in name else torch, name)


def draw(*batch, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    shapes = (*batch, 3, 5), (*batch, 5)
    return [torch.randn(each, dtype=dtype, generator=generator).requires_grad_() for each in shapes]


def with_gradients(function, *tensors):
    y = function(*tensors)
    y = torch.cat([each.flatten() for each in y]) if isinstance(y, list) else y
    return y, torch.autograd.grad(y.sin().sum(), tensors, materialize_grads=True)


@pytest.mark.parametrize("name", CALLS)
def test_gradcheck(name):
    assert torch.autograd.gradcheck(lambda x, w: CALLS[name](red.torch, x, w), draw())


@pytest.mark.sampled
@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("axes", [(0, 0), (1, None), (None, 0)], ids=["both", "x", "weight"])
@pytest.mark.filterwarnings("error:.*performance drop.*red::")
def test_vmap(name, axes):
    x, w = (
        each[0] if axis is None else each.movedim(0, axis)
        for each, axis in zip(draw(4), axes, strict=True)
    )
    found, expected = (
        with_gradients(torch.vmap(lambda x, w, m=m: CALLS[name](m, x, w), axes), x, w)
        for m in (red.torch, Theirs())
    )
    torch.testing.assert_close(found, expected)


OPS = {
    "reduce": lambda x, w: (x, "var", [-1], True, x.dtype, 1.0),
    "reduce_grad": lambda x, w: (x.detach(), w.detach(), "max", [-2], False, 0.0),
    "extreme": lambda x, w: (x.T, "max", -1, False),
    "topk": lambda x, w: (x, 2, -2, True, torch.int64),
    "argsort": lambda x, w: (x.detach().T, -1, True, torch.int64),
    "scan": lambda x, w: (x.T, "prod", -1, False, x.dtype),
    "scan_grad": lambda x, w: (x.detach(), x.detach() * 2, "logsumexp", -1),
    "recurrence": lambda x, w: (x, w, x[:, :1], -1, True),
    "recurrence_grad": lambda x, w: (x.detach(), w.detach(), -1, False),
    "grouped": lambda x, w: (x, LABELS, 6, "l2", -2, x.dtype, 0.0),
    "softmax": lambda x, w: (x.T, [-1], True, x.dtype),
    "softmax_grad": lambda x, w: (x.detach(), x.detach() * 2, [-1], False),
    "normalize": lambda x, w: (x, w, None, [-1], "rms", 1e-5),
    "normalize_grad": lambda x, w: (x.detach(), x.detach() * 2, None, [-1], "standard", 1e-5),
    "normalize_grads": lambda x, w: (x.detach(), x.detach() * 2, None, [-1], "rms", 1e-5, [-2]),
    "normalize_weight_grads": lambda x, w: (x.detach(), x.detach(), None, [-1], "rms", 1e-5, [-2]),
    "cross_entropy": lambda x, w: (x, LABELS, -1, -100, [-1], True),
    "cross_entropy_grad": lambda x, w: (x.detach(), LABELS, x.detach()[:, 0], -1, -100),
    "weighted_cross_entropy": lambda x, w: (x, LABELS, WEIGHTS, -1, -100, 0.2, [-1], True),
    "weighted_cross_entropy_grad": lambda x, w: (
        x.detach(),
        LABELS,
        WEIGHTS,
        WEIGHTS[0],
        -1,
        -100,
        0.2,
        [-1],
    ),
}


@pytest.mark.parametrize("name", OPS)
def test_opcheck(name):
    arguments = [
        each.detach().requires_grad_(each.requires_grad) if torch.is_tensor(each) else each
        for each in OPS[name](*draw())
    ]
    assert set(torch.library.opcheck(getattr(torch.ops.red, name), arguments).values()) == {
        "SUCCESS"
    }


def test_every_op_is_checked():
    registered = [
        each for each in torch._C._dispatch_get_all_op_names() if each.startswith("red::")
    ]
    assert sorted(registered) == sorted(f"red::{name}" for name in OPS)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("backend", "dynamic"), [("aot_eager", True), ("inductor", False)])
def test_compile(share, backend, dynamic, monkeypatch, tmp_path):
    calls = share(CALLS.values(), one_in=4)

    def run_all(module, x, w):
        return [function(module, x, w) for function in calls]

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    # Inductor needs OpenMP's header, which the Clang that builds `red` may lack.
    with torch._inductor.config.patch({"cpp.cxx": (shutil.which("g++"),), "compile_threads": 1}):
        compiled = torch.compile(
            lambda x, w: run_all(red.torch, x, w), fullgraph=True, backend=backend, dynamic=dynamic
        )
        found = with_gradients(compiled, *draw())
    torch.testing.assert_close(found, with_gradients(lambda *x: run_all(Theirs(), *x), *draw()))


def make_model():
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(
        nn.Linear(4, 6), nn.LayerNorm(6), nn.Sequential(nn.RMSNorm(6), nn.GroupNorm(2, 6))
    )
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return model


@pytest.mark.parametrize("strict", [True, False])
def test_export(strict):
    model, file = red.torch.swap_norms(make_model()), io.BytesIO()
    shapes = [{0: torch.export.Dim("batch")}]
    exported = torch.export.export(model, (torch.ones(3, 4),), dynamic_shapes=shapes, strict=strict)
    assert str(exported.graph).count("red.normalize") == 3
    torch.export.save(exported, file)
    file.seek(0)
    x = torch.randn(7, 4)
    torch.testing.assert_close(torch.export.load(file).module()(x), make_model()(x))


def test_a_model_with_swapped_norms_trains_alike():
    models, x = [make_model(), make_model()], torch.randn(8, 4)
    optimizers = [torch.optim.SGD(each.parameters(), 0.1) for each in models]
    assert red.torch.swap_norms(models[0]) is models[0]
    assert sum(type(each).__module__.startswith("red.") for each in models[0].modules()) == 3
    for model, optimizer in zip(models, optimizers, strict=True):
        F.cross_entropy(model(x), torch.arange(8) % 6).backward()
        optimizer.step()
    torch.testing.assert_close(copy.deepcopy(models[0]).state_dict(), models[1].state_dict())


def test_a_remembered_call_is_still_seen_by_what_records():
    x = torch.ones(2, 3)
    for _ in range(2):
        assert red.torch.sum(x, 1).tolist() == [3, 3]
    assert red.torch.sum(x._neg_view(), 1).tolist() == [-3, -3]
    assert red.torch.sum(x.clone().requires_grad_(), 1).grad_fn is not None
    graph = torch.fx.experimental.proxy_tensor.make_fx(lambda x: red.torch.sum(x, 1))(x)
    assert graph(x * 2).tolist() == [6, 6]
    assert red.torch.sum(x.to("meta"), 1).shape == (2,)
    with torch.autograd.forward_ad.dual_level():
        y = red.torch.sum(torch.autograd.forward_ad.make_dual(x, x * 2), 1)
        assert torch.autograd.forward_ad.unpack_dual(y).tangent.tolist() == [6, 6]


def test_a_remembered_loss_still_refuses_a_wrong_label():
    for reduction in ("mean", "none"):
        for _ in range(2):
            red.torch.cross_entropy(torch.ones(3, 5), LABELS, reduction=reduction)
        with pytest.raises(IndexError, match="from 0 to 4, found 5"):
            red.torch.cross_entropy(torch.ones(3, 5), torch.tensor([0, 5, 1]), reduction=reduction)


def test_autocast_gives_the_types_of_pytorch():
    x, w = draw(dtype=torch.float32)
    with torch.autocast("cpu"):
        for name in ("cross_entropy", "layer_norm", "softmax"):
            found, expected = (CALLS[name](m, x.bfloat16(), w) for m in (red.torch, Theirs()))
            torch.testing.assert_close(found, expected, rtol=0.02, atol=0.02)


def test_large_results_take_part_in_autograd():
    x = torch.zeros(2048, 4096, requires_grad=True)
    for _ in range(2):
        y = red.torch.log_softmax(x, 1).mul_(1)
        assert (y.shape, y.is_contiguous(), y._base) == (x.shape, True, None)
    assert torch.autograd.grad(red.torch.softmax(x, 1)[0, 0], x)[0][0, 0] > 0


def test_red_imports_no_framework_until_asked():
    run("""
        import sys
        assert not {"torch", "jax", "dask", "mpi4py"} & sys.modules.keys()
        assert red.torch.sum and "jax" not in sys.modules
    """)
