"""The whole ASGI application: the API, the live page and MCP, behind one guard."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import groupby

import trio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from runtime.service import viewer
from runtime.service.admission import Admission
from runtime.service.http.guard import Guard
from runtime.service.http.openapi import Operation
from runtime.service.http.problems import explain
from runtime.service.http.routes import Api
from runtime.service.runs import RunService
from runtime.system.background import in_background
from runtime.values.errors import MootError


@asynccontextmanager
async def open_app(
    backend: RunService,
    admission: Admission,
    stopping: trio.Event,
    *,
    token: str = "",
    hosts: Collection[str] = (),
) -> AsyncIterator[ASGIApp]:
    """Event streams end once `stopping` is set. An exception is not wrapped in a group."""
    api = Api(backend, admission, stopping, secured=bool(token))
    routes = viewer.routes(backend)
    for path, operations in groupby(api.operations, lambda operation: operation.path):
        by_method = {operation.method: operation for operation in operations}
        routes.append(Route(path, partial(_dispatch, by_method), methods=list(by_method)))
    async with in_background() as nursery:
        if find_spec("mcp"):
            routes.append(Route("/mcp", _Mcp(nursery, backend, admission)))
        handlers = dict.fromkeys((HTTPException, MootError, Exception), explain)
        app = Starlette(routes=routes, exception_handlers=handlers)
        app.router.redirect_slashes = False
        doors = dict.fromkeys(viewer.PUBLIC_PATHS, partial(viewer.page_response, 401))
        yield api.meter.watching(Guard(app, token, hosts, doors))


async def _dispatch(by_method: Mapping[str, Operation], request: Request) -> Response:
    """One route has all of a path's methods, so that a 405 lists them all."""
    return await by_method["GET" if request.method == "HEAD" else request.method].handler(request)


class _Mcp:
    """Opened for its first request, since the SDK costs a second and tens of megabytes to load."""

    def __init__(self, nursery: trio.Nursery, backend: RunService, admission: Admission) -> None:
        self._nursery, self._backend, self._admission = nursery, backend, admission
        self._app: ASGIApp | None = None
        self._opening = trio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._opening:
            self._app = app = self._app or await self._nursery.start(self._hold)
        await app(scope, receive, send)

    async def _hold(self, task_status: trio.TaskStatus[ASGIApp]) -> None:
        mcp = await trio.to_thread.run_sync(import_module, "runtime.service.mcp")
        async with mcp.open_mcp_app(self._backend, self._admission) as app:
            task_status.started(app)
            await trio.sleep_forever()
