"""The line of calls that wait for the engine, which answers one at a time."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import trio

MAX_OVERTAKEN = 32
"""A call that this many later ones have passed goes next."""


@dataclass(eq=False)
class _Waiter:
    prompt: Sequence[str]
    called: trio.Event = field(default_factory=trio.Event)
    overtaken: int = 0


class CallQueue:
    """A lock that passes to the prompt which shares the longest start with the last one.

    The engine does not read that start again, and reading is most of its work.
    """

    def __init__(self) -> None:
        self._waiting: list[_Waiter] = []
        self._holder: _Waiter | None = None

    @asynccontextmanager
    async def turn(self, prompt: Sequence[str] = ()) -> AsyncIterator[None]:
        """Wait for the engine and hold it. `prompt` is the call's text, in pieces."""
        waiter = _Waiter(prompt)
        self._waiting.append(waiter)
        if self._holder is None:
            self._call_next(())
        try:
            await waiter.called.wait()
            yield
        finally:
            if self._holder is waiter:
                self._call_next(prompt)
            else:
                self._waiting.remove(waiter)

    def _call_next(self, last: Sequence[str]) -> None:
        self._holder = None
        if not self._waiting:
            return
        chosen = self._waiting[0]
        if chosen.overtaken < MAX_OVERTAKEN:
            chosen = max(self._waiting, key=lambda waiter: _shared(waiter.prompt, last))
        place = self._waiting.index(chosen)
        for passed in self._waiting[:place]:
            passed.overtaken += 1
        self._holder = self._waiting.pop(place)
        chosen.called.set()


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """How many pieces both start with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
