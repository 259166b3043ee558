"""The actor in a seat. It knows what was delivered to it, what it wrote, and nothing else."""

from collections.abc import Iterable

from msgspec import Struct
from structlog.contextvars import bound_contextvars

from runtime.actors import Actor
from runtime.agents.context import FORESEEN, SeatContext
from runtime.agents.steps.joint import generate_all
from runtime.journal.events import Item, Message
from runtime.protocols.state.jobs import StepContext
from runtime.protocols.state.visibility import mail


class Cue(Struct, frozen=True):
    """Asks for one draft for each job. `message` is its journalled form, with the material."""

    message: Message
    context: StepContext
    jobs: tuple[SeatContext, ...]


class Debater(Actor[object]):
    """A debater or a judge. `earlier` is the mail of the crashed actor that it replaces."""

    def __init__(self, earlier: Iterable[Message] = ()) -> None:
        self._mail = {message.key: message for message in earlier}

    async def receive(self, message: object) -> object:
        if isinstance(message, Message):
            self._mail[message.key] = message
            return None
        assert isinstance(message, Cue)
        cue = self._mail[message.message.key] = message.message
        memory = self._memory(cue)
        try:
            with bound_contextvars(actor=cue.recipient, phase=cue.phase):
                return await generate_all(message.jobs, message.context, memory)
        except FORESEEN as stop:
            return stop

    def _memory(self, cue: Message) -> list[Item]:
        """Without its own turn in the cue's step, which an audit must not see."""

        def answers_cue(message: Message) -> bool:
            step = (message.phase, message.round, message.take) == (cue.phase, cue.round, cue.take)
            return step and message.kind == "turn" and message.sender == cue.recipient

        return [
            item for held in self._mail.values() if not answers_cue(held) for item in mail(held)
        ]
