"""When the host's worker for a seat can be let go."""

from collections.abc import Sequence

from runtime.journal.events import Event
from runtime.protocols.state.routing import needed
from runtime.protocols.state.state import DebateState


def has_left(events: Sequence[Event], seat: str) -> bool:
    """Whether the seat was dropped, or has no part in any phase that is still to come."""
    state = DebateState(events)
    phase = state.step.phase
    begun = phase.id in state.protocol.phase_ids
    return seat in state.gone or (begun and seat not in needed(state.protocol, phase))
