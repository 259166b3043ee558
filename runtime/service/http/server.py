"""A server's process: its socket, its signals, and an exit that no client can hold up."""

import ctypes
import gc
import ipaddress
import logging
import os
import platform
import resource
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import Any, cast

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import ConnectionState
from starlette.types import ASGIApp

from runtime.system.background import in_background
from runtime.system.logs import LOGGER, log
from runtime.values.errors import InputError

STALL = 30
"""Seconds for which a client may take no data before its connection is dropped."""

_BACKLOG = 1024
_DRAIN = 2.0
_WRAP_UP = 30.0
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # From malloc.h.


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
    _keep_heap_compact()
    stopping = trio.Event()

    async def watch_signals() -> None:
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            await anext(signals)
            log.info("stopping")
            stopping.set()
            with trio.move_on_after(_DRAIN + grace + _WRAP_UP):
                await anext(signals)
        sys.stderr.flush()
        os._exit(1)  # The journals hold all that the next server needs.

    async with in_background() as nursery, open_app(stopping) as app:
        _favour_latency()
        nursery.start_soon(watch_signals)
        listener.listen(_BACKLOG)
        host, port, *_ = listener.getsockname()
        on_ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        await _answer(listener, app, stopping)


async def _answer(listener: socket.socket, app: ASGIApp, stopping: trio.Event) -> None:
    """Hypercorn speaks HTTP on each connection, but does not own them.

    Its own loop would let one connection's error end the process, and wait for ever for a write
    to a client that has stalled.
    """
    config, context = Config(), WorkerContext(None)
    config.keep_alive_timeout = 75  # Longer than the minute for which proxies keep a connection.
    config.include_server_header = False
    config.errorlog = logging.getLogger(f"{LOGGER}.http")
    wrapped = ASGIWrapper(cast(Any, app))
    streams: set[trio.SocketStream] = set()

    async def converse(stream: trio.SocketStream) -> None:
        streams.add(stream)
        try:
            await TCPServer(wrapped, config, context, ConnectionState({}), cast(Any, stream))
        except Exception as error:
            log.warning("connection failed", cause=repr(error))
        finally:
            streams.remove(stream)

    async def hang_up() -> None:
        await trio.sleep(_DRAIN)
        for stream in streams:
            stream.socket.close()
        connections.cancel_scope.cancel()

    listeners = [trio.SocketListener(trio.socket.from_stdlib_socket(listener))]
    async with trio.open_nursery() as timer:
        async with trio.open_nursery() as connections:
            async with trio.open_nursery() as accepting:
                accept = partial(trio.serve_listeners, handler_nursery=connections)
                accepting.start_soon(accept, converse, listeners)
                await stopping.wait()
                accepting.cancel_scope.cancel()
            await context.terminated.set()  # Each connection closes once it is idle.
            timer.start_soon(hang_up)
        timer.cancel_scope.cancel()


def _allow_many_files() -> None:
    """Each running debate holds a journal, and the usual soft limit is 1,024 files or fewer."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _keep_heap_compact() -> None:
    """Have glibc give large buffers pages of their own, and share one heap between threads.

    By default each request's body is freed among a debate's long-lived texts, and leaves a hole.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 68 * 1024)  # Just above a socket's read buffer.
        mallopt(_M_ARENA_MAX, 1)


def _favour_latency() -> None:
    # A full collection would otherwise stop the loop to walk everything that was imported.
    gc.collect()
    gc.freeze()
    # By default each call in flight would age into the oldest generation, and so set one off.
    gc.set_threshold(10_000, 5, 20)
    # While a thread computes, the loop waits this long for the interpreter after each system call.
    sys.setswitchinterval(0.0005)
