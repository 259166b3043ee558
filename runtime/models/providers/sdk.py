"""Requests through either vendor's SDK, which supplies credentials, connections and streams.

Events are taken as plain JSON. The SDKs' models cost more CPU, and many servers depart from them.
"""

import contextlib
import math
from collections.abc import AsyncIterator, Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import msgspec
import trio

from runtime.models.provider import Progress, ProviderError
from runtime.models.providers.server import Server
from runtime.models.providers.wire.common import Assembler, Json
from runtime.values.calls import MAX_REPLY_BYTES, Reply
from runtime.values.text import EMPTY

if TYPE_CHECKING:
    import httpx2

    from runtime.models.providers.tap import Tap

_CONNECT_SECONDS = 15
_LOOKUP_SECONDS = 20
_LINGER_SECONDS = 1
_LONGEST_ERROR = 64_000
_OPTIONS = {"follow_redirects": False}
_REWRITING = ("bedrock", "vertex")
"""Their clients move the model's name from the body into the address."""
_UNREADABLE = (ValueError, LookupError, TypeError, RecursionError)


class Sdk:
    """The client for one server, made when first needed.

    `load` imports the SDK, and `build` makes its client from it and the given options.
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
        self, path: str, body: Json, assembler: Assembler, progress: Progress
    ) -> Reply:
        """Empties `body` once it is sent, so that no copy of the prompt waits for the reply."""
        client = await self._client()
        from runtime.models.providers.tap import Tap, events_of, unwind

        with self._translated(assembler):
            stream = await client.post(
                path,
                **self._payload(body),
                cast_to=object,
                options=_OPTIONS,
                stream=True,
                stream_cls=self._load().AsyncStream[object],
            )
            body.clear()
            stream.response.stream = tap = Tap(stream.response.stream)
            events = events_of(stream)
            try:
                progress.headers(stream.response.headers)
                await _assemble(stream.response, events, tap, assembler)
                if assembler.size > MAX_REPLY_BYTES:
                    return Reply(EMPTY, "malformed")
                reply = assembler.reply(done=tap.done)
            except _UNREADABLE as error:
                raise self._server.broken(f"sent an unreadable event ({error})") from None
            finally:
                await unwind(events)
                with trio.move_on_after(_LINGER_SECONDS, shield=True):
                    await stream.close()
        if reply is None:
            raise self._server.broken("ended its stream before the reply was whole")
        return reply

    def _payload(self, body: Json) -> Json:
        """Bytes where the client takes them, since it would keep a copy of anything else."""
        if self._server.provider in _REWRITING:
            return {"body": msgspec.to_builtins(body, enc_hook=str)}
        return {"content": msgspec.json.encode(body, enc_hook=str)}

    async def get(self, path: str) -> Any:
        """The JSON at this path."""
        client = await self._client()
        import httpx2

        with trio.move_on_after(_LOOKUP_SECONDS), self._translated(None):
            response = await client.get(path, cast_to=httpx2.Response, options=_OPTIONS)
            with contextlib.suppress(ValueError, RecursionError):
                return msgspec.json.decode(response.content)
            return None
        raise self._server.error("does not answer. Check that it is running.", retryable=True)

    async def aclose(self) -> None:
        client, self._made = self._made, None
        if client:
            with trio.CancelScope(shield=True):
                await client.close()

    @contextlib.contextmanager
    def _translated(self, assembler: Assembler | None) -> Iterator[None]:
        import httpx2

        sdk, server = self._load(), self._server
        try:
            yield
        except ProviderError:
            raise
        except (sdk.APIConnectionError, httpx2.RequestError, OSError) as error:
            cause = error.__cause__ if isinstance(error, sdk.APIConnectionError) else error
            reason = str(cause or "") or type(cause or error).__name__
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                what = f"cannot be reached ({reason}). Check the base URL and the network."
                raise server.error(what, retryable=True) from None
            raise server.broken(f"dropped the connection ({reason})") from None
        except sdk.APIError as error:
            response = error.response if isinstance(error, sdk.APIStatusError) else None
            if response is None or response.is_success:
                begun = bool(assembler and assembler.begun)
                raise server.stream_error({"error": _inner(error.body)}, begun=begun) from None
            body = response.content[:_LONGEST_ERROR]
            raise server.http_error(response.status_code, body, response.headers) from None
        except Exception as error:  # Each cloud's library has errors of its own for a bad login.
            if assembler and assembler.begun:
                raise server.broken(f"sent an unreadable stream ({error})") from None
            raise server.error(f"cannot be called ({error}). Check its credentials.") from None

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
        import httpx2

        self._server.check_url()
        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
        try:
            sdk, http_client = self._load(), self._http_client
            if not http_client and _proxy_bypassed(self._server.url):
                # Otherwise every proxy is set up, and one that the library cannot use is an error.
                direct = httpx2.AsyncHTTPTransport(limits=sdk.DEFAULT_CONNECTION_LIMITS)
                http_client = httpx2.AsyncClient(transport=direct, timeout=timeout)
            return self._build(sdk, max_retries=0, timeout=timeout, http_client=http_client)
        except ProviderError:
            raise
        except Exception as error:
            what = f"cannot be set up ({error}). Check its variables and any proxy's."
            raise self._server.error(what) from None


def _proxy_bypassed(url: str) -> bool:
    return bool(getproxies().get("no") and proxy_bypass(urlsplit(url).netloc))


async def _assemble(
    response: "httpx2.Response", events: AsyncIterator[Any], tap: "Tap", assembler: Assembler
) -> None:
    # A proxy may answer in one piece, and another may stream under this type all the same.
    if "application/json" in response.headers.get("content-type", ""):
        content = await response.aread()
        if content.lstrip().startswith((b"{", b"[")):
            assembler.feed(msgspec.json.decode(content))
            return
    # Reading on to the end keeps the connection, but is not worth a wait.
    with trio.CancelScope() as linger:
        try:
            while assembler.size <= MAX_REPLY_BYTES:
                event = await anext(events)
                tap.unparsed = 0
                if not assembler.ended:
                    assembler.feed(event)
                if assembler.ended and linger.deadline == math.inf:
                    linger.relative_deadline = _LINGER_SECONDS
        except StopAsyncIteration:
            pass
        except Exception:
            if not assembler.ended:  # A connection that breaks after the end has lost nothing.
                raise


def _inner(body: object) -> object:
    """One SDK gives the whole error event, and the other only the error in it."""
    return body.get("error", body) if isinstance(body, dict) else body
