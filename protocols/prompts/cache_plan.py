"""Which parts of a seat's prompt another call will share."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from runtime.protocols.language.schema import NEVER, Phase, Protocol
from runtime.protocols.state.jobs import CachePlan, StepContext
from runtime.protocols.state.routing import Route, Step, loop_start, step_key, steps


def cache_plan(stage: StepContext, seat: str, routes: Sequence[Route]) -> CachePlan:
    """A cache entry serves only calls with the same model, tools, effort and output format."""
    protocol, step = stage.protocol, stage.step
    phase, index = step.phase, protocol.index(step.phase.id)

    def kind(speaker: str) -> tuple[str, tuple[str, ...]]:
        held = protocol.seats.get(speaker)
        return stage.setup.model(speaker, stage.assigned), held.tools if held else ()

    def alike(other: Phase) -> bool:
        form = (other.output, other.effort, other.anonymous)
        speaks = seat in other.speakers and other.when != NEVER
        return speaks and form == (phase.output, phase.effort, phase.anonymous)

    loops = (last for last in protocol.phases[index:] if loop_start(protocol, last) <= index)
    rounds = max((last.rounds or 1 for last in loops), default=1)
    authors = [author for author, _ in routes]
    at = authors.index(seat)
    peers = [place for place, author in enumerate(authors) if kind(author) == kind(seat)]
    # What this call writes is read by the calls that follow it in a sequence, and by any beside it.
    readers = peers[-1] > at if phase.order == "sequential" else len(peers) > 1
    later = step.round < rounds or any(map(alike, protocol.phases[index + 1 :]))
    # A round that the user asked for at a gate was not foreseen, so nothing was written for it.
    earlier = 1 < step.round <= rounds or any(map(alike, protocol.phases[:index]))
    since: tuple[str, ...] = ()
    if not (readers or later or phase.shuffle):
        if len(peers) > 1:
            since = tuple(f"{step.key}/{author}/" for author in authors[peers[-2] : at])
        elif earlier:
            since = _since_it_spoke(protocol, step, seat, alike)
    return CachePlan(
        brief=len(peers) > 1 or later or earlier,
        shared=(readers or later) and not phase.shuffle,
        own=authors.count(seat) > 1,
        since=since,
    )


def _since_it_spoke(
    protocol: Protocol, step: Step, seat: str, alike: Callable[[Phase], bool]
) -> tuple[str, ...]:
    """How the keys begin of all that was said since the seat's last such prompt was built."""

    def key(each: Step) -> str:
        return step_key(each.phase.id, each.round, step.take)

    before = list(takewhile(lambda each: key(each) != step.key, steps(protocol)))
    last, *between = before[max(at for at, each in enumerate(before) if alike(each.phase)) :]
    if last.phase.shuffle:
        return ()
    speakers = last.phase.speakers
    unheard = speakers[speakers.index(seat) :] if last.phase.order == "sequential" else speakers
    return (*(f"{key(last)}/{s}/" for s in unheard), *(f"{key(s)}/" for s in (*between, step)))
