"""Strikes a run at any point: between two steps of its tasks, or as an actor journals."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import trio

from runtime.agents.debater import Debater
from runtime.agents.lead import Lead
from runtime.agents.synthesizer import Synthesizer, Write
from runtime.journal import events as ev
from runtime.journal.journal import Journal
from tests.simulation.invariants import require

_BY_ACTORS = (
    *(ev.PhaseStarted, ev.Message, ev.Briefed, ev.Listed, ev.Checked, ev.GateOpened),
    *(ev.Decided, ev.SeatDropped),
)


class Sabotage(Exception):
    """The only thing that may crash an actor."""


class Tasks(trio.abc.Instrument):
    """Knows which tasks are alive, and acts after a chosen number of their steps."""

    def __init__(self):
        self.alive, self.steps = {}, 0
        self._due = {}

    @property
    def actors(self):
        return [task.name[6:] for task in self.alive if task.name.startswith("actor ")]

    def after(self, steps, action):
        self._due.setdefault(self.steps + steps, []).append(action)

    def forget(self):
        self._due.clear()

    def task_spawned(self, task):
        self.alive[task] = None

    def task_exited(self, task):
        del self.alive[task]

    def after_task_step(self, task):
        self.steps += 1
        for action in self._due.pop(self.steps, ()):
            action()


class Saboteur:
    def __init__(self, world):
        self._world = world
        self._busy = {}
        """The cancel scope around each `receive` that is running."""
        self._tripwire = None

    def disarm(self):
        self._tripwire = None

    def crash(self):
        """Crash an actor where it waits, or else the next one to journal or write something."""
        rng = self._world.rng
        if self._busy and rng.random() < 0.7:
            rng.choice(list(self._busy)).cancel()
        else:
            self._tripwire = rng.choice((_BY_ACTORS, _BY_ACTORS, (Write,)))

    def passed(self, event):
        if self._tripwire and isinstance(event, self._tripwire):
            self._tripwire = None
            raise Sabotage

    @contextmanager
    def installed(self):
        with ExitStack() as patches:
            for kind in (Lead, Debater, Synthesizer):
                patches.enter_context(mock.patch.object(kind, "receive", self._fragile(kind)))
            yield

    def _fragile(self, kind):
        receive = kind.receive

        async def fragile(actor, message):
            try:
                with trio.CancelScope() as scope:
                    self._busy[scope] = None
                    if isinstance(message, ev.Message):
                        await trio.lowlevel.checkpoint()  # So that mailboxes fill.
                    answer = await receive(actor, message)
                    if isinstance(message, Write):
                        self.passed(message)
                    return answer
                raise Sabotage
            except Sabotage:
                self._world.tally[f"{kind.__name__.lower()} crash"] += 1
                raise
            finally:
                del self._busy[scope]

        return fragile


class WatchedJournal(Journal):
    """Sees that nothing is acted on before it is durable, and springs the saboteur's tripwire."""

    def __init__(self, world):
        super().__init__(world.disk, trio.current_time)
        self._world = world
        self.keys = {}
        """Each keyed event, by its stored type and key."""
        self.seats = {}
        """Whose each call is."""
        self._answered = 0
        for event in self.events:
            self._note(event)

    def append(self, event):
        event = super().append(event)
        self._note(event)
        match event:
            case ev.Checked() if call := self.keys.get(("model_call", event.key)):
                require(call.seq <= self._world.disk.durable, "durable first", event.key)
            case ev.PhaseStarted():
                require(self._answered <= self._world.disk.durable, "durable first", event.key)
            case ev.ActorStopped() if event.reason.startswith("crashed"):
                # A violation is on its way up already, and says more than this one would.
                known = "Sabotage" in event.reason or "Violation" in event.reason
                require(known, "no crash", f"{event.actor} {event.reason}")
        self._world.saboteur.passed(event)
        return event

    def _note(self, event):
        if isinstance(event, ev.Keyed):
            self.keys[event.__struct_config__.tag, event.key] = event
        if isinstance(event, ev.CallReserved):
            self.seats[event.key] = event.seat
        if isinstance(event, ev.GateAnswered):
            self._answered = event.seq
