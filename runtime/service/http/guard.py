"""What every request passes first: its host, its origin, its token and its size."""

import ipaddress
import secrets
from collections.abc import Callable, Collection, Mapping
from urllib.parse import urlsplit

import trio
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runtime.service.http.problems import problem
from runtime.system.background import in_background

MAX_BODY = 25_000_000
HEALTH = "/healthz"

_UPLOAD_SILENCE = 30
_LINGER = 5
_TOO_LARGE = f"The body passes the limit of {MAX_BODY / 1e6:g} MB. Send fewer or smaller documents."


class Guard:
    """`hosts` are the names that the server goes by, besides `localhost` and any IP address.

    `doors` gives, by path, what to show instead of a problem when the token is missing.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        hosts: Collection[str],
        doors: Mapping[str, Callable[[], Response]],
    ) -> None:
        self._app, self._token, self._doors = app, token.encode(), doors
        self._hosts = {_hostname(f"//{host}") for host in hosts} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] != "http":
            await self._app(scope, receive, send)
        elif refusal := self._refusal(scope):
            await _refuse(refusal, scope, receive, send)
        elif isinstance(body := await _read(receive), Response):
            await _refuse(body, scope, receive, send)
        elif body is not None:
            unread = [{"type": "http.request", "body": body}]
            del body

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await self._app(scope, replay, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        # A page elsewhere can point a name of its own at this server, but never an address.
        name = _hostname(f"//{host}")
        if not (name == "localhost" or name in self._hosts or _is_address(name)):
            advice = "Its operator can add the name with --allow-host."
            return problem(421, f"This server does not go by that name. {advice}", "Host")
        if origin is not None and not (
            origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")
            or _hostname(origin) in self._hosts
        ):
            return problem(403, "Pages from another origin may not use this server.", "Origin")
        if self._token and scope["path"] != HEALTH and not self._bears_token(headers):
            if scope["method"] == "GET" and (door := self._doors.get(scope["path"])):
                return door()
            detail = "Send the server's token as `Authorization: Bearer TOKEN`."
            return problem(401, detail, "Authorization", {"WWW-Authenticate": "Bearer"})
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length[:20]) > MAX_BODY:
            return problem(413, _TOO_LARGE, "body")
        return None

    def _bears_token(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        matches = secrets.compare_digest(token.strip().encode("latin-1"), self._token)
        return matches and scheme.lower() == "bearer"


async def _read(receive: Receive) -> bytes | Response | None:
    """The whole body, or why it is refused. None if the client left."""
    pieces, size = [], 0
    while True:
        with trio.move_on_after(_UPLOAD_SILENCE) as silence:
            message = await receive()
        if silence.cancelled_caught:
            return problem(408, f"No more of the body came for {_UPLOAD_SILENCE} seconds.", "body")
        if message["type"] != "http.request":
            return None
        pieces.append(message.get("body", b""))
        size += len(pieces[-1])
        if size > MAX_BODY:
            return problem(413, _TOO_LARGE, "body")
        if not message.get("more_body"):
            return b"".join(pieces)


async def _refuse(refusal: Response, scope: Scope, receive: Receive, send: Send) -> None:
    """Throws the body away as it comes.

    A client that is still sending would see a reset instead of the answer, and Hypercorn waits for
    ever to hand over a body that nobody takes.
    """
    sent = trio.Event()

    async def discard() -> None:
        while (message := await receive())["type"] == "http.request":
            if not message.get("more_body"):
                sent.set()
        sent.set()

    async with in_background(discard):
        with trio.move_on_after(_LINGER):
            await sent.wait()
        await refusal(scope, receive, send)


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
