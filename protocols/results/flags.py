"""What a reader should know before trusting a verdict."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from runtime.journal.events import ModelCall
from runtime.protocols.state.state import Turn
from runtime.values.brief import SCRUBBED
from runtime.values.result import Audit, Flag
from runtime.values.setup import HOST

if TYPE_CHECKING:
    from runtime.protocols.results.record import Record

SMALL_MODEL = (
    "A small model took part. It shows how the process works; its advice should not be trusted."
)

HOST_SEATS = (
    "The host's workers played seats. Moot could not verify which model replied, or that the "
    "workers were kept apart. Their tokens are estimates, and their cost is not counted."
)

_ALERTS = ("missing", "dropped", "same_model", "unaudited")
"""The kinds of journalled flag that stand above the answer."""


def gathered(record: "Record", audit: Audit | None, deciding: Sequence[Turn]) -> list[Flag]:
    """The journal's flags and those that follow from it, alerts first."""
    journalled = (
        Flag(f.kind, f.text, f.phase, f.seat, f.turn, f.kind in _ALERTS) for f in record.flagged
    )
    return sorted((*_derived(record, audit, deciding), *journalled), key=lambda f: not f.alert)


def _derived(record: "Record", audit: Audit | None, deciding: Sequence[Turn]) -> Iterator[Flag]:
    end = record.conclusion
    if end and end.status not in ("complete", "degraded"):
        text = f"This debate is incomplete ({end.status}). {end.reason}"
        yield Flag("incomplete", text.strip(), alert=True)
    small = {
        spec
        for setup in record.state.setups
        for spec, profile in setup.profiles.items()
        if profile.small
    }
    if any(isinstance(event, ModelCall) and event.model in small for event in record.state.calls):
        yield Flag("small_model", SMALL_MODEL, alert=True)
    if any(isinstance(event, ModelCall) and event.model == HOST for event in record.state.calls):
        yield Flag("host", HOST_SEATS)
    if audit and audit.order_sensitive:
        first, second = (record.protocol.title(each) for each in (audit.first, audit.second))
        text = (
            f'This verdict is order-sensitive. It was "{first}", but "{second}" when judged again '
            "with the order reversed and the names hidden. Treat the question as open."
        )
        yield Flag("order_sensitive", text, alert=True)
    wanted = record.setup.audit and not record.protocol.verdict.tally
    explained = audit or any(flag.kind == "unaudited" for flag in record.flagged)
    if wanted and end and end.status in ("complete", "degraded") and not explained:
        yield Flag("unaudited", "An audit was asked for, but this verdict had none.", alert=True)
    if record.movements.unsupported_agreement:
        text = "The debaters came to agree, but none who moved gave new evidence."
        yield Flag("unsupported_agreement", text, alert=True)
    for turn in deciding:
        if missing := sum(not quote.source for quote in turn.quotes):
            text = (
                f"{missing} of {len(turn.quotes)} quotations and attributions by {turn.author} "
                "were not found in the record. See evidence.md."
            )
            yield Flag("unverified", text, turn.phase, turn.author, turn.key)
    for turn in record.state.transcript:
        if untraced := [f"“{f.text}”" for f in turn.traced_figures if f.origin == "untraced"]:
            text = (
                f"In the {turn.phase} turn of {turn.author}, these figures have no origin or do "
                f"not add up: {', '.join(dict.fromkeys(untraced))}."
            )
            yield Flag("untraced", text, turn.phase, turn.author, turn.key)
        if SCRUBBED in turn.text:
            text = f"In the {turn.phase} turn of {turn.author}, {SCRUBBED} stands for a secret."
            yield Flag("secret", text, turn.phase, turn.author, turn.key)
    yield from (Flag("document", notice) for notice in record.brief.notices)
    for document in record.brief.documents:
        for notice in document.notices:
            yield Flag("document", f"{document.name}: {notice}")
