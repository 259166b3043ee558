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

import trio
from hypercorn.config import Config
from hypercorn.trio import serve
from starlette.types import ASGIApp

from runtime.logs import LOGGER, log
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

    It ends the process itself if a client, or a second signal, leaves no other way.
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

    async def answer(app: ASGIApp, task_status: trio.TaskStatus[list[str]]) -> None:
        config = _config(listener)
        await serve(cast(Any, app), config, shutdown_trigger=stopping.wait, task_status=task_status)
        drained.set()

    failure: Exception | None = None
    async with trio.open_nursery() as nursery:
        try:
            async with open_app(stopping) as app:
                _favour_latency()
                nursery.start_soon(watch_signals)
                on_ready((await nursery.start(answer, app))[0])
                await stopping.wait()
                with trio.move_on_after(_DRAIN):
                    await drained.wait()
        except Exception as error:
            failure = error
        else:
            # Hypercorn shields its writes, so nothing cancels one to a client that has stalled.
            if not drained.is_set():
                _exit(0)
        nursery.cancel_scope.cancel()
    if failure:
        raise failure


def _config(listener: socket.socket) -> Config:
    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.backlog = _BACKLOG
    config.graceful_timeout = _DRAIN / 2
    config.keep_alive_timeout = 75  # Longer than the minute for which proxies keep a connection.
    config.include_server_header = False
    config.errorlog = logging.getLogger(f"{LOGGER}.http")
    return config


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
    # While a thread computes, the loop waits this long for the interpreter after each system call.
    sys.setswitchinterval(0.0005)


def _exit(code: int) -> NoReturn:
    sys.stderr.flush()
    os._exit(code)
