"""Clusters points by k-means, and finds their nearest neighbours. No step stores all distances."""

from typing import Any

import numpy as np

import red


def measure_squares(points: Any, others: Any) -> Any:
    """The squared distance of each pair. Unlike a² + b² - 2ab, this does not cancel."""
    return ((points[:, None] - others) ** 2).sum(-1)


@red.fuse
def assign(points: Any, centres: Any) -> Any:
    return measure_squares(points, centres).argmin(1)


@red.fuse
def move_centres(points: Any, centres: Any) -> Any:
    means = red.grouped("mean", points, assign(points, centres), size=len(centres))
    # A centre that has lost all its points stays where it is.
    return np.where(np.isnan(means), centres, means)


def find_centres(points: Any, k: int, rounds: int = 10, target: str | None = None) -> Any:
    """They have the same bits on every target."""
    centres = points[:k]
    for _ in range(rounds):
        centres = move_centres(points, centres, target=target)
    return centres


@red.fuse
def find_neighbours(queries: Any, points: Any, count: int) -> Any:
    """For each query, the positions of the nearest points, the nearest first."""
    return red.topk(measure_squares(queries, points), count, largest=False).indices


def draw_points(count: int) -> Any:
    """Points around (0, 0), (5, 0) and (0, 9), in turn."""
    middles = np.resize(np.array([[0, 0], [5, 0], [0, 9]], np.float32), (count, 2))
    return middles + np.random.default_rng(0).standard_normal((count, 2), np.float32)


if __name__ == "__main__":
    points = draw_points(100_000)
    centres = find_centres(points, 3)
    print(centres.round(1) + 0, find_neighbours(centres, points, 5), sep="\n")
