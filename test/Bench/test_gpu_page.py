import shutil

import pytest

from bench import page
from bench.gpu.page import write_page

HEADING = "\n## {}: A card, PyTorch 2, commit abc1234\n\n"
TIME = HEADING.format("time") + "| case | red µs |\n| --- | --- |\n| full-sum | 1.0 |\n\n1 passed\n"
CHECKS = "| case | on | outcome |\n| --- | --- | --- |\n| sum | PyTorch | passed |\n"


@pytest.fixture
def manual(tmp_path):
    return shutil.copy(page.GPU_PAGE, tmp_path / "manual.md")


def test_the_manual_gets_the_timings_and_the_failed_checks(tmp_path, manual):
    (tmp_path / "time.md").write_text(TIME)
    failure = "| max | JAX | FAILED: it hung |\n"
    (tmp_path / "check.md").write_text(HEADING.format("check") + CHECKS + failure + "\n1 failed\n")
    (tmp_path / "sanitize.md").write_text(HEADING.format("memcheck") + CHECKS + "\n1 passed\n")
    assert write_page(tmp_path, manual) == ["time", "check", "sanitize"]
    text = manual.read_text()
    assert "#" + TIME.strip() in text
    assert "| --- | --- | --- |\n" + failure in text
    assert "memcheck: A card, PyTorch 2, commit abc1234\n\n1 passed" in text
    assert "| passed |" not in text


@pytest.mark.parametrize("tables", [{}, {"time.md": TIME, "check.md": "## check: EMULATED"}])
def test_only_a_gpu_s_tables_are_taken(tmp_path, manual, tables):
    for name, table in tables.items():
        (tmp_path / name).write_text(table)
    with pytest.raises(SystemExit, match="expected"):
        write_page(tmp_path, manual)
    assert manual.read_text() == page.GPU_PAGE.read_text()
