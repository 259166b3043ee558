"""Who changed position, when, and on what evidence."""

from runtime.protocols.language.schema import Protocol
from runtime.protocols.results.answers import same, tally
from runtime.protocols.state.state import DebateState, Turn
from runtime.values.result import Move


class Movements:
    def __init__(self, protocol: Protocol, state: DebateState) -> None:
        self.positions: dict[str, list[str]] = {}
        """Each debater's typed positions, in order."""
        self.moves: list[Move] = []
        self._present = state.present(protocol)
        self._evidence_field = protocol.movement.evidence
        self._cited: dict[str, set[str]] = {}
        for turn in state.transcript:
            evidence = self._new_evidence(turn)
            position = turn.fields.get(protocol.movement.position)
            if position is None or not protocol.debates(turn.author):
                continue
            first = [turn.author] if protocol.movement.begins_at_own else []
            held = self.positions.setdefault(turn.author, first)
            if held and not same(held[-1], position):
                when = (turn.key, turn.phase, turn.round)
                self.moves.append(Move(turn.author, *when, held[-1], str(position), evidence))
            held.append(str(position))

    @property
    def unsupported_agreement(self) -> bool:
        """The debaters began apart and ended together, and none who moved gave evidence."""
        held = {seat: self.positions[seat] for seat in self._present if seat in self.positions}
        first, last = (tally({seat: each[at] for seat, each in held.items()}) for at in (0, -1))
        return len(first.groups) > 1 and last.unanimous and not any(m.evidence for m in self.moves)

    def _new_evidence(self, turn: Turn) -> str:
        """What the turn brings that its author had not: a tool's result, a source, or a claim."""
        offered = [
            *turn.tools,
            *(
                f"quoted {q.source}, {q.place}"
                for q in turn.quotes
                if q.kind in ("document", "tool")
            ),
            str(turn.fields.get(self._evidence_field) or ""),
        ]
        cited = self._cited.setdefault(turn.author, {""})
        new = [each for each in offered if each not in cited]
        cited.update(offered)
        return "; ".join(dict.fromkeys(new))
