"""One step of a debate: cue the speakers, check their drafts, and deliver what stands."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Literal

from msgspec.structs import replace

from runtime.agents.context import Ended, RunContext, SeatContext, together
from runtime.agents.debater import Cue
from runtime.agents.steps.checking import Checker
from runtime.agents.steps.draft_checks import check_draft
from runtime.agents.steps.field_checks import check_results
from runtime.agents.steps.seats import Seats
from runtime.journal.events import Item, Message, Quote, SeatDropped
from runtime.protocols.checks import figures
from runtime.protocols.checks.evidence import Ledger
from runtime.protocols.checks.quotes import Sources
from runtime.protocols.prompts.builder import task_for
from runtime.protocols.prompts.cache_plan import cache_plan
from runtime.protocols.state import routing
from runtime.protocols.state.items import to_answer
from runtime.protocols.state.jobs import Draft, Failure, Job, StepContext
from runtime.protocols.state.state import MISSING, titles
from runtime.protocols.state.visibility import in_view, unheard
from runtime.values.result import Figure
from runtime.values.setup import LEAD
from runtime.values.text import Text

Outcome = Message | Failure


class StepRunner:
    def __init__(
        self,
        run: RunContext,
        seats: Seats,
        context: StepContext,
        documents: Sequence[Item],
        checker: Checker,
    ) -> None:
        self._run, self._seats, self._state = run, seats, run.state
        self._context, self._documents = context, documents
        self._step = step = context.step
        self._phase = step.phase
        self._in_step = partial(Message, phase=step.phase.id, round=step.round, take=step.take)
        self._jobs: dict[str, list[Job]] = {}
        self._checker = checker

    async def take(self, extra: Sequence[Item] = ()) -> None:
        """Take the step's turns. `extra` goes with each cue."""
        context, state = self._context, self._state
        sent = {
            name: {(turn.author, turn.recipient) for turn in phase.last}
            for name, phase in state.phases.items()
        }
        routes = routing.routes(self._phase, context.debaters, sent, state.gone)
        routes = [route for route in routes if self._has_work(route[0])]
        extra = [*await check_results(self._run, context), *extra]
        for seat, group in groupby(routes, lambda route: route[0]):
            task, shared = task_for(context, seat), cache_plan(context, seat, routes)
            self._jobs[seat] = [
                Job(self._key(seat, to), seat, self._phase, task, recipient=to, cache_plan=shared)
                for _, to in group
            ]
        speakers = list(self._jobs)
        batches = [[seat] for seat in speakers] if self._phase.order == "sequential" else [speakers]
        for batch in batches:
            cues = [self._cue(seat, self._jobs[seat], "cue", extra) for seat in batch]
            outcomes = await together(partial(self._hear, cue) for cue in cues)
            await self._account(dict(zip(batch, outcomes, strict=True)))
            for outcome in (each for several in outcomes for each in several):
                if isinstance(outcome, Message):
                    await self._seats.deliver(self._run.record(outcome))

    async def audit(self) -> None:
        """Have the step's judges rule again, with the order reversed and the names hidden."""

        async def again(cue: Cue) -> None:
            job, [draft] = cue.jobs[0].job, await self._seats.cue(cue)
            if isinstance(draft, Draft):
                self._run.record(await self._message(job, draft, "audit"))
            else:
                text = f"The audit by {job.seat} is missing. {draft.cause}"
                self._run.flag(job.key, "unaudited", text, self._phase.id, job.seat)

        cues = [
            self._cue(seat, [replace(job, key=f"{job.key}/audit", purpose="audit")], "audit")
            for seat, [job] in self._jobs.items()
            if seat not in self._state.gone
        ]
        await together(partial(again, cue) for cue in cues)

    def _has_work(self, seat: str) -> bool:
        """A speaker who is to answer items, and has none in view, sits the step out."""
        if not any(field.answers for field in self._phase.output.values()):
            return True
        seen = in_view(seat, self._context, self._documents, self._state)
        return any(to_answer(self._phase, seen).values())

    def _key(self, seat: str, recipient: str) -> str:
        return f"{self._step.key}/{seat}" + (f"/to/{recipient}" if self._phase.direct else "")

    def _cue(self, seat: str, jobs: list[Job], name: str, extra: Sequence[Item] = ()) -> Cue:
        """Journal a cue. The first one of a step carries the material; a redo, the problems."""
        step, redo = self._step, bool(jobs[0].problems)
        seen = in_view(seat, self._context, self._documents, self._state) if name == "cue" else []
        problems = (f"{job.key}: {problem}" for job in jobs for problem in job.problems)
        message = self._in_step(
            key=f"{step.key}/{seat}/cue" + ("" if name == "cue" else f"/{name}"),
            kind="redo" if redo else "cue",
            sender=LEAD,
            recipient=seat,
            text=Text("\n".join(problems)) if redo else jobs[0].task,
            items=unheard([*seen, *extra], self._state.mail[seat]),
        )
        self._run.journal.once(message)
        # What is sent is what the code says now, so that a replay notices when that has changed.
        self._state.apply(message)
        return Cue(message, self._context, tuple(SeatContext(self._run, job) for job in jobs))

    async def _hear(self, cue: Cue) -> list[Outcome]:
        """One seat's turns, each redone while it breaks a rule and redos remain."""
        first = {job.recipient: job for job in self._jobs[cue.message.recipient]}
        standing: dict[str, tuple[Draft, tuple[str, ...]] | Failure] = {}
        for redos in range(self._context.setup.max_redos + 1):
            jobs = [seat.job for seat in cue.jobs]
            replies = list(zip(jobs, await self._seats.cue(cue), strict=True))
            drafts = [(job, reply) for job, reply in replies if isinstance(reply, Draft)]
            # When a redo fails, the draft before it stands.
            standing = {j.recipient: r for j, r in replies if isinstance(r, Failure)} | standing
            found = await together(
                partial(check_draft, self._run, self._context, job, draft, self._checker)
                for job, draft in drafts
            )
            again = []
            for (job, draft), problems in zip(drafts, found, strict=True):
                standing[job.recipient] = draft, problems
                if problems:
                    key = f"{first[job.recipient].key}/redo{redos + 1}"
                    returned = figures.with_declarations(draft)
                    again.append(
                        replace(job, key=key, purpose="redo", returned=returned, problems=problems)
                    )
            if not again or redos == self._context.setup.max_redos:
                break
            cue = self._cue(cue.message.recipient, again, f"redo{redos + 1}")
        return [
            held if isinstance(held := standing[to], Failure) else await self._accept(job, *held)
            for to, job in first.items()
        ]

    async def _accept(self, job: Job, draft: Draft, problems: tuple[str, ...]) -> Message:
        journal = self._run.journal
        if recorded := journal.find(Message, job.key):
            return recorded
        # Untraced figures have a flag of their own.
        if problems := tuple(each for each in problems if not each.startswith(figures.UNTRACED)):
            text = f"{_named(job)}: {' '.join(problems)}"
            self._run.flag(job.key, "rule", text, self._phase.id, job.seat, job.key)
        message = replace(await self._message(job, draft, "turn"), problems=problems)
        # No debater receives a turn that goes to the lead, so it need not wait for the others.
        return journal.append(message) if job.recipient == LEAD else message

    async def _message(self, job: Job, draft: Draft, kind: Literal["turn", "audit"]) -> Message:
        context, earlier = self._context, [*self._state.scrapped, *self._state.transcript]

        def marks(sources: Sources) -> tuple[tuple[Quote, ...], tuple[Figure, ...]]:
            ledger = Ledger(self._phase, context.brief, titles(context.protocol), earlier, sources)
            return ledger.check(draft), figures.trace_draft(draft, self._phase, context, sources)

        quotes, traced = await self._checker.run(marks)
        return self._in_step(
            key=job.key,
            kind=kind,
            sender=job.seat,
            recipient=job.recipient,
            text=draft.text,
            fields=draft.fields,
            quotes=quotes,
            tools=tuple(dict.fromkeys(f.action for f in draft.findings if f.action)),
            figures=traced,
        )

    async def _account(self, outcomes: dict[str, list[Outcome]]) -> None:
        """Flag what is missing, and drop each silent seat if the debate can spare it."""
        failed = [
            (job, outcome.cause)
            for seat, several in outcomes.items()
            for job, outcome in zip(self._jobs[seat], several, strict=True)
            if isinstance(outcome, Failure)
        ]
        silent = {
            job.seat: cause
            for job, cause in failed
            if all(isinstance(outcome, Failure) for outcome in outcomes[job.seat])
        }
        taken_out = self._state.setups[-1].without
        for seat, cause in silent.items():
            if seat not in taken_out and not self._can_spare(seat, {*silent, *taken_out}):
                raise Ended(
                    "failed",
                    "turn",
                    f"{seat} gave no usable reply in {self._phase.id}, and the debate cannot go "
                    f"on without it. {cause} Resume the run to try again, or with another model.",
                )
        for job, cause in failed:
            if job.seat not in silent:
                SeatContext(self._run, job).forgo(cause)
                text = f"{_named(job)} is missing. {cause}"
                self._run.flag(job.key, MISSING, text, self._phase.id, job.seat, job.key)
        for seat, cause in silent.items():
            self._run.drop(seat, cause)
            await self._seats.update()

    def _can_spare(self, seat: str, absent: set[str]) -> bool:
        """Whether two debaters, or one judge, would remain. A recorded drop is final."""
        if self._run.journal.find(SeatDropped, seat):
            return True
        protocol = self._context.protocol
        peers, least = (
            (protocol.debaters, 2) if protocol.debates(seat) else (self._phase.speakers, 1)
        )
        return len(set(peers) - absent - set(self._state.gone)) >= least


def _named(job: Job) -> str:
    to = f" to {job.recipient}" if job.phase.direct else ""
    return f"The {job.phase.id} turn of {job.seat}{to}"
