"""What has been said so far, in protocol order and in the form that expressions read."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from runtime.journal.events import Item, Listed, Message, Quote
from runtime.protocols.language.schema import Protocol
from runtime.text.words import count_words
from runtime.values.brief import Brief
from runtime.values.text import Text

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

    @classmethod
    def of(cls, message: Message) -> "Turn":
        m = message
        said = (m.text, m.fields, m.quotes, m.problems, m.tools)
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
    """The lead keeps these as a debate runs, and a record rebuilds them from its journal."""

    def __init__(self, protocol: Protocol) -> None:
        self.phases: dict[str, PhaseState] = {}
        self.transcript: list[Turn] = []
        self.scrapped: list[Turn] = []
        self.notes: list[Item] = []
        self.gone: dict[str, str] = {}
        """Why each seat that left did."""
        self.expect(protocol)

    def expect(self, protocol: Protocol) -> None:
        """Make room for this protocol's phases: a fork can bring new ones."""
        self.phases |= {p: PhaseState() for p in protocol.phase_ids if p not in self.phases}

    def add(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self.transcript.append(turn)
            self.phases.setdefault(turn.phase, PhaseState()).turns.append(turn)

    def note(self, gate: str, text: str) -> None:
        self.notes.append(Item(f"note/{gate}", "note", Text(text), name="from the user"))

    def settle(self, listed: Listed) -> None:
        phase = self.phases.setdefault(listed.phase, PhaseState())
        phase.items, phase.pruned = listed.items, listed.pruned

    def scrap(self, phase_ids: Iterable[str]) -> None:
        """Set aside all that these phases said."""
        names = set(phase_ids)
        self.scrapped += [turn for turn in self.transcript if turn.phase in names]
        self.transcript = [turn for turn in self.transcript if turn.phase not in names]
        self.phases |= {name: PhaseState() for name in names}

    def present(self, protocol: Protocol) -> tuple[str, ...]:
        """The debaters who are still in."""
        return tuple(seat for seat in protocol.debaters if seat not in self.gone)

    def context(self, protocol: Protocol, brief: Brief, agents: Iterable[str]) -> dict[str, Any]:
        """The values of `NAMES` and of the phases."""
        return {
            **self.phases,
            "question": brief.question,
            "constraints": brief.constraints,
            "cases": brief.cases,
            "documents": [document.name for document in brief.documents],
            "notes": [note.text for note in self.notes],
            "seats": self.present(protocol),
            "titles": titles(protocol),
            "agents": list(agents),
            "params": protocol.params,
            "mode": protocol.mode,
            "transcript": self.transcript,
        }


def titles(protocol: Protocol) -> dict[str, str]:
    speakers = (name for phase in protocol.phases for name in phase.speakers)
    return {name: protocol.title(name) for name in (*protocol.seats, *speakers)}
