"""The benchmark runs, and would notice a wrong result. Nothing here judges speed."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from bench import long_programs, page
from bench.cases import read_cases
from bench.contenders import CONTENDERS, FOR_CASES
from bench.families import FAMILY_CASES
from bench.feature_cases import GRADIENT_CASES, PACKED_CASES, QUANTIZED_CASES, SORT_CASES
from bench.frameworks import TINY_CASES, TRAINING_CASES, report_torch
from bench.fused import FUSED_CASES
from bench.merges import MERGE_CASES, MERGES, report_merges
from bench.speed import report_speed
from bench.states import DASK_CASES, PARTIAL_CASES, report_dask, report_partial
from bench.support.new_process import report_in_new_process
from bench.sweep import GRIDS, VIEWS, Result, list_cells, report_sweep, run_sweep
from bench.view_cases import VIEW_CASES

pytestmark = pytest.mark.exhaustive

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


@pytest.mark.parametrize(
    ("contender", "case"),
    [
        ("quantized", replace(QUANTIZED_CASES[0], shape=(20, 50))),
        ("packed", replace(PACKED_CASES[-1], shape=(2, 5, 3, 3))),
        ("gradient", replace(GRADIENT_CASES[0], shape=(20, 50))),
        ("sort", replace(SORT_CASES[0], shape=(3, 500))),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_feature_case_is_checked(contender, case, tmp_path):
    (way,) = CONTENDERS[contender](case, tmp_path, "")
    reference = case.reference()
    result = way.result().astype(reference.dtype)
    assert case.agrees(result, reference)
    result[-1] += 2
    assert not case.agrees(result, reference)


@pytest.mark.parametrize(
    "case", [case for table in FAMILY_CASES.values() for case in table], ids=lambda case: case.name
)
def test_each_spelling_of_a_family_case_is_checked(case):
    if case.op == "moving_median":
        pytest.importorskip("bottleneck")
    # Of two middle elements PyTorch gives the lower, so slices are odd, or it is left out.
    shape = tuple(min(extent, 21) for extent in case.shape)
    small = replace(case, shape=shape, size=min(case.size, 16))
    reference = small.reference()
    for library in ("red", "numpy", "sklearn", *["torch"] * (case.op != "nanmedian")):
        for way in small.list_ways(library, ""):
            result = np.array(small.sample(way.result()), reference.dtype)
            assert small.agrees(result, reference), library
            result.flat[-1] = np.nan_to_num(result.flat[-1]) + 1
            assert not small.agrees(result, reference)


def test_the_sweep_times_its_cells_and_counts_the_lost(tmp_path, capsys):
    cells = [
        c for c in list_cells(GRIDS["coarse"]) if c.size == "cached" and c.shape[1:] == (17, 3)
    ]
    results = list(run_sweep(cells[::7], ["red", "numpy", "read"], tmp_path, ""))
    assert [result.best_peer for result in results] == ["numpy"] * len(cells[::7])
    report_sweep([Result(cells[0], {"red": seconds, "numpy": 2, "read": 1}) for seconds in (1, 4)])
    assert "| cached | random | 2 | 0.50 | 0.50 | 1.00 | - | 1 |" in capsys.readouterr().out


@pytest.mark.parametrize("flavour", VIEWS)
def test_the_views_of_the_sweep_have_gaps(flavour):
    cells = [c for c in list_cells((1, 2, 17)) if (c.size, c.flavour) == ("cached", flavour)]
    assert cells
    for cell in cells:
        x = cell.data()
        assert x.shape == cell.shape
        assert not x.flags.forc


def test_each_view_case_is_computed_rightly(tmp_path):
    for case in VIEW_CASES:
        small = replace(case, shape=tuple(min(extent, 200) for extent in case.shape))
        for name in ("view", "numpy.view"):
            (way,) = CONTENDERS[name](small, tmp_path, "")
            assert small.agrees(way.result(), small.reference()), (case.name, name)


def test_states_are_timed_by_themselves_and_on_dask(capsys):
    report_partial(PARTIAL_CASES[:1], 1)
    report_dask(DASK_CASES[:1], 1, chunks=2)
    rows = [row.split()[1] for row in capsys.readouterr().out.splitlines() if "-sum-" in row]
    assert rows == ["partial-sum-columns", "dask-sum-columns"]


def test_each_merge_is_checked_against_its_loops(capsys, monkeypatch):
    cases = [replace(case, shape=(20, 50)) for case in MERGE_CASES]
    report_merges(cases, 1)
    assert capsys.readouterr().out.count("-rows |") == len(MERGES)
    wrong = replace(MERGES["two-largest"], members=("x", 9.0))
    monkeypatch.setitem(MERGES, "two-largest", wrong)
    with pytest.raises(AssertionError):
        report_merges(cases[:1], 1)


def test_pytorch_is_timed_beside_red_torch(capsys, monkeypatch):
    monkeypatch.setattr("bench.frameworks.keep_freed_memory", lambda: None)
    report_torch([TINY_CASES[0], replace(TRAINING_CASES[3], shape=(9, 20))], 1)
    assert "| layer_norm | 9 x 20 float32 |" in capsys.readouterr().out


def test_a_table_in_a_new_process_inherits_nothing_from_earlier_ones(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "left_behind", sys)
    report_in_new_process(exec, "import sys; print('left_behind' in sys.modules)")
    assert capsys.readouterr().out == "False\n"


def test_a_compile_is_not_charged_the_memory_of_the_benchmark(capsys, monkeypatch):
    held = np.ones(500_000_000, np.uint8)
    monkeypatch.setattr(long_programs, "OPS", (5, 10))
    monkeypatch.setattr(long_programs, "FAMILIES", ["branches"])
    long_programs.report_long_programs()
    megabytes = capsys.readouterr().out.splitlines()[-1].split("|")[3]
    assert 0 < float(megabytes) < held.nbytes / 1e6


def test_only_a_complete_table_replaces_its_section(tmp_path):
    manual = tmp_path / "page.md"
    manual.write_text("a\n<!-- speed -->\nold\n<!-- /speed -->\nz\n")
    with pytest.raises(KeyboardInterrupt), page.recorded("speed", manual):
        print("half")
        raise KeyboardInterrupt
    assert "old" in manual.read_text()
    with page.recorded("speed", manual):
        print("new")
    assert manual.read_text() == "a\n<!-- speed -->\n\nnew\n\n<!-- /speed -->\nz\n"
