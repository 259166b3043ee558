"""What the host's worker for a seat may read, and when it can be let go."""

from collections.abc import Sequence
from pathlib import Path

from runtime.journal.events import Event
from runtime.journal.setups import Setups
from runtime.protocols.state.routing import needed
from runtime.protocols.state.state import DebateState


def has_left(events: Sequence[Event], seat: str) -> bool:
    """Whether the seat was dropped, or has no part in any phase that is still to come."""
    state = DebateState(events)
    phase = state.step.phase
    begun = phase.id in state.protocol.phase_ids
    return seat in state.gone or (begun and seat not in needed(state.protocol, phase))


def readable_root(events: Sequence[Event], root: Path | None) -> Path | None:
    """The folder that workers are told to read: for a change, a checkout of its revision."""
    change = Setups(events)[-1].brief.change
    if not (root and change):
        return root
    from runtime.tools.project import (
        Project,
    )  # It brings trio, which a waiting worker does without.

    return Project(root, change).path()
