"""A journal's events as a page needs them: small, with numbers in place of texts."""

from collections.abc import Iterator
from itertools import compress, count
from operator import ne
from typing import Any

import msgspec

from runtime.journal import events as ev
from runtime.values.brief import Brief
from runtime.values.calls import Block, Request
from runtime.values.gates import GateItem
from runtime.values.text import Text
from runtime.workspace.report.passages import Passages
from runtime.workspace.report.texts import Texts

Row = dict[str, Any]

_SYSTEM = Text("system")
_SPOKEN = ("turn", "audit")
_SOURCES = ("document", "passages", "tool")
_AS_RECORDED = (
    *(ev.PhaseStarted, ev.CallReserved, ev.Checked, ev.SeatDropped),
    *(ev.ActorStarted, ev.ActorStopped, ev.Undelivered, ev.Concluded),
)


class Rows:
    """Give it every event in order. `position` names the field that holds a seat's position."""

    def __init__(self, texts: Texts, passages: Passages, position: str) -> None:
        self._number, self._passages, self._position = texts.number, passages, position
        self._latest: dict[str, tuple[int, list[Block]]] = {}
        """Each seat's last call, and its blocks."""

    def row(self, event: ev.Event) -> Row | ev.Event | None:
        if isinstance(event, _AS_RECORDED):
            return event
        if (fields := self._fields(event)) is None:
            return None
        return {"type": event.__struct_config__.tag, "seq": event.seq, "at": event.at} | fields

    def shared_row(self, event: ev.Event) -> Row | ev.Event | None:
        """Only what is named here reaches a page that is made for sharing."""
        if isinstance(event, ev.PhaseStarted):
            return event
        if isinstance(event, ev.Message) and event.kind in _SPOKEN:
            return {"type": "message", "seq": event.seq, "tools": ()} | self._message(event)
        return None

    def _message(self, message: ev.Message) -> Row:
        position = message.fields.get(self._position)
        return _some(message, "key kind phase round take sender recipient") | {
            "text": self._number(message.text, "markdown" if message.kind in _SPOKEN else "plain"),
            "position": None if position is None else str(position),
            "quotes": [self._passages.quotation(quote) for quote in message.quotes],
        }

    def _documents(self, brief: Brief) -> Row:
        return {
            "sources": {each.name: self._number(each.text, "source") for each in brief.documents}
        }

    def _fields(self, event: ev.Event) -> Row | None:
        number = self._number
        match event:
            case ev.Message():
                return self._message(event) | _some(event, "problems tools")
            case ev.CallFailed():
                return _some(event, "key phase seat model error seconds retry_in") | _bill(event)
            case ev.ModelCall():
                reply = event.reply
                return _some(event, "key phase seat purpose model seconds saved") | {
                    **_bill(event),
                    **self._seen(event),
                    "reply": number(reply.text, "plain" if event.request.schema else "markdown"),
                    "stop": reply.stop,
                }
            case ev.ToolCall():
                return _some(event, "key phase seat tool seconds") | {
                    "arguments": number(msgspec.json.encode(event.arguments).decode(), "source"),
                    "result": number(event.result.text, "source"),
                    "failed": event.result.failed,
                }
            case ev.GateOpened():
                gate = event.gate
                return _some(event, "key phase") | {
                    **_some(gate, "id question warning"),
                    "items": [self._item(item) for item in gate.items],
                    "turns": [self._item(item) for item in gate.turns],
                }
            case ev.GateAnswered():
                answer = event.answer
                return _some(event, "key phase automatic") | {
                    **_some(answer, "approve note deselect redo"),
                    "edits": {id: number(text, "markdown") for id, text in answer.edits.items()},
                    "documents": list(answer.documents),
                }
            case ev.RunStarted() | ev.RunResumed():
                return self._documents(event.setup.brief)
            case ev.Briefed():
                return self._documents(event.brief)
        return None

    def _item(self, item: GateItem) -> Row:
        return _some(item, "id label") | {"text": self._number(item.text, "markdown")}

    def _seen(self, call: ev.ModelCall) -> Row:
        """A request is the first `shared` blocks of call `base`, then `blocks`.

        Written out in full, a long debate's requests would grow with the square of its turns.
        """
        blocks = list(_blocks(call.request))
        base, earlier = self._latest.get(call.seat, (0, []))
        self._latest[call.seat] = call.seq, blocks
        differences = compress(count(), map(ne, blocks, earlier))
        shared = next(differences, min(len(blocks), len(earlier)))
        rest = [
            (
                self._number(block.label),
                self._number(block.body, "source" if block.label.startswith(_SOURCES) else "plain"),
            )
            for block in blocks[shared:]
        ]
        return {"base": base, "shared": shared, "blocks": rest}


def _bill(attempt: ev.ModelCall | ev.CallFailed) -> Row:
    cost = None if attempt.cost is None else attempt.cost - attempt.unsettled
    return _some(attempt, "usage unsettled") | {"cost": cost}


def _blocks(request: Request) -> Iterator[Block]:
    yield Block(_SYSTEM, request.system)
    yield from request.blocks
    for past in request.rounds:
        for use, result in zip(past.reply.tool_uses, past.results, strict=False):
            yield Block(Text(f'tool name="{use.name}"'), result.text)


def _some(value: object, names: str) -> Row:
    return {name: getattr(value, name) for name in names.split()}
