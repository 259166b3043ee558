"""What a run lends its actors: their only ways to reach outside."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import trio

from runtime.journal import events as ev
from runtime.journal.effects import Effects
from runtime.journal.journal import Journal
from runtime.models.dispatch.calls import Call, Calls
from runtime.protocols.checks.builtin import Check
from runtime.protocols.state.jobs import Job
from runtime.protocols.state.state import DebateState
from runtime.tools import Toolbox
from runtime.values.brief import SCRUBBED
from runtime.values.calls import Request, ToolResult
from runtime.values.errors import MootError, Suspended
from runtime.values.gates import Answer, Gate
from runtime.values.result import Status
from runtime.values.setup import Setup

T = TypeVar("T")
K = TypeVar("K", bound=ev.Keyed)

TAKEN_OUT = "The user took the seat out."


class Ended(Exception):
    """The debate cannot reach a verdict."""

    def __init__(self, status: Status, cause: str, reason: str) -> None:
        super().__init__(reason)
        self.status: Status = status
        self.cause = cause


class Unwanted(Exception):
    """No new call may be made: the debate has gone on without this job, or without its seat."""


FORESEEN = (Ended, Suspended, MootError)
"""These end or pause a run. An actor hands them back as its answer; anything else is a crash."""


@dataclass(frozen=True)
class RunContext:
    """What the lead holds. No seat does."""

    journal: Journal
    effects: Effects
    calls: Calls
    toolbox: Toolbox | None
    """None in a replay."""
    decide: Callable[[Gate], Awaitable[Answer | None]]
    """The user's answer; None to take the default. Raises `Suspended` to wait for one."""
    estimate: Callable[[], str]
    checks: Mapping[str, Check]
    state: DebateState = field(default_factory=DebateState)
    """As far as the lead has come, which after a resume is less than the journal holds."""

    def record(self, event: K) -> K:
        """Journal the event unless its key is recorded, and apply the one that counts."""
        event = self.journal.once(event)
        self.state.apply(event)
        return event

    def flag(
        self, key: str, kind: str, text: str, phase: str, seat: str = "", turn: str = ""
    ) -> None:
        key = f"{key}:{kind}"
        self.record(ev.Flagged(key=key, kind=kind, text=text, phase=phase, seat=seat, turn=turn))

    def drop(self, seat: str, reason: str) -> None:
        phase = self.state.step.phase.id
        self.record(ev.SeatDropped(key=seat, phase=phase, seat=seat, reason=reason))
        text = f"The debate went on without {seat} from {phase}. {reason}"
        self.flag(seat, "dropped", text, phase, seat)

    async def ask_user(self, gate: Gate, phase: str) -> Answer:
        """The gate's answer, recorded or new. Raises `Ended` if the user does not go on."""
        opened = self.record(ev.GateOpened(key=gate.id, phase=phase, gate=gate))
        answered = await self.effects.once(ev.GateAnswered, gate.id, partial(self._answer, opened))
        self.state.apply(answered)
        if answered.automatic and opened.gate.warning:
            self.flag(gate.id, "warning", opened.gate.warning, phase)
        if not answered.answer.approve:
            raise Ended("declined", "user", f"The user chose not to go on at the gate {gate.id}.")
        return answered.answer

    async def _answer(self, opened: ev.GateOpened) -> ev.GateAnswered:
        answer = await self.decide(opened.gate)
        taken = answer or opened.gate.default
        return self.journal.append(
            ev.GateAnswered(key=opened.key, phase=opened.phase, answer=taken, automatic=not answer)
        )


class SeatContext:
    """All that a seat can do for one job: call its model, call a tool, and say what went wrong."""

    def __init__(self, run: RunContext, job: Job) -> None:
        self._run, self.job = run, job

    def for_job(self, job: Job) -> "SeatContext":
        return SeatContext(self._run, job)

    def answered(self, key: str) -> bool:
        return self._run.journal.find(ev.ModelCall, key) is not None

    def setup_for(self, key: str) -> Setup:
        """A recorded call keeps the model and the tools that it was made with."""
        journal, setups, job = self._run.journal, self._run.state.setups, self.job
        if recorded := journal.find(ev.ModelCall, key):
            return setups.at(recorded.seq)
        if forgone := journal.find(ev.Decided, f"{job.key}/forgone"):
            raise Unwanted(forgone.value)
        if dropped := journal.find(ev.SeatDropped, job.seat):
            raise Unwanted(dropped.reason)
        if job.seat in setups[-1].without:
            raise Unwanted(TAKEN_OUT)
        return setups[-1]

    async def call_model(self, key: str, request: Request) -> ev.ModelCall:
        job, run = self.job, self._run
        spec = self.setup_for(key).model(job.seat, run.state.assigned)
        call = Call(key, job.phase.id, job.seat, job.purpose, self._memory(), self.reads_files(key))
        return await run.calls.complete(call, spec, request)

    def reads_files(self, key: str) -> bool:
        """Whether both the user and the protocol let the seat read the project in this call."""
        seat = self._run.state.protocol.seats.get(self.job.seat)
        rooted = any(tool.group == "files" for tool in self.setup_for(key).tools)
        return bool(rooted and seat and "files" in seat.tools)

    def _memory(self) -> str:
        """An actor's mail only grows, so a seat forgets only with a new actor, or hidden names."""
        job = self.job
        if job.purpose == "audit":
            return job.key
        if job.purpose not in ("turn", "redo"):
            return ""  # The lead's other work, from which nothing is hidden.
        actor = f"step/{self._run.state.seated.get(job.seat)}"
        return f"{actor}/anonymous" if job.phase.anonymous else actor

    async def call_tool(
        self,
        key: str,
        name: str,
        arguments: dict[str, Any],
        use: Callable[[Toolbox], Awaitable[ToolResult]],
    ) -> ToolResult:
        job, run = self.job, self._run

        async def cause() -> ev.ToolCall:
            if run.toolbox is None:
                raise Suspended("end_of_journal", f"The journal ends before the tool call {key}.")
            began = trio.current_time()
            result = await use(run.toolbox)
            return run.journal.append(
                ev.ToolCall(
                    key=key,
                    phase=job.phase.id,
                    seat=job.seat,
                    tool=name,
                    arguments=arguments,
                    result=result,
                    seconds=round(trio.current_time() - began, 3),
                )
            )

        result = (await run.effects.once(ev.ToolCall, key, cause)).result
        phase, seat = job.phase.id, job.seat
        if result.fault:
            text = f"In {phase}, the tool {name} failed for {seat}. {result.fault}"
            run.flag(f"{phase}/{seat}/{name}", "tool", text, phase, seat)
        if SCRUBBED in result.text:
            text = f"In {phase}, a secret was removed from what {name} gave {seat}."
            run.flag(f"{phase}/{seat}/{name}/secret", "secret", text, phase, seat)
        return result

    def flag(self, kind: str, text: str) -> None:
        phase, seat = self.job.phase.id, self.job.seat
        self._run.flag(f"{phase}/{seat}", kind, text, phase, seat)

    def forgo(self, cause: str) -> None:
        """Make the job's failure final. What follows builds on it, so no resume tries it again."""
        self._run.record(ev.Decided(key=f"{self.job.key}/forgone", value=cause))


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
            # Each begins by building a prompt, and hundreds in one go would stall the loop.
            await trio.lowlevel.checkpoint()
    if failures:
        raise failures[min(failures, key=lambda n: (isinstance(failures[n], FORESEEN), n))]
    return [results[index] for index in range(len(waiting))]
