"""A response's body on its way into an SDK's stream."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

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


async def unwind(items: AsyncIterator[Any]) -> None:
    """Only an exception from the innermost read unwinds all of the libraries' nested generators.

    Closing the outermost one would leave the rest to the garbage collector.
    """
    with trio.CancelScope(shield=True) as scope, contextlib.suppress(Exception):
        scope.cancel()
        while True:
            await anext(items)
