"""The benchmark runs, and would notice a wrong result. Nothing here judges speed."""

from dataclasses import replace

import pytest

from bench.cases import read_cases
from bench.contenders import CONTENDERS, FOR_CASES
from bench.fused import FUSED_CASES
from bench.speed import report_speed

CASES = {case.name: case for case in read_cases()}


def test_a_small_case_gets_a_row(tmp_path, capsys):
    report_speed([CASES["tiny-max"]], list(FOR_CASES), 1, tmp_path, "")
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


@pytest.mark.parametrize("case", FUSED_CASES[::3], ids=lambda case: case.graph)
def test_a_fused_case_is_checked(case, tmp_path):
    small = replace(case, shape=(20, 50))
    (way,) = CONTENDERS["fused"](small, tmp_path, "")
    result = way.result()
    assert small.agrees(result, small.reference())
    result[-1] += 0.01
    assert not small.agrees(result, small.reference())
