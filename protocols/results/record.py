"""A journal read as a debate: its state, its verdict and its result.

Everything here is a pure function of the events, and none of it depends on the order in which
parallel calls happened to finish.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from runtime.journal import events as ev
from runtime.journal.setups import Setups
from runtime.protocols.language.schema import restore
from runtime.protocols.results import flags
from runtime.protocols.results.answers import canonical
from runtime.protocols.results.movement import Movements
from runtime.protocols.results.verdict import Ruling, deciding_turns
from runtime.protocols.state.state import DebateState, Turn
from runtime.protocols.templates.render import TemplateError, evaluate
from runtime.values.calls import Usage
from runtime.values.gates import Gate
from runtime.values.result import Audit, Evidence, Result, SeatSummary, Spend
from runtime.values.setup import LEAD, SYNTHESIZER

CAST = "cast"
"""Begins the key of the decision that gives each seat an agent."""


def spend(events: Sequence[ev.Event]) -> Spend:
    """What these events used and cost, failed attempts included."""
    calls = [event for event in events if isinstance(event, ev.ModelCall)]
    usage = sum((call.usage for call in calls), Usage())
    costs = [event.cost for event in events if isinstance(event, ev.ModelCall | ev.CallFailed)]
    return Spend(
        usage.input,
        usage.output,
        usage.cache_read,
        usage.cache_write,
        cost=None if None in costs else round(sum(cost or 0.0 for cost in costs), 6),
        cache_savings=round(sum(call.saved for call in calls), 6),
        calls=dict(sorted(Counter(call.purpose for call in calls).items())),
    )


class Record:
    """A run as its events show it, whether or not it has ended."""

    def __init__(self, events: Sequence[ev.Event]) -> None:
        first = events[0]
        assert isinstance(first, ev.RunStarted)
        self.events = events
        self.id = first.id
        self.started = datetime.fromtimestamp(first.at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self.setup = Setups(events)[-1]
        self.protocol = restore(self.setup.protocol)
        self.brief = self.setup.brief
        self.state = DebateState(self.protocol)
        self.conclusion: ev.Concluded | None = None
        """None while the run is going, or if its process died."""
        self.gate: Gate | None = None
        """The gate that is open."""
        self.assigned: dict[str, str] = {}
        self.flagged: list[ev.Flagged] = []
        self._audits: list[Turn] = []
        self._take = 1
        steps: list[list[ev.Event]] = [[]]
        for event in events:
            if isinstance(event, ev.PhaseStarted):
                steps.append([])
            steps[-1].append(event)
        for step in steps:
            self._read(step)

    def _read(self, step: list[ev.Event]) -> None:
        state = self.state
        said: list[ev.Message] = []
        for event in step:
            match event:
                case ev.PhaseStarted() if event.take > self._take:
                    self._take = event.take
                    state.scrap(self.protocol.phase_ids[self.protocol.index(event.phase) :])
                case ev.RunResumed():
                    self.id, self.conclusion = event.fork_id or self.id, None
                case ev.Concluded():
                    self.conclusion = event
                case ev.Briefed():
                    self.brief = replace(event.brief, constraints=self.setup.brief.constraints)
                case ev.Message(kind="turn" | "audit"):
                    said.append(event)
                case ev.Listed():
                    state.settle(event)
                case ev.SeatDropped():
                    state.gone[event.seat] = event.reason
                case ev.GateOpened():
                    self.gate = event.gate
                case ev.GateAnswered():
                    self.gate = None
                    if event.answer.note and not event.answer.redo:
                        state.note(event.key, event.answer.note)
                case ev.Decided() if event.key.startswith(f"{CAST}/"):
                    self.assigned = event.value
        self.flagged += sorted((e for e in step if isinstance(e, ev.Flagged)), key=lambda e: e.key)
        phase = next((p for p in self.protocol.phases if said and p.id == said[0].phase), None)
        speakers = {name: n for n, name in enumerate(phase.speakers if phase else ())}
        seats = {name: n for n, name in enumerate(self.protocol.seats)}
        said.sort(key=lambda m: (speakers.get(m.sender, 0), seats.get(m.recipient, 0), m.key))
        state.add(Turn.of(message) for message in said if message.kind == "turn")
        self._audits += (Turn.of(message) for message in said if message.kind == "audit")

    @cached_property
    def context(self) -> dict[str, Any]:
        """What the protocol's expressions read."""
        return self.state.context(self.protocol, self.brief, self.setup.agents)

    @cached_property
    def movements(self) -> Movements:
        return Movements(self.protocol, self.state)

    @cached_property
    def result(self) -> Result:
        """All of the result but its files."""
        end, turns = self.conclusion, deciding_turns(self.protocol, self.state)
        verdict = audit = None
        if end and end.status in ("complete", "degraded") and turns:
            ruling = Ruling(self.protocol, turns, self.context)
            verdict = ruling.verdict
            if again := [a for a in self._audits if a.key in {f"{t.key}/audit" for t in turns}]:
                second = Ruling(self.protocol, again, self.context).compared
                differs = canonical(second) != canonical(ruling.compared)
                audit = Audit(ruling.compared, second, differs)
        taken = [*self.state.scrapped, *self.state.transcript]
        debated = [turn for turn in self.state.transcript if self.protocol.debates(turn.author)]
        return Result(
            id=self.id,
            protocol=self.protocol.name,
            mode=self.protocol.mode,
            question=self.brief.question,
            status=end.status if end else "running",
            cause=end.cause if end else "",
            reason=end.reason if end else "",
            verdict=verdict,
            flags=tuple(flags.gathered(self, audit, turns)),
            gate=self.gate if not end or end.status == "paused" else None,
            usage=spend(self.events),
            seats=tuple(self._seats()),
            rounds=len({(turn.phase, turn.round) for turn in debated}),
            turns=sum(turn.author != LEAD for turn in taken),
            audit=audit,
            movement=tuple(self.movements.moves),
            evidence=tuple(
                Evidence(
                    t.key, t.author, q.text, bool(q.source), q.source, q.place, q.attributed_to
                )
                for t in self.state.transcript
                for q in t.quotes
            ),
        )

    def _seats(self) -> Iterator[SeatSummary]:
        protocol = self.protocol
        spoken = {name for phase in protocol.phases for name in phase.speakers}
        names = [*protocol.seats, LEAD, *([SYNTHESIZER] if SYNTHESIZER in spoken else [])]
        journeys = self._journeys()
        # A seat is known by the model that last spoke in it, whatever a later resume names.
        setups = Setups(self.events)
        calls = {e.seat: e.seq for e in self.events if isinstance(e, ev.ModelCall)}
        under = {name: setups.at(calls[name]) if name in calls else self.setup for name in names}
        agents = {
            name: agent
            if (agent := self.assigned.get(name, "")) in setup.agents
            else setup.names.get(name, "")
            for name, setup in under.items()
        }
        shared = Counter(agents[name] for name in protocol.seats)
        for name in names:
            seat, agent = protocol.seats.get(name), agents[name]
            yield SeatSummary(
                name,
                protocol.title(name),
                seat.role if seat else name,
                under[name].model(name, self.assigned),
                f"{agent}-{name}" if seat and shared[agent] > 1 else agent,
                self.state.gone.get(name, ""),
                *journeys.get(name, ()),
            )

    def _journeys(self) -> dict[str, tuple[str, str]]:
        """Where each seat began and ended: by its own account, or else by the protocol's."""
        own = {seat: (held[0], held[-1]) for seat, held in self.movements.positions.items()}
        if not self.protocol.movement.summary:
            return own
        try:
            told: Any = evaluate(self.protocol.movement.summary, self.context)
            return {seat: (str(it["began"]), str(it["ended"])) for seat, it in told.items()} | own
        except (TemplateError, AttributeError, KeyError, TypeError):
            return own  # The phase that tells it has not run.
