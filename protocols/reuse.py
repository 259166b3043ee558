"""Which parts of a seat's prompt another call will share."""

from collections.abc import Sequence

from runtime.protocols.jobs import Reuse, Stage
from runtime.protocols.plan import Route, loop_start
from runtime.protocols.schema import Phase


def reuse(stage: Stage, seat: str, routes: Sequence[Route]) -> Reuse:
    """A cache entry serves only calls with the same model, tools, effort and output format."""
    protocol, step = stage.protocol, stage.step
    phase, index = step.phase, protocol.index(step.phase.id)

    def kind(speaker: str) -> tuple[str, tuple[str, ...]]:
        held = protocol.seats.get(speaker)
        return stage.setup.model(speaker, stage.assigned), held.tools if held else ()

    def alike(other: Phase) -> bool:
        form = (other.output, other.effort, other.anonymous)
        return seat in other.speakers and form == (phase.output, phase.effort, phase.anonymous)

    repeats = any(
        loop_start(protocol, last) <= index and step.round < last.rounds
        for last in protocol.phases[index:]
        if last.rounds
    )
    # What this call writes is read by the calls that follow it in a sequence, and by any beside it.
    rest = routes[[author for author, _ in routes].index(seat) :]
    beside, following = (sum(kind(a) == kind(seat) for a, _ in some) > 1 for some in (routes, rest))
    readers = following if phase.order == "sequential" else beside
    later = repeats or any(map(alike, protocol.phases[index + 1 :]))
    earlier = step.round > 1 or any(map(alike, protocol.phases[:index]))
    own = sum(author == seat for author, _ in routes) > 1
    return Reuse(
        brief=beside or later or earlier,
        shared=(readers or later) and not phase.shuffle,
        own=own,
    )
