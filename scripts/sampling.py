"""A plugin of pytest: `-p scripts.sampling --one-in N` runs every Nth test of each file."""

from collections import Counter
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--one-in", type=int, default=1, help="run every Nth test of each file")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    seen: Counter[Path] = Counter()
    kept = []
    for item in items:
        if seen[item.path] % config.getoption("one_in") == 0:
            kept.append(item)
        seen[item.path] += 1
    items[:] = kept
