"""Where a debate stands: one pure fold of its events, which everything else reads."""

from bisect import bisect
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from runtime.journal import events as ev
from runtime.journal.events import Item, Message, Quote
from runtime.journal.setups import Setups
from runtime.protocols.language.schema import INTAKE, Phase, Protocol, restore
from runtime.protocols.language.scoring import WEIGHT, Criterion, with_scores
from runtime.protocols.language.seating import filled
from runtime.protocols.state.routing import Step, debating, needed
from runtime.text.words import count_words, shorten
from runtime.values.brief import Brief
from runtime.values.gates import Gate
from runtime.values.result import Figure
from runtime.values.setup import EVERYONE, LEAD, Setup
from runtime.values.text import Text

CAST = "cast"
"""Begins the key of the decision that gives each seat an agent."""

_SUBJECT_WORDS = 12

RESTARTED, MISSING = "restarted", "missing"
"""The kinds of flag that change the state."""

NAMES = (
    *("question", "constraints", "cases", "documents", "notes"),
    *("seats", "titles", "agents", "params", "mode", "transcript"),
)
"""What every expression can use, besides each phase by its id."""

FILE_NAMES = ("result", "verdict", "cast", "started", "paths")
"""What file templates can use as well."""


class Turn(Struct, frozen=True):
    """An accepted turn. Its typed fields read as attributes too."""

    key: str
    phase: str
    round: int
    author: str
    recipient: str
    text: Text
    fields: dict[str, Any]
    quotes: tuple[Quote, ...] = ()
    problems: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    traced_figures: tuple[Figure, ...] = ()
    """Not `figures`, which would hide a protocol's own field of that name."""

    @classmethod
    def of(cls, message: Message) -> "Turn":
        m = message
        said = (m.text, m.fields, m.quotes, m.problems, m.tools, m.figures)
        return cls(m.key, m.phase, m.round, m.sender, m.recipient, *said)

    @property
    def words(self) -> int:
        return count_words(self.text)

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]


class PhaseState(Struct):
    """One phase. Its latest turn's typed fields read as attributes too."""

    turns: list[Turn] = []
    items: tuple[Item, ...] = ()
    pruned: tuple[Item, ...] = ()

    @property
    def ran(self) -> bool:
        return bool(self.turns)

    @property
    def rounds(self) -> list[list[Turn]]:
        numbers = dict.fromkeys(turn.round for turn in self.turns)
        return [[turn for turn in self.turns if turn.round == number] for number in numbers]

    @property
    def last(self) -> list[Turn]:
        """The turns of its latest round."""
        return [turn for turn in self.turns if turn.round == self.turns[-1].round]

    @property
    def by(self) -> dict[str, Turn]:
        """Each author's latest turn."""
        return {turn.author: turn for turn in self.turns}

    @property
    def text(self) -> str:
        return self.turns[-1].text if self.turns else ""

    def __getitem__(self, name: str) -> Any:
        return (self.turns[-1].fields if self.turns else {})[name]


OF_A_TURN = tuple(name for name in dir(Turn) if name[0] != "_")
OF_A_PHASE = tuple(name for name in dir(PhaseState) if name[0] != "_")
ATTRIBUTES = frozenset((*OF_A_TURN, *OF_A_PHASE))
"""Names that an output field would hide."""


class DebateState:
    """The lead applies each event as it comes to it, and a reader applies a whole journal.

    Both reach the same state, in whatever order a step's parallel calls finished.
    """

    setup: Setup
    """The one that the open step began under."""
    protocol: Protocol

    def __init__(self, events: Iterable[ev.Event] = ()) -> None:
        self.setups = Setups(())
        self.step, self.steps_begun = Step(Phase(id=INTAKE)), 0
        self.turns: list[Turn] = []
        """Those of the open step."""
        self.phases: dict[str, PhaseState] = {}
        self.transcript: list[Turn] = []
        self.scrapped: list[Turn] = []
        self.audits: dict[str, Turn] = {}
        self.notes: list[Item] = []
        self.asked: dict[str, tuple[str, ...]] = {}
        """The questions that each answered gate put to the user, by the gate's id."""
        self.gate: Gate | None = None
        """The gate that is open."""
        self.rewrite: Item | None = None
        """What the user said, if they asked for the open step to be taken again."""
        self.assigned: dict[str, str] = {}
        self.seated: dict[str, int] = {}
        """For each seat that has an actor, the number of the step in which that actor began."""
        self.mail: dict[str, list[Message]] = {}
        """What each seat's latest actor was sent, and what it wrote."""
        self.gone: dict[str, str] = {}
        """Why each seat that left did."""
        self.degraded = False
        self.flags: dict[tuple[int, str], ev.Flagged] = {}
        """By step number and key."""
        self.calls: list[ev.ModelCall | ev.CallFailed] = []
        self._briefed: Brief | None = None
        for event in events:
            self.apply(event)

    def apply(self, event: ev.Entry) -> None:
        match event:
            case ev.ModelCall() | ev.CallFailed():
                self.calls.append(event)
            case Message(kind="audit"):
                self.audits[event.key] = Turn.of(event)
            case Message():
                self._post(event)
            case ev.RunStarted() | ev.RunResumed():
                self.setups.add(event)
                protocol = restore(event.setup.protocol)
                # A fork can bring new phases.
                self.phases = {name: PhaseState() for name in protocol.phase_ids} | self.phases
                if not self.steps_begun:
                    self.setup, self.protocol = event.setup, self.protocol_of(event.setup)
            case ev.PhaseStarted():
                self._begin(event)
            case ev.Briefed():
                self._briefed = event.brief
            case ev.Listed():
                phase = self.phases.setdefault(event.phase, PhaseState())
                phase.items, phase.pruned = event.items, event.pruned
                self.protocol = self.protocol_of(self.setup)
            case ev.Decided() if event.key.startswith(f"{CAST}/"):
                self.assigned = event.value
            case ev.GateOpened():
                self.gate = event.gate
            case ev.GateAnswered():
                self._answer(event)
            case ev.SeatDropped():
                self.gone[event.seat] = event.reason
                self.seated.pop(event.seat, None)
                pruned = self.phases.get(event.phase, PhaseState()).pruned
                self.degraded |= all(item.recipient != event.seat for item in pruned)
            case ev.Flagged():
                self.flags[self.steps_begun, event.key] = event
                self.degraded |= event.kind == MISSING
                if event.kind == RESTARTED and self.step.phase.restart_from:
                    self._scrap(self.protocol.index(self.step.phase.restart_from))

    def _begin(self, event: ev.PhaseStarted) -> None:
        self.setup = self.setups[event.setup]
        self.protocol = protocol = self.protocol_of(self.setup)
        phase = next((each for each in protocol.phases if each.id == event.phase), None)
        self.step = Step(phase or Phase(id=event.phase), event.round, event.take)
        self.steps_begun += 1
        self.turns, self.rewrite = [], None
        if not phase or event.skipped:
            return
        wanted = needed(protocol, phase).difference(self.gone)
        staying = wanted.difference(phase.speakers) if phase.fresh else wanted
        self.seated = {name: began for name, began in self.seated.items() if name in staying}
        for name in (*(protocol.debaters if debating(protocol, phase) else ()), *phase.speakers):
            if name in wanted and name not in self.seated:
                self.seated[name], self.mail[name] = self.steps_begun, []

    def _post(self, message: Message) -> None:
        for name in self.addressees(message):
            if name in self.seated:
                self.mail[name].append(message)
        if message.kind == "turn":
            turn = Turn.of(message)
            later = len(self.turns) - bisect(self.turns, self._place(turn), key=self._place)
            phase = self.phases.setdefault(turn.phase, PhaseState())
            for turns in (self.turns, self.transcript, phase.turns):
                turns.insert(len(turns) - later, turn)

    def _place(self, turn: Turn) -> tuple[int, int, str]:
        """Protocol order within a step."""
        speakers, seats = self.step.phase.speakers, list(self.protocol.seats)
        author = speakers.index(turn.author) if turn.author in speakers else 0
        return author, seats.index(turn.recipient) if turn.recipient in seats else 0, turn.key

    def _answer(self, event: ev.GateAnswered) -> None:
        self.gate, note = None, event.answer.note
        if self.questions and not event.answer.redo:
            self.asked[event.key] = self.questions
        if event.answer.redo:
            # It stays in its reader's memory, so it says which turn it is about.
            text = Text(f"Write the {event.phase} turn again, differently. {note}".strip())
            self.rewrite = Item(f"redo/{event.key}", "note", text, name="from the user")
        elif note:
            self.notes.append(Item(f"note/{event.key}", "note", Text(note), name="from the user"))

    def _scrap(self, start: int) -> None:
        """Set aside all that was said from this phase on, and the actors that heard it."""
        names = self.protocol.phase_ids[start:]
        self.scrapped += [turn for turn in self.transcript if turn.phase in names]
        self.transcript = [turn for turn in self.transcript if turn.phase not in names]
        self.phases |= {name: PhaseState() for name in names}
        self.seated, self.mail = {}, {}

    @property
    def questions(self) -> tuple[str, ...]:
        """Those that the open step has for the user."""
        gate = self.step.phase.gate
        if not (gate and gate.asks):
            return ()
        return tuple(question for turn in self.turns for question in turn.fields[gate.asks])

    @property
    def extra_turns(self) -> int:
        return sum(self.protocol.is_extra(turn.phase) for turn in self._spoken)

    @property
    def turns_taken(self) -> int:
        return len(self._spoken) - self.extra_turns

    @property
    def _spoken(self) -> list[Turn]:
        """Scrapped turns too, but not the lead's."""
        return [turn for turn in (*self.scrapped, *self.transcript) if turn.author != LEAD]

    def addressees(self, message: Message) -> list[str]:
        """Whose mailbox it goes to. A turn also goes back to its author, as what it wrote."""
        if message.kind != "turn":
            return [message.recipient]
        if message.recipient == EVERYONE:
            return list(dict.fromkeys((message.sender, *self.present(self.protocol))))
        return [message.sender, *(() if message.recipient == LEAD else (message.recipient,))]

    def protocol_of(self, setup: Setup) -> Protocol:
        """With the seats and the criteria that its phases have listed so far."""
        protocol = restore(setup.protocol)
        makers = {seat.each_of for seat in protocol.seats.values() if seat.item}
        scored = {phase.scores for phase in protocol.phases}
        subjects = {p.id: self._subjects(p) for p in protocol.phases if p.id in makers}
        criteria = {p.id: self._criteria(p) for p in protocol.phases if p.id in scored}
        protocol = filled(protocol, subjects)
        return with_scores(protocol, criteria) if criteria else protocol

    def _subjects(self, phase: Phase) -> list[str]:
        """The label of each item that stands, or else the start of its text."""
        items = self.phases[phase.id].items
        if phase.items and phase.items.label:
            return [item.name for item in items]
        return [shorten(" ".join(item.text.split()), _SUBJECT_WORDS) for item in items]

    def _criteria(self, phase: Phase) -> list[Criterion]:
        said = self.phases[phase.id]
        if not (phase.items and said.items):
            return []
        entries = said[phase.items.source]
        numbers = (int(item.id.rpartition("/")[2]) for item in said.items)
        weights = (entries[number - 1][WEIGHT] for number in numbers)
        return list(map(Criterion, self._subjects(phase), weights))

    def present(self, protocol: Protocol) -> tuple[str, ...]:
        """The debaters who are still in."""
        return tuple(seat for seat in protocol.debaters if seat not in self.gone)

    def brief(self, setup: Setup) -> Brief:
        """As intake left it, with this setup's constraints and the documents that a fork added."""
        brief = self._briefed or setup.brief
        had = {document.name for document in brief.documents}
        added = (document for document in setup.brief.documents if document.name not in had)
        return replace(
            brief,
            documents=(*brief.documents, *added),
            constraints=setup.brief.constraints,
            notices=tuple(dict.fromkeys((*brief.notices, *setup.brief.notices))),
        )

    def names(self, setup: Setup) -> dict[str, Any]:
        """The values of `NAMES` and of the phases."""
        protocol, brief = self.protocol_of(setup), self.brief(setup)
        return {
            # First, since a stored protocol may have a phase of such a name.
            "subjects": protocol.subjects,
            "earlier": setup.follows.detail if setup.follows else {},
            **self.phases,
            "question": brief.question,
            "constraints": brief.constraints,
            "cases": brief.cases,
            "documents": [document.name for document in brief.documents],
            "notes": [note.text for note in self.notes],
            "seats": self.present(protocol),
            "titles": titles(protocol),
            "agents": list(setup.agents),
            "params": protocol.params,
            "mode": protocol.mode,
            "transcript": self.transcript,
        }


def titles(protocol: Protocol) -> dict[str, str]:
    speakers = (name for phase in protocol.phases for name in phase.speakers)
    return {name: protocol.title(name) for name in (*protocol.seats, *speakers)}
