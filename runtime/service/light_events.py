"""A journal's events without its documents and prompts, which is all that a follower needs."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from runtime.journal import events as ev
from runtime.values.brief import Brief
from runtime.values.calls import Reply, Request, ToolResult
from runtime.values.text import EMPTY, Text

_NO_BRIEF = Brief("")


def lightened(event: ev.Event) -> ev.Event:
    match event:
        case ev.RunStarted() | ev.RunResumed():
            return replace(event, setup=replace(event.setup, brief=_NO_BRIEF, follows=None))
        case ev.Briefed():
            return replace(event, brief=_NO_BRIEF)
        case ev.Message():
            return replace(event, items=())
        case ev.ModelCall():
            request = Request(system=EMPTY, blocks=())
            return replace(event, request=request, reply=Reply(EMPTY, usage=event.reply.usage))
        case ev.ToolCall():
            return replace(event, result=ToolResult(EMPTY))
        case ev.GateAnswered():
            names = dict.fromkeys(event.answer.documents, "")
            return replace(event, answer=replace(event.answer, documents=names))
    return event


def weight(events: Sequence[ev.Event]) -> int:
    """About how many bytes they come to when light. Work that reads no document grows with it."""
    return 200 * len(events)


def encode_light(events: Iterable[ev.Event]) -> bytes:
    return msgspec.json.encode(list(map(lightened, events)), enc_hook=str)


def decode_light(encoded: bytes) -> list[ev.Event]:
    return msgspec.json.decode(encoded, type=list[ev.Event], dec_hook=_text)


def _text(_type: type, content: Any) -> Text:
    return Text(content)
