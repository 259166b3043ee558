"""A verdict as a page needs it: the memo, the verdict's other fields, and their figures."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import product
from typing import Any

import msgspec

from runtime.protocols.checks.figure_marks import matched
from runtime.protocols.checks.figures import free_text
from runtime.protocols.language.schema import Field, MemoRule
from runtime.protocols.language.scoring import BEST_SCORE, RULED_OUT, SCORECARD, SCORES
from runtime.protocols.results.memo import memo_of
from runtime.protocols.results.record import Record
from runtime.protocols.results.verdict import audited_turns, deciding_turns
from runtime.protocols.templates.render import TemplateError
from runtime.values.result import Verdict
from runtime.workspace.report.passages import Passages
from runtime.workspace.report.prose import to_html
from runtime.workspace.report.texts import Shown

Value = dict[str, Any]

_IN_THE_MEMO = frozenset((*MemoRule.__struct_fields__, "answer", "confidence", "dissent"))
_LOCATION = ("file", "start", "end", "code")

# These private characters carry a figure's number through the Markdown parser.
_BRACKETS = re.compile("[\ue000-\ue002]")
_BRACKETED = re.compile("\ue000(\\d+)\ue001([^<\ue002]*)([^\ue002]*)\ue002")


class Decision:
    def __init__(self, record: Record, verdict: Verdict, passages: Passages, share: bool) -> None:
        self._record, self._verdict, self._passages, self._share = record, verdict, passages, share
        self._figures = record.result.figures
        protocol, state = record.protocol, record.state
        self._final, self._draft = deciding_turns(protocol, state), audited_turns(protocol, state)
        phases = [protocol.phases[protocol.index(t.phase)] for t in (*self._draft, *self._final)]
        self._traced = {text for turn in self._final for text in free_text(phases[-1], turn.fields)}
        self._types = {
            name: field
            for phase in (*protocol.phases, *phases)
            for name, field in _every_field(phase.output)
        }
        """By name, so that what code derives from a field is drawn like that field."""

    def view(self) -> dict[str, Any]:
        verdict = self._verdict
        return {
            "answer": self._prose(verdict.answer),
            "confidence": verdict.confidence,
            "dissent": [{"seat": d.seat, "reason": self._prose(d.reason)} for d in verdict.dissent],
            "turn": self._final[0].key,
            "memo": self._memo(),
            "parts": list(self._parts()),
            "figures": [
                msgspec.structs.asdict(figure)
                | {"passage": self._passages.figure(figure)}
                # It can quote the nearest figure in a document.
                | ({"problem": ""} if self._share else {})
                for figure in self._figures
            ],
        }

    def _field(self, text: str) -> Shown:
        """A draft's figures were never traced, so they must not borrow the verdict's origins."""
        return self._prose(text) if text in self._traced else Shown(html=to_html(text))

    def _prose(self, text: str) -> Shown:
        text = _BRACKETS.sub("\ufffd", text)
        for mention, figure in reversed(list(matched(text, self._figures))):
            number, words = self._figures.index(figure), text[mention.start : mention.end]
            text = f"{text[: mention.start]}\ue000{number}\ue001{words}\ue002{text[mention.end :]}"
        return Shown(html=_BRACKETED.sub(r'<a data-figure="\1">\2</a>\3', to_html(text)))

    def _memo(self) -> dict[str, Any] | None:
        try:
            memo = memo_of(self._record)
        except TemplateError:
            return None  # The workspace has raised an alert for it.

        def drawn(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: drawn(each) for name, each in value.items()}
            if isinstance(value, list | tuple):
                return [drawn(each) for each in value]
            if isinstance(value, Decimal):
                return float(value)
            return (self._prose(value) if value else None) if isinstance(value, str) else value

        if not memo:
            return None
        parts = msgspec.to_builtins(memo, builtin_types=[Decimal], enc_hook=str)
        del parts["parent"]
        if self._share:  # What is edited at a gate becomes a seat's prompt.
            parts["remarks"] = [each for each in parts["remarks"] if each["kind"] != "edit"]
        plain = {name: parts[name] for name in ("cost_unit", "constraints", "remarks")}
        return {**drawn(parts), **plain, "total": float(memo.total)}

    def _parts(self) -> Iterator[dict[str, Any]]:
        """The verdict's fields that neither the memo nor the seats' movement shows."""
        protocol, detail = self._record.protocol, dict(self._verdict.detail)
        if protocol.verdict.tally and len(self._final) == 1:
            del detail["tally"]  # One voice is no count.
        final = self._final[0].fields
        drafted = [name for turn in self._draft[:1] for name in turn.fields if name not in final]
        for name, other in product(final, drafted):
            if amended := _amended(detail.get(other), detail.get(name)):
                detail[other] = amended
                del detail[name]
        if any(phase.scores for phase in protocol.phases) and SCORECARD in detail:
            yield {"name": "options", "value": self._scorecard(detail[SCORECARD])}
            detail = {k: v for k, v in detail.items() if k not in (SCORECARD, SCORES, RULED_OUT)}
        for name, value in detail.items():
            told = name in _IN_THE_MEMO or protocol.movement.summary.endswith(f".{name}")
            if not told and not isinstance(value, bool) and (node := self._value(name, value)):
                yield {"name": name, "value": node, "draft": name in drafted}

    def _scorecard(self, card: Mapping[str, Any]) -> Value:
        def cells(option: Mapping[str, Any]) -> list[dict[str, Any]]:
            return [cell | {"evidence": self._field(cell["evidence"])} for cell in option["cells"]]

        options = [option | {"cells": cells(option)} for option in card["options"]]
        return {"kind": "scorecard", **card, "options": options, "best": BEST_SCORE}

    def _value(self, name: str, value: Any) -> Value | None:
        field = self._types.get(name, Field())
        if value in (None, "", [], {}) or (self._share and field.type == "proof"):
            return None
        if isinstance(value, list | tuple):
            items = [node for each in value if (node := self._value(name, each))]
            return {"kind": "list", "items": items} if items else None
        if isinstance(value, dict):
            return self._group(name, value)
        if isinstance(value, bool):
            return {"kind": "flag", "value": value}
        if isinstance(value, int | float):
            return {"kind": "number", "value": value}
        value = str(value)
        if field.type == "quote" and (place := self._quotation(value)):
            return {"kind": "quote", "turn": place[0], "index": place[1]}
        if value in self._record.protocol.seats:
            return {"kind": "seat", "value": value}
        if value in field.options:
            return {"kind": "option", "value": value}
        return {"kind": "text", "shown": self._field(value)}

    def _group(self, name: str, group: Mapping[str, Any]) -> Value:
        if group.keys() >= set(_LOCATION):
            place = {key: group[key] for key in _LOCATION}
            code = {"kind": "location", **place, "verified": group.get("verified", True)}
            if "verified" in group:
                return code
            rest = self._group(name, {k: v for k, v in group.items() if k not in _LOCATION})
            return {"kind": "group", "fields": [("location", code), *rest["fields"]]}
        if "script" in group and self._types.get(name, Field()).type == "proof":
            return {"kind": "verbatim", "value": f"{group['script']}\n\n{group.get('report', '')}"}
        nodes = ((key, self._value(key, each)) for key, each in group.items())
        return {"kind": "group", "fields": [(key, node) for key, node in nodes if node]}

    def _quotation(self, words: str) -> tuple[str, int] | None:
        """Of the same words checked twice, a failure is the one to show."""
        checked = [
            (bool(quote.source), turn.key, index)
            for turn in (*self._final, *self._draft, *reversed(self._record.state.transcript))
            for index, quote in enumerate(turn.quotes)
            if quote.text == words
        ]
        own = [each for each in checked if each[1] == checked[0][1]]
        return min(own)[1:] if own else None


def _every_field(fields: Mapping[str, Field]) -> Iterator[tuple[str, Field]]:
    for name, field in fields.items():
        yield from _every_field(field.fields)
        yield name, field


def _amended(draft: Any, changes: Any) -> list[dict[str, Any]] | None:
    """A list whose entries give a `number`, and otherwise only a draft list's fields, amends it."""
    lists = (draft, changes)
    if not all(each and isinstance(each, list) and isinstance(each[0], dict) for each in lists):
        return None
    if changes[0].keys() - draft[0].keys() != {"number"}:
        return None
    by_number = {each["number"]: each for each in changes}
    entries = []
    for number, entry in enumerate(draft, 1):
        change = {k: v for k, v in by_number.get(number, {}).items() if entry.get(k, v) != v}
        was = ": ".join(str(entry[name]) for name in change)
        entries.append(entry | change | {"sides_were_taken_on": was})
    return entries
