"""Requests through either vendor's SDK, as raw bytes.

The SDKs supply credentials, headers, proxies and connections. Their typed layers are left out:
those cost several times the CPU for each event, and hide a stream that ends early.
"""

import contextlib
import math
from collections.abc import AsyncIterator, Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

import msgspec
import trio

from runtime.models.provider import Progress
from runtime.models.providers.server import Server
from runtime.values.calls import MAX_REPLY_BYTES, Reply
from runtime.values.text import EMPTY

if TYPE_CHECKING:
    import httpx2

_CONNECT_SECONDS = 15
_LOOKUP_SECONDS = 20
_LINGER_SECONDS = 1
_LONGEST_EVENT = 8 * MAX_REPLY_BYTES
_LONGEST_ERROR = 64_000
_LONGEST_LOOKUP = 16_000_000


class Assembler(Protocol):
    """Builds one reply from the events of one stream."""

    size: int
    """Bytes of content so far."""
    ended: bool

    def feed(self, data: bytes) -> None: ...

    def reply(self) -> Reply | None:
        """The reply, if it is whole."""


class Sdk:
    """The client for one server, made when first needed.

    `load` imports the SDK, and `build` makes its client from the given options.
    """

    def __init__(
        self,
        server: Server,
        load: Callable[[], ModuleType],
        build: Callable[..., Any],
        http_client: "httpx2.AsyncClient | None",
    ) -> None:
        self._server = server
        self._load = load
        self._build = build
        self._http_client = http_client
        self._made: Any = None
        self._starting = trio.Lock()

    async def stream(
        self, path: str, body: "Body", assembler: Assembler, progress: Progress
    ) -> Reply:
        async with self._open("post", path, body) as (response, chunks):
            progress.headers(response.headers)
            await self._assemble(chunks, assembler)
        if assembler.size > MAX_REPLY_BYTES:
            return Reply(EMPTY, "malformed")
        if reply := assembler.reply():
            return reply
        raise self._server.broken("ended its stream before the reply was whole")

    async def get(self, path: str) -> bytes:
        with trio.move_on_after(_LOOKUP_SECONDS):
            async with self._open("get", path, None) as (_, chunks):
                return await _read(chunks, _LONGEST_LOOKUP)
        raise self._server.error("does not answer. Check that it is running.", retryable=True)

    async def aclose(self) -> None:
        client, self._made = self._made, None
        if client:
            with trio.CancelScope(shield=True):
                await client.close()

    async def _assemble(self, chunks: AsyncIterator[bytes], assembler: Assembler) -> None:
        pending = b""
        # Reading on to the end keeps the connection, but is not worth a wait.
        with trio.CancelScope() as linger:
            try:
                async for chunk in chunks:
                    *lines, pending = (pending + chunk).split(b"\n")
                    for line in lines:
                        if line.startswith(b"data:") and (data := line[5:].strip()):
                            assembler.feed(data)
                    if assembler.size > MAX_REPLY_BYTES:
                        return
                    if len(pending) > _LONGEST_EVENT:
                        raise ValueError("an event has no end")
                    if assembler.ended and linger.deadline == math.inf:
                        linger.relative_deadline = _LINGER_SECONDS
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                raise self._server.broken(f"sent an unreadable event ({error})") from None
            except Exception:
                if not assembler.ended:  # A connection that breaks after the end has lost nothing.
                    raise

    @contextlib.asynccontextmanager
    async def _open(
        self, method: str, path: str, body: "Body | None"
    ) -> AsyncIterator[tuple["httpx2.Response", AsyncIterator[bytes]]]:
        client = await self._client()
        import httpx2

        options: dict[str, Any] = {"follow_redirects": False}
        arguments = {}
        if body:
            options["headers"] = {"Content-Length": str(body.length)}
            arguments["content"] = body
        with self._translated():
            response = await getattr(client, method)(
                path, cast_to=httpx2.Response, stream=True, options=options, **arguments
            )
            chunks = response.aiter_bytes()
            try:
                yield response, chunks
            finally:
                await _abandon(response, chunks)

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        import httpx2

        sdk = self._load()
        try:
            yield
        except sdk.APIStatusError as error:
            status, headers = error.response.status_code, error.response.headers
            body = error.response.content[:_LONGEST_ERROR]
            raise self._server.refusal(status, body, headers) from None
        except (sdk.APIConnectionError, httpx2.RequestError, OSError) as error:
            cause = error.__cause__ if isinstance(error, sdk.APIConnectionError) else error
            reason = str(cause or "") or type(cause or error).__name__
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                what = f"cannot be reached ({reason}). Check the base URL and the network."
                raise self._server.error(what, retryable=True) from None
            raise self._server.broken(f"dropped the connection ({reason})") from None
        except _any_error(sdk) as error:  # Such as credentials that cannot be renewed.
            raise self._server.error(f"cannot be called ({error}). Check its key.") from None

    async def _client(self) -> Any:
        if not self._made and self._http_client:
            # A caller's own transport may run in virtual time, which a thread would race.
            self._made = self._new_client()
        if not self._made:
            async with self._starting:
                if not self._made:
                    # The import takes seconds, and loading certificates blocks too.
                    made = await trio.to_thread.run_sync(self._new_client, abandon_on_cancel=True)
                    self._made = made
        return self._made

    def _new_client(self) -> Any:
        self._server.check_url()
        sdk = self._load()
        import httpx2

        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
        try:
            client = self._build(max_retries=0, timeout=timeout, http_client=self._http_client)
        except (_any_error(sdk), httpx2.InvalidURL, ValueError, ImportError) as error:
            what = f"cannot be set up ({error}). Check its variables and any proxy's."
            raise self._server.error(what) from None
        # Unset, the SDK works this out on a thread for each request that starts before it is known.
        client._platform = client.platform_headers()["X-Stainless-OS"]
        return client


class Body:
    """A JSON request body that is let go once sent, while its response may stream for minutes."""

    def __init__(self, value: object) -> None:
        self._unsent = [msgspec.json.encode(value, enc_hook=str)]
        self.length = len(self._unsent[0])

    def __aiter__(self) -> "Body":
        return self

    async def __anext__(self) -> bytes:
        if not self._unsent:
            raise StopAsyncIteration
        return self._unsent.pop()


def _any_error(sdk: ModuleType) -> type[Exception]:
    """The root of the SDK's errors, which each vendor names after itself."""
    root: type[Exception] = sdk.APIError.__base__
    return root


async def _read(chunks: AsyncIterator[bytes], limit: int) -> bytes:
    found = bytearray()
    async for chunk in chunks:
        found += chunk
        if len(found) > limit:
            break
    return bytes(found)


async def _abandon(response: "httpx2.Response", chunks: AsyncIterator[bytes]) -> None:
    """Close a stream wherever it stands.

    Only an exception from the innermost read unwinds all of the HTTP library's nested
    generators. Closing the outermost one would leave the rest to the garbage collector.
    """
    with trio.CancelScope(shield=True) as scope, contextlib.suppress(Exception):
        scope.cancel()
        async for _ in chunks:
            pass
    with trio.move_on_after(_LINGER_SECONDS, shield=True):
        await response.aclose()
