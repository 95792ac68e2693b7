"""One step of a graph attention network: each node takes a weighted mean of its neighbours."""

from typing import Any, NamedTuple

import numpy as np

import red


class Graph(NamedTuple):
    """Edge e goes from `sources[e]` to `targets[e]`. Those into node n start at `offsets[n]`."""

    sources: Any
    targets: Any
    offsets: Any


@red.fuse
def attend(features: Any, attention: Any, sources: Any, targets: Any, offsets: Any) -> Any:
    """`attention` has one row for the features of an edge's source, and one for its target's."""
    sent, received = features @ attention[0], features @ attention[1]
    scores = sent[sources] + received[targets]
    scores = np.maximum(scores, 0.2 * scores)
    # A softmax over the edges into each node.
    weights = np.exp(scores - red.segmented("max", scores, offsets)[targets])
    weights = weights / red.segmented("sum", weights, offsets)[targets]
    return red.segmented("sum", weights[:, None] * features[sources], offsets)


def draw_graph(nodes: int, edges: int, skew: float = 1) -> Graph:
    """With a `skew` above 1, a few nodes have most of the edges."""
    rng = np.random.default_rng(0)
    targets = np.sort((nodes * rng.random(edges) ** skew).astype(np.int64))
    return Graph(rng.integers(0, nodes, edges), targets, targets.searchsorted(range(nodes + 1)))


def draw_parameters(nodes: int, width: int) -> tuple[Any, Any]:
    """The features and the attention."""
    drawn = np.random.default_rng(1).standard_normal((nodes + 2, width), np.float32)
    return drawn[2:], drawn[:2] / width**0.5


if __name__ == "__main__":
    print(attend(*draw_parameters(1000, 4), *draw_graph(1000, 10_000))[:3].round(2))
