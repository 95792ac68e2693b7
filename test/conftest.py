import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=1, help="rounds of differential tests")
    parser.addoption("--exhaustive", action="store_true", help="try each op on all its types")
    parser.addoption("--from-source", action="store_true", help="also let pip build the package")
    parser.addoption("--seed", type=int, default=0, help="seed of the first round")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("seed")
        metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("rounds")))


@pytest.fixture(scope="session", autouse=True)
def _own_kernel_cache(tmp_path_factory):
    """Neither reads nor fills the user's."""
    os.environ["RED_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))
