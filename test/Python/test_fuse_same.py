"""A fused function is the same function: its surroundings, numbers, updates and types."""

import functools
import math
import pickle
import types
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import red
from red import _fuse, _jit

X = np.float32([[1, 2, 3], [4, 5, 6]])
U8 = np.uint8([0, 1, 200])


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert getattr(found, "weak_type", None) == getattr(expected, "weak_type", None)
        np.testing.assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)


def check(function, *arguments):
    assert_same(red.fuse(function)(*arguments), function(*arguments))


SURROUNDINGS = """
N, W, table = 2.0, np.float32(2) * np.ones(3, "f"), {"n": [2.0]}
box, module = types.SimpleNamespace(n=2.0), types.ModuleType("settings")
module.n = 2.0
def helper(by=2.0, *, more=0.0): return by + more
helper.n = 2.0
def read_global(): return N
def pick(namespace): return namespace.n
def close(n=2.0): return lambda: n
closed, bound = close(), functools.partial(helper, more=0.0)
inner = red.fuse(lambda x: x * N)
part = W[1:]
counter = iter([2.0] * 6 + [5.0] * 2)
"""


@pytest.mark.parametrize(
    ("expression", "change"),
    [
        ("x * N", "N = 5.0"),
        ("x * read_global()", "N = 5.0"),
        ("inner(x)", "N = 5.0"),
        ("x * [N for _ in range(1)][0]", "N = 5.0"),
        ("x * globals()['N']", "N = 5.0"),
        ("x * box.n", "box.n = 5.0"),
        ("x * module.n", "module.n = 5.0"),
        ("x * pick(module)", "module.n = 5.0"),
        ("x * table['n'][0]", "table['n'][0] = 5.0"),
        ("x * helper()", "helper.__defaults__ = (5.0,)"),
        ("x * helper()", "helper.__kwdefaults__['more'] = 3.0"),
        ("x * helper()", "helper.__code__ = (lambda by, *, more: 5.0).__code__"),
        ("x * helper.n", "helper.n = 5.0"),
        ("x * bound()", "bound.keywords['by'] = 5.0"),
        ("x * closed()", "closed.__closure__[0].cell_contents = 5.0"),
        ("x * abs(N)", "abs = lambda _: 5.0"),
        ("x * np.abs(N).item()", "np = types.SimpleNamespace(abs=lambda _, n=np.float64(5): n)"),
        ("x * next(counter)", ""),
        ("x * W", "W *= 5"),
        ("x * W", "W = W * 5"),
        ("x * W.dtype.itemsize * W.ndim", "W.shape = 1, 3"),
        ("x * W", "W.dtype = np.int32"),
        ("x * part.base[0]", "W[0] = 5"),
        ("x * float(W[0])", "W[0] = 5"),
        ("x * (W * 2)", "W[0] = 5"),
        ("red.sum(x * W) / red.sum(W)", "W[0] = 5"),
    ],
)
def test_the_present_surroundings_are_seen(expression, change):
    names = {"np": np, "red": red, "types": types, "functools": functools}
    exec(SURROUNDINGS, names)
    function = eval(f"lambda x: {expression}", names)
    fused = red.fuse(function)
    for _ in range(3):
        assert_same(before := fused(X), function(X))
    exec(change, names)
    assert_same(after := fused(X), function(X))
    assert not np.array_equal(before, after)


def test_a_function_of_constants_does_not_run_again(monkeypatch):
    scale, twos = 2.0, np.float32([2, 2])
    inner = red.fuse(lambda x: x * math.sqrt(scale * twos[0].item()))
    fused = red.fuse(lambda x, *, by: inner(x) if by is None else x * by)
    for _ in range(2):
        assert_same((fused(X, by=None), fused(X, by=-0.0), fused(X, by=0.0)), (X * 2, 0 * X, 0 * X))
        assert np.signbit(fused(X, by=-0.0)).all() and not np.signbit(fused(X, by=0.0)).any()
        monkeypatch.setattr(_fuse, "Recording", None)


def test_new_numbers_compile_no_new_kernel():
    shift = 0
    fused = red.fuse(lambda x, k: x * k + shift + 1)
    fused(X, 0)
    count = _jit._create.cache_info().misses
    for shift in (1, 2, 0.5, -3, 10**20, True, 300):
        assert_same(fused(X, shift), X * shift + shift + 1)
    assert _jit._create.cache_info().misses == count


def test_numbers_keep_the_arithmetic_of_python():
    def function(x, u8, k, big, flag):
        return (
            (x * 2**-k, x / 10**big, x * k**-1, x + 10**20, x if flag is True else -x),
            (np.clip(u8, 0, 100 * k - 1), np.clip(u8, -1, 300), u8 < 10**big, (u8 > 0) ** 2),
            (red.sum(x, k - 3), k * big),
        )

    check(function, X, U8, 3, 20, True)


def test_a_number_is_checked_in_every_call():
    fused = red.fuse(lambda x, k: (x + k) ** k)
    assert_same(fused(U8, 3), (U8 + 3) ** 3)
    for wrong in (256, -1):
        with pytest.raises(OverflowError, match=str(wrong)):
            fused(U8, wrong)


def test_updates_in_place():
    def function(u8, u16):
        y = u8 + 1
        alias, copy, total = y, y.copy(), red.sum(y)
        first_total = total
        y += u16
        total += 0.5
        np.multiply(copy, 2, out=copy)
        np.clip(copy, 3, 9, out=copy)
        return alias, copy, first_total, total

    check(function, U8, np.uint16([1, 300, 100]))


@pytest.mark.parametrize("rows", [1, 5000])
def test_an_array_from_outside_is_read_when_it_is_used(rows):
    def function(x):
        scratch = np.ones((rows, 3), np.float32)
        y = x * scratch
        scratch[-1, 1] += 1
        return y + scratch

    fused = red.fuse(function)
    for _ in range(3):
        assert_same(fused(X[0]), function(X[0]))


def add_in_place(y, x):
    y += x
    return y


@pytest.mark.parametrize("convert", [np.array, torch.tensor, jnp.array])
def test_an_argument_is_updated_for_the_caller_and_every_alias(convert):
    def run(wrap):
        own, total = convert(X), convert(X[0])

        def function(x, same):
            before = x * 2
            x += red.max(x)
            return x, before, same * 2, own * 1, add_in_place(total, red.sum(same, 0))

        results = wrap(function)(own, own)
        return results, own, total, results[0] is own, results[-1] is total

    assert_same(run(red.fuse), run(lambda function: function))


def test_a_function_may_do_nothing_but_update():
    def function(u8, u16):
        u8 += u16
        np.maximum(u8, 2, out=u8)

    fused, found, expected = red.fuse(function), U8.copy(), U8.copy()
    for _ in range(3):
        assert fused(found, np.uint16([1, 300, 100])) is None
        function(expected, np.uint16([1, 300, 100]))
        assert_same(found, expected)


@pytest.mark.parametrize(
    ("error", "message", "function"),
    [
        (TypeError, "Cannot cast", lambda x: add_in_place(x > 0, x)),
        (TypeError, "Cannot cast", lambda x: add_in_place(np.zeros((1, 3), int), x)),
        (ValueError, "update in place", lambda x: add_in_place(x + 1, X)),
        (ValueError, "read-only", lambda x: add_in_place(x, 1)),
    ],
)
def test_a_wrong_update_raises_as_unfused(error, message, function):
    with pytest.raises(error, match=message):
        red.fuse(function)(np.broadcast_to(X[0], (1, 3)))


@pytest.mark.parametrize("rows", [2, 5000])
def test_an_argument_that_changes_by_another_name_is_refused(rows):
    own = np.ones((rows, 3), np.float32)
    with pytest.raises(TypeError, match="by another name"):
        red.fuse(lambda x: (x + 1, add_in_place(own[1, 1:], 1)))(own)


def test_a_large_array_that_only_a_later_call_updates():
    large = torch.ones(5000, 3).numpy()

    def function(x, is_due):
        y = x * large
        if is_due:
            large[1, 1] += 1
        return y

    fused = red.fuse(function)
    assert_same(fused(X[0], False), X[0] * large)
    with pytest.raises(TypeError, match="by another name"):
        fused(X[0], True)
    assert large.flags.writeable and (large == 1).all()
    assert_same(fused(X[0], True), X[0] * np.ones_like(large))
    assert large[1, 1] == 2


def test_text_shows_the_data():
    fused = red.fuse(lambda x: (f"{red.sum(x):.1f} {x * 2} {x!r}", x * 2))
    for x in (X, X + 1):
        assert fused(x)[0] == f"{x.sum():.1f} {x * 2} {x!r}"


def test_a_function_that_has_run_can_be_sent_to_a_worker():
    fused = red.fuse(lambda x: x * 2)
    fused(X)
    assert_same(pickle.loads(cloudpickle.dumps(fused))(X), X * 2)


def test_a_refusal_cannot_be_caught():
    def function(x):
        try:
            return x / float(x[0, 0])
        except TypeError:
            return x

    with pytest.raises(TypeError, match="a Python number; keep it an array"):
        red.fuse(function)(X)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("convert", [torch.tensor, jnp.array])
def test_tensors_promote_as_their_library_does(convert):
    def function(x, i, u8):
        return x * i, i * 0.5, u8 + 300, (u8 > 0) ** 2, x * np.float64(2), np.abs(x)

    check(function, convert(X), convert([1, 2, 3]), convert(U8))


def test_a_jax_array_from_outside_meets_a_numpy_argument():
    weights = jnp.array(X[0])
    check(lambda x: weights * x, X)


def test_a_tensor_is_known_for_one():
    check(lambda x: x * 2.0 if torch.is_tensor(x) else None, torch.tensor(X))
    check(lambda x: x * 2.0 if isinstance(x, jnp.ndarray) else None, jnp.array(X))
    with pytest.raises(TypeError, match=r"use torch\.is_tensor"):
        red.fuse(lambda x: x if isinstance(x, torch.Tensor) else -x)(torch.tensor(X))


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_torch_compile_makes_the_call_each_time():
    factors = [2.0]
    fused = red.fuse(lambda x: x * factors[0])
    compiled = torch.compile(lambda x: fused(x) + 1, backend="eager")
    for factors[0] in (2.0, 3.0):
        assert_same(compiled(torch.tensor(X)), torch.tensor(X) * factors[0] + 1)


def test_pytorch_rounds_numbers_in_its_own_way():
    halves = torch.linspace(1, 2, 50).half()
    check(lambda x, n: (x * n, n / x, x + n, torch.abs(x).to(x.dtype)), halves, 0.1234567)


def test_wrong_data_raises_as_unfused():
    power = red.fuse(lambda x, y: x**y)
    assert power(np.int64([0, 3]), np.int64([1, 2])).tolist() == [0, 9]
    with pytest.raises(ValueError, match="negative power"):
        power(np.int64([0, 3]), np.int64([-1, 2]))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        red.fuse(lambda x: 5 // x)(torch.tensor([1, 0]))
    loss = red.fuse(lambda x, target: red.cross_entropy(x, target))
    assert_same(loss(X, target=np.int64([2, -100])), red.cross_entropy(X, [2, -100]))
    with pytest.raises(IndexError, match="from 0 to 2, found 3"):
        loss(X, np.int64([3, 0]))


def test_other_arguments_arrive_as_they_are():
    check(lambda x, factors: x * (factors * 2)[1], X, [5.0])
    check(lambda x, n: x * 2.0 if isinstance(x, np.ndarray) and n > 0 else None, X, np.int8(1))
    check(lambda x: x * x, np.ma.array([1, 2], mask=[0, 1]))
    found = red.fuse(lambda x, n: {"y": x * n, "n": n})(X, 2.0)
    assert_same(list(found.values()), [X * 2, 2.0])


def test_an_inner_function_may_use_the_arrays_of_an_outer_one():
    check(lambda x: red.fuse(lambda w: w * x)(X[0]), X)


def test_threads_share_a_function():
    offsets = [0.0]
    fused = red.fuse(lambda x, n: x * (n + offsets[0]))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: fused(X, n / 2), range(200)))
    assert_same(found, [X * (n / 2) for n in range(200)])


def test_a_repeated_call_leaves_a_large_argument_writeable():
    """An array is read-only while the function runs, which a repeated call skips."""
    offset, large = np.float32([1]), np.ones(1 << 14, np.float32)
    function = red.fuse(lambda tensor, x: (tensor * 2, x + offset))
    for _ in range(4):
        function(torch.ones(1), large)
        assert large.flags.writeable
