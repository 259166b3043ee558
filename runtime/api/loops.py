"""How calls pass between a host program's event loop and trio, where debates run."""

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import partial
from typing import Any, Protocol, TypeVar

import trio

from runtime.models.provider import Progress, Provider
from runtime.system.bridge import Bridge
from runtime.values.calls import Profile, Reply, Request
from runtime.values.errors import MootError

T = TypeVar("T")

CLOSED = "The runtime is closed. Use it and its debates inside its `async with` block."


class Host(Protocol):
    """The event loop of the program that uses the library."""

    async def on_trio(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work` on trio. Cancelling cancels it, and waits for it to end."""

    def soon(self, work: Callable[[], None]) -> None:
        """Call `work` on trio, without waiting."""

    def hosted(self, callback: Callable[..., Awaitable[T] | T]) -> Callable[..., Awaitable[T]]:
        """The host's function as one that trio can await."""

    def provider(self, provider: Provider) -> Provider:
        """The host's provider as one that trio can call."""


async def called(callback: Callable[..., Awaitable[T] | T], *arguments: object) -> T:
    """Call a function that may or may not be async."""
    result = callback(*arguments)
    return await result if inspect.isawaitable(result) else result


class TrioHost:
    """A host on trio has nothing to cross."""

    async def on_trio(self, work: Callable[[], Awaitable[T]]) -> T:
        return await work()

    def soon(self, work: Callable[[], None]) -> None:
        work()

    def hosted(self, callback: Callable[..., Awaitable[T] | T]) -> Callable[..., Awaitable[T]]:
        return partial(called, callback)

    def provider(self, provider: Provider) -> Provider:
        return provider


class AsyncioHost:
    """Trio runs on a thread of its own, so that debates never hold up the host's loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._bridge: Bridge
        self._jobs: trio.Nursery
        self._open = False

    @contextlib.asynccontextmanager
    async def running(
        self, resource: contextlib.AbstractAsyncContextManager[T]
    ) -> AsyncIterator[T]:
        """Run trio for the length of the block, and hold `resource` open on it."""
        opened: asyncio.Future[T] = self._loop.create_future()
        ended: asyncio.Future[None] = self._loop.create_future()
        closing = trio.Event()

        async def main() -> None:
            self._bridge = Bridge(self._loop)
            async with trio.open_nursery() as self._jobs:
                async with resource as value:
                    self._bridge.soon_in_asyncio(opened.set_result, value)
                    await closing.wait()
                self._jobs.cancel_scope.cancel()

        def run() -> None:
            try:
                trio.run(main)
            except BaseException as error:
                self._bridge.soon_in_asyncio(ended.set_exception, error)
            else:
                self._bridge.soon_in_asyncio(ended.set_result, None)

        thread = threading.Thread(target=run, name="moot", daemon=True)
        thread.start()
        try:
            await _until_one(opened, ended)
            if not ended.done():
                self._open = True
                yield opened.result()
        finally:
            self._open = False
            self.soon(closing.set)
            try:
                await _until_one(ended)
            finally:
                if ended.done():
                    thread.join()  # Reporting was its last act, so the loop is not held up.
            ended.result()

    async def on_trio(self, work: Callable[[], Awaitable[T]]) -> T:
        if not self._open:
            raise MootError(CLOSED)
        scope, context = trio.CancelScope(), contextvars.copy_context()

        async def job() -> T:
            # As on trio, the work sees its caller's context variables, such as the current span.
            for variable, value in context.items():
                variable.set(value)
            with scope:
                return await work()
            raise MootError(CLOSED)

        outcome = self._bridge.in_trio(self._jobs, job)
        await _until_one(outcome, on_cancel=partial(self.soon, scope.cancel))
        if outcome.cancelled():
            raise MootError(CLOSED)
        return outcome.result()

    def soon(self, work: Callable[[], None]) -> None:
        self._bridge.soon_in_trio(work)

    def hosted(self, callback: Callable[..., Awaitable[T] | T]) -> Callable[..., Awaitable[T]]:
        # The callback sees the context variables of whoever handed it over, such as a trace.
        context = contextvars.copy_context()

        async def call(*arguments: object) -> T:
            return await self._bridge.in_asyncio(called(callback, *arguments), context.copy())

        return call

    def provider(self, provider: Provider) -> Provider:
        return _HostedProvider(provider, self)


async def _until_one(
    *futures: asyncio.Future[Any], on_cancel: Callable[[], None] = lambda: None
) -> None:
    """Wait for one of the futures. A cancellation is raised only then, so nothing is left over."""
    cancelled = None
    while not any(future.done() for future in futures):
        try:
            await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError as error:
            if not cancelled:
                on_cancel()
            cancelled = error
    if cancelled:
        raise cancelled


class _HostedProvider:
    def __init__(self, provider: Provider, host: AsyncioHost) -> None:
        self._host = host
        self._profile: Callable[..., Awaitable[Profile]] = host.hosted(provider.profile)
        self._complete: Callable[..., Awaitable[Reply]] = host.hosted(provider.complete)

    async def profile(self) -> Profile:
        return await self._profile()

    async def complete(self, request: Request, progress: Progress) -> Reply:
        relay = _Relay(progress, self._host)
        try:
            reply = await self._complete(request, relay)
        finally:
            relay.open = False
        if relay.failure:
            raise relay.failure
        return reply

    async def aclose(self) -> None:
        """Whoever plugged the provider in closes it."""


class _Relay:
    """Carries a provider's reports over to trio, in order."""

    def __init__(self, progress: Progress, host: AsyncioHost) -> None:
        self._progress, self._host = progress, host
        self.open = True
        self.failure: Exception | None = None

    def queued(self) -> None:
        self._post(self._progress.queued)

    def taken(self) -> None:
        self._post(self._progress.taken)

    def headers(self, headers: Mapping[str, str]) -> None:
        self._post(partial(self._progress.headers, headers))

    def content(self, text: str) -> None:
        self._post(partial(self._progress.content, text))

    def _post(self, report: Callable[[], None]) -> None:
        def deliver() -> None:
            # An exception here would end trio itself, and every debate with it.
            try:
                if self.open:
                    report()
            except Exception as error:
                self.failure = error

        self._host.soon(deliver)
