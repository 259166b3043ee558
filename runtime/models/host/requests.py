"""A run's parked requests: which are open, which worker may take them, and what a reply records."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from runtime.journal import events as ev
from runtime.journal.points import conclusion
from runtime.text.names import nearest
from runtime.values.calls import MAX_REPLY_BYTES, Reply, Usage
from runtime.values.errors import InputError
from runtime.values.text import Text


class Offer(NamedTuple):
    """The open requests of a seat, as they stand for one worker."""

    taken: list[ev.CallParked]
    """Those that it may answer."""
    withheld: list[ev.CallParked]
    """Those that need a fresh worker."""


def may_follow(earlier: ev.CallParked, later: ev.CallParked) -> bool:
    """Whether a worker that has had `earlier` remembers nothing that `later` must not see."""
    return earlier.seat == later.seat and later.memory in ("", earlier.memory)


class Requests:
    """The host's requests in a journal, as it stands now."""

    def __init__(self, events: Sequence[ev.Event]) -> None:
        self.end = conclusion(events)
        self.settled = isinstance(events[-1], ev.RunClosed)
        """The run has taken every reply into account, and has stopped."""
        self._parked: dict[str, ev.CallParked] = {}
        self._answered: set[str] = set()
        self._last_answered: dict[str, ev.CallParked] = {}
        waiting: dict[str, ev.CallParked] = {}
        for event in events:
            match event:
                case ev.CallParked():
                    self._parked[event.key] = waiting[event.call] = event
                case ev.ModelCall() if event.key in waiting:
                    self._answered.add(event.key)
                    self._last_answered[event.seat] = waiting.pop(event.key)
                case ev.SeatDropped():
                    waiting = {k: each for k, each in waiting.items() if each.seat != event.seat}
                case ev.PhaseStarted():
                    waiting = {}
        self.open = [] if self.end and self.end.status != "paused" else list(waiting.values())

    def named(self, id: str) -> ev.CallParked:
        if id not in self._parked:
            hint = nearest(id, (each.key for each in self.open)) if self.open else ""
            raise InputError(f'This run has no request "{id[:80]}".{hint}', field="request")
        return self._parked[id]

    def worker(self, seat: str, after: str) -> tuple[str, ev.CallParked | None]:
        """A worker's seat and the last request that it has had, from what it says of either."""
        if not after:
            return seat, None
        had = self.named(after)
        if seat not in ("", had.seat):
            raise InputError(f"{after} was for {had.seat}. Each seat needs a worker of its own.")
        return had.seat, had

    def needs_fresh_worker(self, request: ev.CallParked, after: ev.CallParked | None) -> bool:
        """For the worker that last had `after`, or else for the one that last spoke in the seat."""
        earlier = after or self._last_answered.get(request.seat)
        return not (earlier and may_follow(earlier, request))

    def offer(self, seat: str, after: ev.CallParked | None) -> Offer:
        """`after` is the last request that the worker has had. A new worker has had none."""
        offer = Offer([], [])
        for request in self.open:
            if request.seat == seat:
                had = [after, *offer.taken] if after else offer.taken
                fits = all(may_follow(earlier, request) for earlier in had)
                (offer.taken if fits else offer.withheld).append(request)
        return offer

    def answer(self, id: str, reply: str) -> ev.ModelCall:
        """The event that records a reply. Its tokens are estimates, and it costs nothing here."""
        parked = self.named(id)
        if parked.call in self._answered:
            raise InputError(f"The request {id} has its reply already, and that one stands.")
        if parked not in self.open:
            raise InputError(f"The request {id} is no longer open.")
        text = Text(reply.removeprefix("\ufeff").replace("\r\n", "\n").strip())
        if not text:
            raise InputError(f"The reply is empty. The request {id} is still open.", field="text")
        if len(text.encode()) > MAX_REPLY_BYTES:
            raise InputError(
                f"The reply is over the limit of {MAX_REPLY_BYTES:,} bytes. The request {id} is "
                "still open.",
                field="text",
            )
        return ev.ModelCall(
            key=parked.call,
            phase=parked.phase,
            seat=parked.seat,
            purpose=parked.purpose,
            model=parked.model,
            request=parked.request,
            digest=parked.request.digest,
            reply=Reply(text, usage=Usage(parked.request.tokens, text.tokens)),
            seconds=round(max(time.time() - parked.at, 0), 3),
            cost=0.0,
        )
