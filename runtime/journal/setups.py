"""The setups that a run has had."""

from bisect import bisect_right
from collections.abc import Iterable

from runtime.journal.events import Event, RunResumed, RunStarted
from runtime.values.setup import Setup


class Setups(list[Setup]):
    """The first setup, then one for each resume or fork."""

    def __init__(self, events: Iterable[Event]) -> None:
        self._since: list[int] = []
        for event in events:
            if isinstance(event, RunStarted | RunResumed):
                self.add(event)

    def add(self, event: RunStarted | RunResumed) -> None:
        self.append(event.setup)
        self._since.append(event.seq)

    def at(self, seq: int) -> Setup:
        """The one in force when event `seq` was recorded."""
        return self[bisect_right(self._since, seq) - 1]
