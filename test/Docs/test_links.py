"""Each link within the repository, in the README and the manual, leads to a file and a heading."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def read_prose(page):
    return re.sub("```.*?```", "", page.read_text(), flags=re.S)


def list_anchors(page):
    """GitHub's anchor of a heading is in lower case, with hyphens for spaces and no punctuation."""
    headings = re.findall("^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []
