"""Keeps debates from paying for many attempts at a model that is down."""

from collections import Counter
from typing import NamedTuple

import trio

_FAILURES = 3
"""So many in a row, with no reply between them, are an outage."""


class Caller(NamedTuple):
    run: object
    key: str


class Outage:
    """One model, as a process finds it. While it is out, one call probes and the others wait."""

    def __init__(self) -> None:
        self._failures = 0
        self._probe: Caller | None = None
        self._probes: Counter[object] = Counter()
        """Those that failed, by run."""
        self.cause = ""
        """The latest failure."""
        self._waiters: dict[Caller, bool] = {}
        """Whether a probe has given up for each."""
        self._waiting = trio.lowlevel.ParkingLot()

    @property
    def on(self) -> bool:
        return self._failures >= _FAILURES

    def admit(self, caller: Caller) -> bool:
        """Whether this call may send now. In an outage, the first to ask becomes the probe."""
        if not self.on:
            return True
        self._probe = self._probe or caller
        return self._probe == caller

    async def turn(self, caller: Caller) -> bool:
        """Wait until this call may send. False if the probe gives up meanwhile."""
        self._waiters[caller] = False
        try:
            while not self.admit(caller):
                await self._waiting.park()
                if self._waiters[caller]:
                    return False
            return True
        finally:
            del self._waiters[caller]

    def failed(self, caller: Caller, cause: str) -> None:
        self._failures += 1
        self.cause = cause
        if self._probe == caller:
            self._probes[caller.run] += 1

    def probes(self, caller: Caller) -> int:
        """The failed probes, whoever made them, if this call now speaks for them."""
        return self._probes.total() if self._probe == caller else 0

    def pass_on(self, caller: Caller) -> None:
        """Runs take turns to probe, so that one's request that always fails stops no other."""
        if self._probe == caller:
            self._probe = min((caller, *self._waiters), key=lambda each: self._probes[each.run])
            self._waiting.unpark_all()

    def answered(self) -> None:
        self._failures, self._probe = 0, None
        self._probes.clear()
        self._waiting.unpark_all()

    def give_up(self, caller: Caller) -> None:
        """The call will try no more. A probe speaks for those that wait on it.

        Other runs still try if only its own has probed, since its requests may be at fault.
        """
        if self._probe == caller:
            for each in self._waiters:
                if each.run is caller.run or len(self._probes) > 1:
                    self._waiters[each] = True
            self._probes.clear()

    def leave(self, caller: Caller) -> None:
        if self._probe == caller:
            self._probe = None
            self._waiting.unpark_all()
            if not self._waiters:  # The next call may come much later.
                self._probes.clear()
