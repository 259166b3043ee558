"""Starts actors in order, replaces those that crash, and stops them in reverse."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio
from trio.lowlevel import checkpoint_if_cancelled

from ._actor import Actor, M
from ._bus import Bus, Ref
from ._child import Child, Restart
from ._events import Started, Stopped
from ._mailbox import Mailbox

BACKOFF = 0.5


class Supervisor:
    """Owns the tasks of the actors that it starts. Get one from `open_supervisor`."""

    def __init__(
        self,
        bus: Bus,
        nursery: trio.Nursery,
        max_restarts: int,
        period: float,
        grace: float,
        on_event: Callable[[Started | Stopped], object] | None,
        backoff: float = BACKOFF,
    ) -> None:
        self._bus = bus
        self._nursery = nursery
        self._max_restarts = max_restarts
        self._period = period
        self._grace = grace
        self._backoff = backoff
        self._on_event = _log_crash if on_event is None else on_event
        self._children: dict[str, Child] = {}
        self._closed = False
        self._failure: BaseException | None = None

    @property
    def running(self) -> list[str]:
        """The names of live actors, in the order they were started."""
        return list(self._children)

    async def start(
        self,
        name: str,
        factory: Callable[[], Actor[M]],
        *,
        restart: Restart = Restart.ON_CRASH,
        capacity: int = 64,
    ) -> Ref[M]:
        """Start an actor and wait for its `on_start`. `factory` is called again on each restart.

        If the first instance cannot start, its exception is raised here and nothing is retried.
        """
        await checkpoint_if_cancelled()
        if self._closed:
            raise RuntimeError(f"Cannot start {name!r}: the supervisor's block has ended.")
        if name in self._bus._recipients:
            raise ValueError(f"An actor named {name!r} is running. Stop it, or use another name.")
        if not callable(factory):
            raise TypeError(f"Pass a class or function that builds {name!r}, not {factory!r}.")
        _require_at_least(1, capacity=capacity)
        child = Child(self, Mailbox(name, capacity), factory, Restart(restart))
        self._children[name] = self._bus._recipients[name] = child
        self._nursery.start_soon(child.run, name=f"actor {name}")
        await child.wait_started()
        return Ref(self._bus, name)

    async def stop(self, *names: str, grace: float | None = None) -> None:
        """Stop these actors one by one, the last started first, and return once they are gone.

        Each takes no new messages, has `grace` seconds to handle those already sent, and is then
        cancelled. Names that are not running are ignored.
        """
        grace = self._grace_or_default(grace)
        wanted = set(names)
        children = [child for name, child in self._children.items() if name in wanted]
        for child in reversed(children):
            await child.stop(grace)
        if not children:
            await trio.lowlevel.checkpoint()

    def _grace_or_default(self, grace: float | None) -> float:
        if grace is None:
            return self._grace
        _require_at_least(0, grace=grace)
        return grace

    def _forget(self, name: str) -> None:
        del self._children[name], self._bus._recipients[name]

    def _emit(self, event: Started | Stopped) -> None:
        try:
            self._on_event(event)
        except BaseException as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        """End the block with this error."""
        self._record(error)
        self._nursery.cancel_scope.cancel()

    def _record(self, error: BaseException) -> None:
        # The first failure is the cause and later ones its effects, but Ctrl-C is never swallowed.
        if self._failure is None or not isinstance(error, Exception):
            self._failure = error
        elif error is not self._failure:
            self._failure.add_note(f"While the supervisor was stopping: {error!r}")


@asynccontextmanager
async def open_supervisor(
    bus: Bus,
    *,
    max_restarts: int = 3,
    period: float = 60.0,
    backoff: float = BACKOFF,
    grace: float = 5.0,
    on_event: Callable[[Started | Stopped], object] | None = None,
) -> AsyncIterator[Supervisor]:
    """Supervise actors for the length of a block, and stop them in reverse order when it ends.

    An actor that needs more than `max_restarts` restarts within `period` seconds cancels the
    block, which raises `TooManyRestarts`. No exception is wrapped in an `ExceptionGroup`.

    A replacement that fails to start is tried again after `backoff` seconds, then after twice
    that, and so on up to 16 times. Without `on_event`, each crash is logged.
    """
    _require_at_least(0, max_restarts=max_restarts, period=period, backoff=backoff, grace=grace)
    supervisor = None
    try:
        async with trio.open_nursery() as nursery:
            supervisor = Supervisor(bus, nursery, max_restarts, period, grace, on_event, backoff)
            try:
                try:
                    yield supervisor
                except Exception as error:
                    supervisor._record(error)
                supervisor._closed = True
                if not nursery.cancel_scope.cancel_called:
                    await checkpoint_if_cancelled()
                    await supervisor.stop(*supervisor.running)
            except trio.Cancelled:
                raise
            except BaseExceptionGroup as group:
                # A nursery in the block hands on its tasks' cancellations as a group.
                cancelled, others = group.split(trio.Cancelled)
                if others:
                    supervisor._record(others)
                if cancelled:
                    raise cancelled from None
            except BaseException as error:
                supervisor._record(error)
            finally:
                supervisor._closed = True
                for child in reversed(list(supervisor._children.values())):
                    await child.cancel()
    finally:
        # Raised outside the nursery, which would wrap it; and in place of an outside
        # cancellation, which trio delivers again at the next checkpoint.
        if supervisor is not None and supervisor._failure is not None:
            raise supervisor._failure


def _log_crash(event: Started | Stopped) -> None:
    if isinstance(event, Stopped) and isinstance(event.error, Exception):
        logging.getLogger(__package__).error("Actor %r crashed.", event.name, exc_info=event.error)


def _require_at_least(minimum: int, **arguments: float) -> None:
    for name, value in arguments.items():
        if not value >= minimum:  # also refuses NaN
            raise ValueError(f"{name} must be at least {minimum}, not {value!r}.")
