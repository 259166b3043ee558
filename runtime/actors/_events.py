"""What observers are told."""

from typing import Literal

from msgspec import Struct

Reason = Literal["stopped", "finished", "crashed", "killed", "cancelled"]


class Started(Struct, frozen=True):
    """An instance is about to be built. Exactly one `Stopped` follows."""

    name: str
    restarts: int


class Stopped(Struct, frozen=True):
    """An instance has ended. `error` is set when `reason` is "crashed"."""

    name: str
    reason: Reason
    error: BaseException | None = None


class Delivery(Struct, frozen=True):
    """A message, as its recipient begins to handle it."""

    recipient: str
    message: object


class DeadLetter(Struct, frozen=True):
    """A message that was not handled to the end, and whose sender is not waiting to hear so."""

    recipient: str
    message: object
    reason: Reason | Literal["unknown"]
