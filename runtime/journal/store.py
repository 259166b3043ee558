"""Where a journal's lines are kept."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import trio


class Store(Protocol):
    """One run's lines, open for writing by this process alone."""

    @property
    def name(self) -> str:
        """How error messages refer to it."""

    @property
    def size(self) -> int:
        """About how many bytes it holds."""

    def load(self) -> Sequence[bytes]:
        """The whole lines that it held when opened. Called once, before any append."""

    def append(self, line: bytes) -> None:
        """Take the next line without waiting. Raises `JournalError` if it cannot."""

    async def commit(self) -> None:
        """Return once every appended line is durable. Raises `JournalError` if one is not."""

    async def aclose(self) -> None:
        """Give up the right to write."""


class MemoryStore:
    """A store that lasts as long as the object: for replays, estimates and tests."""

    name = "The journal"

    def __init__(self, lines: Iterable[bytes] = ()) -> None:
        self.lines = list(lines)

    @property
    def size(self) -> int:
        return sum(map(len, self.lines))

    def load(self) -> Sequence[bytes]:
        return tuple(self.lines)

    def append(self, line: bytes) -> None:
        self.lines.append(line)

    async def commit(self) -> None:
        await trio.lowlevel.checkpoint()

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()
