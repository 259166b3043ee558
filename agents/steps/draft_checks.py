"""The lead's look at one draft: the checks that code makes, then its moderation."""

from runtime.agents.context import RunContext, SeatContext
from runtime.agents.steps.checking import Checker
from runtime.agents.steps.generation import generate
from runtime.journal.events import Checked, Item
from runtime.protocols.checks import builtin
from runtime.protocols.language import builtin_phases
from runtime.protocols.state.jobs import CachePlan, Draft, Failure, Job, StepContext
from runtime.protocols.state.state import Turn
from runtime.values.setup import LEAD
from runtime.values.text import Text


async def check_draft(
    run: RunContext, context: StepContext, job: Job, draft: Draft, checker: Checker
) -> tuple[str, ...]:
    """What is wrong with the draft. The outcome is recorded, and final."""
    # Even when the outcome is recorded, so that a replay compares the moderation's request too.
    objections = await _moderate(run, context, job, draft)
    if recorded := run.journal.find(Checked, job.key):
        return recorded.problems
    phase = job.phase
    problems = await checker.run(
        lambda sources: list(dict.fromkeys(builtin.problems(draft, job, context, sources)))
    )
    if phase.require or phase.checks:
        said = (job.seat, job.recipient, draft.text, draft.fields)
        tools = tuple(finding.action for finding in draft.findings if finding.action)
        turn = Turn(job.key, phase.id, context.step.round, *said, tools=tools)
        problems += builtin.unmet(turn, job, run.state.names(context.setup), run.checks)
    found = Checked(key=job.key, phase=phase.id, seat=job.seat, problems=(*problems, *objections))
    return run.journal.append(found).problems


async def _moderate(run: RunContext, context: StepContext, job: Job, draft: Draft) -> list[str]:
    """Journals and protocol files keep "review" as the name of this step."""
    if not (context.setup.review and job.phase.review):
        return []
    phase, ends = job.phase, {job.seat, job.recipient}
    # Each call then reads all public turns, which costs less from the cache than a few without.
    shares = context.protocol.share_cache

    def matters(item: Item) -> bool:
        if item.kind != "turn":
            return item.kind not in ("document", "digest")
        if shares and not item.recipient:
            return True
        between = {item.author, item.recipient} - {"", LEAD}
        return not phase.direct or between <= ends

    submitted = Item(
        job.key, "turn", draft.text, "the draft", phase.id, context.step.round, job.seat, LEAD
    )
    addressed = f"\nThis message goes to {job.recipient} alone." if phase.direct else ""
    rule = builtin_phases.moderating(phase, job.task + addressed)
    memory = [*filter(matters, draft.seen), submitted]
    private = tuple(f"{item.id}/" for item in memory if item.recipient)
    plan = CachePlan(since=private) if shares else CachePlan()
    moderation = Job(f"{job.key}/review", LEAD, rule, Text(rule.prompt), "review", LEAD, plan)
    ruling = await generate(SeatContext(run, moderation), context, memory)
    if isinstance(ruling, Failure):
        text = f"The lead could not moderate a {phase.id} turn of {job.seat}. {ruling.cause}"
        run.flag(job.key, "unreviewed", text, phase.id, job.seat)
        return []
    if not ruling.fields["send_back"]:
        return []
    return [f"The lead's moderation: {ruling.fields['reason'] or 'it does not do what was asked.'}"]
