"""Outside effects, owned by the run rather than by the actor that asked for them."""

from collections.abc import Awaitable, Callable
from typing import TypeVar, cast

import trio

from runtime.journal.events import Keyed
from runtime.journal.journal import Journal

K = TypeVar("K", bound=Keyed)


class _PendingEffect:
    def __init__(self) -> None:
        self.done = trio.Event()
        self.outcome: Keyed | Exception | None = None


class Effects:
    """Causes each keyed effect at most once: a model call, a tool call, a person's answer.

    An effect runs in the run's nursery, so an actor that crashes while waiting cancels nothing,
    and its replacement waits for the same pending effect.
    """

    def __init__(self, journal: Journal, nursery: trio.Nursery) -> None:
        self.journal = journal
        self._nursery = nursery
        self._pending: dict[tuple[type, str], _PendingEffect] = {}

    async def once(self, kind: type[K], key: str, cause: Callable[[], Awaitable[K]]) -> K:
        """The recorded event for `key`, or else the one that `cause` appends and returns.

        It is durable when this returns. An error from `cause` reaches whoever is waiting, and
        leaves the key free to try again.
        """
        pending = self._pending.get((kind, key))
        if pending is None:
            # After a failed write a recorded event may not be durable, and a new one would be lost.
            self.journal.check()
            if recorded := self.journal.find(kind, key):
                return recorded
            pending = self._pending[kind, key] = _PendingEffect()
            self._nursery.start_soon(self._cause, kind, key, cause, pending, name=key)
        await pending.done.wait()
        if isinstance(pending.outcome, Exception):
            raise pending.outcome
        return cast(K, pending.outcome)

    async def _cause(
        self, kind: type[K], key: str, cause: Callable[[], Awaitable[K]], pending: _PendingEffect
    ) -> None:
        try:
            # An actor can outlast the run's cancellation by a few steps, and ask again.
            await trio.lowlevel.checkpoint_if_cancelled()
            event = await cause()
            await self.journal.commit()
            pending.outcome = event
        except Exception as error:
            pending.outcome = error
        # A cancelled effect stays pending, since its event may be recorded and yet not durable.
        # Whoever waits for it ends with the run.
        del self._pending[kind, key]
        pending.done.set()
