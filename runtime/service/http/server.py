"""A server's process: its socket, its signals, and an exit that no client can hold up."""

import gc
import ipaddress
import logging
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, NoReturn, cast

import hypercorn.trio.run
import trio
from hypercorn.config import Config
from hypercorn.trio import serve
from hypercorn.trio.tcp_server import TCPServer
from starlette.types import ASGIApp

from runtime.system.background import in_background
from runtime.system.logs import LOGGER, log
from runtime.values.errors import InputError

STALL = 30
"""Seconds for which a client may take no data before its connection is dropped."""

_BACKLOG = 1024
_DRAIN = 2.0
_WRAP_UP = 30.0


def listen(host: str, port: int, *, secured: bool) -> socket.socket:
    """Bound, but refusing connections until `run_server` is ready for them."""
    try:
        family, kind, _, _, address = socket.getaddrinfo(
            host.strip("[]") or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        if not (secured or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"Other machines could reach {host}, and anyone there could spend your budget. "
                "Set MOOT_TOKEN to a long secret first, or leave --host out."
            )
        listener = socket.socket(family, kind)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALL * 1000)
        try:
            listener.bind(address)
        except OSError:
            listener.close()
            raise
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None
    return listener


async def run_server(
    listener: socket.socket,
    open_app: Callable[[trio.Event], AbstractAsyncContextManager[ASGIApp]],
    on_ready: Callable[[str], None],
    grace: float,
) -> None:
    """Serve until SIGTERM or SIGINT. `open_app` gets the event that says so, and `grace` to close.

    A second signal ends the process at once, and so does a stop that takes far too long.
    """
    _allow_many_files()
    stopping, drained = trio.Event(), trio.Event()

    async def watch_signals() -> None:
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            await anext(signals)
            log.info("stopping")
            stopping.set()
            with trio.move_on_after(_DRAIN + grace + _WRAP_UP):
                await anext(signals)
        _exit(1)  # The journals hold all that the next server needs.

    async def answer(app: ASGIApp) -> None:
        await _serve(listener, app, stopping)
        drained.set()

    async with in_background() as nursery:
        async with open_app(stopping) as app:
            _favour_latency()
            nursery.start_soon(watch_signals)
            listener.listen(_BACKLOG)
            host, port, *_ = listener.getsockname()
            on_ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
            nursery.start_soon(answer, app)
            await stopping.wait()
            with trio.move_on_after(_DRAIN):
                await drained.wait()
        if not drained.is_set():
            _exit(0)  # Hypercorn cannot be cancelled while it writes to a client that has stalled.


class _ContainedConnection(TCPServer):
    """Hypercorn lets an error in one connection, such as a malformed upgrade, end all the others.

    Its public interface has no hook around a connection, so this one class stands in for its own.
    """

    async def run(self) -> None:
        try:
            await super().run()
        except* Exception as errors:
            log.warning("connection failed", cause=repr(errors))


async def _serve(listener: socket.socket, app: ASGIApp, stopping: trio.Event) -> None:
    vars(hypercorn.trio.run)["TCPServer"] = _ContainedConnection
    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.backlog, config.graceful_timeout = _BACKLOG, _DRAIN
    config.keep_alive_timeout = 75  # Longer than the minute for which proxies keep a connection.
    config.include_server_header = False
    config.errorlog = logging.getLogger(f"{LOGGER}.http")
    config.errorlog.setLevel(logging.WARNING)
    await serve(cast(Any, app), config, shutdown_trigger=stopping.wait)


def _exit(code: int) -> NoReturn:
    sys.stderr.flush()
    os._exit(code)


def _allow_many_files() -> None:
    """Each running debate holds a journal, and the usual soft limit is 1,024 files or fewer."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _favour_latency() -> None:
    # A full collection would otherwise stop the loop to walk everything that was imported.
    gc.collect()
    gc.freeze()
    # By default each call in flight would age into the oldest generation, and so set one off.
    gc.set_threshold(10_000, 5, 20)
    # While a thread computes, the loop waits this long for the interpreter after each system call.
    sys.setswitchinterval(0.0001)
