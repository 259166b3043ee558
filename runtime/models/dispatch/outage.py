"""Keeps a run from paying for many attempts at a model that is down."""

import trio

_FAILURES = 3
"""So many in a row, with no reply between them, are an outage."""


class Outage:
    """One model, as one run finds it. While it is out, one call probes and the others wait."""

    def __init__(self) -> None:
        self._failures = 0
        self._probe = ""
        """The key of the call that is probing."""
        self._given_up = 0
        self.cause = ""
        """The latest failure."""
        self._waiting = trio.lowlevel.ParkingLot()

    @property
    def on(self) -> bool:
        return self._failures >= _FAILURES

    def admit(self, key: str) -> bool:
        """Whether this call may send now. In an outage, the first to ask becomes the probe."""
        if not self.on:
            return True
        self._probe = self._probe or key
        return self._probe == key

    async def turn(self, key: str) -> bool:
        """Wait until this call may send. False if the probe gives up meanwhile."""
        given_up = self._given_up
        while not self.admit(key):
            await self._waiting.park()
            if self._given_up > given_up:
                return False
        return True

    def failed(self, cause: str) -> None:
        self._failures += 1
        self.cause = cause

    def answered(self) -> None:
        self._failures, self._probe = 0, ""
        self._waiting.unpark_all()

    def give_up(self, key: str) -> None:
        """The call will try no more. A probe speaks for those that wait on it."""
        if self._probe == key:
            self._given_up += 1

    def leave(self, key: str) -> None:
        if self._probe == key:
            self._probe = ""
            self._waiting.unpark_all()
