import gc
import os
from collections import defaultdict

import pytest

from shares import Share, choose_covering

SHARE = pytest.StashKey[Share]()


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=1, help="rounds of differential tests")
    parser.addoption("--exhaustive", action="store_true", help="run every case, not a sample")
    parser.addoption("--from-source", action="store_true", help="also let pip build the package")
    parser.addoption("--seed", type=int, default=0, help="seed of the first round")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("seed")
        metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("rounds")))


def get_parameters(test):
    return test.callspec.params if hasattr(test, "callspec") else {}


def divide_work(variants, key):
    """Applies the mark `sampled` to the variants of one test function, and deals out shares."""
    running = [each for each in variants if not each.get_closest_marker("exhaustive")]
    if mark := variants[0].get_closest_marker("sampled"):
        chosen = choose_covering(list(map(get_parameters, running)), key, *mark.args)
        for position in set(range(len(running))) - chosen:
            running[position].add_marker("exhaustive")
        running = [running[position] for position in sorted(chosen)]
    for position, variant in enumerate(running):
        variant.stash[SHARE] = Share(position, len(running), key)


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector, name):
    """This sees all variants of a function, so a test gets the same share when it runs alone."""
    collected = yield
    rounds = defaultdict(list)
    for variant in collected if isinstance(collected, list) else []:
        seed = get_parameters(variant).get("seed", collector.config.getoption("seed"))
        rounds[seed].append(variant)
    for seed, variants in rounds.items():
        divide_work(variants, f"{collector.name} {name} {seed}")
    return collected


def pytest_collection_modifyitems(config, items):
    if not config.getoption("exhaustive"):
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtestloop():
    """Spares the garbage collector the many objects that importing the frameworks has made."""
    gc.freeze()
    try:
        return (yield)
    finally:
        gc.unfreeze()


@pytest.fixture
def share(request):
    """Takes a list of cases, and gives those that this test is to run. See `Share`."""
    if request.config.getoption("exhaustive"):
        return lambda cases, one_in=None: list(cases)
    return request.node.stash[SHARE]


@pytest.fixture(scope="session", autouse=True)
def _own_kernel_cache(tmp_path_factory):
    """The workers of a run share their caches, and neither read nor fill the user's."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    os.environ["RED_CACHE_DIR"] = str(folder / "kernels")
    os.environ["POCL_CACHE_DIR"] = str(folder / "pocl")
    os.environ["PYOPENCL_NO_CACHE"] = "1"
