"""Random calls of `red.jax`, the same functions in JAX's own ops, and transforms to apply."""

import contextlib
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

import red.jax

SHAPE = (4, 6, 8)
POSITIONS = ("argmin", "argmax", "nanargmin", "nanargmax")
DISCRETE = (*POSITIONS, "all", "any", "count_nonzero", "argsort")
NAMES = sorted(set(red.jax.__all__) - {"lower"})
SMOOTH = [name for name in NAMES if name not in DISCRETE]


@contextlib.contextmanager
def using_64_bits(is_on=True):
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", is_on)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", before)


class Theirs:
    """The functions of `red.jax`, with none of its code."""

    def __getattr__(self, name):
        return getattr(jnp if hasattr(jnp, name) else jax.nn, name)

    @staticmethod
    def top_k(x, k, axis=-1):
        return [jnp.moveaxis(y, -1, axis) for y in jax.lax.top_k(jnp.moveaxis(x, axis, -1), k)]

    @staticmethod
    def layer_norm(x, weight=1, bias=0, axis=-1, epsilon=1e-5):
        return Theirs.rms_norm(x - x.mean(axis, keepdims=True), weight, axis, epsilon) + bias

    @staticmethod
    def rms_norm(x, weight=1, axis=-1, epsilon=1e-5):
        return x * jax.lax.rsqrt((x * x).mean(axis, keepdims=True) + epsilon) * weight

    @staticmethod
    def cross_entropy(x, labels, axis=-1, ignore_index=-100):
        labels = jnp.asarray(labels).astype(int)
        chosen = jax.nn.one_hot(labels, x.shape[axis], dtype=x.dtype, axis=axis)
        losses = -(jax.nn.log_softmax(x, axis) * chosen).sum(axis)
        return losses if ignore_index is None else jnp.where(labels == ignore_index, 0, losses)


@dataclass(frozen=True)
class Sample:
    """A call with its options. As a function, it takes x and a vector `w` for its other floats."""

    name: str
    options: dict
    # Each makes an argument out of `w`.
    from_vector: dict
    # Added to x. It has NaNs for the functions that ignore them.
    holes: np.ndarray

    def bind(self, module):
        def call(x, w):
            made = {role: make(w) for role, make in self.from_vector.items()}
            y = getattr(module, self.name)(x + self.holes.astype(x.dtype), **self.options, **made)
            y = y[0] if self.name == "top_k" else y
            if self.name == "log_softmax" and "where" in self.options:
                return jnp.where(self.options["where"], y, 0)
            return y

        return call

    def __repr__(self):
        shown = {role: getattr(x, "shape", x) for role, x in self.options.items()}
        return f"{self.name}({shown}, {list(self.from_vector)})"


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def _draw_mask(rng, axis):
    """Keeps three quarters of each slice. Along another axis it may broadcast."""
    mask = np.indices(SHAPE).sum(0) % 4 != rng.integers(4)
    if axis != 0 and rng.integers(2):
        return mask[0]
    return mask[:, :1] if axis != 1 and rng.integers(2) else mask


def draw(rng, name, axes=(None, 0, 1, -1, (0, 2), (2, 1))):
    kind = name.removeprefix("nan").removeprefix("a" * (name in ("amin", "amax")))
    is_layer = "softmax" in name or name.endswith("_norm") or name == "standardize"
    if name in (*POSITIONS, "argsort", "top_k", "cross_entropy"):
        axes = [each for each in axes if isinstance(each, int)]
    axis = pick(rng, *axes)
    options, from_vector, maybe = {"axis": axis}, {}, {}
    if not is_layer and name not in ("argsort", "top_k", "cross_entropy"):
        maybe["keepdims"] = True
    if kind in ("sum", "prod", "mean", "var", "std", "logsumexp", "all", "any", "standardize"):
        maybe["where"] = _draw_mask(rng, axis)
    if "softmax" in name:
        maybe["where"] = _draw_mask(rng, axis)
    if kind in ("sum", "prod", "min", "max") and rng.integers(2):
        from_vector["initial"] = lambda w: w[1]
        maybe["where"] = _draw_mask(rng, axis)
    if kind in ("var", "std"):
        maybe["ddof" if name != kind or rng.integers(2) else "correction"] = 1
    if is_layer and "softmax" not in name:
        maybe["epsilon"] = 0.25
    vectors = {
        "layer_norm": {"weight": lambda w: w, "bias": lambda w: w[:6, None]},
        "rms_norm": {"weight": lambda w: w[:6, None] * w},
        "standardize": {
            "mean": lambda w: w / 4,
            "variance": jnp.exp,
            "epsilon": lambda w: w[0] ** 2,
        },
    }
    from_vector |= {role: make for role, make in vectors.get(name, {}).items() if rng.integers(2)}
    if name == "argsort":
        maybe["descending"] = True
    if name == "top_k":
        options["k"] = int(rng.integers(1, 5))
    if name == "cross_entropy":
        labels = rng.integers(0, SHAPE[axis], np.delete(SHAPE, axis))
        options["labels"] = labels.astype(pick(rng, "int8", "uint8", "uint16", "int32"))
        maybe["ignore_index"] = pick(rng, 1, 1, None)
    options |= {r: x for r, x in maybe.items() if r not in from_vector and rng.integers(2)}
    is_hole = (np.indices(SHAPE).sum(0) % 8 == 0) & name.startswith("nan")
    if "where" in options:
        is_hole &= ~options["where"] | (axis != 0)
    return Sample(name, options, from_vector, np.where(is_hole, np.nan, 0))


def draw_arguments(rng, dtype=np.float32):
    """The magnitudes are near 1, so that products stay in range."""
    return [
        (rng.uniform(0.6, 1.5, shape) * rng.choice([-1, 1], shape)).astype(dtype)
        for shape in (SHAPE, SHAPE[-1:])
    ]


def score(f):
    """A number that depends on each result of `f` in another way."""

    def scored(*arguments):
        y = f(*arguments).astype(float)
        return jnp.sin(y + np.cos(np.arange(y.size)).reshape(y.shape)).sum()

    return scored


def grad(f):
    return jax.grad(score(f), (0, 1))


def jvp(f):
    return lambda x, w: jax.jvp(f, (x, w), (jnp.cos(3 * x), jnp.cos(3 * w)))[1]


def _join(f):
    """`f` gives a gradient for x and one for w."""
    return lambda x, w: sum(f(x, w))


def _scan(f):
    def scanned(x, w):
        def step(carried, _):
            return -carried, f(carried, w)

        return jax.lax.scan(step, x, length=2)[1]

    return scanned


# Each takes a function of x and w, and gives another.
TRANSFORMS = {
    "jit": lambda f: f,
    "vmap": lambda f: lambda x, w: jax.vmap(f, (2, None))(jnp.stack([x, -x], 2), w),
    "vmap of w": lambda f: lambda x, w: jax.vmap(f, (None, 0))(x, jnp.stack([w, -w])),
    "cond": lambda f: lambda x, w: jax.lax.cond(w[0] > 0, f, lambda x, w: f(-x, w), x, w),
    "scan": _scan,
}
DERIVATIVES = {
    "grad": grad,
    "jvp": jvp,
    "vmap of grad": lambda f: TRANSFORMS["vmap"](grad(f)),
    "grad of vmap": lambda f: grad(TRANSFORMS["vmap of w"](f)),
    "grad of checkpoint": lambda f: grad(jax.checkpoint(f)),
    "grad of scan": lambda f: grad(_scan(f)),
    "jvp of grad": lambda f: jvp(grad(f)),
    "grad of jvp": lambda f: grad(jvp(f)),
    "jvp of jvp": lambda f: jvp(jvp(f)),
    "grad of grad": lambda f: grad(_join(grad(f))),
    "grad of grad of scan": lambda f: grad(_join(grad(_scan(f)))),
    "third derivative": lambda f: jvp(jvp(grad(f))),
}


def assert_like(found, expected, tolerance=1e-5, note=""):
    for own, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert (own.dtype, own.shape) == (other.dtype, other.shape), str(note)
        own, other = np.asarray(own, np.float64), np.asarray(other, np.float64)
        scale = np.max(abs(other), initial=1, where=np.isfinite(other))
        np.testing.assert_allclose(own, other, tolerance, tolerance * scale, err_msg=str(note))
