"""What `red.jax.lower` gives compiles, and has JAX's results."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from front_ends import assert_close, floats, integers, list_scalar_ops, run_main, with_corners
from jax import lax

import red
import red.jax

x, updates = floats(20, 33), floats(50, 33)
hard = with_corners(floats(20, 33))
images = floats(2, 9, 7, 8)
# JAX wraps a negative index, and drops one that is still out of range.
rows = integers(-25, 25, 50, dtype=np.int32)
places = integers(0, 20, 50, 33, dtype=np.int32)
distinct = np.int32([7, -1, 99, 2])


def two_largest(x):
    def merge(a, b):
        second = jnp.maximum(jnp.minimum(a[0], b[0]), jnp.maximum(a[1], b[1]))
        return jnp.maximum(a[0], b[0]), second

    return lax.reduce((x, jnp.full_like(x, -jnp.inf)), (-jnp.inf, -jnp.inf), merge, (1,))


def last_nonzero(earlier, later):
    return jnp.where(later != 0, later, earlier)


def max_pool(x, size=3):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, size, size, 1), (1, 2, 2, 1), "SAME")


def add_patches(x, corners, patches):
    """A patch that sticks out of x is dropped whole."""
    axes = lax.ScatterDimensionNumbers((1, 2), (), (0, 1))
    return lax.scatter_add(x, corners, patches, axes, mode="drop")


# These run in kernels alone.
CASES = {
    "cumsum": (lambda x: jnp.cumsum(x, 1), x),
    "cumprod": (lambda x: jnp.cumprod(x, 0), x),
    "cummax": (lambda x: lax.cummax(x, 0, reverse=True), hard),
    "cumlogsumexp": (lambda x: lax.cumlogsumexp(x, 1), x),
    "cumlogsumexp-reverse": (lambda x: lax.cumlogsumexp(x, 0, reverse=True), x),
    "sort": (lambda x: jnp.sort(x, 1), hard),
    "sort-unsigned": (lambda x: jnp.sort(x, 0), integers(0, 256, 40, 3, dtype=np.uint8)),
    "sort-booleans": (lambda x: jnp.argsort(x > 0), x),
    "sort-halves": (lambda x: jnp.sort(x), hard.astype(jnp.bfloat16)),
    "argsort": (lambda x: jnp.argsort(x, 0, descending=True), hard),
    "lexsort": (lambda a, b: lax.sort((a % 3, b, a), num_keys=2), places[:20], hard),
    "lexsort-of-many": (jnp.lexsort, integers(0, 2, 12, 300, dtype=np.int32)),
    "median": (lambda x: jnp.median(x, 1), x),
    "top-k": (lambda x: lax.top_k(x, 7), hard),
    "argsort-and-slice": (lambda x: jnp.argsort(x)[:, :4], hard),
    "add": (lambda x, at, y: x.at[at].add(y), x, rows, updates),
    "add-unsigned": (lambda at: jnp.zeros(250).at[at].add(1), np.uint8([200, 3, 200, 255])),
    "max-of-booleans": (lambda x, at, y: (x > 1).at[at].max(y > 1), x, rows, updates),
    "subtract": (lambda x, at, y: x.at[at].subtract(y), x, rows, updates),
    "multiply": (lambda x, at, y: x.at[at].multiply(y), x, rows, updates),
    "min": (lambda x, at, y: x.at[at].min(y), hard, rows, with_corners(updates)),
    "max-of-columns": (lambda x, at, y: x.at[:, at].max(y.T[:20]), x, rows, updates),
    "set": (lambda x, at, y: x.at[at].set(y[:4]), x, distinct, updates),
    "set-part-of-rows": (lambda x, at, y: x.at[at, 2:9].set(y[:4, :7]), x, distinct, updates),
    "set-slice": (lambda x, y: x.at[1:-1, 2:4].set(y[:18, :2]), x, updates),
    "set-strided": (lambda x: x.at[::3, 1::2].set(7), x),
    "add-one-row": (lambda x, at: x.at[at[0]].add(1).at[at[2]].add(5), x, distinct),
    "patches": (add_patches, x, integers(-3, 32, 40, 2, dtype=np.int32), floats(40, 3, 4)),
    "segment-sum": (lambda y, at: jax.ops.segment_sum(y, at, 22), updates, rows),
    "batched-add": (jax.vmap(lambda x, at: x.at[at].add(1)), x, places[:20]),
    "gradient-of-take": (jax.grad(lambda x, at: jnp.take_along_axis(x, at, 0).sum()), x, places),
    "max-pool": (max_pool, images),
    "own-window": (
        lambda x: lax.reduce_window(x, np.int32(0), last_nonzero, (1, 4), (1, 1), "SAME"),
        places % 3,
    ),
    "own-merge": (two_largest, x),
    "own-merge-in-order": (lambda x: lax.reduce(x, np.int32(0), last_nonzero, (0,)), places % 3),
    "argmax": (lambda x: jnp.argmax(x, 1), hard),
    "unique": (lambda x: jnp.unique(x, size=25), places),
    "checkpoint": (jax.grad(jax.checkpoint(lambda x: jnp.sin(x).sum())), x),
    "pytree": (lambda tree, unused: {"b": tree["b"] + 1, "a": tree["a"]}, {"b": x, "a": rows}, x),
    "attention": (lambda x: jax.nn.dot_product_attention(x, x + 1, -x, is_causal=True), images),
}
# These may have loops on the host.
OTHERS = {
    "apply": (lambda x, at: x.at[at].apply(jnp.cos), x, rows),
    "add-complex": (lambda x, at: abs((x * 1j).at[at].add(2)), x, rows),
    "sort-complex": (lambda a, b: jnp.sort(a % 3 + 1j * b).imag, places, updates),
    "gradient-of-pool": (jax.grad(lambda x: max_pool(x, 2).sum()), images),
    "associative-scan": (lambda x: lax.associative_scan(jnp.add, x), x),
    "scan": (lambda x: lax.scan(lambda h, row: (h / 2 + row, h), x[0], x), x),
    "while": (lambda x: lax.while_loop(lambda y: y.sum() < 1e4, lambda y: abs(y) * 2, x), x),
    "cond": (lambda x: [lax.cond(y.sum() > 0, jnp.sin, jnp.sort, x) for y in (x, -x)], x),
    "switch": (lambda x, at: [lax.switch(n, [jnp.sin, jnp.cos, abs], x) for n in at], x, distinct),
    "histogram": (lambda x: jnp.histogram(x, 5), x),
    "sampling": (lambda x: jax.random.categorical(jax.random.key(0), x), x),
}


def check(function, *arguments, target="cpu"):
    source = red.jax.lower(function, *arguments)
    expected = jax.tree.leaves(jax.jit(function)(*arguments))
    assert_close(run_main(source, jax.tree.leaves(arguments), target), expected)
    return source


@pytest.mark.parametrize("name", CASES)
def test_a_function_becomes_kernels(name):
    assert list_scalar_ops(check(*CASES[name])) == []


@pytest.mark.parametrize("name", OTHERS)
def test_a_function_compiles(name):
    check(*OTHERS[name])


@pytest.mark.sampled(4)
@pytest.mark.parametrize("target", ["emulator", "opencl"])
@pytest.mark.parametrize("name", CASES)
def test_on_a_device(name, target):
    check(*CASES[name], target=target)


@pytest.mark.parametrize("name", ["top-k", "argsort-and-slice"])
def test_only_the_first_elements_of_a_sort_are_found(name):
    imported = red.compile(red.jax.lower(*CASES[name])).ir("red-import")
    assert "red.topk" in imported
    assert "red.argsort" not in imported


def test_a_sort_keeps_the_bits_of_its_elements():
    (found,) = run_main(red.jax.lower(jnp.sort, hard), [hard])
    assert found.tobytes() == np.asarray(jnp.sort(hard)).tobytes()


def test_lowering_leaves_the_function_to_jax():
    function = jax.jit(jnp.sort)
    red.jax.lower(function, jax.ShapeDtypeStruct(x.shape, x.dtype))
    np.testing.assert_array_equal(function(x), np.sort(x))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (jnp.fft.fft, "found stablehlo.fft; compute that with JAX"),
        (lambda x: jnp.linalg.cholesky(x @ x.T), r"found lapack_\w+; compute that with JAX"),
        (red.jax.softmax, "write jax.numpy or jax.nn"),
    ],
)
def test_what_red_lacks_is_named(function, message):
    with pytest.raises(NotImplementedError, match=message):
        red.jax.lower(function, x)


def test_stablehlo_gets_the_recipe():
    with pytest.raises(red.CompileError, match=r"found 'stablehlo.sine'; .* red.jax.lower"):
        red.compile(jax.jit(jnp.sin).lower(x).compiler_ir())
