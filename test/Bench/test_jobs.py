"""Each job of the benchmark agrees with its peer, and the README repeats the measured figures."""

import numpy as np
import pytest

from bench import jobs, page, summary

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


def test_the_readme_has_the_figures_of_the_tables():
    assert page.read_section(page.README, "gains").strip() == summary.write_gains()
    for tables in summary.FAMILIES.values():
        assert all(summary.read_column(table, "vs peer") for table in tables)
