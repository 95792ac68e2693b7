"""Greedy decoding and cross entropy, where each rank has the logits of a part of the vocabulary.

    mpiexec -n 4 python sharded_vocabulary.py

The ranks exchange only states: a few numbers for each token, however large the vocabulary is.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import red

TOKENS, WIDTH, VOCABULARY = 6, 16, 5003


def decode(logits: NDArray[Any], group: Any) -> Any:
    """Positions count on from rank to rank, so they are words of the whole vocabulary."""
    return red.allmerge(red.partial("argmax", logits, axis=1), group).result()


def compute_loss(logits: NDArray[Any], words: NDArray[Any], labels: Any, group: Any) -> Any:
    """`words` are those of this rank. Only the rank that has a label adds its logit."""
    normalizer = red.partial("logsumexp", logits, axis=1)
    chosen = red.partial("sum", logits, axis=1, where=words == labels[:, None])
    return red.allmerge(normalizer, group).result() - red.allmerge(chosen, group).result()


def make_batch() -> tuple[NDArray[Any], NDArray[Any]]:
    """The hidden state and the label of each token, which every rank has."""
    rng = np.random.default_rng(0)
    return rng.standard_normal((TOKENS, WIDTH)), rng.integers(VOCABULARY, size=TOKENS)


def embed(words: NDArray[Any]) -> NDArray[Any]:
    """Stands for a rank's columns of a model's last layer."""
    return np.asarray(np.sin(np.outer(np.sqrt(np.arange(2, WIDTH + 2)), words)))


def main() -> None:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    words = np.array_split(np.arange(VOCABULARY), world.size)[world.rank]
    hidden, labels = make_batch()
    logits = (hidden @ embed(words)).astype(np.float32)
    best, loss = decode(logits, world), compute_loss(logits, words, labels, world)
    if world.rank == 0:
        print("words", *best)
        print("loss", *loss)


if __name__ == "__main__":
    main()
