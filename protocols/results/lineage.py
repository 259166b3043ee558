"""What a fork or a follow-up owes to its parent, and whether its verdict saw what was added."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from runtime.journal import events as ev
from runtime.journal.points import run_id
from runtime.protocols.language.schema import INTAKE, restore
from runtime.protocols.state.state import DebateState, Turn
from runtime.text.words import shorten
from runtime.values.parent import Parent
from runtime.values.result import Flag, Spend
from runtime.values.setup import Setup

if TYPE_CHECKING:
    from runtime.protocols.results.record import Record

UNSEEN = "unseen_fact"

_QUOTED_WORDS = 40
_LIMITS = ("screen", "review", "audit", "max_redos", "budget", "seed")


def forked(events: Sequence[ev.Event]) -> ev.RunResumed | None:
    """The event with which a fork's own part of the journal begins."""
    return next((e for e in reversed(events) if isinstance(e, ev.RunResumed) and e.fork_id), None)


def parent_of_fork(record: "Record", fork: ev.RunResumed, reused: Spend) -> Parent:
    kept, own = record.events[: fork.seq - 1], record.events[fork.seq :]
    answered = {event.key for event in kept if isinstance(event, ev.GateAnswered)}
    gates = [e for e in kept if isinstance(e, ev.GateOpened) and e.key not in answered]
    steps = [e for e in own if isinstance(e, ev.PhaseStarted)][:1] or [
        e for e in kept if isinstance(e, ev.PhaseStarted)
    ]
    changes = list(_changes(record.state.setups.at(fork.seq - 1), fork.setup))
    if gates:
        at = gates[-1].phase
        changes.append(f"Answered the gate {gates[-1].key} anew.")
    elif steps:
        at = steps[-1].phase + (f"/{steps[-1].round}" if steps[-1].round > 1 else "")
    else:
        at = INTAKE
    return Parent(
        id=run_id(kept),
        kind="fork",
        at=at,
        changes=tuple(changes),
        reused_turns=DebateState(kept).turns_taken,
        reused_calls=sum(reused.calls.values()),
        reused_cost=reused.cost,
    )


def _changes(old: Setup, new: Setup) -> Iterator[str]:
    for constraint in new.brief.constraints:
        if constraint not in old.brief.constraints:
            yield f"Added the constraint “{constraint}”"
    for document in new.brief.documents[len(old.brief.documents) :]:
        yield f"Added the document {document.name}."
    before, after = restore(old.protocol).params, restore(new.protocol).params
    values = [f"Set {name} to {v}." for name, v in after.items() if before.get(name, v) != v]
    yield from values or (["Changed the protocol."] if old.protocol != new.protocol else [])
    moved = {seat: spec for seat, spec in new.models.items() if old.models.get(seat, spec) != spec}
    for spec in dict.fromkeys(moved.values()):
        yield f"Gave {spec} to {', '.join(seat for seat in moved if moved[seat] == spec)}."
    yield from (f"Took out {seat}." for seat in new.without if seat not in old.without)
    for name in _LIMITS:
        if getattr(old, name) != getattr(new, name):
            yield f"Set {name} to {str(getattr(new, name)).lower()}."


def unseen_facts(record: "Record", deciding: Sequence[Turn]) -> Iterator[Flag]:
    """An alert for what a fork or a resume added after the last call that led to the verdict."""
    if len(record.state.setups) == 1 or not deciding:
        return
    keys = {turn.key for turn in deciding}
    messages = [event for event in record.events if isinstance(event, ev.Message)]
    decided = max(m.seq for m in messages if m.key in keys)
    shown = [item for m in messages if m.seq < decided for item in m.items]
    texts, names = {item.text for item in shown}, {item.name for item in shown}
    first, last = record.state.setups[0].brief, record.setup.brief
    said = [each for each in last.constraints if each not in first.constraints]
    if fork := forked(record.events):
        # A note at a later gate of the same run is a reply to the verdict, and no news.
        answers = (e for e in record.events[fork.seq :] if isinstance(e, ev.GateAnswered))
        said += [e.answer.note for e in answers if fork.seq > decided and e.answer.note]
    unseen = [f"“{shorten(each, _QUOTED_WORDS)}”" for each in said if each not in texts]
    unseen += [d.name for d in last.documents[len(first.documents) :] if d.name not in names]
    if unseen:
        phase = deciding[-1].phase
        text = (
            f"The verdict never saw what was added later: {'; '.join(unseen)}. It was given in "
            f"{phase} without that, and may contradict what was written afterwards. Revisit the "
            f"debate with it, or fork at {phase} or earlier."
        )
        yield Flag(UNSEEN, text, phase, alert=True)
