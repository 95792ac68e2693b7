"""Picks a language model's next tokens by top-k and top-p sampling, in one fused function."""

from typing import Any

import numpy as np

import red


@red.fuse
def sample(logits: Any, uniform: Any, k: int, top_p: float, temperature: float) -> Any:
    """`logits` has a row for each sequence, and `uniform` a column of numbers from 0 up to 1."""
    best, tokens = red.topk(logits, k)
    probabilities = red.softmax(best / temperature)
    # A token stays if the likelier ones together fall short of `top_p`. So the first always does.
    stays = red.cumsum(probabilities, axis=-1, exclusive=True) < top_p
    ends = red.cumsum(np.where(stays, probabilities, 0), axis=-1)
    # These sums never fall, and do not move at a token that was left out. So the first that passes
    # the drawn number has a probability of its own.
    passes = ends > uniform * red.max(ends, axis=-1, keepdims=True)
    is_first = passes & (red.cumsum(passes, axis=-1) == 1)
    return red.sum(np.where(is_first, tokens, 0), axis=-1)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    row = np.log(np.array([0.05, 0.4, 0.15, 0.3, 0.1], np.float32))
    drawn = sample(np.tile(row, (100_000, 1)), rng.random((100_000, 1), np.float32), 4, 0.8, 1.0)
    print((np.bincount(drawn, minlength=5) / len(drawn)).round(2))
