"""The manual's links lead somewhere."""

import re
import subprocess
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


@cache
def outline(page):
    """A page's anchors, as GitHub makes them, and its links."""
    anchors, links = set(), []
    tokens = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    for before, token in pairwise(tokens):
        parts = token.children or []
        links += filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts))
        if before.type == "heading_open":
            title = "".join(part.content for part in parts).lower()
            anchors.add(re.sub(r"[^\w\- ]", "", title).replace(" ", "-"))
    return anchors, links


def leads_somewhere(page, link):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = page.parent / unquote(address.path) if address.path else page
    return target.exists() and (not address.fragment or address.fragment in outline(target)[0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_relative_link_names_a_file_and_a_heading_that_exist(page):
    assert [link for link in outline(page)[1] if not leads_somewhere(page, link)] == []


def test_the_readme_links_every_page():
    linked = {CHECKOUT / urlsplit(link).path for link in outline(PAGES[0])[1]}
    assert [page for page in PAGES[1:] if page not in linked] == []


def test_the_source_names_only_pages_that_exist():
    found = subprocess.run(
        ["git", "grep", "-hoE", r"docs/[a-z/-]+\.md"], cwd=CHECKOUT, capture_output=True, text=True
    )
    named = set(found.stdout.split())
    assert named
    assert [path for path in named if not (CHECKOUT / path).exists()] == []
