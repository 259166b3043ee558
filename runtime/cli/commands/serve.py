"""`serve`: debates over HTTP, with the live page and MCP."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runtime.cli import flags
from runtime.cli.cluster_flags import temporal_flags
from runtime.cli.terminal import tell
from runtime.cluster import require_extra
from runtime.values.errors import InputError

if TYPE_CHECKING:
    from runtime.engine.manager import Manager
    from runtime.engine.options import Options
    from runtime.service.runs import RunService


@click.command()
@click.option(
    "--host", default="127.0.0.1", help="Any but loopback needs MOOT_TOKEN.", metavar="IP"
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="Default: 8000."
)
@click.option(
    "--store",
    default="debate-workspace/served",
    envvar="MOOT_STORE",
    metavar="DIR",
    help="Where debates are kept; with --temporal, a postgresql:// address. "
    "Default: debate-workspace/served.",
)
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="A name that clients know this server by, besides localhost and IP addresses.",
)
@click.option(
    "--allow-protocol",
    "allow_protocols",
    multiple=True,
    metavar="PROTOCOL",
    help="Offer only these: a file, a bundled name, or `bundled` for all of those.",
)
@click.option(
    "--max-running",
    type=click.IntRange(1),
    default=512,
    metavar="N",
    help="Debates that run at once. Default: 512.",
)
@click.option(
    "--max-queued",
    type=click.IntRange(0),
    default=1000,
    metavar="N",
    help="Debates that may wait for room. Default: 1000.",
)
@flags.grace_flag
@flags.model_flags
@flags.tool_flags
@temporal_flags
@flags.log_flags
def command(**given: Any) -> None:
    """Serve debates over HTTP, with a live page at / and MCP at /mcp.

    With MOOT_TOKEN set, every request but /healthz needs it as a bearer token. Clients may name the
    models that these flags name, and spend up to --budget on each debate.
    """
    if not all(map(find_spec, ("hypercorn", "prometheus_client", "sse_starlette", "starlette"))):
        raise InputError(
            "`serve` needs the `serve` extra, which is not installed. "
            'In a clone of Moot, run: pip install ".[serve]"'
        )
    if not given["temporal"] and "://" in given["store"]:
        raise InputError("A store in a database needs --temporal HOST:PORT. Or name a folder.")

    import trio
    from starlette.types import ASGIApp

    from runtime.engine.manager import open_manager
    from runtime.models.pool import Models
    from runtime.service.admission import Admission
    from runtime.service.http.app import open_app
    from runtime.service.http.server import listen, run_server

    flags.configure_logs(given)
    operator, settings = flags.options_from(given), flags.settings_from(given)
    token = os.environ.get("MOOT_TOKEN", "").strip()
    hosts = given["hosts"]

    @asynccontextmanager
    async def assemble(stopping: trio.Event) -> AsyncIterator[ASGIApp]:
        async with open_manager(Models(settings, serves_others=True)) as manager:
            admission = Admission(manager, operator, given["allow_protocols"])
            await admission.check()
            async with (
                _open_backend(given, manager, operator) as backend,
                open_app(backend, admission, stopping, token=token, hosts=hosts) as app,
            ):
                yield app

    with listen(given["host"], given["port"], secured=bool(token)) as listener:
        trio.run(run_server, listener, assemble, _announce, given["grace"])


def _announce(url: str) -> None:
    tell(f"Serving on {url}")


def _open_backend(
    given: dict[str, Any], manager: "Manager", operator: "Options"
) -> "AbstractAsyncContextManager[RunService]":
    if given["temporal"]:
        require_extra("psycopg", "psycopg_pool", "temporalio")
        from runtime.cluster.addresses import addresses_from
        from runtime.cluster.store import open_backend

        return open_backend(addresses_from(given), given["max_queued"])

    from runtime.service.folder_store import open_local_backend

    limits = {name: given[name] for name in ("max_running", "max_queued", "grace")}
    return open_local_backend(manager, Path(given["store"]), operator, **limits)
