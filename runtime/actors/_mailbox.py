"""A bounded queue with many senders and one reader.

It parks and wakes tasks directly. A memory channel passes through the scheduler on every send
and receive, and an ask would need an event on top; here a round trip is two task switches.
"""

from collections import OrderedDict, deque
from typing import Any

import trio
from trio.lowlevel import (
    Abort,
    Task,
    checkpoint,
    checkpoint_if_cancelled,
    current_task,
    enable_ki_protection,
    reschedule,
    wait_task_rescheduled,
)

from ._errors import AskFailed, Deadlock

# How many messages a task may send or handle before it must let other tasks run.
BURST = 64


class Envelope:
    """A message, and the task (if any) that waits for it to be admitted or answered."""

    __slots__ = ("answer", "failure", "is_ask", "message", "waiter")

    def __init__(self, message: object, is_ask: bool) -> None:
        self.message = message
        self.is_ask = is_ask
        self.waiter: Task | None = None
        self.answer: Any = None
        self.failure: AskFailed | None = None

    @enable_ki_protection
    def settle(self, answer: object = None, failure: AskFailed | None = None) -> None:
        """Wake the sender, if it still waits."""
        if self.waiter is not None:
            self.answer, self.failure = answer, failure
            reschedule(self.waiter)
            self.waiter = None


class Mailbox:
    __slots__ = ("_blocked", "_burst", "_capacity", "_idle", "_queue", "closed", "name", "reader")

    def __init__(self, name: str, capacity: int) -> None:
        self.name = name
        self.reader: Task | None = None
        self.closed = False
        self._capacity = capacity
        self._queue: deque[Envelope] = deque()
        self._blocked: OrderedDict[Envelope, None] = OrderedDict()
        self._idle: Task | None = None
        self._burst = 0

    @property
    def exhausted(self) -> bool:
        return self.closed and not self._queue

    @enable_ki_protection
    async def put(self, envelope: Envelope) -> None:
        """Wait until a tell is admitted, or an ask is settled."""
        full = len(self._queue) >= self._capacity
        waits = full or envelope.is_ask
        if waits:
            sender = current_task()
            self._refuse_cycle(sender)
        if full:
            self._blocked[envelope] = None
        else:
            self._queue.append(envelope)
            self._wake_reader()
        if not waits:
            return

        def abort(_: object) -> Abort:
            # A message that was admitted stays, and its answer is dropped.
            envelope.waiter = None
            self._blocked.pop(envelope, None)
            return Abort.SUCCEEDED

        envelope.waiter = sender
        sender.custom_sleep_data = self
        await wait_task_rescheduled(abort)

    @enable_ki_protection
    async def get(self) -> Envelope | None:
        """Return the next envelope, or None once the mailbox is exhausted."""
        if not self._queue and not self.closed:
            self._burst = 0
            self._idle = self.reader
            await wait_task_rescheduled(self._abort_get)
        elif self._burst >= BURST:
            self._burst = 0
            await checkpoint()
        # Also after waking: an actor that was killed in the meantime must take no more.
        await checkpoint_if_cancelled()
        if not self._queue:
            return None
        self._burst += 1
        if self._blocked:
            # The free place is handed over here, so that no later sender can take it first.
            admitted, _ = self._blocked.popitem(last=False)
            self._queue.append(admitted)
            if not admitted.is_ask:
                admitted.settle()
        return self._queue.popleft()

    async def wait_for(self, event: trio.Event) -> None:
        """Wait for something that only the reader can bring about, such as its start or its end."""
        current_task().custom_sleep_data = self
        await event.wait()

    def close(self) -> None:
        """Mark the end. What is queued, or waiting for room, can still be read."""
        self.closed = True
        self._wake_reader()

    def take_all(self) -> list[Envelope]:
        envelopes = [*self._queue, *self._blocked]
        self._queue.clear()
        self._blocked.clear()
        return envelopes

    @enable_ki_protection
    def _wake_reader(self) -> None:
        if self._idle is not None:
            reschedule(self._idle)
            self._idle = None

    def _abort_get(self, _: object) -> Abort:
        self._idle = None
        return Abort.SUCCEEDED

    def _refuse_cycle(self, sender: Task) -> None:
        # A task in `put` or `wait_for` holds that mailbox as its sleep data, until trio wakes it.
        # A stop is never refused, so the chain may run into a cycle that its grace will break.
        chain: list[Mailbox] = []
        mailbox: object = self
        while type(mailbox) is Mailbox and mailbox.reader is not None and mailbox not in chain:
            chain.append(mailbox)
            if mailbox.reader is sender:
                cycle = " -> ".join(repr(each.name) for each in (mailbox, *chain))
                raise Deadlock(
                    f"Actors would wait for each other forever: {cycle}. "
                    "Return the result instead, or use tell and a mailbox with room."
                )
            mailbox = mailbox.reader.custom_sleep_data
