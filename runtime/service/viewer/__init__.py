"""The live page that `serve` shows at `/`. It is drawn by the report's own components."""

from contextlib import suppress
from pathlib import Path

import msgspec
import trio
from msgspec.structs import asdict, replace
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from runtime.journal.events import Event
from runtime.protocols.results.record import Record
from runtime.service.backend import NotFound
from runtime.service.light_events import weight
from runtime.service.runs import RunService
from runtime.service.store import LIVE
from runtime.service.viewer.drafts import readable
from runtime.service.viewer.stops import stop_of
from runtime.system.lanes import lane
from runtime.values.errors import InputError
from runtime.workspace.report.page import bundle
from runtime.workspace.report.view import view_json

PUBLIC_PATHS = frozenset({"/"})
"""Where a request without the token gets `page_response(401)`: the page, which asks for it."""

_ASSETS = Path(__file__).with_name("assets")
_LISTED = 50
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

    async def listing(request: Request) -> Response:
        before, parent = (request.query_params.get(name) or None for name in ("before", "parent"))
        return _json(await _listing(backend, before, parent))

    async def view(request: Request) -> Response:
        return _json(await _view(backend, request.path_params["id"], _after(request)))

    async def progress(request: Request) -> Response:
        return _json(await _progress(backend, request.path_params["id"], _after(request)))

    return [
        Route("/", page, include_in_schema=False),
        Route("/page/debates", listing, include_in_schema=False),
        Route("/page/debates/{id}", view, include_in_schema=False),
        Route("/page/debates/{id}/progress", progress, include_in_schema=False),
    ]


def _after(request: Request) -> int:
    after = request.query_params.get("after", "0")
    if not (after.isascii() and after.isdigit() and len(after) < 10):
        raise InputError("`after` must be the number of an event, or 0.")
    return int(after)


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json", headers=_PRIVATE)


async def _listing(backend: RunService, before: str | None, parent: str | None) -> object:
    found = await backend.listings(before, _LISTED + 1, parent)
    debates = []
    for each in found[:_LISTED]:
        with suppress(NotFound):  # It was deleted meanwhile.
            stuck = each.status in ("paused", "failed")
            stop = stop_of(await backend.result(each.id)) if stuck else None
            debates.append(asdict(each) | {"stop": stop})
    return {"debates": debates, "next": found[_LISTED - 1].id if len(found) > _LISTED else None}


async def _progress(backend: RunService, id: str, after: int) -> object:
    """Enough to tell whether the view is worth loading again, and the replies being written.

    It never waits: a browser allows six connections to a server, among all of its tabs.
    """
    result = await backend.result(id)
    live = result.status in LIVE
    drafts = await backend.drafts(id) if live else {}
    return {
        "status": result.status,
        "cause": result.cause,
        "turns": result.turns,
        "gate": result.gate and {"id": result.gate.id},
        "moved": live and bool((await backend.events(id, after, 0, light=True)).events),
        "drafts": {key: readable(text) for key, text in drafts.items()},
    }


async def _view(backend: RunService, id: str, after: int) -> object:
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
    # The page says why it stopped in its own terms.
    result = replace(result, flags=tuple(f for f in result.flags if f.kind != "incomplete"))

    def build() -> object:
        record = Record(events)
        return {
            "view": msgspec.Raw(view_json(record, result, summary, after)),
            "stop": stop_of(result),
            "missingDocuments": record.protocol.intake.documents - len(record.brief.documents),
        }

    return await trio.to_thread.run_sync(build, limiter=lane("page", weight(events)))
