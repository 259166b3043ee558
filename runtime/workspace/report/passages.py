"""Where each quotation and figure stands in its source, so that a page can open it there."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from msgspec import Struct

from runtime.journal import events as ev
from runtime.protocols.checks.figure_mentions import find_mentions
from runtime.protocols.checks.figure_sources import shared, states
from runtime.protocols.checks.figures import given, returned
from runtime.protocols.checks.markup import PAGE, SLIDE_OR_SHEET
from runtime.protocols.checks.quotes import Sources
from runtime.protocols.results.record import Record
from runtime.text.quotation_marks import Span
from runtime.values.result import Figure
from runtime.workspace.report.texts import Texts

CONTEXT = 600
"""Characters shown on each side of a passage whose source the page does not hold that far."""

_LONGEST_PLACE = 20_000
"""Characters of a line or a page in which a figure is looked for."""


class Passage(Struct, frozen=True, omit_defaults=True):
    item: str
    text: str
    whole: int | None = None
    """The number of the source's text, if the page holds it up to the passage's end."""
    start: int = 0
    before: str = ""
    after: str = ""


class Passages:
    """With `share`, a passage comes with none of the text around it."""

    def __init__(self, record: Record, texts: Texts, *, share: bool) -> None:
        self._record, self._texts, self._share = record, texts, share
        self._sources = Sources()

    def quotation(self, quote: ev.Quote) -> dict[str, Any]:
        row = {name: getattr(quote, name) for name in ("text", "source", "kind", "place")}
        row["attributed_to"] = quote.attributed_to
        if quote.source and (found := self._quoted(quote)):
            # What an ellipsis left out was not cited.
            private = self._share and quote.kind != "turn"
            row["passage"] = Passage(found[0], quote.text) if private else self._passage(*found)
        return row

    def figure(self, figure: Figure) -> Passage | None:
        """The sentence that states it, on the line or the page that its check named."""
        claims = [m for m in find_mentions(figure.context) if m.text == figure.text]
        for name, text in self._material:
            if name != figure.source or not (place := _span_of(figure.place, text)):
                continue
            stated = [
                (shared(known, claim), known.sentence)
                for known in find_mentions(text[slice(*place)][:_LONGEST_PLACE], code=True)
                for claim in claims
                if any(states(known, claim, amount) for amount in claim.amounts)
            ]
            if stated:
                start, end = max(stated, key=lambda each: each[0])[1]
                item = f"document/{name}" if f"document/{name}" in self._items else name
                return self._passage(item, text, (place[0] + start, min(place[0] + end, place[1])))
        return None

    def _passage(self, item: str, text: str, span: Span) -> Passage:
        start, end = span
        words = text[start:end]
        if self._share or item in self._turns:
            return Passage(item, words)
        if (whole := self._texts.holding(text, end)) is not None:
            return Passage(item, words, whole, start)
        before, after = text[max(start - CONTEXT, 0) : start], text[end : end + CONTEXT]
        before = f"…{before}" if start > CONTEXT else before
        after = f"{after}…" if end + CONTEXT < len(text) else after
        return Passage(item, words, None, start, before, after)

    def _quoted(self, quote: ev.Quote) -> tuple[str, str, Span] | None:
        if quote.end and quote.item in self._items:
            return quote.item, self._items[quote.item], (quote.start, quote.end)
        # The first release recorded no offsets.
        for item in self._candidates(quote):
            if span := self._sources.find(quote.text, self._items[item], negated=True):
                return item, self._items[item], span
        return None

    def _candidates(self, quote: ev.Quote) -> Iterator[str]:
        if quote.kind == "turn":
            turns = self._turns.values()
            yield from (t.key for t in turns if f"{t.phase} by {t.sender}" == quote.source)
        elif quote.kind == "tool":
            yield from (call.key for call in self._tool_calls)
        else:
            named = f"{quote.kind}/{quote.source}"
            alike = (item for item in self._items if item.startswith(quote.kind))
            yield from [named] if named in self._items else alike

    @cached_property
    def _turns(self) -> dict[str, ev.Message]:
        messages = (event for event in self._record.events if isinstance(event, ev.Message))
        return {message.key: message for message in messages if message.kind == "turn"}

    @cached_property
    def _tool_calls(self) -> list[ev.ToolCall]:
        return [event for event in self._record.events if isinstance(event, ev.ToolCall)]

    @cached_property
    def _items(self) -> dict[str, str]:
        """All that a seat may have quoted, by id."""
        cues = (event for event in self._record.events if isinstance(event, ev.Message))
        return {
            **{item.id: item.text for cue in cues for item in cue.items},
            **{key: turn.text for key, turn in self._turns.items()},
            **{call.key: call.result.text for call in self._tool_calls},
            **{f"document/{each.name}": each.text for each in self._record.brief.documents},
        }

    @cached_property
    def _material(self) -> list[tuple[str, str]]:
        """As the check of figures names it."""
        notes = (note.text for note in self._record.state.notes)
        return [*given(self._record.brief, notes), *returned(self._tool_calls)]


def _span_of(place: str, text: str) -> Span | None:
    kind, _, number = place.partition(" ")
    if kind in ("slide", "sheet"):
        return _span_of_part(place, text)
    if kind == "page":
        marks = list(PAGE.finditer(text))
        ends = [*(mark.start() for mark in marks[1:]), len(text)]
        pages = zip(marks, ends, strict=False)
        return next(((mark.end(), end) for mark, end in pages if mark[1] == number), None)
    if not number.isdigit():
        return None
    start = 0
    for _ in range(int(number) - 1):
        if not (start := text.find("\n", start) + 1):
            return None
    end = text.find("\n", start)
    return start, len(text) if end < 0 else end


def _span_of_part(place: str, text: str) -> Span | None:
    """Of "slide 3", "sheet Budget" or "sheet Budget, row 2"."""
    row = re.search(r", row (\d+)\Z", place)
    heading = f"[{place[: row.start()] if row else place}]\n"
    if (start := text.find(heading)) < 0:
        return None
    start += len(heading)
    after = SLIDE_OR_SHEET.search(text, start)
    end = after.start() if after else len(text)
    if not row:
        return start, end
    line = re.compile(rf"^\| {row[1]} \|.*", re.M).search(text, start, end)
    return line.span() if line else None
