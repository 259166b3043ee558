"""The turn plan: which steps a protocol takes, and who writes to whom in each."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from runtime.protocols.language.schema import NEVER, Phase, Protocol
from runtime.values.setup import LEAD

EACH_OPPONENT = "each_opponent"
NEIGHBOURS = "neighbours"
SENDERS = "senders:"

Route = tuple[str, str]
"""An author and its recipient."""


class Step(Struct, frozen=True):
    """One round of one phase. `take` is 2 once the debate has been scrapped and restarted."""

    phase: Phase
    round: int = 1
    take: int = 1

    @property
    def key(self) -> str:
        """Begins the key of everything that happens in the step."""
        return step_key(self.phase.id, self.round, self.take)


def step_key(phase: str, round: int, take: int) -> str:
    return f"{phase}/{round}" if take == 1 else f"{phase}/{round}.{take}"


def loop_start(protocol: Protocol, phase: Phase) -> int:
    """The index of the first phase that `phase.rounds` repeats."""
    return protocol.index(phase.repeat_from or phase.id)


def steps(protocol: Protocol) -> Iterator[Step]:
    """Every step of a debate that skips nothing, stops nowhere early and is not restarted."""
    for index, phase in enumerate(protocol.phases):
        yield Step(phase)
        for round in range(2, (phase.rounds or 1) + 1):
            for repeated in protocol.phases[loop_start(protocol, phase) : index + 1]:
                yield Step(repeated, round)


def routes(
    phase: Phase,
    debaters: Sequence[str],
    earlier: Mapping[str, Collection[Route]],
    gone: Collection[str] = (),
) -> list[Route]:
    """A step's turns in protocol order. `earlier` has each phase's latest delivered routes."""
    present = [seat for seat in debaters if seat not in gone]
    return [
        (speaker, recipient)
        for speaker in phase.speakers
        if speaker not in gone
        for recipient in _recipients(phase, speaker, present, earlier)
    ]


def _recipients(
    phase: Phase, speaker: str, present: list[str], earlier: Mapping[str, Collection[Route]]
) -> list[str]:
    if not phase.direct:
        return [phase.to]
    others = [seat for seat in present if seat != speaker]
    if phase.to == EACH_OPPONENT:
        return others
    if phase.to == NEIGHBOURS:
        at = present.index(speaker)
        beside = (present[at - 1], present[(at + 1) % len(present)])
        return [seat for seat in others if seat in beside]
    if phase.to.startswith(SENDERS):
        sent = earlier.get(phase.to.removeprefix(SENDERS), ())
        return [seat for seat in others if (seat, speaker) in sent]
    return [seat for seat in others if seat == phase.to]


def planned(protocol: Protocol) -> Iterator[tuple[Step, list[Route]]]:
    """Each step with its turns, when no seat fails."""
    earlier: dict[str, set[Route]] = {}
    for step in steps(protocol):
        if step.phase.when == NEVER:
            continue
        turns = routes(step.phase, protocol.debaters, earlier)
        earlier[step.phase.id] = set(turns)
        yield step, turns


def count_turns(protocol: Protocol) -> int:
    """The most turns that the seats and the synthesizer take. The lead's are not counted."""
    return sum(author != LEAD for _, turns in planned(protocol) for author, _ in turns)
