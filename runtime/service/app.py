"""The whole ASGI application: the API, the live page and MCP, behind one guard."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.util import find_spec
from itertools import groupby

import trio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from runtime import viewer
from runtime.service.admission import Admission
from runtime.service.backend import Backend
from runtime.service.guard import Guard
from runtime.service.openapi import Operation
from runtime.service.problems import explain
from runtime.service.routes import Api
from runtime.values.errors import MootError


@asynccontextmanager
async def open_app(
    backend: Backend,
    admission: Admission,
    stopping: trio.Event,
    *,
    token: str = "",
    hosts: Collection[str] = (),
) -> AsyncIterator[ASGIApp]:
    """Event streams end once `stopping` is set."""
    api = Api(backend, admission, stopping, secured=bool(token))
    routes = viewer.routes(backend)
    for path, operations in groupby(api.operations, lambda operation: operation.path):
        by_method = {operation.method: operation for operation in operations}
        routes.append(Route(path, partial(_dispatch, by_method), methods=list(by_method)))
    async with AsyncExitStack() as stack:
        if find_spec("mcp"):
            from runtime.service.mcp import open_mcp_app

            mcp = await stack.enter_async_context(open_mcp_app(backend, admission))
            routes.append(Route("/mcp", _Mounted(mcp)))
        handlers = dict.fromkeys((HTTPException, MootError, Exception), explain)
        app = Starlette(routes=routes, exception_handlers=handlers)
        app.router.redirect_slashes = False
        doors = dict.fromkeys(viewer.PUBLIC_PATHS, partial(viewer.page_response, 401))
        yield api.meter.watching(Guard(app, token, hosts, doors))


async def _dispatch(by_method: Mapping[str, Operation], request: Request) -> Response:
    """One route has all of a path's methods, so that a 405 lists them all."""
    return await by_method["GET" if request.method == "HEAD" else request.method].handler(request)


class _Mounted:
    """Starlette takes a function for a handler of requests, and an object for an application."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)
