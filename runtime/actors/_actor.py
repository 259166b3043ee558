"""What a user subclasses."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

M = TypeVar("M")


class Actor(ABC, Generic[M]):
    """Private state behind a mailbox of `M`. Its methods never run at the same time."""

    @abstractmethod
    async def receive(self, message: M) -> object:
        """Handle one message. The return value answers an ask; an exception is a crash."""

    async def on_start(self) -> None:
        """Run before the first message, on every new instance."""

    async def on_stop(self) -> None:
        """Run last, however the instance ends, provided that `on_start` returned.

        It is shielded from cancellation for the supervisor's grace period. An exception is a crash.
        """


class StopActor(Exception):
    """Raise from `receive`, or a nursery in it, to end normally. `answer` goes to a waiting ask."""

    def __init__(self, answer: object = None) -> None:
        super().__init__(answer)
        self.answer = answer
