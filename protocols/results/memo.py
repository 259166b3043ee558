"""The decision memo's parts, from a record's verdict and what the user gave it."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from runtime.journal import events as ev
from runtime.protocols.language.schema import INTAKE, MemoRule
from runtime.protocols.results.verdict import deciding_turns
from runtime.protocols.templates.render import TemplateError, evaluate
from runtime.text.words import shorten
from runtime.values.parent import Parent
from runtime.values.result import Verdict

if TYPE_CHECKING:
    from runtime.protocols.results.record import Record

_EDIT_WORDS = 25


class Reason(Struct, frozen=True):
    reason: str
    source: str = ""


class CaseOutcome(Struct, frozen=True):
    name: str
    outcome: str


class Cost(Struct, frozen=True):
    item: str
    amount: Decimal
    basis: str = ""
    estimated: bool = False


class Unknown(Struct, frozen=True):
    unknown: str
    check: str = ""


class Remark(Struct, frozen=True):
    """Something that the user said at a gate."""

    kind: str
    """`note`, `edit` or `deselect`."""
    text: str
    about: tuple[str, ...] = ()
    """The questions that a note answers, or the item that was deselected."""


class Memo(Struct, frozen=True, kw_only=True):
    """What `decision.md` says. A part that does not apply is empty."""

    question: str
    date: str
    answer: str
    confidence: str = ""
    rests_on: str = ""
    reasons: tuple[Reason, ...] = ()
    for_cases: tuple[CaseOutcome, ...] = ()
    actions: tuple[str, ...] = ()
    costs: tuple[Cost, ...] = ()
    cost_unit: str = ""
    cost_limit: Decimal | None = None
    cost_note: str = ""
    against: str = ""
    unknowns: tuple[Unknown, ...] = ()
    would_change_if: str = ""
    changed: str = ""
    update: str = ""
    """A revisit opens with it: what changed and why, or that the decision stands."""
    parent: Parent | None = None
    documents: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()

    @property
    def total(self) -> Decimal:
        return sum((cost.amount for cost in self.costs), Decimal(0))


_TYPES = {field.name: field.type for field in msgspec.structs.fields(Memo)}
_ENTRIES = {"reasons": "reason", "unknowns": "unknown"}
"""In these lists, plain text stands for an entry with only this field."""


def memo_of(record: "Record") -> Memo | None:
    """None without a decision. Raises `TemplateError` for a fault in `[memo]`."""
    verdict, follows = record.result.verdict, record.setup.follows
    if not verdict or (follows and follows.parent.kind == "ask"):
        return None
    turns = deciding_turns(record.protocol, record.state)
    # Of several speakers, the one whose fields the verdict took.
    turn = next((t for t in turns if t.fields.items() <= verdict.detail.items()), turns[0])
    context = record.context | {"verdict": verdict, "turn": turn}
    return Memo(
        question=record.brief.question,
        date=record.started[:10],
        **{"answer": verdict.answer, **dict(_parts(record.protocol.memo, verdict, context))},
        documents=tuple(document.name for document in record.brief.documents),
        constraints=record.brief.constraints,
        remarks=tuple(_remarks(record)),
        parent=record.result.parent,
    )


def _parts(
    rule: MemoRule, verdict: Verdict, context: Mapping[str, Any]
) -> Iterator[tuple[str, Any]]:
    defaults = {
        "against": verdict.dissent[0].reason if verdict.dissent else None,
        **verdict.detail,
        "answer": verdict.answer,
        "confidence": verdict.confidence,
        "would_change_if": verdict.would_change_if,
    }
    for name, expression in msgspec.structs.asdict(rule).items():
        value = evaluate(expression, context, f"memo.{name}") if expression else defaults.get(name)
        if value in (None, ""):
            continue
        if name in _ENTRIES and isinstance(value, str | list | tuple):
            entries = [value] if isinstance(value, str) else value
            value = [{_ENTRIES[name]: e} if isinstance(e, str) else e for e in entries if e]
        try:
            yield name, msgspec.convert(msgspec.to_builtins(value, enc_hook=str), _TYPES[name])
        except msgspec.ValidationError as error:
            # A verdict's field may share a part's name by chance, and mean something else.
            if expression:
                raise TemplateError(f"memo.{name} does not fit that part: {error}.") from None


def _remarks(record: "Record") -> Iterator[Remark]:
    labels: dict[str, str] = {}
    for event in record.events:
        if isinstance(event, ev.GateOpened):
            labels = {item.id: item.label for item in event.gate.items}
        if not isinstance(event, ev.GateAnswered):
            continue
        answer = event.answer
        if answer.note:
            yield Remark("note", answer.note, record.state.asked.get(event.key, ()))
        # What was edited at intake is the brief itself, and a redo discards the edits.
        if event.phase == INTAKE or answer.redo:
            continue
        for text in answer.edits.values():
            yield Remark("edit", shorten(text, _EDIT_WORDS))
        for item, reason in answer.deselect.items():
            yield Remark("deselect", reason, (labels[item].split(": ", 1)[-1],))
