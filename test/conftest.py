import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=1, help="rounds of differential tests")
    parser.addoption(
        "--exhaustive", action="store_true", help="try each op on all its types, and on OpenCL"
    )
    parser.addoption("--from-source", action="store_true", help="also let pip build the package")
    parser.addoption("--seed", type=int, default=0, help="seed of the first round")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("seed")
        metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("rounds")))


def pytest_collection_modifyitems(config, items):
    if not config.getoption("exhaustive"):
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


@pytest.fixture(scope="session", autouse=True)
def _own_kernel_cache(tmp_path_factory):
    """Neither reads nor fills the user's."""
    os.environ["RED_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))
    os.environ["POCL_CACHE_DIR"] = str(tmp_path_factory.mktemp("pocl"))
    os.environ["PYOPENCL_NO_CACHE"] = "1"
