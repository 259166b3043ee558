"""What a server's interfaces need from the run service."""

from typing import NamedTuple, Protocol

from msgspec import Struct

from runtime.journal.events import Event
from runtime.values.errors import MootError
from runtime.values.gates import Answer, GatePolicy
from runtime.values.result import LiveStatus, Result, Status
from runtime.values.setup import Setup


class NotFound(MootError):
    """There is no such debate or file."""


class Conflict(MootError):
    """The debate is not in a state that allows this, or an idempotency key was used otherwise."""


class QueueFull(MootError):
    """Too many debates are waiting. Try again later."""


class Unavailable(MootError):
    """The store or the scheduler cannot be reached, or the server is stopping."""


class Idempotency(Struct, frozen=True):
    key: str
    fingerprint: str
    """A hash of the request, to tell a retry from another request under the same key."""


class Listing(Struct, frozen=True):
    id: str
    protocol: str
    question: str
    status: Status | LiveStatus
    created: float
    """Seconds since the Unix epoch."""


class Batch(NamedTuple):
    events: list[Event]
    stopped: bool
    """The debate has ended or paused, and these are its last events unless someone resumes it."""


class Backend(Protocol):
    """Each method that changes a debate returns only once the change would survive a crash.

    One that takes an id raises `NotFound` for an unknown one, whatever its form.
    """

    async def submit(self, setup: Setup, gates: GatePolicy, once: Idempotency | None) -> str:
        """Queue a debate and return its id: for a retry, the first one's."""

    async def result(self, id: str) -> Result:
        """It is `queued` or `running` from a submit, answer or resume until it next stops.

        Any other status means that the workspace is written and a gate, if any, can be answered.
        """

    async def listings(self, before: str | None, limit: int) -> list[Listing]:
        """The newest debates whose ids sort before `before`."""

    async def events(self, id: str, after: int, wait: float) -> Batch:
        """The events after number `after`, waiting up to `wait` seconds for one if it is live."""

    async def drafts(self, id: str) -> dict[str, str]:
        """The text so far of replies being written, by call key. It may be empty or late."""

    async def file(self, id: str, path: str) -> bytes:
        """One of `Result.files`, the journal included."""

    async def answer(self, id: str, gate: str | None, answer: Answer) -> None:
        """Answer the open gate, which must be `gate` if that is given, and go on.

        Raises `Conflict` if it is not open, and `InputError` if the answer does not fit.
        """

    async def cancel(self, id: str) -> None:
        """Cancel a queued, running or paused debate. One that has ended stays as it is."""

    async def resume(self, id: str, budget: float | None) -> None:
        """Go on with a paused, failed or cancelled debate. Raises `Conflict` for any other."""

    async def delete(self, id: str) -> None:
        """Cancel the debate if need be, and remove all of it."""

    async def counts(self) -> dict[str, int]:
        """Debates by status. Raises `Unavailable` when the backend is not healthy."""
