"""An asyncio loop on a thread of its own, for Temporal's SDK, with calls in both directions."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import trio

T = TypeVar("T")


class Bridge:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._trio = trio.lowlevel.current_trio_token()

    async def in_asyncio(self, work: Coroutine[Any, Any, T]) -> T:
        """From trio. Cancelling the caller cancels `work`, without waiting for it."""
        done = trio.Event()

        def announce(_: object) -> None:
            with suppress(trio.RunFinishedError):
                self._trio.run_sync_soon(done.set)

        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        future.add_done_callback(announce)
        try:
            await done.wait()
        finally:
            future.cancel()
        return future.result()

    def set(self, event: asyncio.Event) -> None:
        """From trio."""
        self._loop.call_soon_threadsafe(event.set)

    def in_trio(
        self, nursery: trio.Nursery, work: Callable[[], Awaitable[T]]
    ) -> "asyncio.Future[T]":
        """From asyncio. `work` runs to its end in `nursery`, whatever becomes of the caller."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        async def run() -> None:
            try:
                future.set_result(await work())
            except Exception as error:
                future.set_exception(error)

        def start() -> None:
            # An error here would end trio itself.
            try:
                nursery.start_soon(run)
            except RuntimeError as closed:
                future.set_exception(closed)

        self._trio.run_sync_soon(start)
        return asyncio.wrap_future(future)


@contextmanager
def open_bridge() -> Iterator[Bridge]:
    loop = asyncio.new_event_loop()
    closing = asyncio.Event()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(closing.wait())

    thread = threading.Thread(target=run, name="temporal", daemon=True)
    thread.start()
    try:
        yield Bridge(loop)
    finally:
        loop.call_soon_threadsafe(closing.set)
        thread.join(2)
