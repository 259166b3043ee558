"""The checks that a phase can name in `checks`. Each is one object in `CHECKS`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from msgspec.structs import replace

from runtime.protocols.checks import figure_declarations, figures
from runtime.protocols.checks.quotes import Sources, find_quotes
from runtime.protocols.language.schema import Field, Phase
from runtime.protocols.state.jobs import Draft, Job, StepContext
from runtime.text.words import ends_with_question
from runtime.values.calls import Shape


class NamedCheck(ABC):
    name: str
    fields: Mapping[str, Field] = MappingProxyType({})
    """What it adds to a typed reply. They come back as the draft's `declared`."""
    in_prose = ""
    """How a prose reply is told to give the same."""

    def misuse(self, phase: Phase) -> str:
        """Why the phase cannot have this check, or ""."""
        return ""

    @abstractmethod
    def instruction(self, quotable: Sequence[str]) -> str:
        """What the prompt says of it, or "". `quotable` names those whom the reply may quote."""

    def shape(self, shape: Shape) -> Shape:
        """The form of a prose reply, with what a grammar needs to pass this check."""
        return shape

    @abstractmethod
    def problem(self, draft: Draft, job: Job, stage: StepContext, sources: Sources) -> str:
        """What is wrong with the draft, or ""."""


class QuoteCheck(NamedCheck):
    """The draft quotes one of some seats. It passes if it saw nothing of theirs."""

    @abstractmethod
    def authors(self, job: Job, stage: StepContext) -> set[str]: ...

    def described(self, job: Job) -> str:
        return job.recipient

    def instruction(self, quotable: Sequence[str]) -> str:
        ask = "Quote, word for word and in quotation marks, a passage from a turn by"
        return f"{ask} {' or '.join(quotable)}." if quotable else ""

    def problem(self, draft: Draft, job: Job, stage: StepContext, sources: Sources) -> str:
        authors, quotes = self.authors(job, stage), find_quotes(draft.text)
        theirs = [item.text for item in draft.seen if item.author in authors]
        if not theirs or any(sources.locate(quote, text) for quote in quotes for text in theirs):
            return ""
        return f"It has no exact quotation, of four words or more, from {self.described(job)}."


class _QuotesRecipient(QuoteCheck):
    name = "quotes_recipient"

    def misuse(self, phase: Phase) -> str:
        return "" if phase.direct else f"{self.name} needs DMs. Set to, or use quotes_opponent."

    def authors(self, job: Job, stage: StepContext) -> set[str]:
        return {job.recipient}


class _QuotesOpponent(QuoteCheck):
    name = "quotes_opponent"

    def authors(self, job: Job, stage: StepContext) -> set[str]:
        return set(stage.debaters) - {job.seat}

    def described(self, job: Job) -> str:
        return "an opponent"


class _EndsWithQuestion(NamedCheck):
    name = "ends_with_question"

    def instruction(self, quotable: Sequence[str]) -> str:
        return "End with a question."

    def shape(self, shape: Shape) -> Shape:
        return replace(shape, ends_with_question=True)

    def problem(self, draft: Draft, job: Job, stage: StepContext, sources: Sources) -> str:
        return "" if ends_with_question(draft.text) else "It does not end with a question."


class _Figures(NamedCheck):
    name = figures.NAME
    fields, in_prose = figure_declarations.FIELDS, figure_declarations.IN_PROSE

    def misuse(self, phase: Phase) -> str:
        taken = [name for name in self.fields if name in phase.output]
        return f'{self.name} adds the field "{taken[0]}" itself. Rename yours.' if taken else ""

    def instruction(self, quotable: Sequence[str]) -> str:
        return figure_declarations.RULE

    def problem(self, draft: Draft, job: Job, stage: StepContext, sources: Sources) -> str:
        if draft.declared is None:
            return ""
        return figures.problem(figures.trace_draft(draft, job.phase, stage, sources))


CHECKS = {
    each.name: each
    for each in (_QuotesRecipient(), _QuotesOpponent(), _EndsWithQuestion(), _Figures())
}


def checks_of(phase: Phase) -> list[NamedCheck]:
    """In the table's order, so that the order in a protocol file changes no request."""
    return [check for name, check in CHECKS.items() if name in phase.checks]


def quote_checks(phase: Phase) -> list[QuoteCheck]:
    return [check for check in checks_of(phase) if isinstance(check, QuoteCheck)]
