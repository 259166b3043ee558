"""Tasks that last as long as a block."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import trio


@asynccontextmanager
async def in_background(*tasks: Callable[[], Awaitable[None]]) -> AsyncIterator[trio.Nursery]:
    """They are cancelled when the block ends. Its own exception is not wrapped in a group."""
    failure: Exception | None = None
    async with trio.open_nursery() as nursery:
        for task in tasks:
            nursery.start_soon(task)
        try:
            yield nursery
        except Exception as error:
            failure = error
        nursery.cancel_scope.cancel()
    if failure:
        raise failure


@asynccontextmanager
async def until(*waits: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """The block is cancelled, and ends quietly, as soon as one of `waits` returns."""

    async def watch(wait: Callable[[], Awaitable[object]]) -> None:
        await wait()
        nursery.cancel_scope.cancel()

    async with in_background() as nursery:
        for wait in waits:
            nursery.start_soon(watch, wait)
        yield
