"""The MCP server on standard input and output, or as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import trio
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp

from runtime.service.admission import Admission
from runtime.service.http.guard import MAX_BODY
from runtime.service.mcp.server import build_server
from runtime.service.runs import RunService


class _Input(anyio.AsyncFile[str]):
    """The SDK's reader cannot be cancelled, so a signal would wait for the next line."""

    async def readline(self) -> str:
        return await trio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


async def serve_stdio(backend: RunService, admission: Admission, store: Path) -> None:
    """Serve one client until it closes standard input, or this is cancelled."""
    server = build_server(backend, admission, store)
    # Not `sys.stdin`, and never closed: either would wait for the lock that a blocked read holds.
    lines = open(0, encoding="utf-8", errors="replace", closefd=False)  # noqa: ASYNC230, SIM115
    async with stdio_server(_Input(lines)) as (received, sent):
        await server.run(received, sent, server.create_initialization_options())


@asynccontextmanager
async def open_mcp_app(backend: RunService, admission: Admission) -> AsyncIterator[ASGIApp]:
    """Streamable HTTP, at whatever path it is given. The caller checks token, Host and Origin.

    It keeps no sessions, so any server of a cluster can answer, and a restart loses nothing.
    """
    sessions = StreamableHTTPSessionManager(
        build_server(backend, admission),
        stateless=True,
        security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        max_request_body_size=MAX_BODY,
    )
    async with sessions.run():
        yield sessions.handle_request
