"""The lead's hold on the seats: it starts and stops their actors, and delivers their mail."""

from functools import partial
from typing import Any

from runtime.actors import ActorCrashed, Bus, Supervisor
from runtime.agents.debater import Cue, Debater
from runtime.agents.synthesizer import Synthesizer
from runtime.journal.events import Message
from runtime.protocols.state.jobs import Draft, Failure
from runtime.protocols.state.state import DebateState
from runtime.values.setup import LEAD, SYNTHESIZER


async def ask(bus: Bus, name: str, message: object) -> Any:
    """Ask until an instance answers. The supervisor ends a run whose actor keeps crashing."""
    while True:
        try:
            return _unwrapped(await bus.ask(name, message))
        except ActorCrashed:
            continue


def _unwrapped(answer: Any) -> Any:
    if isinstance(answer, Exception):
        raise answer
    return answer


class Seats:
    """The lead speaks too. It cannot ask itself, so its own seat is called directly."""

    def __init__(self, bus: Bus, supervisor: Supervisor, capacity: int, state: DebateState) -> None:
        self._bus, self._supervisor, self._capacity, self._state = bus, supervisor, capacity, state
        self._own = Debater()
        self._seated: dict[str, int] = {}

    async def clear(self) -> None:
        """Stop at once the actors that a crashed lead left behind."""
        await self._supervisor.stop(*self._supervisor.running, grace=0)

    async def update(self) -> None:
        """Stop and start actors until they are those that the state has seated."""
        before, now = self._seated, dict(self._state.seated)
        self._seated = now
        await self._supervisor.stop(*(name for name in before if before[name] != now.get(name)))
        for name in (name for name in now if now[name] != before.get(name)):
            if name == LEAD:
                self._own = Debater()
            else:
                factory = partial(self._actor, name)
                await self._supervisor.start(name, factory, capacity=self._capacity)

    def _actor(self, name: str) -> Debater:
        """The supervisor calls this again after a crash, so the mail is delivered again."""
        kind = Synthesizer if name == SYNTHESIZER else Debater
        return kind(self._state.mail.get(name, ()))

    async def cue(self, cue: Cue) -> list[Draft | Failure]:
        name = cue.message.recipient
        drafts: list[Draft | Failure] = (
            _unwrapped(await self._own.receive(cue))
            if name == LEAD
            else await ask(self._bus, name, cue)
        )
        return drafts

    async def deliver(self, turn: Message) -> None:
        for name in self._state.addressees(turn):
            await (self._own.receive(turn) if name == LEAD else self._bus.tell(name, turn))
