"""Names, and the ways to send to them and to watch them."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, Self

import trio
from trio.lowlevel import checkpoint, checkpoint_if_cancelled

from ._actor import M
from ._errors import ActorStopped, NoSuchActor
from ._events import DeadLetter, Delivery
from ._mailbox import BURST, Envelope, Mailbox

DEAD_LETTERS_KEPT = 256


class Recipient(Protocol):
    mailbox: Mailbox

    async def stop(self, grace: float | None = None) -> None: ...


class Bus:
    """Delivers messages to actors by name. Several supervisors can share one."""

    def __init__(self, *, on_dead_letter: Callable[[DeadLetter], object] | None = None) -> None:
        self._on_dead_letter = on_dead_letter
        self._dead_letters: deque[DeadLetter] = deque(maxlen=DEAD_LETTERS_KEPT)
        self._recipients: dict[str, Recipient] = {}
        self._subscriptions: list[Subscription] = []
        self._tells = 0

    @property
    def dead_letters(self) -> tuple[DeadLetter, ...]:
        """The most recent dead letters, oldest first."""
        return tuple(self._dead_letters)

    def ref(self, name: str) -> "Ref[Any]":
        """Return a handle on whichever actor has this name at the time of each call."""
        return Ref(self, name)

    async def tell(self, name: str, message: object) -> None:
        """Queue a message, waiting while the mailbox is full. If cancelled, nothing was sent."""
        self._tells += 1
        if self._tells % BURST:
            await checkpoint_if_cancelled()
        else:
            await checkpoint()
        recipient = self._recipients.get(name)
        if recipient is None or recipient.mailbox.closed:
            self._bury(DeadLetter(name, message, "unknown" if recipient is None else "stopped"))
        else:
            await recipient.mailbox.put(Envelope(message, False))

    async def ask(self, name: str, message: object) -> Any:
        """Return what the actor's `receive` returns for this message, or raise `AskFailed`."""
        await checkpoint_if_cancelled()
        recipient = self._recipients.get(name)
        if recipient is None or recipient.mailbox.closed:
            await checkpoint()  # or a caller that retries would starve whoever starts the actor
            if recipient is None:
                raise NoSuchActor(f"No running actor is named {name!r}.")
            raise ActorStopped(f"Actor {name!r} is stopping and takes no more messages.")
        envelope = Envelope(message, True)
        await recipient.mailbox.put(envelope)
        if envelope.failure is not None:
            raise envelope.failure
        return envelope.answer

    @contextmanager
    def subscribe(self, *, capacity: int = 1024) -> Iterator["Subscription"]:
        """Watch every delivery. A reader more than `capacity` behind misses the newest."""
        subscription = Subscription(capacity)
        self._subscriptions.append(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)
            subscription._sender.close()

    def _publish(self, name: str, message: object) -> None:
        for subscription in self._subscriptions:
            try:
                subscription._sender.send_nowait(Delivery(name, message))
            except trio.WouldBlock:
                subscription.dropped += 1

    def _bury(self, letter: DeadLetter) -> None:
        self._dead_letters.append(letter)
        if self._on_dead_letter is not None:
            self._on_dead_letter(letter)


class Ref(Generic[M]):
    """A name on a bus. It stays good across restarts."""

    __slots__ = ("_bus", "name")

    def __init__(self, bus: Bus, name: str) -> None:
        self._bus = bus
        self.name = name

    def __repr__(self) -> str:
        return f"Ref({self.name!r})"

    async def tell(self, message: M) -> None:
        """See `Bus.tell`."""
        await self._bus.tell(self.name, message)

    async def ask(self, message: M) -> Any:
        """See `Bus.ask`."""
        return await self._bus.ask(self.name, message)

    async def stop(self, *, grace: float | None = None) -> None:
        """See `Supervisor.stop`."""
        recipient = self._bus._recipients.get(self.name)
        if recipient is None:
            await checkpoint()
        else:
            await recipient.stop(grace)


class Subscription:
    """An async iterator of deliveries, which ends after its `with` block does.

    `dropped` counts those that did not fit.
    """

    def __init__(self, capacity: int) -> None:
        self._sender, self._receiver = trio.open_memory_channel[Delivery](capacity)
        self.dropped = 0

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Delivery:
        return await anext(self._receiver)
