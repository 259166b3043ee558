"""A debate's journal as server-sent events. Each reader goes at its own pace, and delays nobody."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import trio
from sse_starlette import EventSourceResponse, ServerSentEvent

from runtime.journal import events as ev
from runtime.journal.codec import plain
from runtime.service.backend import Batch
from runtime.service.light_events import lightened
from runtime.service.runs import RunService
from runtime.system.background import until
from runtime.values.errors import MootError

_HEARTBEAT = 15.0
_DRAFT_INTERVAL = 0.25
_AT_ONCE = 32
"""Events in one write, which costs more than encoding them does."""

_BULK: dict[type[ev.Entry], tuple[str, ...]] = {
    ev.RunStarted: ("setup",),
    ev.RunResumed: ("setup",),
    ev.Briefed: ("brief",),
    ev.Message: ("items",),
    ev.ModelCall: ("request", "reply"),
    ev.ToolCall: ("result",),
}
"""The fields that repeat documents or earlier turns. The journal itself has them."""


def compact(event: ev.Event) -> dict[str, Any]:
    bulk: dict[str, Any] = dict.fromkeys(_BULK.get(type(event), ()))
    fields = {
        k: v
        for k, v in plain(msgspec.structs.replace(lightened(event), **bulk)).items()
        if k not in bulk
    }
    if isinstance(event, ev.ModelCall):
        fields["usage"] = plain(event.usage)
    return fields


def event_stream(
    backend: RunService, id: str, after: int, first: Batch, drafts: bool, stopping: trio.Event
) -> EventSourceResponse:
    """Sends `first` and what follows it, until the debate stops or the server is `stopping`."""

    async def follow(batch: Batch, after: int) -> AsyncIterator[ServerSentEvent | bytes]:
        shown: Mapping[str, str] = {}
        looked = -float("inf")
        # It was deleted, or the store is away. Reconnecting tells the client which.
        with suppress(MootError):
            while not stopping.is_set():
                for at in range(0, len(batch.events), _AT_ONCE):
                    yield b"".join(map(_event_frame, batch.events[at : at + _AT_ONCE]))
                after += len(batch.events)
                if batch.stopped:
                    yield _frame({"status": (await backend.result(id)).status}, "rest")
                    return
                if drafts and trio.current_time() - looked >= _DRAFT_INTERVAL:
                    latest, looked = await backend.drafts(id), trio.current_time()
                    for change in _changes(shown, latest):
                        yield change
                    shown = latest
                async with until(stopping.wait):
                    wait = _DRAFT_INTERVAL if drafts else _HEARTBEAT
                    batch = await backend.events(id, after, wait, light=True)

    return EventSourceResponse(follow(first, after), ping=_HEARTBEAT, sep="\n")


def _changes(shown: Mapping[str, str], drafts: Mapping[str, str]) -> Iterator[ServerSentEvent]:
    for key, text in drafts.items():
        if text != (old := shown.get(key, "")):
            at = len(old) if text.startswith(old) else 0
            yield _frame({"key": key, "at": at, "text": text[at:]}, "draft")


def _event_frame(event: ev.Event) -> bytes:
    fields = compact(event)
    return _frame(fields, fields["type"], str(event.seq)).encode()


def _frame(data: Mapping[str, Any], name: str, id: str | None = None) -> ServerSentEvent:
    text = msgspec.json.encode(data, enc_hook=str).decode()
    return ServerSentEvent(text, event=name, id=id, sep="\n")
