"""What a page is drawn from. Only Moot's own scripts read it, so its form may change."""

import re
from itertools import filterfalse
from typing import Any

import msgspec
from msgspec.structs import replace

from runtime.journal.host_pauses import HostPauses
from runtime.protocols.results.record import Record
from runtime.protocols.state.routing import SENDERS
from runtime.values.result import Result, Verdict
from runtime.workspace.report.rows import Rows
from runtime.workspace.report.texts import Shown, Texts, shown

SUMMARY_LIMIT = 100_000
"""Characters. A summary file can be the whole transcript, which the page holds already."""

_ALERTS = re.compile(r"\A(?:> \*\*Note:\*\* .*\n\n)+")
_FRONT_MATTER = re.compile(r"\A---\n((?:\w+:.*\n)+)---\n")


def view_json(record: Record, result: Result, summary: str, after: int = 0) -> bytes:
    """The debate's `head`, and the `rows` and `texts` that came after event number `after`."""
    texts = Texts()
    rows = Rows(texts, record.protocol.movement.position)
    pauses = HostPauses()
    for event in filterfalse(pauses.hides, record.events[:after]):
        rows.row(event)
    known = len(texts)
    later = filterfalse(pauses.hides, record.events[after:])
    new = [row for event in later if (row := rows.row(event))]
    view = {
        "seq": len(record.events),
        "head": _head(record, result, summary),
        "rows": new,
        "texts": texts.since(known),
    }
    return msgspec.json.encode(view, enc_hook=str)


def _head(record: Record, result: Result, summary: str) -> dict[str, Any]:
    brief, state = record.brief, record.state
    return {
        "result": replace(result, verdict=None, evidence=()),
        "verdict": result.verdict and _verdict(result.verdict),
        "summary": _summary(result.summary, summary) if summary else None,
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
        "cases": [{"name": case.name, "text": case.text} for case in brief.cases],
        "constraints": [*brief.constraints, *(note.text for note in state.notes)],
    }


def _verdict(verdict: Verdict) -> dict[str, Any]:
    change = verdict.would_change_if
    return {
        "answer": shown(verdict.answer, markdown=True),
        "confidence": verdict.confidence,
        "change": change and shown(change, markdown=True),
        "dissent": [
            {"seat": each.seat, "reason": shown(each.reason, markdown=True)}
            for each in verdict.dissent
        ],
    }


def _summary(path: str, text: str) -> Shown:
    """Without the alerts that open every Markdown file, since the page has them on top."""
    if not path.endswith(".md"):
        return shown(text, markdown=False, limit=SUMMARY_LIMIT)
    text = _FRONT_MATTER.sub(r"```\n\1```\n", _ALERTS.sub("", text))
    return shown(text, markdown=True, limit=SUMMARY_LIMIT)
