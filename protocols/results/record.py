"""A journal read as a debate: its state, its verdict and its result.

Everything here is a pure function of the events, and none of it depends on the order in which
parallel calls happened to finish.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from msgspec.structs import asdict, replace

from runtime.journal import events as ev
from runtime.journal.points import conclusion, run_id
from runtime.journal.spending import spent
from runtime.protocols.results import flags, lineage
from runtime.protocols.results.answers import same
from runtime.protocols.results.findings import findings_of
from runtime.protocols.results.movement import Movements
from runtime.protocols.results.verdict import Ruling, audited_turns, deciding_turns, with_outcome
from runtime.protocols.state.state import DebateState, Turn
from runtime.protocols.templates.render import TemplateError, evaluate
from runtime.values.calls import Usage
from runtime.values.parent import Parent
from runtime.values.result import Audit, Evidence, Figure, Flag, Result, SeatSummary, Spend
from runtime.values.setup import LEAD, SYNTHESIZER


def spend(events: Sequence[ev.Event]) -> Spend:
    """What these events used and cost, failed attempts included."""
    calls = [event for event in events if isinstance(event, ev.ModelCall)]
    attempts = (event for event in events if isinstance(event, ev.ModelCall | ev.CallFailed))
    usage, money = sum((attempt.usage for attempt in attempts), Usage()), spent(events)
    return Spend(
        usage.input,
        usage.output,
        usage.cache_read,
        usage.cache_write,
        cost=None if any(call.cost is None for call in calls) else round(money.cost, 6),
        unsettled=round(money.unsettled, 6),
        cache_savings=round(sum(call.saved for call in calls), 6),
        calls=dict(sorted(Counter(call.purpose for call in calls).items())),
    )


class Record:
    """A run as its events show it, whether or not it has ended."""

    def __init__(self, events: Sequence[ev.Event]) -> None:
        first = events[0]
        assert isinstance(first, ev.RunStarted)
        self.events = events
        self.id = run_id(events)
        self._fork = lineage.forked(events)
        self.started = datetime.fromtimestamp((self._fork or first).at, UTC).strftime(
            "%Y-%m-%dT%H:%M:%SZ"
        )
        self.state = state = DebateState(events)
        self.setup = state.setups[-1]
        self.protocol = state.protocol_of(self.setup)
        self.brief = state.brief(self.setup)
        self.conclusion = conclusion(events)
        """None while the run is going, or if its process died."""
        self.gate, self.assigned = state.gate, state.assigned
        self.flagged = [state.flags[place] for place in sorted(state.flags)]

    @cached_property
    def context(self) -> dict[str, Any]:
        """What the protocol's expressions read."""
        return self.state.names(self.setup)

    @cached_property
    def movements(self) -> Movements:
        return Movements(self.protocol, self.state)

    @cached_property
    def result(self) -> Result:
        """All of the result but its files."""
        end, turns = self.conclusion, deciding_turns(self.protocol, self.state)
        audited = audited_turns(self.protocol, self.state)
        verdict = audit = None
        doubts: list[Flag] = []
        if end and end.status in ("complete", "degraded") and turns:
            ruling = self._ruling(turns)
            verdict, doubts = ruling.verdict, list(ruling.flags())
            if findings := findings_of(self.protocol, self.state):
                verdict, doubts = findings.verdict, list(findings.flags())
            verdict = with_outcome(verdict, self.protocol, self.context)
            if self.protocol.verdict.draft and audited:
                verdict = replace(verdict, detail=audited[0].fields | verdict.detail)
                ruling = self._ruling(audited)
            audits = (self.state.audits.get(f"{turn.key}/audit") for turn in audited)
            if again := [each for each in audits if each]:
                second = self._ruling(again).compared
                audit = Audit(ruling.compared, second, not same(second, ruling.compared))
        ruled = [*(turn for turn in audited if turn not in turns), *turns]
        debated = [turn for turn in self.state.transcript if self.protocol.debates(turn.author)]
        return Result(
            id=self.id,
            protocol=self.protocol.name,
            mode=self.protocol.mode,
            question=self.brief.question,
            metadata=self.setup.metadata,
            status=end.status if end else "running",
            cause=end.cause if end else "",
            reason=end.reason if end else "",
            verdict=verdict,
            flags=(
                *lineage.unseen_facts(self, turns if verdict else ()),
                *doubts,
                *flags.gathered(self, audit, ruled),
            ),
            gate=self.gate if not end or end.status == "paused" else None,
            usage=spend(self.events),
            seats=tuple(self._seats()),
            rounds=len({(turn.phase, turn.round) for turn in debated}),
            turns=self.state.turns_taken,
            extra_turns=self.state.extra_turns,
            audit=audit,
            movement=tuple(self.movements.moves),
            evidence=tuple(self._evidence()),
            figures=tuple(self._figures(turns)),
            parent=self._parent(),
        )

    def _parent(self) -> Parent | None:
        if fork := self._fork:
            return lineage.parent_of_fork(self, fork, spend(self.events[: fork.seq]))
        return self.setup.follows.parent if self.setup.follows else None

    def _ruling(self, turns: Sequence[Turn]) -> Ruling:
        return Ruling(self.protocol, turns, self.context, self.movements.positions, self.state.gone)

    def _evidence(self) -> Iterator[Evidence]:
        for turn in self.state.transcript:
            for quote in turn.quotes:
                found = asdict(quote)
                yield Evidence(
                    turn.key, turn.author, found.pop("text"), bool(quote.source), **found
                )

    def _figures(self, deciding: Sequence[Turn]) -> Iterator[Figure]:
        """Those of the verdict, and of what was written after it, such as a memo."""
        after = self.protocol.index(deciding[-1].phase) + 1 if deciding else None
        later = self.protocol.phase_ids[after:] if after else ()
        for turn in (*deciding, *(turn for name in later for turn in self.state.phases[name].last)):
            yield from (replace(f, turn=turn.key, phase=turn.phase) for f in turn.traced_figures)

    def _seats(self) -> Iterator[SeatSummary]:
        protocol = self.protocol
        spoken = {name for phase in protocol.phases for name in phase.speakers}
        names = [*protocol.seats, LEAD, *([SYNTHESIZER] if SYNTHESIZER in spoken else [])]
        journeys = self._journeys()
        # A seat is known by the model that last spoke in it, whatever a later resume names.
        setups = self.state.setups
        calls = {e.seat: e.seq for e in self.state.calls if isinstance(e, ev.ModelCall)}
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
