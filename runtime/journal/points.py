"""Places in a journal, as users name them: `PHASE` or `PHASE/ROUND`."""

from collections.abc import Sequence

from runtime.journal.events import Concluded, Event, PhaseStarted, RunClosed, RunResumed, RunStarted
from runtime.values.errors import InputError
from runtime.values.result import FINAL


def run_id(events: Sequence[Event]) -> str:
    forks = (e.fork_id for e in reversed(events) if isinstance(e, RunResumed) and e.fork_id)
    assert isinstance(events[0], RunStarted)
    return next(forks, events[0].id)


def conclusion(events: Sequence[Event]) -> Concluded | None:
    """How the run ended, if it has not been resumed since."""
    for event in reversed(events):
        if isinstance(event, Concluded | RunResumed):
            return event if isinstance(event, Concluded) else None
    return None


def finished(events: Sequence[Event]) -> bool:
    """Whether the run has nothing left to do, not even to write its workspace."""
    end = conclusion(events)
    if not (end and end.status in FINAL):
        return False
    return any(isinstance(event, RunClosed) for event in events[end.seq :])


def names_of(step: PhaseStarted) -> tuple[str, str]:
    return step.phase.lower(), f"{step.phase.lower()}/{step.round}"


def steps_named(events: Sequence[Event], name: str) -> list[PhaseStarted]:
    """The steps of a phase, or of one round of it. There is at least one."""
    steps = [event for event in events if isinstance(event, PhaseStarted)]
    if found := [step for step in steps if name.lower() in names_of(step)]:
        return found
    names = dict.fromkeys(s.phase if s.round == 1 else f"{s.phase}/{s.round}" for s in steps)
    raise InputError(
        f'The run has not come to a phase "{name[:80]}". It has had: {", ".join(names) or "none"}.'
    )


def end_of(events: Sequence[Event], step: PhaseStarted) -> int:
    """The number of the step's last event."""
    later = (event.seq for event in events[step.seq :] if isinstance(event, PhaseStarted))
    return next(later, len(events) + 1) - 1


def through(events: Sequence[Event], point: str) -> int:
    """The number of the event that `point` names: a number, or the end of a phase."""
    if not (point.isascii() and point.isdecimal() and len(point) < 20):
        return end_of(events, steps_named(events, point)[-1])
    if not 1 <= int(point) <= len(events):
        raise InputError(f"There is no event {point}. The run has events 1 to {len(events)}.")
    return int(point)
