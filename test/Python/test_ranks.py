"""`red.allmerge` among real processes, on loopback, and the examples of states."""

import concurrent.futures
import os
import pickle
import queue
import resource
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import red
from red._ranks import _merge_in_rounds

PROGRAM = Path(__file__).with_name("rank_program.py")
EXAMPLES = Path(__file__).parents[2] / "examples"
ON_LOOPBACK = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "GLOO_SOCKET_IFNAME": "lo"}


def run_on_mpi(size, script):
    # MPICH's other launcher listens on every address.
    launcher = Path(sys.executable).with_name("mpiexec.gforker")
    command = [launcher, "-n", str(size), sys.executable, "-m", "mpi4py", script]
    return subprocess.check_output(command, env=os.environ | ON_LOOPBACK, text=True, timeout=240)


def read_rows(output):
    return {name: np.float64(row) for name, *row in map(str.split, output.splitlines())}


@pytest.mark.sampled(1)
@pytest.mark.parametrize("size", [2, 3, 4])
def test_mpi(size):
    run_on_mpi(size, PROGRAM)


def test_gloo(tmp_path):
    command = [sys.executable, PROGRAM, tmp_path / "store"]
    ranks = [
        subprocess.Popen([*command, str(rank), "3"], env=os.environ | ON_LOOPBACK)
        for rank in range(3)
    ]
    try:
        assert [each.wait(timeout=240) for each in ranks] == [0, 0, 0]
    finally:
        for each in ranks:
            each.kill()


def test_anything_else_is_no_group():
    with pytest.raises(TypeError, match="found NoneType"):
        red.allmerge(red.partial("sum", [1]), None)


class ThreadRank:
    """Its sends wait until they are received, as large ones do."""

    def __init__(self, rank, boxes):
        self.rank, self._boxes, self.messages = rank, boxes, 0

    def send(self, own, dest):
        self.messages += 1
        self._boxes[self.rank][dest].put(own)
        self._boxes[self.rank][dest].join()

    def recv(self, source):
        self.messages += 1
        found = self._boxes[source][self.rank].get(timeout=60)
        self._boxes[source][self.rank].task_done()
        return found

    def bcast(self, own, root):
        return own if root == self.rank else None


@pytest.mark.parametrize("most", [1, 5])
def test_many_ranks_merge_in_a_few_rounds(most, seed):
    rng, size = np.random.default_rng(seed), 50
    starts = [0, *map(int, np.cumsum(rng.integers(0, most + 1, size)))]
    leaves = [red.partial("sum", x, 0) for x in rng.normal(size=(starts[-1], 2, 40))]
    boxes = [[queue.Queue() for _ in range(size)] for _ in range(size)]
    ranks = [ThreadRank(rank, boxes) for rank in range(size)]
    with concurrent.futures.ThreadPoolExecutor(size) as pool:
        roots = pool.map(
            lambda r: _merge_in_rounds(ranks[r], leaves[starts[r] : starts[r + 1]], starts),
            range(size),
        )
        (root,) = filter(None, roots)
    assert pickle.dumps(root) == pickle.dumps(red.merge(leaves))
    assert max(each.messages for each in ranks) <= starts[-1].bit_length() + (most > 1) * 3


def test_the_example_of_a_sharded_vocabulary():
    script = EXAMPLES / "sharded_vocabulary.py"
    example, rows = runpy.run_path(str(script)), read_rows(run_on_mpi(3, script))
    hidden, labels = example["make_batch"]()
    logits = hidden @ example["embed"](np.arange(example["VOCABULARY"]))
    np.testing.assert_array_equal(rows["words"], logits.argmax(1))
    losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(len(labels)), labels]
    np.testing.assert_allclose(rows["loss"], losses, 1e-5)


@pytest.mark.exhaustive
def test_the_example_of_a_file_larger_than_memory(tmp_path):
    size, columns, path = 2 << 30, 16, tmp_path / "table of données.f32"
    rows, rng = size // (4 * columns), np.random.default_rng(0)
    # The rest of the file is a hole, which reads as zeros and takes no room on the disk.
    places, values = np.sort(rng.choice(rows, 300, replace=False)), rng.normal(3, 1, (300, columns))
    with path.open("wb") as file:
        file.truncate(size)
        for place, row in zip(places, values.astype(np.float32), strict=True):
            file.seek(place * 4 * columns)
            file.write(row.tobytes())
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "column_statistics.py", path, str(columns)],
        # The stacks and buffers of threads count too, and would grow with the machine.
        env=os.environ | {"RED_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (size // 4, size // 4)),
        text=True,
    )
    found, mean = read_rows(output), values.sum(0) / rows
    np.testing.assert_allclose(found["mean"], mean, 1e-5)
    np.testing.assert_allclose(found["std"], np.sqrt((values**2).sum(0) / rows - mean**2), 1e-5)
    np.testing.assert_allclose(found["max"], values.max(0), 1e-6)
    np.testing.assert_array_equal(found["argmax"], places[values.argmax(0)])
