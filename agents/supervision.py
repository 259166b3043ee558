"""A run's two acts under supervision: the debate, and then the writing of its workspace.

The seats have a supervisor of their own, around the lead's, so that a cancelled lead never finds
them gone before it.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from runtime.actors import Bus, DeadLetter, Started, Stopped, Supervisor, open_supervisor
from runtime.agents.context import RunContext
from runtime.agents.debater import Cue
from runtime.agents.lead import Advance, Lead
from runtime.agents.steps.seats import Seats, ask
from runtime.agents.synthesizer import Rendered, Synthesizer, WorkspaceWriter, Write
from runtime.journal import events as ev
from runtime.journal.journal import Journal
from runtime.system.lanes import lane
from runtime.system.logs import log
from runtime.system.secrets import scrub
from runtime.values.result import Result, Status
from runtime.values.setup import LEAD, SYNTHESIZER

MAILBOX = 64


async def hold_debate(run: RunContext, capacity: int = MAILBOX) -> Status:
    """Returns, or raises why it stopped short, only once every actor has stopped."""
    async with _supervised(run.journal) as seats, _supervised(run.journal) as (bus, supervisor):
        await supervisor.start(LEAD, partial(Lead, run, partial(Seats, *seats, capacity)))
        status: Status | None = None
        while status is None:
            status = await ask(bus, LEAD, Advance())
        return status


async def write_workspace(
    journal: Journal, render: Callable[[], Rendered], writer: WorkspaceWriter
) -> Result:
    earlier = {event.path for event in journal.events if isinstance(event, ev.FileWritten)}
    async with lane("render", journal.size), _supervised(journal) as (bus, supervisor):
        await supervisor.start(SYNTHESIZER, Synthesizer)
        rendered: Rendered = await ask(bus, SYNTHESIZER, Write(writer, render, earlier))
        for path, content in rendered.files.items():
            journal.append(ev.FileWritten(path=path, size=len(content)))
    return rendered.result


@asynccontextmanager
async def _supervised(journal: Journal) -> AsyncIterator[tuple[Bus, Supervisor]]:
    def lifecycle(event: Started | Stopped) -> None:
        if isinstance(event, Started):
            journal.append(ev.ActorStarted(actor=event.name, restarts=event.restarts))
        elif event.error is None:
            journal.append(ev.ActorStopped(actor=event.name, reason=event.reason))
        else:
            cause = scrub(repr(event.error))[:2000]
            log.error("actor crashed", actor=event.name, cause=cause)
            journal.append(ev.ActorStopped(actor=event.name, reason=f"{event.reason}: {cause}"))

    def undelivered(letter: DeadLetter) -> None:
        message = letter.message.message if isinstance(letter.message, Cue) else letter.message
        if isinstance(message, ev.Message):
            to, reason = letter.recipient, letter.reason
            journal.append(ev.Undelivered(recipient=to, reason=reason, about=message.key))

    bus = Bus(on_dead_letter=undelivered)
    async with open_supervisor(bus, on_event=lifecycle) as supervisor:
        yield bus, supervisor
