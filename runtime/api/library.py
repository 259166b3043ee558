"""The ways into the library: one debate or a runtime for many, on trio, on asyncio or blocking."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from functools import partial
from typing import Any, Unpack

import trio
from msgspec.structs import replace

from runtime.api.handles import RunResult, Runtime
from runtime.api.keywords import DebateKeywords, ProtocolArgument, RuntimeKeywords, checked
from runtime.api.loops import AsyncioHost, Host, TrioHost
from runtime.api.output_type import OutputT
from runtime.engine.manager import Manager, open_manager
from runtime.models.pool import Models
from runtime.settings import Settings, load_settings
from runtime.values.errors import InputError


@asynccontextmanager
async def open_runtime(**keywords: Unpack[RuntimeKeywords]) -> AsyncIterator[Runtime]:
    """A runtime on trio. Leaving the block cancels the debates that are still running."""
    if not trio.lowlevel.in_trio_task():
        raise InputError(
            "This is not running on trio. Use run_debate_asyncio or open_runtime_asyncio."
        )
    host = TrioHost()
    async with _manager(keywords, host) as manager:
        with _lent(manager, host) as runtime:
            yield runtime


@asynccontextmanager
async def open_runtime_asyncio(**keywords: Unpack[RuntimeKeywords]) -> AsyncIterator[Runtime]:
    """The same on asyncio. Callbacks, providers and tools run on the caller's loop."""
    if trio.lowlevel.in_trio_task():
        raise InputError("This is running on trio. Use run_debate or open_runtime.")
    host = AsyncioHost()
    async with host.running(_manager(keywords, host)) as manager:
        with _lent(manager, host) as runtime:
            yield runtime


async def run_debate(
    protocol: ProtocolArgument,
    *,
    output_type: type[OutputT] | None = None,
    **keywords: Unpack[DebateKeywords],
) -> RunResult[OutputT]:
    """Run one debate on trio, until it ends or pauses. Cancelling the call cancels the debate.

    `protocol` is a bundled name, a TOML file, TOML text or its dictionary. With `output_type`, the
    result's `output` is the verdict in that class. The keywords mirror the command line's flags.
    Raises `InputError`, before any paid call, for input that cannot be used. Whatever goes wrong
    in the debate itself is told by the result's `status` and `reason`.
    """
    shared, own = _split(keywords)
    async with open_runtime(**shared) as runtime:
        return await runtime.run(protocol, output_type=output_type, **own)


async def run_debate_asyncio(
    protocol: ProtocolArgument,
    *,
    output_type: type[OutputT] | None = None,
    **keywords: Unpack[DebateKeywords],
) -> RunResult[OutputT]:
    """`run_debate` on asyncio. Callbacks, providers and tools run on the caller's loop."""
    shared, own = _split(keywords)
    async with open_runtime_asyncio(**shared) as runtime:
        return await runtime.run(protocol, output_type=output_type, **own)


def run_debate_sync(
    protocol: ProtocolArgument,
    *,
    output_type: type[OutputT] | None = None,
    **keywords: Unpack[DebateKeywords],
) -> RunResult[OutputT]:
    """`run_debate` for code without an event loop. Ctrl-C cancels the debate."""
    if trio.lowlevel.in_trio_run():
        raise InputError("run_debate_sync would block trio. Use `await run_debate(...)`.")
    try:
        return trio.run(partial(run_debate, protocol, output_type=output_type, **keywords))
    except BaseExceptionGroup as group:
        # Trio's nurseries wrap an interrupt, and the caller's `except` would miss it.
        if group.subgroup(KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise


def _split(keywords: Mapping[str, object]) -> tuple[dict[str, Any], dict[str, Any]]:
    own = checked(keywords, DebateKeywords)
    return {name: own.pop(name) for name in RuntimeKeywords.__annotations__ if name in own}, own


def _manager(keywords: Mapping[str, object], host: Host) -> AbstractAsyncContextManager[Manager]:
    given = checked(keywords, RuntimeKeywords)
    settings = given.get("settings")
    providers = {spec: host.provider(each) for spec, each in given.get("providers", {}).items()}
    return open_manager(
        Models(settings if isinstance(settings, Settings) else load_settings(settings), providers),
        [replace(tool, run=host.hosted(tool.run)) for tool in given.get("tools", ())],
        given.get("custom_checks", {}),
    )


@contextmanager
def _lent(manager: Manager, host: Host) -> Iterator[Runtime]:
    runtime = Runtime(manager, host)
    try:
        yield runtime
    finally:
        runtime._closed = True
