"""The tutorial's Python sessions print what it shows, and it quotes the examples as they are.

test_examples.py runs its shell commands, with those of the other pages.
"""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
QUOTES = re.findall("```(?:mlir|text)\n(.*?)```", TUTORIAL, re.S)


@pytest.mark.parametrize("half", ["From Python", "From MLIR"])
def test_each_half_runs_by_itself(half):
    (text,) = (part for part in TUTORIAL.split("\n## ") if part.startswith(half))
    session = "\n".join(re.findall("```pycon\n(.*?)```", text, re.S))
    test = doctest.DocTestParser().get_doctest(session, {}, half, "tutorial.md", 0)
    results = doctest.DocTestRunner(verbose=False).run(test)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("number", range(len(QUOTES)))
def test_quoted_code_is_in_an_example(number):
    examples = [" ".join(path.read_text().split()) for path in ROOT.glob("examples/**/*.mlir")]
    assert any(" ".join(QUOTES[number].split()) in example for example in examples)
