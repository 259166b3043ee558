"""The lead's hold on the seats: who is alive, and what each has been handed."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from runtime.actors import ActorCrashed, Bus, Supervisor
from runtime.agents.context import Services
from runtime.agents.debater import Cue, Debater
from runtime.journal.events import Item, Message
from runtime.protocols.language.schema import Protocol
from runtime.protocols.state.jobs import Draft, Failure
from runtime.values.setup import EVERYONE, LEAD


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

    def __init__(self, services: Services, bus: Bus, supervisor: Supervisor, capacity: int) -> None:
        self._services, self._bus, self._supervisor = services, bus, supervisor
        self._capacity = capacity
        self._own = Debater(services, LEAD, 0, debates=False)
        self._handed: dict[str, set[str]] = {}

    @property
    def alive(self) -> list[str]:
        return self._supervisor.running

    async def seat(self, protocol: Protocol, names: Iterable[str], born: int) -> None:
        """Start an actor for each of these seats that has none."""
        for name in names:
            if name not in (LEAD, *self.alive):
                factory = partial(
                    Debater, self._services, name, born, debates=protocol.debates(name)
                )
                await self._supervisor.start(name, factory, capacity=self._capacity)

    async def dismiss(self, names: Iterable[str]) -> None:
        leaving = list(names)
        if LEAD in leaving:
            self._own = Debater(self._services, LEAD, 0, debates=False)
        for name in leaving:
            self._handed.pop(name, None)
        await self._supervisor.stop(*leaving)

    def hand(self, name: str, items: Sequence[Item]) -> tuple[Item, ...]:
        """Those of `items` that the seat's actor has not had."""
        had = self._handed.setdefault(name, set())
        new = {item.id: item for item in items if item.id not in had}
        had.update(new)
        return tuple(new.values())

    async def cue(self, cue: Cue) -> list[Draft | Failure]:
        name = cue.message.recipient
        drafts: list[Draft | Failure] = (
            _unwrapped(await self._own.receive(cue))
            if name == LEAD
            else await ask(self._bus, name, cue)
        )
        return drafts

    async def deliver(self, turn: Message, debaters: Sequence[str]) -> None:
        """Send an accepted turn to its addressees, and back to its author as what it wrote."""
        addressees = {LEAD: (), EVERYONE: debaters}.get(turn.recipient, (turn.recipient,))
        for name in dict.fromkeys((turn.sender, *addressees)):
            if turn.recipient != LEAD:
                self._handed.setdefault(name, set()).add(turn.key)
            await (self._own.receive(turn) if name == LEAD else self._bus.tell(name, turn))
