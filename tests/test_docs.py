"""The manual's links lead somewhere."""

import re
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_names_a_file_and_a_heading_that_exist(page):
    assert [link for link in outline(page)[1] if not leads_somewhere(page, link)] == []
