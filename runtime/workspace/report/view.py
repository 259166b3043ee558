"""What a page is drawn from. Only Moot's own scripts read it, so its form may change."""

import re
from collections.abc import Sequence
from itertools import filterfalse
from typing import Any

import msgspec
from msgspec.structs import replace

from runtime.journal.events import Message
from runtime.journal.host_pauses import HostPauses
from runtime.protocols.results.files import MEMO
from runtime.protocols.results.record import Record
from runtime.protocols.results.verdict import deciding_turns
from runtime.protocols.state.routing import SENDERS
from runtime.values.result import Result
from runtime.values.setup import LEAD
from runtime.workspace.report.decision import Decision
from runtime.workspace.report.passages import Passages
from runtime.workspace.report.rows import Rows
from runtime.workspace.report.texts import Shown, Texts, shown

SUMMARY_LIMIT = 100_000
"""Characters. A summary file can be the whole transcript, which the page holds already."""

_SHARED = (
    *("id", "protocol", "mode", "question", "status", "parent"),
    *("turns", "usage", "audit", "movement"),
)
_ALERTS = re.compile(r"\A(?:> \*\*Note:\*\* .*\n\n)+")
_FRONT_MATTER = re.compile(r"\A---\n((?:\w+:.*\n)+)---\n")


def view_json(
    record: Record,
    result: Result,
    summary: str,
    after: int = 0,
    *,
    damage: str = "",
    asked: Sequence[Result] = (),
) -> bytes:
    """The debate's `head`, and the `rows` and `texts` that came after event number `after`."""
    texts = Texts()
    passages = Passages(record, texts, share=False)
    rows = Rows(texts, passages, record.protocol.movement.position)
    pauses = HostPauses()
    for event in filterfalse(pauses.hides, record.events[:after]):
        rows.row(event)
    known = len(texts)
    later = filterfalse(pauses.hides, record.events[after:])
    new = [row for event in later if (row := rows.row(event))]
    own_summary = summary and result.summary != MEMO.path
    head = _head(record, result, passages, share=False) | {
        "result": replace(result, verdict=None, evidence=(), figures=()),
        "summary": _summary(result.summary, summary) if own_summary else None,
        "cases": [{"name": case.name, "text": case.text} for case in record.brief.cases],
        "damage": damage,
        "asked": [
            {"id": r.id, "question": r.question, "answer": shown(r.verdict.answer, markdown=True)}
            for r in asked
            if r.verdict
        ],
    }
    return _encoded(record, head, new, texts.since(known))


def shared_json(record: Record, result: Result, *, damage: str = "") -> bytes:
    """The memo and the arguments. What is not named here or in `shared_row` stays private."""
    texts = Texts()
    passages = Passages(record, texts, share=True)
    rows = Rows(texts, passages, record.protocol.movement.position)
    # The lead's turns brief the seats, so they are prompts.
    deciding = {turn.key for turn in deciding_turns(record.protocol, record.state)}
    events = (
        event
        for event in record.events
        if not (isinstance(event, Message) and event.sender == LEAD) or event.key in deciding
    )
    kept = [row for event in events if (row := rows.shared_row(event))]
    seats = [replace(seat, dropped=seat.dropped and "left the debate") for seat in result.seats]
    # A flag about one turn can repeat the rule that it broke.
    flags = [flag for flag in result.flags if flag.alert or not (flag.turn or flag.seat)]
    named = {name: getattr(result, name) for name in _SHARED}
    head = _head(record, result, passages, share=True) | {
        "result": named | {"seats": seats, "flags": flags},
        "shared": True,
        "damage": damage,
        "cases": [],
        "asked": [],
    }
    return _encoded(record, head, kept, texts.since(0))


def _encoded(record: Record, head: object, rows: object, texts: list[Shown]) -> bytes:
    view = {"seq": len(record.events), "head": head, "rows": rows, "texts": texts}
    return msgspec.json.encode(view, enc_hook=str)


def _head(record: Record, result: Result, passages: Passages, *, share: bool) -> dict[str, Any]:
    brief, state = record.brief, record.state
    return {
        "verdict": result.verdict and Decision(record, result.verdict, passages, share).view(),
        "started": record.started,
        "phases": [
            {
                "id": phase.id,
                "title": phase.title,
                "direct": phase.direct,
                "answers": phase.to.removeprefix(SENDERS) if phase.to.startswith(SENDERS) else "",
            }
            for phase in record.protocol.phases
        ],
        "transcript": [turn.key for turn in state.transcript],
        "scrapped": [turn.key for turn in state.scrapped],
        "documents": [{"name": each.name, "size": len(each.text)} for each in brief.documents],
        "constraints": [*brief.constraints, *(note.text for note in state.notes)],
    }


def _summary(path: str, text: str) -> Shown:
    """Without the alerts that open every Markdown file, since the page has them on top."""
    if not path.endswith(".md"):
        return shown(text, markdown=False, limit=SUMMARY_LIMIT)
    text = _FRONT_MATTER.sub(r"```\n\1```\n", _ALERTS.sub("", text))
    return shown(text, markdown=True, limit=SUMMARY_LIMIT)
