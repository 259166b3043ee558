"""The evidence ledger: each quotation in a turn, against what its author could see."""

from collections.abc import Iterator
from typing import NamedTuple

from runtime.journal.events import Quote
from runtime.protocols.checks.quotes import Sources, find_quotes
from runtime.protocols.language.schema import Phase
from runtime.protocols.prompts.outputs import held
from runtime.protocols.state.jobs import Draft
from runtime.protocols.state.state import Turn
from runtime.values.brief import Brief
from runtime.values.text import Text


class _Candidate(NamedTuple):
    kind: str
    name: str
    text: Text
    author: str = ""


def ledger(draft: Draft, phase: Phase, brief: Brief, sources: Sources) -> tuple[Quote, ...]:
    """A typed quote that stands beside a seat counts only if that seat wrote it."""
    claimed = [
        (value, seat)
        for _, field, values, seat in held(phase.output, draft.fields)
        for value in values
        if field.type == "quote" and (value or not field.optional)
    ]
    typed = [Text(value) for value, _ in claimed if value]
    claimed += [
        (quote, "")
        for quote in find_quotes(draft.text)
        if not any(sources.locate(quote, text) for text in typed)
    ]
    visible = list(_visible(draft, brief)) if claimed else []

    def traced(quote: str, seat: str) -> Quote:
        for source in visible if quote else ():
            if (not seat or source.author == seat) and (at := sources.locate(quote, source.text)):
                return Quote(quote, source.name, source.kind, at, seat)
        return Quote(quote, attributed_to=seat)

    return tuple(traced(*claim) for claim in dict.fromkeys(claimed))


def _visible(draft: Draft, brief: Brief) -> Iterator[_Candidate]:
    """First-hand sources first, so that a quotation is traced to where it began."""
    named = {item.name for item in draft.seen if item.kind in ("document", "digest")}
    yield from (_Candidate("document", d.name, d.text) for d in brief.documents if d.name in named)
    for finding in draft.findings:
        yield _Candidate("tool", f"tool: {finding.action or 'passages'}", finding.text)
    # Of several seats who wrote the same words, a DM quotes the one that it addresses.
    for item in sorted(draft.seen, key=lambda i: (i.kind == "turn", i.author != draft.recipient)):
        if item.kind == "turn":
            yield _Candidate("turn", f"{item.phase} by {item.author}", item.text, item.author)
        elif item.kind != "document":
            yield _Candidate(item.kind, f"{item.kind} {item.name}".strip(), item.text)


def marks(turn: Turn) -> Text:
    """What code found in a turn, for those who judge it."""
    lines = [f"Broken rule: {problem}" for problem in turn.problems]
    lines += (f"Its author {action}." for action in turn.tools)
    for quote in turn.quotes:
        words = quote.text.split()
        opening = " ".join(words[:10]) + (" …" if len(words) > 10 else "")
        found = f"verified in {quote.source}, {quote.place}" if quote.source else "NOT FOUND"
        lines.append(f"Quotation {found}: {opening or '(none given)'}")
    return Text("\n".join(lines))
