"""The evidence ledger: each quotation in a turn, against what its author could see."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from runtime.journal.events import Item, Quote
from runtime.protocols.checks.claims import ANY_SEAT, MATERIAL, Claim, Names, claims
from runtime.protocols.checks.figure_marks import findings
from runtime.protocols.checks.markup import EXCERPT, last_line
from runtime.protocols.checks.quotes import Sources, place
from runtime.protocols.language.schema import CHECKS, Phase
from runtime.protocols.prompts.outputs import held
from runtime.protocols.state.jobs import Draft
from runtime.protocols.state.state import Turn
from runtime.text.markdown import HEADING
from runtime.text.quotation_marks import Span, quoted_spans
from runtime.text.words import count_words
from runtime.values.brief import Brief
from runtime.values.setup import EVERYONE, LEAD
from runtime.values.text import Text

_MISQUOTED_WORDS = 5
"""Fewer words than this may resemble a passage by chance."""


class _Source(NamedTuple):
    id: str
    kind: str
    name: str
    text: Text
    author: str = ""
    which: str = ""
    """Tells apart the turns that one seat took in one phase."""

    def is_by(self, named: frozenset[str]) -> bool:
        if self.kind == "turn":
            return bool(named & {self.author, ANY_SEAT})
        if self.kind == "document":
            return bool(named & {self.name, MATERIAL})
        return MATERIAL in named or any(name in self.name for name in named)

    def quoted(self, words: str, span: Span) -> Quote:
        return Quote(words, self.name, self.kind, self._place(span[0]), "", self.id, *span)

    def _place(self, offset: int) -> str:
        if self.kind == "turn":
            paragraph = len(re.findall(r"\S\s*?\n\s*\n", self.text[:offset])) + 1
            return f"{self.which}paragraph {paragraph}"
        if self.kind == "tool" and (excerpts := list(EXCERPT.finditer(self.text, 0, offset))):
            last = excerpts[-1]
            line = int(last["line"]) + self.text.count("\n", last.end() + 1, offset)
            return f"line {line}" if last["name"] in self.name else f"{last['name']}, line {line}"
        # The lines of these are the reader's, and not those that the user sees.
        converted = (".docx", ".html", ".htm", ".eml", ".mhtml", ".mht", ".doc", ".ipynb")
        if self.name.lower().endswith(converted):
            end = self.text.find("\n", offset)
            above = last_line(HEADING, self.text, end if end >= 0 else len(self.text))
            if above and (title := (above["title"] or "").strip()):
                return f'{place(self.text, offset)}, under "{title[:60]}"'
        return place(self.text, offset)


class Ledger:
    """Checks the drafts of one phase. `earlier` has the turns that they may quote."""

    def __init__(
        self,
        phase: Phase,
        brief: Brief,
        titles: Mapping[str, str],
        earlier: Sequence[Turn],
        sources: Sources,
    ) -> None:
        self._phase, self._brief, self._titles, self._sources = phase, brief, titles, sources
        self._turns = {turn.key: turn for turn in earlier}

    def check(self, draft: Draft) -> tuple[Quote, ...]:
        """Words that are in no source are left out, unless their author says that they are."""
        visible = list(self._visible(draft))
        typed = [
            (value, seat)
            for _, field, values, seat in held(self._phase.output, draft.fields)
            for value in values
            if field.type == "quote" and (value or not field.optional)
        ]
        lines = [self._typed(words, seat, visible) for words, seat in typed]
        documents = [source.name for source in visible if source.kind == "document"]
        names = Names(self._titles, documents, draft.recipient if self._phase.direct else "")
        files = {file for source in visible for file in _files(source)}
        for claim in claims(draft.text, names, files):
            if any(self._sources.find(claim.text, words) for words, _ in typed if words):
                continue
            if line := self._code(claim, visible) if claim.file else self._prose(claim, visible):
                lines.append(line)
        return tuple(dict.fromkeys(lines))

    def _typed(self, words: str, seat: str, visible: list[_Source]) -> Quote:
        """A typed quote that stands beside a seat counts only if no other seat wrote it first."""
        theirs = [source for source in visible if not seat or source.author == seat]
        for line in self._found(Claim(words), theirs) if words else ():
            first = self._turns.get(line.item)
            if not (seat and first and first.author != seat):
                return replace(line, attributed_to=seat)
        return Quote(words, attributed_to=seat)

    def _prose(self, claim: Claim, visible: list[_Source]) -> Quote | None:
        for line in self._found(claim, [source for source in visible if source.is_by(claim.by)]):
            return line
        for line in self._found(claim, visible):
            # Its author may know a document only through another seat's quotation of it.
            if not claim.by or (line.kind != "turn" and claim.by & {MATERIAL, line.source}):
                return line
        if claim.sourced or (not claim.own and self._misquotes(claim.text, visible)):
            seats = claim.by & self._titles.keys()
            return Quote(
                claim.text, attributed_to=min(seats) if len(claim.by) == 1 and seats else ""
            )
        return None

    def _misquotes(self, words: str, visible: list[_Source]) -> bool:
        """To copy a passage all but a word or a figure is to claim it, in any language."""
        return count_words(words) >= _MISQUOTED_WORDS and any(
            self._sources.resembles(words, source.text, source.name) for source in visible
        )

    def _code(self, claim: Claim, visible: list[_Source]) -> Quote:
        name = claim.file.rpartition("/")[2]
        for source in visible:
            holds = source.kind != "turn" and (name in source.name or name in source.text)
            if holds and (span := self._sources.find_code(claim.text, source.text)):
                return source.quoted(claim.text, span)
        for source in visible:
            for line in self._verified_in(source):
                if line.kind != "turn" and self._sources.find_code(claim.text, line.text):
                    return replace(line, text=claim.text)
        return Quote(claim.text)

    def _found(self, claim: Claim, among: list[_Source]) -> Iterator[Quote]:
        for source in among:
            span = self._sources.find(claim.text, source.text, source.name, negated=claim.negated)
            if span:
                yield self._first_author(claim.text, source, span) or source.quoted(
                    claim.text, span
                )

    def _first_author(self, words: str, source: _Source, span: Span) -> Quote | None:
        """Where the words began, if `source` was itself quoting them."""
        lines = self._verified_in(source)
        quoting = self._sources.once(quoted_spans, source.text) if lines else ()
        if not any(a <= span[0] < b for a, b in quoting):
            return None
        for line in lines:
            if self._sources.find(words, line.text, negated=True):
                line = replace(line, text=words, attributed_to="")
                first = self._first_hand(line.item)
                within = first and self._sources.find(words, first.text[line.start : line.end])
                if first and within:
                    return first.quoted(words, (line.start + within[0], line.start + within[1]))
                return line
        return None

    def _verified_in(self, source: _Source) -> list[Quote]:
        turn = self._turns.get(source.id)
        return [line for line in turn.quotes if line.source] if turn else []

    def _first_hand(self, id: str) -> _Source | None:
        if turn := self._turns.get(id):
            return self._turn(turn, turn.text)
        return next((document for document in self._documents() if document.id == id), None)

    def _documents(self) -> Iterator[_Source]:
        for document in self._brief.documents:
            yield _Source(f"document/{document.name}", "document", document.name, document.text)

    def _turn(self, turn: Turn | Item, text: Text) -> _Source:
        which = f"round {turn.round}, " if turn.round > 1 else ""
        if turn.recipient not in ("", LEAD, EVERYONE) and not (
            isinstance(turn, Item) and turn.name
        ):
            which += f"to {turn.recipient}, "
        id = turn.key if isinstance(turn, Turn) else turn.id
        return _Source(id, "turn", f"{turn.phase} by {turn.author}", text, turn.author, which)

    def _visible(self, draft: Draft) -> Iterator[_Source]:
        """First-hand sources first, so that a quotation is traced to where it began."""
        named = {item.name for item in draft.seen if item.kind in ("document", "digest")}
        yield from (document for document in self._documents() if document.name in named)
        for finding in draft.findings:
            name = f"tool: {finding.action or 'passages'}"
            yield _Source(finding.key, "tool", name, finding.text)
        # Of several seats who wrote the same words, a DM quotes the one that it addresses.
        for item in sorted(
            draft.seen, key=lambda i: (i.kind == "turn", i.author != draft.recipient)
        ):
            if item.kind == "turn":
                yield self._turn(self._turns.get(item.id, item), item.text)
            elif item.id.startswith(f"{CHECKS}/"):
                yield _Source(item.id, "tool", item.name, item.text)
            elif item.kind != "document":
                yield _Source(item.id, item.kind, f"{item.kind} {item.name}".strip(), item.text)


def _files(source: _Source) -> list[str]:
    if source.kind == "tool":
        return [excerpt["name"] for excerpt in EXCERPT.finditer(source.text)]
    return [source.name] if source.kind == "document" else []


def marks(turn: Turn) -> Text:
    """What code found in a turn, for those who judge it."""
    lines = [f"Broken rule: {problem}" for problem in turn.problems]
    lines += (f"Its author {action}." for action in turn.tools)
    for quote in turn.quotes:
        words = quote.text.split()
        opening = " ".join(words[:10]) + (" …" if len(words) > 10 else "")
        found = f"verified in {quote.source}, {quote.place}" if quote.source else "NOT FOUND"
        lines.append(f"Quotation {found}: {opening or '(none given)'}")
    return Text("\n".join([*lines, *findings(turn.traced_figures)]))
