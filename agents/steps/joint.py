"""A seat's DMs written in one call, so that they hold one position."""

import re
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from runtime.agents.context import SeatContext, together
from runtime.agents.steps.generation import generate
from runtime.journal.events import Item
from runtime.protocols.prompts.styles import style_for
from runtime.protocols.state.jobs import Draft, Failure, Job, StepContext
from runtime.values.setup import LEAD
from runtime.values.text import Text


async def generate_all(
    seats: Sequence[SeatContext], context: StepContext, memory: Sequence[Item]
) -> list[Draft | Failure]:
    """A draft for each job. One that a joint reply leaves out gets a call of its own."""
    jobs, drafts = [seat.job for seat in seats], dict[str, Draft]()
    if _joins(jobs, context):
        whole = await generate(seats[0].for_job(_joined(jobs, context)), context, memory)
        if isinstance(whole, Draft):
            drafts = _split(whole, [job.recipient for job in jobs])

    async def draft(seat: SeatContext) -> Draft | Failure:
        return drafts.get(seat.job.recipient) or await generate(seat, context, memory)

    return await together(partial(draft, seat) for seat in seats)


def _joins(jobs: Sequence[Job], context: StepContext) -> bool:
    """A redo mends one message, which was consistent with the others when it was written."""
    job, setup = jobs[0], context.setup
    style = style_for(setup.profiles[setup.model(job.seat, context.assigned)])
    return job.phase.joint and job.purpose == "turn" and len(jobs) > 1 and style.writes_jointly


def _joined(jobs: Sequence[Job], context: StepContext) -> Job:
    job, count = jobs[0], len(jobs)
    words = job.phase.words
    phase = replace(
        job.phase,
        to=LEAD,
        sections=tuple(f"To {each.recipient}" for each in jobs),
        words=(words[0] * count, words[1] * count) if words else None,
    )
    task = (
        f"{job.task}\n\nWrite all {count} messages now, each under its heading. Each goes to its "
        "recipient alone and must stand by itself. Together they must hold one position, with "
        "the same figures and the same concessions."
    )
    if words:
        task += f" Each must have {words[0]} to {words[1]} words."
    return Job(
        f"{context.step.key}/{job.seat}",
        job.seat,
        phase,
        Text(task),
        cache_plan=job.cache_plan,
    )


def _split(whole: Draft, recipients: Sequence[str]) -> dict[str, Draft]:
    named = {name.casefold(): name for name in recipients}
    heading = rf"^#+ +To +({'|'.join(recipients)})\W*?$"
    _, *parts = re.split(heading, whole.text, flags=re.I | re.M)
    count = len(recipients)
    words = (whole.words[0] // count, whole.words[1] // count) if whole.words else None
    texts = {
        named[name.casefold()]: text.strip()
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    }
    # A message under a heading that was not understood would reach the wrong opponent.
    if len(parts) != 2 * count or len(texts) != count:
        return {}
    return {
        name: replace(whole, text=Text(text), words=words, recipient=name)
        for name, text in texts.items()
        if text
    }
