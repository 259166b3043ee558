"""What a run lends its actors: their only ways to reach outside."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import trio

from runtime.journal.effects import Effects
from runtime.journal.events import Flagged, GateAnswered, GateOpened
from runtime.journal.journal import Journal
from runtime.journal.setups import Setups
from runtime.models.dispatch.calls import Calls
from runtime.protocols.checks.builtin import Check
from runtime.tools import Toolbox
from runtime.values.errors import MootError, Suspended
from runtime.values.gates import Answer, Gate
from runtime.values.result import Status

T = TypeVar("T")


class Ended(Exception):
    """The debate cannot reach a verdict."""

    def __init__(self, status: Status, cause: str, reason: str) -> None:
        super().__init__(reason)
        self.status: Status = status
        self.cause = cause


FORESEEN = (Ended, Suspended, MootError)
"""These end or pause a run. An actor hands them back as its answer; anything else is a crash."""


@dataclass(frozen=True)
class Services:
    journal: Journal
    setups: Setups
    effects: Effects
    calls: Calls
    toolbox: Toolbox | None
    """None in a replay."""
    decide: Callable[[Gate], Awaitable[Answer | None]]
    """The user's answer; None to take the default. Raises `Suspended` to wait for one."""
    estimate: Callable[[], str]
    checks: Mapping[str, Check] = field(default_factory=dict)

    def flag(
        self, key: str, kind: str, text: str, phase: str, seat: str = "", turn: str = ""
    ) -> None:
        event = Flagged(
            key=f"{key}:{kind}", kind=kind, text=text, phase=phase, seat=seat, turn=turn
        )
        self.journal.once(event)

    async def ask_user(self, gate: Gate, phase: str) -> Answer:
        """The gate's answer, recorded or new. Raises `Ended` if the user does not go on."""
        opened = self.journal.once(GateOpened(key=gate.id, phase=phase, gate=gate))
        answered = await self.effects.once(GateAnswered, gate.id, partial(self._answer, opened))
        if answered.automatic and opened.gate.warning:
            self.flag(gate.id, "warning", opened.gate.warning, phase)
        if not answered.answer.approve:
            raise Ended("declined", "user", f"The user chose not to go on at the gate {gate.id}.")
        return answered.answer

    async def _answer(self, opened: GateOpened) -> GateAnswered:
        answer = await self.decide(opened.gate)
        taken = answer or opened.gate.default
        return self.journal.append(
            GateAnswered(key=opened.key, phase=opened.phase, answer=taken, automatic=not answer)
        )


async def together(tasks: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
    """Run the tasks at once, and give their results in order.

    A foreseen failure cancels no sibling: the first is raised once all have ended.
    """
    waiting = list(tasks)
    if len(waiting) == 1:
        return [await waiting[0]()]
    results: dict[int, T] = {}
    failures: dict[int, Exception] = {}

    async def run(index: int) -> None:
        try:
            results[index] = await waiting[index]()
        except Exception as error:
            failures[index] = error
            if not isinstance(error, FORESEEN):
                nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for index in range(len(waiting)):
            nursery.start_soon(run, index)
    if failures:
        raise failures[min(failures, key=lambda n: (isinstance(failures[n], FORESEEN), n))]
    return [results[index] for index in range(len(waiting))]
