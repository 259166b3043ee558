"""The texts that a page shows. Each is held once, and everything else gives its number."""

from typing import Literal

from msgspec import Struct

from runtime.workspace.report.prose import to_html

SOURCE_LIMIT = 40_000
"""The most characters shown of one document or tool result."""

SOURCES_LIMIT = 1_000_000
"""Once this many have been shown in all, each further source gets only `SOURCE_OPENING`."""

SOURCE_OPENING = 500

Form = Literal["markdown", "plain", "source"]


class Shown(Struct, frozen=True, omit_defaults=True):
    """Either `html` or `text`. `omitted` counts the characters that were left off its end."""

    html: str = ""
    text: str = ""
    omitted: int = 0


def shown(text: str, *, markdown: bool, limit: int | None = None) -> Shown:
    kept = text[:limit]
    omitted = len(text) - len(kept)
    return Shown(html=to_html(kept), omitted=omitted) if markdown else Shown("", kept, omitted)


class Texts:
    """A text's first use fixes its number and form, so a longer journal only adds to them."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._entries: list[tuple[str, Form, int | None]] = []
        self._room = SOURCES_LIMIT

    def __len__(self) -> int:
        return len(self._entries)

    def number(self, text: str, form: Form = "plain") -> int:
        number = self._numbers.setdefault(text, len(self._entries))
        if number == len(self._entries):
            limit = None
            if form == "source":
                limit = max(min(SOURCE_LIMIT, self._room), SOURCE_OPENING)
                self._room -= min(limit, len(text))
            self._entries.append((text, form, limit))
        return number

    def holding(self, text: str, end: int) -> int | None:
        """The number of a text that is shown as it was written, at least as far as `end`."""
        if (number := self._numbers.get(text)) is None:
            return None
        _, form, limit = self._entries[number]
        return number if form != "markdown" and end <= (limit or end) else None

    def since(self, count: int) -> list[Shown]:
        """Render all but the first `count`."""
        return [
            shown(text, markdown=form == "markdown", limit=limit)
            for text, form, limit in self._entries[count:]
        ]
