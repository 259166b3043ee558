"""One supervised name: a mailbox, a task, and a succession of actor instances."""

from collections.abc import Callable
from enum import Enum
from typing import TYPE_CHECKING, Any

import trio
from trio.lowlevel import cancel_shielded_checkpoint, current_task

from ._actor import Actor, StopActor
from ._errors import ActorCrashed, ActorStopped, AskFailed, TooManyRestarts
from ._events import DeadLetter, Reason, Started, Stopped
from ._mailbox import Envelope, Mailbox

if TYPE_CHECKING:
    from ._supervisor import Supervisor


class Restart(Enum):
    """When an actor that ended by itself is replaced. One that is stopping is replaced only
    to handle what its mailbox still holds.
    """

    ALWAYS = "always"
    ON_CRASH = "on_crash"
    NEVER = "never"


RESTARTS_AFTER: dict[Restart, tuple[Reason, ...]] = {
    Restart.ALWAYS: ("crashed", "finished"),
    Restart.ON_CRASH: ("crashed",),
    Restart.NEVER: (),
}
MAX_DOUBLINGS = 4


class Child:
    def __init__(
        self,
        supervisor: "Supervisor",
        mailbox: Mailbox,
        factory: Callable[[], Actor[Any]],
        restart: Restart,
    ) -> None:
        self.mailbox = mailbox
        self._supervisor = supervisor
        self._factory = factory
        self._restarts_after = RESTARTS_AFTER[restart]
        self._recent_restarts: tuple[float, ...] = ()
        self._failed_starts = 0
        self._backing_off = trio.CancelScope()
        # Shielded, so that outside cancellation reaches children in order, through the supervisor.
        self._scope = trio.CancelScope(shield=True)
        self._cancel_reason: Reason = "killed"
        self._handling: Envelope | None = None
        self._starting: trio.Event | None = trio.Event()
        self._start_error: BaseException | None = None
        self._gone = trio.Event()

    async def wait_started(self) -> None:
        """Wait for the first `on_start`. If this raises, the child is gone."""
        assert self._starting is not None
        try:
            await self.mailbox.wait_for(self._starting)
        except BaseException:
            await self.cancel()
            raise
        if self._start_error is not None:
            raise self._start_error

    async def stop(self, grace: float | None = None) -> None:
        grace = self._supervisor._grace_or_default(grace)
        if grace == 0:
            self._scope.cancel()
        else:
            self._scope.deadline = min(self._scope.deadline, trio.current_time() + grace)
        self.mailbox.close()
        self._backing_off.cancel()
        if current_task() is not self.mailbox.reader:  # an actor cannot wait for its own end
            await self.mailbox.wait_for(self._gone)

    async def cancel(self) -> None:
        """Stop at once, even when the caller is cancelled."""
        if not self._scope.cancel_called:
            self._cancel_reason = "cancelled"
        with trio.CancelScope(shield=True):
            await self.stop(0)

    async def run(self) -> None:
        self.mailbox.reader = current_task()
        supervisor, name = self._supervisor, self.mailbox.name
        end = Stopped(name, "cancelled")
        restarts = 0
        try:
            while True:
                supervisor._emit(Started(name, restarts))
                end = await self._live()
                # Nothing yields from here to the back-off, so an asker that is woken by the
                # crash finds the restart, or the supervisor's failure, already decided.
                supervisor._emit(end)
                if self._handling is not None:
                    self._abandon(self._handling, end, was_handling=True)
                    self._handling = None
                if not self._restart(end):
                    break
                await self._back_off()
                if self._unwanted():
                    break
                restarts += 1
        except BaseException as error:  # a KeyboardInterrupt between instances
            supervisor._fail(error)
        finally:
            self.mailbox.close()
            supervisor._forget(name)
            for envelope in self.mailbox.take_all():
                self._abandon(envelope, end, was_handling=False)
            if self._starting is not None:
                self._start_error = end.error or ActorStopped(
                    f"Actor {name!r} ended ({end.reason}) before it had started."
                )
                self._starting.set()
            self._gone.set()

    async def _live(self) -> Stopped:
        """Run one instance from its factory to its `on_stop`."""
        mailbox, bus = self.mailbox, self._supervisor._bus
        started: Actor[Any] | None = None
        reason: Reason = "stopped"
        error: BaseException | None = None
        try:
            with self._scope:
                actor = self._factory()
                await actor.on_start()
                started = actor
                if self._starting is not None:
                    self._starting.set()
                    self._starting = None
                while envelope := await mailbox.get():
                    self._handling = envelope
                    bus._publish(mailbox.name, envelope.message)
                    try:
                        envelope.settle(await actor.receive(envelope.message))
                    except (StopActor, BaseExceptionGroup) as raised:
                        if (stop := _as_stop(raised)) is None:
                            raise
                        envelope.settle(stop.answer)
                        reason = "finished"
                    self._handling = envelope = None  # an idle actor keeps no message alive
                    if reason == "finished":
                        break
            if self._scope.cancelled_caught:
                reason = self._cancel_reason
        except BaseException as crash:
            error = self._note(crash)

        self._failed_starts = self._failed_starts + 1 if started is None else 0
        if started is None:
            await cancel_shielded_checkpoint()  # a factory that keeps failing must not spin
        else:
            try:
                with trio.move_on_after(self._supervisor._grace, shield=True) as cleanup:
                    await started.on_stop()
                if cleanup.cancelled_caught and reason == "stopped":
                    reason = "killed"
            except BaseException as crash:
                self._note(crash)
                if error is None:
                    error = crash
                else:
                    error.add_note(f"Then on_stop raised {crash!r}.")
        return Stopped(mailbox.name, reason if error is None else "crashed", error)

    def _note(self, crash: BaseException) -> BaseException:
        if not isinstance(crash, Exception):  # KeyboardInterrupt, SystemExit: no restart helps
            self._supervisor._fail(crash)
        return crash

    def _restart(self, end: Stopped) -> bool:
        """Decide whether another instance follows, failing the supervisor past its limit."""
        supervisor = self._supervisor
        if (
            end.reason not in self._restarts_after
            or self._starting is not None  # the first start failed, and its caller is told
            or self._unwanted()
        ):
            return False
        now, limit, period = trio.current_time(), supervisor._max_restarts, supervisor._period
        self._recent_restarts = (*(t for t in self._recent_restarts if now - t < period), now)
        if len(self._recent_restarts) > limit:
            failure = TooManyRestarts(
                f"Actor {end.name!r} passed the limit of {limit} restarts in {period:g} s. "
                + (f"It last raised {end.error!r}." if end.error else "It last ended normally.")
            )
            failure.__cause__ = end.error
            supervisor._fail(failure)
            return False
        self._scope = trio.CancelScope(shield=True, deadline=self._scope.deadline)
        return True

    def _unwanted(self) -> bool:
        failed = self._supervisor._failure is not None
        return failed or self._scope.cancel_called or self.mailbox.exhausted

    async def _back_off(self) -> None:
        """Wait after a failed start, and longer each time. A bad message must not delay others."""
        if not (self._failed_starts and self._supervisor._backoff) or self.mailbox.closed:
            return
        delay = self._supervisor._backoff * 2 ** min(self._failed_starts - 1, MAX_DOUBLINGS)
        # The wait is no part of the period, or an actor that never recovers could pass no limit.
        self._recent_restarts = tuple(time + delay for time in self._recent_restarts)
        with trio.CancelScope(shield=True) as self._backing_off:
            await trio.sleep(delay)

    def _abandon(self, envelope: Envelope, end: Stopped, *, was_handling: bool) -> None:
        """Fail an ask that somebody waits for; anything else is a dead letter."""
        if envelope.is_ask and envelope.waiter is not None:
            failure: AskFailed
            if was_handling and end.error is not None:
                failure = ActorCrashed(f"Actor {end.name!r} crashed: {end.error!r}")
            else:
                failure = ActorStopped(f"Actor {end.name!r} ended ({end.reason}) before answering.")
            failure.__cause__ = end.error
            envelope.settle(failure=failure)
            return
        envelope.settle()
        try:
            self._supervisor._bus._bury(DeadLetter(end.name, envelope.message, end.reason))
        except BaseException as error:
            self._supervisor._fail(error)


def _as_stop(error: BaseException) -> StopActor | None:
    """A nursery wraps what its tasks raise. That is a stop unless one of them also failed."""
    if not isinstance(error, BaseExceptionGroup):
        return error if isinstance(error, StopActor) else None
    stops, others = error.split(StopActor)
    if stops is None or (others and others.split(trio.Cancelled)[1]):
        return None
    return _as_stop(stops.exceptions[0])
