"""A run's two acts under supervision: the debate, and then the writing of its workspace.

The seats have a supervisor of their own, inside the lead. So they never outlast the lead that
seated them, and a cancelled lead never finds them gone before it.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from runtime.actors import Bus, DeadLetter, Started, Stopped, Supervisor, open_supervisor
from runtime.agents.context import Services
from runtime.agents.debater import Cue
from runtime.agents.lead import Begin, Lead
from runtime.agents.steps.seats import Seats, ask
from runtime.agents.synthesizer import Renderer, Synthesizer, WorkspaceWriter
from runtime.journal.events import ActorStarted, ActorStopped, Concluded, Message, Undelivered
from runtime.journal.journal import Journal
from runtime.system.logs import log
from runtime.system.processes import scrub
from runtime.values.result import Result, Status
from runtime.values.setup import LEAD, SYNTHESIZER

MAILBOX = 64


async def hold_debate(services: Services, capacity: int = MAILBOX) -> Status:
    """Returns, or raises why it stopped short, only once every actor has stopped."""

    @asynccontextmanager
    async def open_seats() -> AsyncIterator[Seats]:
        async with _supervised(services.journal) as (bus, supervisor):
            yield Seats(services, bus, supervisor, capacity)

    async with _supervised(services.journal) as (bus, supervisor):
        await supervisor.start(LEAD, partial(Lead, services, open_seats))
        status: Status = await ask(bus, LEAD, Begin())
        return status


async def write_workspace(
    journal: Journal, conclusion: Concluded, renderer: Renderer, writer: WorkspaceWriter
) -> Result:
    async with _supervised(journal) as (bus, supervisor):
        await supervisor.start(SYNTHESIZER, partial(Synthesizer, journal, renderer, writer))
        result: Result = await ask(bus, SYNTHESIZER, conclusion)
        return result


@asynccontextmanager
async def _supervised(journal: Journal) -> AsyncIterator[tuple[Bus, Supervisor]]:
    def lifecycle(event: Started | Stopped) -> None:
        if isinstance(event, Started):
            journal.append(ActorStarted(actor=event.name, restarts=event.restarts))
        elif event.error is None:
            journal.append(ActorStopped(actor=event.name, reason=event.reason))
        else:
            cause = scrub(repr(event.error))[:2000]
            log.error("actor crashed", actor=event.name, cause=cause)
            journal.append(ActorStopped(actor=event.name, reason=f"{event.reason}: {cause}"))

    def undelivered(letter: DeadLetter) -> None:
        message = letter.message.message if isinstance(letter.message, Cue) else letter.message
        if isinstance(message, Message):
            to, reason = letter.recipient, letter.reason
            journal.append(Undelivered(recipient=to, reason=reason, about=message.key))

    bus = Bus(on_dead_letter=undelivered)
    async with open_supervisor(bus, on_event=lifecycle) as supervisor:
        yield bus, supervisor
