"""The setups that a run has had."""

from bisect import bisect_right
from collections.abc import Iterable

from runtime.journal.events import Event, RunResumed, RunStarted
from runtime.values.setup import Setup


class Setups(list[Setup]):
    """The first setup, then one for each resume or fork."""

    def __init__(self, events: Iterable[Event]) -> None:
        found = [event for event in events if isinstance(event, RunStarted | RunResumed)]
        super().__init__(event.setup for event in found)
        self._since = [event.seq for event in found]

    def at(self, seq: int) -> Setup:
        """The one in force when event `seq` was recorded."""
        return self[bisect_right(self._since, seq) - 1]
