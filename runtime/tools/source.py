"""A text that a model can read a part at a time, and cite by page and line."""

import re
from bisect import bisect_right
from typing import NamedTuple

from runtime.documents.pieces import take
from runtime.system.secrets import scrub
from runtime.tools.tool import PAGE_TOKENS, Refused
from runtime.values.text import estimate_tokens

_PAGE_MARK = re.compile(r"^\[page (\d{1,9})\]$", re.MULTILINE)


class Places(NamedTuple):
    """What it takes to cite a source, without its text."""

    name: str
    pages: tuple[int, ...]
    """The line on which each page of a PDF starts."""

    def of(self, first: int, last: int) -> str:
        """Such as `report.pdf, page 3, lines 40-52`."""
        pages = [bisect_right(self.pages, line) for line in (first, last)]
        parts = [self.name, self.pages and _span("page", *pages), _span("line", first, last)]
        return ", ".join(part for part in parts if isinstance(part, str))


class Source:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        # Scrubbed before any cut can split a secret, and before a search can probe for one.
        self.text = scrub(text)
        self._pages: list[int] = []
        if text.startswith("[page 1]"):
            line, at = 1, 0
            for mark in _PAGE_MARK.finditer(self.text):
                line, at = line + self.text.count("\n", at, mark.start()), mark.start()
                if int(mark[1]) == len(self._pages) + 1:
                    self._pages.append(line)
        self.places = Places(name, tuple(self._pages))

    def read(self, line: int = 0, column: int = 0, page: int = 0) -> str:
        """As many numbered lines as fit in one result, and how to ask for the rest."""
        if not self.text:
            return f"{self.name} is empty."
        if page and self._pages and line <= 1:
            if not 1 <= page <= len(self._pages):
                raise Refused(f"{self.name} has pages 1 to {len(self._pages)}.")
            line = self._pages[page - 1]
        elif page > 1 and not self._pages:
            raise Refused(f"{self.name} has no pages. Give a line instead.")
        total = self.text.count("\n") + (not self.text.endswith("\n"))
        if not 0 <= line <= total:
            raise Refused(f"{self.name} has lines 1 to {total}.")
        return self._lines(max(line, 1), max(column, 1), total)

    def _lines(self, first: int, column: int, total: int) -> str:
        start = 0
        for _ in range(first - 1):
            start = self.text.index("\n", start) + 1
        shown: list[str] = []
        room, rest = PAGE_TOKENS, ""
        for number in range(first, total + 1):
            end = self.text.find("\n", start)
            end = len(self.text) if end < 0 else end
            whole = self.text[start + column - 1 : end]
            part = take(whole, PAGE_TOKENS)
            room -= estimate_tokens(f"{number}: {part}\n")
            if shown and (room < 0 or part != whole):
                rest = f"line={number}"
                break
            shown.append(f"{number}: {part}")
            if part != whole:
                rest = f"line={number}, column={column + len(part)}"
                break
            start, column = end + 1, 1
        heading = f"[{self.places.of(first, first + len(shown) - 1)} of {total}]"
        if rest:
            shown.append(f"[Cut here. Read on with {rest}.]")
        return "\n".join([heading, *shown])


def _span(unit: str, first: int, last: int) -> str:
    return f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"
