"""Plays a scripted HTTP response over a loopback socket, or in memory on trio's clock.

`respond(method, path, headers, body, now)` returns a `Script`.
"""

import asyncio
import contextlib
import itertools
import threading
from collections.abc import Iterable
from typing import NamedTuple

import anyio.to_thread
import httpx2
import trio
import trio.testing

_in_a_thread = anyio.to_thread.run_sync


async def _run_sync(function, *arguments, **options):
    """An SDK starts its first request in a thread, which virtual time would not wait for."""
    if trio.lowlevel.in_trio_task() and isinstance(
        trio.lowlevel.current_clock(), trio.testing.MockClock
    ):
        return function(*arguments)
    return await _in_a_thread(function, *arguments, **options)


anyio.to_thread.run_sync = _run_sync


class Script(NamedTuple):
    status: int | None
    """None drops the connection without a response."""
    headers: dict[str, str]
    chunks: Iterable[tuple[float, bytes | None]]
    """Seconds after the request arrived, and what to send then. None drops the connection."""


def mock_transport(respond):
    async def handle(request):
        now = trio.current_time()
        script = respond(request.method, request.url.path, request.headers, request.content, now)
        await trio.lowlevel.checkpoint()
        if script.status is None:
            raise httpx2.RemoteProtocolError("Server disconnected without sending a response.")
        return httpx2.Response(script.status, headers=script.headers, stream=_Body(script, now))

    return httpx2.MockTransport(handle)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, script, start):
        self._chunks, self._start = script.chunks, start

    async def __aiter__(self):
        for offset, chunk in self._chunks:
            await trio.sleep_until(self._start + offset)
            if chunk is None:
                raise httpx2.ReadError("Connection reset by peer")
            yield chunk


class _Connection(asyncio.Protocol):
    """Just enough HTTP/1.1, on callbacks, to leave a benchmark's cores to the client."""

    def __init__(self, respond, open_transports):
        self._respond, self._open = respond, open_transports
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()

    def connection_made(self, transport):
        self._transport = transport
        self._open.add(transport)

    def connection_lost(self, exc):
        self._open.discard(self._transport)

    def data_received(self, data):
        self._buffer += data
        if (end := self._buffer.find(b"\r\n\r\n")) < 0:
            return
        first, *lines = self._buffer[:end].decode("latin-1").split("\r\n")
        headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
        if len(self._buffer) < end + 4 + int(headers.get("content-length", 0)):
            return
        body, self._buffer = self._buffer[end + 4 :], bytearray()
        method, target, _ = first.split()
        now = self._loop.time()
        script = self._respond(method, target.partition("?")[0], headers, body, now)
        if script.status is None:
            self._transport.close()
            return
        head = [f"HTTP/1.1 {script.status} Fake", "transfer-encoding: chunked"]
        head += [f"{name}: {value}" for name, value in script.headers.items()]
        self._play("\r\n".join([*head, "", ""]).encode(), iter(script.chunks), now)

    def _play(self, due, chunks, start):
        if self._transport.is_closing():
            return
        for offset, chunk in chunks:
            if start + offset > self._loop.time() + 0.001:
                self._transport.write(due)
                rest = itertools.chain([(0, chunk)], chunks)
                self._loop.call_at(start + offset, self._play, b"", rest, start)
                return
            if chunk is None:
                self._transport.write(due)
                self._transport.close()
                return
            due += b"%x\r\n%b\r\n" % (len(chunk), chunk)
        self._transport.write(due + b"0\r\n\r\n")


@contextlib.contextmanager
def serve(respond, port=0):
    """Serve from a thread, and yield the base URL."""
    loop, transports = asyncio.new_event_loop(), set()

    async def start():
        return await loop.create_server(
            lambda: _Connection(respond, transports), "127.0.0.1", port, backlog=2048
        )

    async def stop():
        server.close()
        await asyncio.sleep(0)
        for transport in list(transports):
            transport.abort()
        await asyncio.sleep(0)

    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        server = asyncio.run_coroutine_threadsafe(start(), loop).result()
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            asyncio.run_coroutine_threadsafe(stop(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
