"""A response's body on its way through an SDK's stream."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any, Self, cast

import httpx2
import trio

from runtime.values.calls import MAX_REPLY_BYTES

_LONGEST_EVENT = 8 * MAX_REPLY_BYTES


class Tap(httpx2.AsyncByteStream):
    """Watches a body for what the SDKs hide: an event with no end, and the closing `[DONE]`."""

    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body
        self._chunks = aiter(body)
        self._tail = b""
        self.unparsed = 0

    @property
    def done(self) -> bool:
        return self._tail.rstrip().endswith((b"\ndata: [DONE]", b"\ndata:[DONE]"))

    def __aiter__(self) -> "Tap":
        return self

    async def __anext__(self) -> bytes:
        chunk = await anext(self._chunks)
        self._tail = self._tail[-32:] + chunk[-32:]
        self.unparsed += len(chunk)
        if self.unparsed > _LONGEST_EVENT:
            raise ValueError("an event has no end")
        return chunk

    async def aclose(self) -> None:
        await unwind(self._chunks)
        await self._body.aclose()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._body, name)  # An SDK keeps its tracing on the body.


def events_of(stream: Any) -> AsyncIterator[Any]:
    """Anthropic's raw events where it can: its stream abandons generators at an error event."""
    framed = "amazon.eventstream" in stream.response.headers.get("content-type", "")
    if framed or not hasattr(stream, "raw_events"):
        return cast(AsyncIterator[Any], stream)
    return _Decoded(stream.raw_events(stream.response))


class _Decoded:
    """The JSON of each event. Not a generator, which an unreadable event would end."""

    def __init__(self, events: AsyncIterator[Any]) -> None:
        self._events = events

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while True:
            event = await anext(self._events)
            if event.event and event.event != "ping" and event.data:
                return event.json()


async def unwind(items: AsyncIterator[Any]) -> None:
    """Only an exception from the innermost read unwinds all of the libraries' nested generators.

    Closing the outermost one would leave the rest to the garbage collector.
    """
    with trio.CancelScope(shield=True) as scope, contextlib.suppress(Exception):
        scope.cancel()
        while True:
            await anext(items)
