"""What the run service needs from wherever debates are kept and scheduled."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from msgspec import Struct

from runtime.journal.events import Event, RunStarted
from runtime.service.backend import Batch, Idempotency, Listing
from runtime.values.gates import Answer, Gate, GatePolicy
from runtime.values.result import LiveStatus, Result, Status

LIVE: tuple[LiveStatus, ...] = ("queued", "running")


class PendingCommand(Struct, frozen=True, omit_defaults=True):
    """Work that the server has promised. Carrying it out twice does no harm."""

    answers: dict[str, Answer] = {}
    budget: float | None = None
    cancel: bool = False


class RunMetadata(Struct, frozen=True, omit_defaults=True):
    """What a store knows of a debate without reading its journal."""

    id: str
    protocol: str
    question: str
    """Its start, for listings."""
    created: float
    gates: GatePolicy
    once: Idempotency | None = None
    parent: str = ""


Rule = Callable[[Status | LiveStatus, Gate | None], PendingCommand]
"""From a debate's status and its open gate, what it should do next. It raises to refuse."""


class RunStore(Protocol):
    """A change returns once it would survive a crash. An unknown id raises `NotFound`."""

    async def add(self, run: RunMetadata, first: RunStarted, line: bytes) -> bool:
        """Queue a new debate, whose first event is encoded as `line`.

        False if the queue is full, or its idempotency key is in use.
        """

    async def find(self, key: str) -> tuple[str, str] | None:
        """The id and the fingerprint of the debate that was added under an idempotency key."""

    async def requeue(self, id: str, rule: Rule) -> None:
        """Queue a stopped debate with the command that `rule` gives, as one atomic change.

        Answers and a budget from earlier commands still stand, unless this one replaces them.
        """

    async def append(self, id: str, make: Callable[[Sequence[Event]], Event]) -> bool:
        """Add to a stopped debate's journal what `make` gives for its events, and queue it.

        False, with nothing changed, if it is queued or running.
        """

    async def cancel(self, id: str, statuses: Collection[str]) -> None:
        """Cancel the debate if it has one of `statuses`, and give it time to stop."""

    async def remove(self, id: str) -> bool:
        """False if the debate has to be cancelled first."""

    async def result(self, id: str) -> Result:
        """The result so far, with the store's own status."""

    async def file(self, id: str, path: str) -> bytes | None:
        """The journal, or a file of a stopped debate's workspace."""

    async def listings(
        self, before: str | None, limit: int, parent: str | None
    ) -> list[Listing]: ...

    async def events(self, id: str, after: int, wait: float, *, light: bool) -> Batch:
        """With `light`, they may be `lightened`, and a stopped debate's documents stay unread."""

    async def drafts(self, id: str) -> dict[str, str]: ...

    async def counts(self) -> dict[str, int]: ...
