"""Clusters points by k-means. The centres have the same bits on every target."""

from typing import Any

import numpy as np

import red


@red.fuse
def move_centres(points: Any, columns: Any, centres: Any, k: int) -> Any:
    """One round. `columns` are the `points` with an axis of extent 1 between their two."""
    nearest = red.argmin(red.sum((columns - centres) ** 2, axis=-1), axis=1)
    means = red.grouped("mean", points, nearest, size=k)
    # A centre that has lost all its points stays where it is.
    return np.where(np.isnan(means), centres, means)


def find_centres(points: Any, k: int, rounds: int = 10, target: str | None = None) -> Any:
    centres = points[:k]
    for _ in range(rounds):
        centres = move_centres(points, points[:, None], centres, k, target=target)
    return centres


def draw_points(count: int) -> Any:
    """Points around (0, 0), (5, 0) and (0, 9), in turn."""
    middles = np.resize(np.array([[0, 0], [5, 0], [0, 9]], np.float32), (count, 2))
    return middles + np.random.default_rng(0).standard_normal((count, 2), np.float32)


if __name__ == "__main__":
    print(find_centres(draw_points(100_000), 3).round(1) + 0)
