"""The team lead. For each message it takes one step: it decides, acts, journals and applies."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import Struct
from structlog.contextvars import bind_contextvars

from runtime.actors import Actor, ActorStopped
from runtime.agents.context import FORESEEN, TAKEN_OUT, Ended, RunContext
from runtime.agents.steps.checking import Checker
from runtime.agents.steps.intake import IntakeStep
from runtime.agents.steps.seats import Seats
from runtime.agents.steps.step import StepRunner
from runtime.journal import events as ev
from runtime.protocols.results.findings import findings_of
from runtime.protocols.results.verdict import Ruling, deciding_turns, may_decide, with_outcome
from runtime.protocols.state import flow, items
from runtime.protocols.state.jobs import StepContext
from runtime.protocols.state.routing import Step, debating
from runtime.protocols.state.state import CAST, MISSING, RESTARTED, DebateState
from runtime.system.logs import log
from runtime.values.gates import Answer
from runtime.values.result import Status
from runtime.values.setup import LEAD, Setup


class Advance(Struct, frozen=True):
    """Asks for the next step. The last answer is the debate's status, or why it stopped short."""


class Lead(Actor[Advance]):
    """After a crash or a resume it begins again, and finds each recorded effect already done."""

    def __init__(self, run: RunContext, seats: Callable[[DebateState], Seats]) -> None:
        setups = (e for e in run.journal.events if isinstance(e, ev.RunStarted | ev.RunResumed))
        self._state = DebateState(setups)
        self._run, self._seats = replace(run, state=self._state), seats(self._state)
        self._documents: list[ev.Item] = []
        self._checker = Checker()

    async def on_start(self) -> None:
        await self._seats.clear()

    async def receive(self, message: Advance) -> Status | Exception | None:
        try:
            return await self._advance()
        except (*FORESEEN, ActorStopped) as stop:  # A seat's supervisor gave up, and says why.
            return stop

    async def _advance(self) -> Status | None:
        run, state = self._run, self._state
        # A step keeps the setup that it began under, and a new one takes the latest.
        recorded = run.journal.find(ev.PhaseStarted, f"step/{state.steps_begun}")
        number = recorded.setup if recorded else len(state.setups) - 1
        setup, last = state.setups[number], state.step
        if not state.steps_begun:
            self._documents = await IntakeStep(run, self._begin(last, number)).run()
            return None
        step = flow.next_step(state, state.protocol_of(setup))
        if step is None:
            self._require_verdict(setup)
            findings = findings_of(state.protocol, state)
            return "degraded" if state.degraded or (findings and findings.unread) else "complete"
        if step.take > last.take:
            text = f"The debate was scrapped in {last.phase.id}, and began again."
            run.flag(last.key, RESTARTED, text, last.phase.id)
        guidance = [state.rewrite] if state.rewrite else []
        skipped = flow.skips(state, step, setup)
        context = self._begin(step, number, skipped=skipped)
        if not skipped:
            await self._take(context, guidance)
        return None

    def _begin(self, step: Step, number: int, *, skipped: bool = False) -> StepContext:
        state = self._state
        started = ev.PhaseStarted(
            key=f"step/{state.steps_begun}",
            phase=step.phase.id,
            round=step.round,
            take=step.take,
            setup=number,
            skipped=skipped,
        )
        seq = self._run.journal.once(started).seq
        # What is applied is what the code says now, so that a replay notices when that has changed.
        state.apply(started)
        bind_contextvars(actor=LEAD, phase=step.phase.id)
        log.info("phase skipped" if skipped else "phase started", round=step.round)
        return StepContext(
            state.protocol,
            state.setup,
            step,
            state.brief(state.setup),
            tuple(s for s in state.present(state.protocol) if s not in state.setup.without),
            state.assigned,
            digested=any(item.kind == "digest" for item in self._documents),
            retry_after=self._last_retry(seq),
            tool_calls=tuple(
                event for event in self._run.journal.events[:seq] if isinstance(event, ev.ToolCall)
            ),
        )

    def _last_retry(self, began: int) -> int:
        """Where a turn last failed the run in this step, if the run was then resumed."""
        failed_at = retried = 0
        for event in self._run.journal.events[began:]:
            match event:
                case ev.PhaseStarted():
                    break
                case ev.Concluded(cause="turn"):
                    failed_at = event.seq
                case ev.RunResumed():
                    retried = failed_at
        return retried

    async def _take(self, context: StepContext, guidance: list[ev.Item]) -> None:
        protocol, setup, phase = context.protocol, context.setup, context.step.phase
        for seat in setup.without:
            if seat not in self._state.gone:
                self._run.drop(seat, TAKEN_OUT)
        await self._seats.update()
        # Seats that stand for different items need not differ in their models too.
        models = {
            (protocol.seats[seat].subject, setup.model(seat, context.assigned))
            for seat in context.debaters
        }
        warns = protocol.casting and protocol.casting.warn
        if warns and debating(protocol, phase) and len(models) < len(context.debaters):
            text = "One model argued more than one side, so the sides share its blind spots."
            self._run.flag(CAST, "same_model", text, phase.id)
        self._checker.begin(context)
        runner = StepRunner(self._run, self._seats, context, self._documents, self._checker)
        await runner.take(guidance)
        if setup.audit and may_decide(protocol, phase):
            await runner.audit()
        await self._settle(context)

    async def _settle(self, context: StepContext) -> None:
        """Put the step's gate to the user, and fix its items as they answer."""
        run, state, phase = self._run, self._state, context.step.phase
        rule, proposed, answer = phase.gate, items.split(context, state.turns), Answer()
        if rule and (not rule.when or flow.holds(rule.when, state, "gate.when")):
            estimate = run.estimate() if "estimate" in rule.question + rule.warning else ""
            names = flow.step_names(state) | {"estimate": estimate}
            answer = await run.ask_user(items.gate_for(rule, context, proposed, names), phase.id)
        if answer.redo or not phase.items:
            return
        listed = run.record(items.answered(context, proposed, answer))
        for item in listed.pruned if rule and rule.drop_seats else ():
            run.drop(item.recipient, f"The user dropped it. {item.marks}".strip())
        places = [seat.item for seat in state.protocol.seats.values() if seat.each_of == phase.id]
        if any(places) and (left := listed.items[max(places) :]):
            text = f"No seat was left for {len(left)} of the items of {phase.id}."
            run.flag(context.step.key, MISSING, text, phase.id)
        if phase.items.cast:
            cast = {item.recipient: str(item.text) for item in listed.items}
            run.record(ev.Decided(key=f"{CAST}/{context.step.key}", value=cast))

    def _require_verdict(self, setup: Setup) -> None:
        protocol = self._state.protocol_of(setup)
        if not (turns := deciding_turns(protocol, self._state)):
            phases = " or ".join(protocol.verdict.source)
            reason = f"There is no verdict, since nobody spoke in {phases}."
            raise Ended("failed", "protocol", reason)
        # A fault in the verdict's expressions must fail the run, not the reading of it.
        names, findings = self._state.names(setup), findings_of(protocol, self._state)
        verdict = (findings or Ruling(protocol, turns, names)).verdict
        log.info("verdict", answer=with_outcome(verdict, protocol, names).answer)
