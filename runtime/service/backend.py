"""What the run service takes, returns and raises, whichever store is behind it."""

from typing import NamedTuple

from msgspec import Struct

from runtime.journal.events import Event
from runtime.values.errors import MootError
from runtime.values.result import LiveStatus, Status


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
    parent: str = ""
    """For a question or a revisit, the id of the debate that it follows."""


class Batch(NamedTuple):
    events: list[Event]
    stopped: bool
    """The debate has ended or paused, and these are its last events unless someone resumes it."""
