"""A journal that is open for writing."""

import time
from collections.abc import Callable
from typing import TypeVar, cast

import trio
from msgspec.structs import replace

from runtime.journal.codec import Codec
from runtime.journal.events import Entry, Event, Keyed
from runtime.journal.store import Store
from runtime.values.errors import JournalError

E = TypeVar("E", bound=Entry)
K = TypeVar("K", bound=Keyed)


class Journal:
    """A run's events in order, with the keyed ones ready to look up.

    Running the actors again repeats nothing, because they `find` an effect before causing it
    and record through `once`.
    """

    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self._store = store
        self._clock = clock
        self._codec = Codec(store.name)
        self.events = self._codec.decode(store.load())
        self._keyed: dict[tuple[type, str], Keyed] = {
            (type(event), event.key): event for event in self.events if isinstance(event, Keyed)
        }
        self._failure: JournalError | None = None
        self._grown: trio.Event | None = None
        self.on_recall: Callable[[Keyed], None] | None = None
        """Called with each recorded event that the actors come to again."""
        self.observers: list[Callable[[Event], None]] = []
        """Called with each new event."""

    @property
    def size(self) -> int:
        return self._store.size

    def append(self, event: E) -> E:
        """Number, stamp and store an event. After one failure, every append fails."""
        self.check()
        event = replace(event, seq=len(self.events) + 1, at=round(self._clock(), 3))
        try:
            self._store.append(self._codec.encode(cast(Event, event)))
        except Exception as error:
            # Even a failed encoding may have numbered texts that no line holds.
            raise self._fail(error) from error
        self.events.append(cast(Event, event))
        if isinstance(event, Keyed):
            self._keyed[type(event), event.key] = event
        if self._grown is not None:
            self._grown.set()
            self._grown = None
        for observe in self.observers:
            observe(cast(Event, event))
        return event

    def check(self) -> None:
        """Raise the `JournalError` that ended all appends, if there was one."""
        if self._failure:
            raise self._failure

    def once(self, event: K) -> K:
        """Append `event` unless its key is recorded. Returns the one that counts."""
        return self.find(type(event), event.key) or self.append(event)

    def find(self, kind: type[K], key: str) -> K | None:
        found = self._keyed.get((kind, key))
        if found and self.on_recall:
            self.on_recall(found)
        return cast(K | None, found)

    async def commit(self) -> None:
        """Make everything durable. Await it before acting on a paid result or a gate answer."""
        self.check()
        try:
            await self._store.commit()
        except JournalError as error:
            raise self._fail(error) from error

    async def after(self, seq: int) -> list[Event]:
        """The events after `seq`, once there are any. A slow reader delays nobody."""
        await trio.lowlevel.checkpoint()
        while len(self.events) <= seq:
            if self._grown is None:
                self._grown = trio.Event()
            await self._grown.wait()
        return self.events[seq:]

    def _fail(self, error: Exception) -> JournalError:
        known = isinstance(error, JournalError)
        self._failure = JournalError(str(error) if known else f"Cannot journal an event: {error}")
        return self._failure
