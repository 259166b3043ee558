"""The actor in a seat. It knows what was delivered to it, what it wrote, and nothing else."""

from functools import partial

from msgspec import Struct
from structlog.contextvars import bound_contextvars

from runtime.actors import Actor
from runtime.agents.context import FORESEEN, Services, together
from runtime.agents.steps.generation import generate
from runtime.journal.events import Item, Message
from runtime.protocols.state.jobs import Draft, Failure, Job, StepContext
from runtime.protocols.state.visibility import mail
from runtime.values.setup import EVERYONE


class Cue(Struct, frozen=True):
    """Asks for one draft for each job. `message` is its journalled form, with the material."""

    message: Message
    stage: StepContext
    jobs: tuple[Job, ...]


class Debater(Actor[Cue | Message]):
    """A debater or a judge. `born` is the event after which mail to the seat is this actor's."""

    def __init__(self, services: Services, seat: str, born: int, *, debates: bool) -> None:
        self._services, self._seat, self._born = services, seat, born
        self._addresses = (seat, EVERYONE) if debates else (seat,)
        self._mail: dict[str, Message] = {}

    async def on_start(self) -> None:
        """Take up where a crashed predecessor left off."""
        for event in self._services.journal.events[self._born :]:
            if isinstance(event, Message) and self._holds(event):
                self._mail[event.key] = event

    def _holds(self, message: Message) -> bool:
        if message.kind == "turn":
            return message.recipient in self._addresses or message.sender == self._seat
        return message.kind != "audit" and message.recipient == self._seat

    async def receive(self, message: Cue | Message) -> list[Draft | Failure] | Exception | None:
        if isinstance(message, Message):
            self._mail[message.key] = message
            return None
        cue = message
        self._mail[cue.message.key] = cue.message
        memory = self._memory(cue.message)
        try:
            with bound_contextvars(actor=self._seat, phase=cue.message.phase):
                return await together(
                    partial(generate, self._services, cue.stage, job, memory) for job in cue.jobs
                )
        except FORESEEN as stop:
            return stop

    def _memory(self, cue: Message) -> list[Item]:
        """The mail up to the cue: a resumed journal also holds what came later."""

        def answers_cue(message: Message) -> bool:
            step = (message.phase, message.round, message.take) == (cue.phase, cue.round, cue.take)
            return step and message.kind == "turn" and message.sender == self._seat

        held = sorted(self._mail.values(), key=lambda message: message.seq)
        return [i for m in held if m.seq <= cue.seq and not answers_cue(m) for i in mail(m)]
