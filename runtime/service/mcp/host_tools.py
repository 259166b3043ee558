"""The two tools with which the host's workers play seats."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import trio
from msgspec import Meta, Struct

from runtime.engine.host_seats import has_left, readable_root
from runtime.journal.events import CallParked, Event
from runtime.journal.setups import Setups
from runtime.models.host.prompts import page, prompt
from runtime.models.host.requests import Requests
from runtime.service.runs import RunService
from runtime.text.names import pick
from runtime.values.errors import InputError

_Seconds = Annotated[float, Meta(ge=0, le=600)]
_WAIT = 45
_POLL_SECONDS = 2
"""A store does not say when another server takes up a stopped debate."""


class Fetching(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    seat: str = ""
    after: Annotated[str, Meta(description="The last request that you have had.")] = ""
    page: int = 1
    seconds: _Seconds = _WAIT


class Replying(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    request: str
    text: str
    seconds: _Seconds = _WAIT


class Task(Struct, frozen=True, omit_defaults=True):
    next: str
    requests: tuple[str, ...] = ()
    prompt: str = ""


class HostTools:
    """`root` is the folder that the operator lets seats read."""

    def __init__(self, backend: RunService, root: str | Path | None) -> None:
        self._backend, self._root = backend, Path(root).resolve() if root else None
        self._replied = trio.Event()

    async def get_task(self, given: Fetching, _: object) -> Task:
        """For a debate on the model "host". Without `seat`, say which seats need a worker. With
        it, wait for that seat's prompt. Each seat needs a worker of its own."""
        deadline = trio.current_time() + given.seconds
        events: list[Event] = []
        task = None
        while True:
            left, replied = max(deadline - trio.current_time(), 0), self._replied
            batch = await self._backend.events(given.id, len(events), left if events else 0)
            if batch.events:
                events += batch.events
                task = self._offer(given, events)
            if task:
                return task
            # Only the store knows when a gate can be answered, and whether it has been.
            if batch.stopped and not Requests(events).open:
                return Task("Stop. The debate has ended or paused, and get_result says which.")
            if not left:
                return Task(f"Nothing yet. Call get_task again{_with(given.seat, given.after)}.")
            if batch.stopped:
                with trio.move_on_after(min(_POLL_SECONDS, left)):
                    await replied.wait()

    async def submit_reply(self, given: Replying, report: object) -> Task:
        """Hand in the reply to a request from get_task, and wait for your next prompt."""
        await self._backend.reply(given.id, given.request, given.text)
        self._replied.set()
        self._replied = trio.Event()
        following = Fetching(given.id, after=given.request, seconds=given.seconds)
        return await self.get_task(following, report)

    def _offer(self, given: Fetching, events: Sequence[Event]) -> Task | None:
        """None while there is nothing to do but wait."""
        requests, setups = Requests(events), Setups(events)
        if not any(setup.has_host_seats for setup in setups):
            raise InputError('The host plays no seat here. Start a debate with the model "host".')
        seat = pick(given.seat, setups[-1].models, "seat") if given.seat else ""
        seat, after = requests.worker(seat, given.after)
        if not seat:
            return _staffing(requests) if requests.open else None
        taken, withheld = requests.offer(seat, after)
        if taken:
            return self._page(taken, after, given.page, readable_root(events, self._root))
        if withheld:
            return Task(
                f"Stop, and report that {seat} needs a fresh worker. Its next request must not "
                "see what you remember."
            )
        return Task(f"Stop. {seat} has nothing more to do.") if has_left(events, seat) else None

    def _page(
        self, taken: Sequence[CallParked], after: CallParked | None, number: int, root: Path | None
    ) -> Task:
        text, pages = page(prompt(taken, after, root), number)
        step = "Call submit_reply for each of `requests`. Give seconds=0 for all but the last."
        if number < pages:
            same = _with(taken[0].seat, after.key if after else "")
            step = f"Page {number} of {pages}. Read on: get_task{same} page={number + 1}."
        return Task(step, tuple(each.key for each in taken), text)


def _staffing(requests: Requests) -> Task:
    fresh = {each.seat for each in requests.open if requests.needs_fresh_worker(each, None)}
    seats = dict.fromkeys(each.seat for each in requests.open)
    named = ", ".join(f"{seat} (a fresh one)" if seat in fresh else seat for seat in seats)
    step = f"Each of these seats needs a worker that calls get_task with it as `seat`: {named}."
    return Task(step, tuple(each.key for each in requests.open))


def _with(seat: str, after: str) -> str:
    given = [f"{name}={value}" for name, value in (("seat", seat), ("after", after)) if value]
    return f" with {' '.join(given)}" if given else ""
