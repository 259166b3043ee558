"""Work that grows with its input, kept off the event loop and out of smaller work's way.

A thread still shares the interpreter with the loop, and keeps it for the whole of each call into C.
So what runs here must take a long text in `stretches`.
"""

from bisect import bisect_left
from collections.abc import Callable
from typing import TypeVar

import trio

from runtime.journal.journal import Journal
from runtime.journal.store import Store
from runtime.values.text import LONG

T = TypeVar("T")

_CLASSES = (0, LONG, 10 * LONG)
_WIDTH = 2
"""More threads would only take memory and starve the loop."""

_LANES = trio.lowlevel.RunVar[dict[tuple[str, int], trio.CapacityLimiter] | None]("lanes", None)


def lane(purpose: str, size: float) -> trio.CapacityLimiter:
    """The queue for work on `size` characters or bytes. It holds only work of about that size."""
    if (lanes := _LANES.get()) is None:
        _LANES.set(lanes := {})
    key = purpose, bisect_left(_CLASSES, size)
    if key not in lanes:
        lanes[key] = trio.CapacityLimiter(_WIDTH)
    return lanes[key]


async def compute(purpose: str, size: float, work: Callable[[], T]) -> T:
    """Do `work`, which has no outside effect: at once if it is short, and else in its lane."""
    if size <= LONG:
        return work()
    return await trio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=lane(purpose, size))


async def open_journal(store: Store) -> Journal:
    return await compute("open", store.size, lambda: Journal(store))
