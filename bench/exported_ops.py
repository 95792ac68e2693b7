"""Times attention, scans, sorts and scatters as PyTorch and JAX export them, beside those."""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import scaled_dot_product_attention

import red
import red.jax
from bench import page
from bench.exported import export, time_in_turns
from bench.speed import print_row, three_digits
from bench.ways import Call, keep_freed_memory

# Its name, its function, and that function's arguments.
Case = tuple[str, Callable[..., Any], list[NDArray[Any]]]

_rng = np.random.default_rng(0)


def _draw(*shape: int) -> NDArray[Any]:
    return _rng.standard_normal(shape, np.float32)


def _list_of_pytorch() -> Iterator[Case]:
    causal = functools.partial(scaled_dot_product_attention, is_causal=True)
    for shape in (64, 12, 197, 64), (8, 12, 512, 64), (1, 32, 2048, 128), (1, 8, 4096, 64):
        heads, size = [_draw(*shape) for _ in "qkv"], " x ".join(map(str, shape))
        yield f"attention, {size}", scaled_dot_product_attention, heads
        yield f"causal attention, {size}", causal, heads
    keys = [_draw(8, 32, length, 128) for length in (1, 4096, 4096)]
    yield "attention of 1 query to 8 x 32 x 4096 x 128", scaled_dot_product_attention, keys
    logits, nodes, edges = _draw(32, 50257), _draw(50_000, 64), _draw(500_000, 64)
    targets = _rng.integers(0, len(nodes), len(edges))
    yield "cumsum, 32 x 50257", lambda x: x.cumsum(-1), [logits]
    yield "sort, 32 x 50257", lambda x: x.sort()[0], [logits]
    yield "topk, 50 of 32 x 50257", lambda x: x.topk(50)[0], [logits]
    graph = [nodes, targets, edges]
    yield "index_add, 500000 x 64 into 50000", lambda x, at, y: x.index_add(0, at, y), graph
    yield "scatter_add of the same", _add_by_elements, graph


def _add_by_elements(x: Any, at: Any, updates: Any) -> Any:
    return x.scatter_add(0, at[:, None].expand_as(updates), updates)


def _list_of_jax() -> Iterator[Case]:
    causal = functools.partial(jax.nn.dot_product_attention, is_causal=True)
    yield "causal attention, 1 x 12 x 2048 x 64", causal, [_draw(1, 2048, 12, 64) for _ in "qkv"]
    logits, nodes, edges = _draw(32, 50257), _draw(50_000, 64), _draw(500_000, 64)
    targets = _rng.integers(0, len(nodes), len(edges), np.int32)
    yield "cumsum, 32 x 50257", lambda x: jnp.cumsum(x, 1), [logits]
    yield "cumlogsumexp, 32 x 50257", lambda x: jax.lax.cumlogsumexp(x, 1), [logits]
    yield "sort, 32 x 50257", jnp.sort, [logits]
    yield "top_k, 50 of 32 x 50257", lambda x: jax.lax.top_k(x, 50)[0], [logits]
    yield (
        "at.add, 500000 x 64 into 50000",
        lambda x, at, y: x.at[at].add(y),
        [nodes, targets, edges],
    )
    some = [nodes, _rng.permutation(len(nodes))[:5000].astype(np.int32), edges[:5000]]
    yield "at.set, 5000 x 64 into 50000", lambda x, at, y: x.at[at].set(y), some
    yield (
        "reduce with hypot, 32 x 50257",
        lambda x: jax.lax.reduce(x, 0.0, jnp.hypot, [1]),
        [logits],
    )


def _report(name: str, source: str, options: str, arrays: list[NDArray[Any]], peer: Call) -> None:
    ours = functools.partial(red.compile(source, options=options).main, *arrays)
    expected = np.asarray(peer())
    if abs(ours() - expected).max() > 1e-3 * abs(expected).max():
        raise SystemExit(f"red computed {name} wrongly")
    own, other = time_in_turns([ours, peer])
    print_row(name, [three_digits(own * 1e3), three_digits(other * 1e3), f"{other / own:.2f}"])


def _wait_for(function: Callable[..., Any], *arrays: Any) -> Any:
    return function(*arrays).block_until_ready()


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.exported_ops", description=__doc__)
    parser.add_argument("--flags", default="", help="options of --red-to-cpu")
    arguments = parser.parse_args()
    keep_freed_memory()
    print(f"On {page.describe_machine()}:\n")
    print_row("case", ["red ms", "its framework ms", "speed-up"])
    print_row("---", ["---:"] * 3)
    for name, function, arrays in _list_of_pytorch():
        tensors = list(map(torch.from_numpy, arrays))
        peer = functools.partial(function, *tensors)
        _report(f"PyTorch: {name}", export(function, *tensors), arguments.flags, arrays, peer)
    for name, function, arrays in _list_of_jax():
        peer = functools.partial(_wait_for, jax.jit(function), *map(jnp.asarray, arrays))
        _report(f"JAX: {name}", red.jax.lower(function, *arrays), arguments.flags, arrays, peer)


if __name__ == "__main__":
    main()
