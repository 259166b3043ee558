"""Calls between trio and an asyncio loop that runs on another thread."""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import trio

from runtime.values.errors import MootError

T = TypeVar("T")


class Bridge:
    """Create it on trio."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._token = trio.lowlevel.current_trio_token()

    def soon_in_trio(self, function: Callable[[], object]) -> None:
        """It must not raise: that would end trio itself."""
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(function)

    def soon_in_asyncio(self, function: Callable[..., object], *arguments: object) -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            self._loop.call_soon_threadsafe(function, *arguments)

    def in_trio(self, nursery: trio.Nursery, work: Callable[[], Awaitable[T]]) -> asyncio.Future[T]:
        """From asyncio. `work` runs in `nursery`, whatever becomes of the caller.

        The future is cancelled if the nursery closes first.
        """
        outcome: asyncio.Future[T] = self._loop.create_future()
        outcome.add_done_callback(_mark_seen)

        def settle(how: Callable[[Any], None], value: object) -> None:
            if not outcome.done():
                how(value)

        async def run() -> None:
            try:
                self.soon_in_asyncio(settle, outcome.set_result, await work())
            except Exception as error:
                self.soon_in_asyncio(settle, outcome.set_exception, error)
            except BaseException:
                self.soon_in_asyncio(outcome.cancel)
                raise

        def start() -> None:
            try:
                nursery.start_soon(run)
            except RuntimeError:
                self.soon_in_asyncio(outcome.cancel)

        self._token.run_sync_soon(start)
        return outcome

    async def in_asyncio(
        self,
        work: Coroutine[Any, Any, T],
        context: contextvars.Context | None = None,
        *,
        abandon_on_cancel: bool = False,
    ) -> T:
        """From trio. Cancelling the caller cancels `work`, and by default waits for it to end."""
        done = trio.Event()
        task: asyncio.Task[T]

        def begin() -> None:
            nonlocal task
            task = self._loop.create_task(work, context=context)
            task.add_done_callback(_mark_seen)
            task.add_done_callback(lambda _: self.soon_in_trio(done.set))

        self._loop.call_soon_threadsafe(begin)
        try:
            await done.wait()
        except trio.Cancelled:
            self.soon_in_asyncio(lambda: task.cancel())
            if not abandon_on_cancel:
                with trio.CancelScope(shield=True):
                    await done.wait()
            raise
        # Cancellation, Ctrl-C and `sys.exit` are the asyncio loop's to act on.
        if task.cancelled() or not isinstance(task.exception(), Exception | None):
            raise MootError("The asyncio loop interrupted a call that Moot was waiting for.")
        return task.result()


@contextmanager
def open_bridge() -> Iterator[Bridge]:
    """From trio: a new asyncio loop, which runs until the block ends."""
    loop = asyncio.new_event_loop()
    closing = asyncio.Event()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(closing.wait())

    thread = threading.Thread(target=run, name="asyncio", daemon=True)
    thread.start()
    try:
        yield Bridge(loop)
    finally:
        loop.call_soon_threadsafe(closing.set)
        thread.join(2)


def _mark_seen(future: asyncio.Future[Any]) -> None:
    """Or asyncio logs the exception of work that nobody waits for any longer."""
    if not future.cancelled():
        future.exception()
