"""A debate's journal as server-sent events. Each reader goes at its own pace, and delays nobody."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import trio
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runtime.journal import events as ev
from runtime.journal.codec import plain
from runtime.service.backend import Backend, Batch
from runtime.system.background import until
from runtime.values.errors import MootError

_HEARTBEAT = 15.0
_DRAFT_INTERVAL = 0.25
_CHUNK = 64_000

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
        k: v for k, v in plain(msgspec.structs.replace(event, **bulk)).items() if k not in bulk
    }
    if isinstance(event, ev.ModelCall):
        fields["usage"] = plain(event.usage)
    if isinstance(event, ev.GateAnswered) and event.answer.documents:
        fields["answer"]["documents"] = dict.fromkeys(event.answer.documents, "")
    return fields


class EventStream(Response):
    """Sends `first` and what follows it, until the debate stops or the server is `stopping`."""

    media_type = "text/event-stream"

    def __init__(
        self,
        backend: Backend,
        id: str,
        after: int,
        first: Batch,
        drafts: bool,
        stopping: trio.Event,
    ) -> None:
        self.status_code = 200
        self.init_headers({"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        self._backend, self._id, self._after, self._batch = backend, id, after, first
        self._drafts, self._stopping = drafts, stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def gone() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async with until(gone, self._stopping.wait):
            # It was deleted, or the store is away. Reconnecting tells the client which.
            with suppress(MootError):
                await self._follow(send)
        await send({"type": "http.response.body"})

    async def _follow(self, send: Send) -> None:
        backend, id = self._backend, self._id
        shown: Mapping[str, str] = {}
        spoke = looked = -float("inf")
        while True:
            frames = [
                _frame(fields := compact(e), fields["type"], e.seq) for e in self._batch.events
            ]
            self._after += len(frames)
            if self._batch.stopped:
                frames.append(_frame({"status": (await backend.result(id)).status}, "rest"))
            elif self._drafts and trio.current_time() - looked >= _DRAFT_INTERVAL:
                drafts, looked = await backend.drafts(id), trio.current_time()
                frames += _changes(shown, drafts)
                shown = drafts
            if frames or trio.current_time() - spoke >= _HEARTBEAT:
                spoke = trio.current_time()
                body = b"".join(frames) or b": waiting\n\n"
                for at in range(0, len(body), _CHUNK):
                    piece = body[at : at + _CHUNK]
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
            if self._batch.stopped:
                return
            wait = _DRAFT_INTERVAL if self._drafts else _HEARTBEAT
            self._batch = await backend.events(id, self._after, wait)


def _changes(shown: Mapping[str, str], drafts: Mapping[str, str]) -> Iterator[bytes]:
    for key, text in drafts.items():
        if text != (old := shown.get(key, "")):
            at = len(old) if text.startswith(old) else 0
            yield _frame({"key": key, "at": at, "text": text[at:]}, "draft")


def _frame(data: Mapping[str, Any], name: str, id: int | None = None) -> bytes:
    head = f"event: {name}\n" if id is None else f"id: {id}\nevent: {name}\n"
    return b"%sdata: %s\n\n" % (head.encode(), msgspec.json.encode(data, enc_hook=str))
