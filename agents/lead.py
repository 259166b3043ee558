"""The team lead. It walks the protocol, step by step, from intake to the verdict."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from structlog.contextvars import bind_contextvars

from runtime.actors import Actor, TooManyRestarts
from runtime.agents.context import FORESEEN, Ended, Services
from runtime.agents.steps.generation import TAKEN_OUT
from runtime.agents.steps.intake import IntakeStep
from runtime.agents.steps.seats import Seats
from runtime.agents.steps.step import StepRunner
from runtime.journal.events import Concluded, Decided, Item, PhaseStarted, RunResumed
from runtime.protocols.language.schema import INTAKE, Phase, Protocol, restore
from runtime.protocols.results.record import CAST
from runtime.protocols.results.verdict import Ruling, deciding_turns, may_decide
from runtime.protocols.state import items
from runtime.protocols.state.jobs import StepContext
from runtime.protocols.state.routing import Step, loop_start
from runtime.protocols.state.state import DebateState, Turn
from runtime.protocols.templates.render import evaluate
from runtime.system.logs import log
from runtime.values.gates import Answer
from runtime.values.result import Status
from runtime.values.setup import LEAD, Setup
from runtime.values.text import Text


class Begin(Struct, frozen=True):
    """Asks the lead to hold the debate. The answer is its status, or why it stopped short."""


class Lead(Actor[Begin]):
    """It keeps nothing that the journal cannot give back.

    After a crash or a resume it begins again, and finds each recorded step already done.
    """

    def __init__(
        self, services: Services, open_seats: Callable[[], AbstractAsyncContextManager[Seats]]
    ) -> None:
        self._services, self._open_seats = services, open_seats
        self._steps = 0
        self._enter()
        self._state = DebateState(self._protocol)
        self._brief = self._setup.brief
        self._documents: list[Item] = []
        self._assigned: dict[str, str] = {}
        self._guidance: list[Item] = []
        """What the user said when asking for a proposal to be written again."""
        self._degraded = False

    async def receive(self, message: Begin) -> Status | Exception:
        try:
            intake = IntakeStep(self._services, self._open(Step(Phase(id=INTAKE))), self._state)
            self._brief, self._documents = await intake.run()
            async with self._open_seats() as self._seats:
                await self._debate()
            self._require_verdict()
        except (*FORESEEN, TooManyRestarts) as stop:
            return stop
        return "degraded" if self._degraded else "complete"

    def _enter(self) -> None:
        """Take up the setup of the next step: the one it began under, or else the latest."""
        setups = self._services.setups
        recorded = self._services.journal.find(PhaseStarted, f"step/{self._steps}")
        self._setup_index = recorded.setup if recorded else len(setups) - 1
        self._setup: Setup = setups[self._setup_index]
        self._protocol: Protocol = restore(self._setup.protocol)

    async def _debate(self) -> None:
        index, round, take = 0, 1, 1
        while True:
            self._enter()
            protocol = self._protocol
            if index >= len(protocol.phases):
                return
            self._state.expect(protocol)
            self._brief = replace(self._brief, constraints=self._setup.brief.constraints)
            phase = protocol.phases[index]
            step = Step(phase, round, take)
            turns = await self._take(step)
            if self._guidance:
                round += 1
            elif take == 1 and turns and self._holds(phase.restart_if, step, turns):
                index, round, take = protocol.index(phase.restart_from), 1, 2
                self._state.scrap(protocol.phase_ids[index:])
                text = f"The debate was scrapped in {phase.id}, and began again."
                self._services.flag(step.key, "restarted", text, phase.id)
                await self._seats.dismiss([LEAD, *self._seats.alive])
            elif round < (phase.rounds or 0) and not self._holds(phase.until, step, turns):
                index, round = loop_start(protocol, phase), round + 1
            else:
                index += 1
                round = 1 if phase.rounds or (phase.gate and phase.gate.redo) else round

    async def _take(self, step: Step) -> list[Turn]:
        phase, protocol = step.phase, self._protocol
        skipped = bool(phase.when) and not self._holds(phase.when, step, [])
        stage = self._open(step, skipped=skipped)
        guidance, self._guidance = self._guidance, []
        if skipped:
            return []
        runner = StepRunner(
            self._services, self._seats, self._state, stage, self._documents, self._context
        )
        for seat in self._setup.without:
            if seat not in self._state.gone:
                self._degraded = True
                await runner.drop(seat, TAKEN_OUT)
        await self._seat(stage)
        turns = await runner.run(guidance)
        self._degraded |= runner.lost
        if self._setup.audit and may_decide(protocol, phase):
            await runner.audit()
        await self._settle(stage, runner, turns)
        return turns

    def _open(self, step: Step, *, skipped: bool = False) -> StepContext:
        self._opened = self._services.journal.once(
            PhaseStarted(
                key=f"step/{self._steps}",
                phase=step.phase.id,
                round=step.round,
                take=step.take,
                setup=self._setup_index,
                skipped=skipped,
            )
        )
        self._steps += 1
        bind_contextvars(actor=LEAD, phase=step.phase.id)
        log.info("phase skipped" if skipped else "phase started", round=step.round)
        present = self._state.present(self._protocol)
        return StepContext(
            self._protocol,
            self._setup,
            step,
            self._brief,
            tuple(seat for seat in present if seat not in self._setup.without),
            self._assigned,
            digested=any(item.kind == "digest" for item in self._documents),
            retry_after=self._last_retry(),
        )

    def _last_retry(self) -> int:
        """Where a turn last failed the run in the open step, if the run was then resumed."""
        failed_at = retried = 0
        for event in self._services.journal.events[self._opened.seq :]:
            match event:
                case PhaseStarted():
                    break
                case Concluded(cause="turn"):
                    failed_at = event.seq
                case RunResumed():
                    retried = failed_at
        return retried

    async def _seat(self, stage: StepContext) -> None:
        """Stop the actors that have no further part, and start those that this step needs."""
        protocol, phase, seats = self._protocol, stage.step.phase, self._seats
        index = protocol.index(phase.id)
        loops = [loop_start(protocol, last) for last in protocol.phases[index:] if last.rounds]
        ahead = protocol.phases[min((index, *loops)) :]
        needed = {name for each in ahead for name in each.speakers}
        needed.update(stage.debaters if any(each.to != LEAD for each in ahead) else ())
        leaving = [name for name in seats.alive if name not in needed]
        await seats.dismiss([*leaving, *(phase.speakers if phase.fresh else ())])
        debating = phase.to != LEAD or any(map(protocol.debates, phase.speakers))
        wanted = (*(stage.debaters if debating else ()), *phase.speakers)
        present = [name for name in wanted if name in needed and name not in self._state.gone]
        await seats.seat(protocol, present, self._opened.seq)
        models = {stage.setup.model(seat, stage.assigned) for seat in stage.debaters}
        if debating and protocol.casting and len(models) < len(stage.debaters):
            text = "One model argued more than one side, so the sides share its blind spots."
            self._services.flag(CAST, "same_model", text, phase.id)

    async def _settle(self, stage: StepContext, runner: StepRunner, turns: list[Turn]) -> None:
        """Put the step's gate to the user, and fix its items as they answer."""
        step, rule, journal = stage.step, stage.step.phase.gate, self._services.journal
        proposed, answer = items.split(stage, turns), Answer()
        if rule and (not rule.when or self._holds(rule.when, step, turns)):
            estimate = (
                self._services.estimate() if "estimate" in rule.question + rule.warning else ""
            )
            context = self._local(step, turns) | {"estimate": estimate}
            gate = items.gate_for(rule, stage, proposed, context)
            answer = await self._services.ask_user(gate, step.phase.id)
            if answer.redo:
                # It stays in its reader's memory, so it says which turn it is about.
                wish = f"Write the {step.phase.id} turn again, differently."
                text = Text(f"{wish} {answer.note}".strip())
                self._guidance = [Item(f"redo/{gate.id}", "note", text, name="from the user")]
                return
            if answer.note:
                self._state.note(gate.id, answer.note)
        if not step.phase.items:
            return
        listed = journal.once(items.answered(stage, proposed, answer))
        self._state.settle(listed)
        for item in listed.pruned if rule and rule.drop_seats else ():
            await runner.drop(item.recipient, f"The user dropped it. {item.marks}".strip())
        if step.phase.items.cast:
            cast = {item.recipient: str(item.text) for item in listed.items}
            self._assigned = journal.once(Decided(key=f"{CAST}/{step.key}", value=cast)).value

    def _require_verdict(self) -> None:
        if not (turns := deciding_turns(self._protocol, self._state)):
            phases = " or ".join(self._protocol.verdict.source)
            raise Ended(
                "failed", "protocol", f"There is no verdict, since nobody spoke in {phases}."
            )
        # A fault in the verdict's expressions must fail the run, not the reading of it.
        log.info("verdict", answer=Ruling(self._protocol, turns, self._context()).verdict.answer)

    def _context(self) -> dict[str, Any]:
        return self._state.context(self._protocol, self._brief, self._setup.agents)

    def _local(self, step: Step, turns: list[Turn]) -> dict[str, Any]:
        return self._context() | {"round": step.round, "take": step.take, "turns": turns}

    def _holds(self, condition: str, step: Step, turns: list[Turn]) -> bool:
        return bool(condition and evaluate(condition, self._local(step, turns)))
