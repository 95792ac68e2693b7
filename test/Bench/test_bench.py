"""The benchmark runs, and would notice a wrong result. Nothing here judges speed."""

import pytest

from bench.cases import read_cases
from bench.speed import report_speed

CASES = {case.name: case for case in read_cases()}


def test_a_small_case_gets_a_row(tmp_path, capsys):
    report_speed([CASES["tiny-max"]], ["red", "numpy", "read"], 1, tmp_path, "")
    heading, _, row = capsys.readouterr().out.splitlines()
    assert "vs peer" in heading
    assert row.startswith("| tiny-max")
    assert "*" not in row


@pytest.mark.parametrize("name", ["cached-rows", "cached-columns"])
def test_a_wrong_result_is_noticed(name):
    case = CASES[name]
    reference = case.reference()
    wrong = reference.copy()
    wrong[-1] += 0.01
    assert case.agrees(reference, reference)
    assert not case.agrees(wrong, reference)
