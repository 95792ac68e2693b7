"""Each job of the benchmark agrees with its peer."""

import numpy as np
import pytest

from bench import jobs

SMALL = [
    jobs.Climate("climate", (70, 5, 6), "float32"),
    jobs.KMeans("k-means", 2000, 3, 7),
    jobs.Neighbours("neighbours", 50, 300, 16),
    jobs.GraphStep("graph", 200, 600, 16, skew=3),
]


@pytest.mark.parametrize("job", SMALL, ids=lambda job: job.name)
def test_a_job_agrees_with_its_peer_and_a_wrong_result_is_noticed(job, monkeypatch):
    monkeypatch.setenv("RED_CPU_OPTIONS", "")
    (way,) = job.list_ways("red", "")
    result, reference = way.result(), job.reference()
    assert job.agrees(result, reference)
    result.flat[np.nanargmax(abs(result))] *= 1.01
    assert not job.agrees(result, reference)
