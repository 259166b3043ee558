"""The live page that `serve` shows at `/`. It is drawn by the report's own components."""

from pathlib import Path

import trio
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from runtime.journal.events import Event
from runtime.protocols.results.record import Record
from runtime.service.runs import RunService
from runtime.values.errors import InputError
from runtime.workspace.report.page import bundle
from runtime.workspace.report.view import view_json

PUBLIC_PATHS = frozenset({"/"})
"""Where a request without the token gets `page_response(401)`: the page, which asks for it."""

_ASSETS = Path(__file__).with_name("assets")
_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def page_response(status: int = 200) -> Response:
    """The page holds no data, so anyone may have it."""
    page = bundle(_ASSETS, connect="'self'")
    headers = _PRIVATE | {"Content-Security-Policy": f"{page.policy}; frame-ancestors 'none'"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return HTMLResponse(page.html("Moot"), status, headers)


def routes(backend: RunService) -> list[Route]:
    async def page(request: Request) -> Response:
        return page_response()

    async def view(request: Request) -> Response:
        after = request.query_params.get("after", "0")
        if not (after.isascii() and after.isdigit() and len(after) < 10):
            raise InputError("`after` must be the number of an event, or 0.")
        body = await _view(backend, request.path_params["id"], int(after))
        return Response(body, media_type="application/json", headers=_PRIVATE)

    return [
        Route("/", page, include_in_schema=False),
        Route("/page/debates/{id}", view, include_in_schema=False),
    ]


async def _view(backend: RunService, id: str, after: int) -> bytes:
    # The result comes first, so that the events hold whatever it refers to.
    result = await backend.result(id)
    written = result.summary in result.files
    summary = (await backend.file(id, result.summary)).decode() if written else ""
    events: list[Event] = []
    while True:
        batch = await backend.events(id, len(events), 0)
        events += batch.events
        if batch.stopped or not batch.events:
            break
    return await trio.to_thread.run_sync(lambda: view_json(Record(events), result, summary, after))
