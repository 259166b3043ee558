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


def advance(protocol: Protocol, index: int, round: int, *, repeat: bool = True) -> tuple[int, int]:
    """The phase index and round that follow these. Without `repeat`, a loop ends early."""
    phase = protocol.phases[index]
    if repeat and round < (phase.rounds or 0):
        return loop_start(protocol, phase), round + 1
    return index + 1, 1 if phase.rounds or (phase.gate and phase.gate.redo) else round


def steps(protocol: Protocol) -> Iterator[Step]:
    """Every step of a debate that skips nothing, stops nowhere early and is not restarted."""
    index, round = 0, 1
    while index < len(protocol.phases):
        yield Step(protocol.phases[index], round)
        index, round = advance(protocol, index, round)


def debating(protocol: Protocol, phase: Phase) -> bool:
    """Whether debaters speak or listen in the phase."""
    return phase.to != LEAD or any(map(protocol.debates, phase.speakers))


def needed(protocol: Protocol, phase: Phase) -> set[str]:
    """The seats that have a part in this phase, or in one that can follow it."""
    index = protocol.index(phase.id)
    loops = [loop_start(protocol, last) for last in protocol.phases[index:] if last.rounds]
    ahead = protocol.phases[min((index, *loops)) :]
    listeners = protocol.debaters if any(each.to != LEAD for each in ahead) else ()
    return {LEAD, *listeners, *(name for each in ahead for name in each.speakers)}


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
    """The most turns that the seats and the synthesizer take. Extra ones are not counted."""
    counted = (turns for step, turns in planned(protocol) if not step.phase.extra)
    return sum(author != LEAD for turns in counted for author, _ in turns)
