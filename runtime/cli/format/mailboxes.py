"""What the actor in a seat held at one point of a run."""

from collections.abc import Iterator, Sequence

from runtime.cli.terminal import counted, one_line
from runtime.engine.revisions import require_readable
from runtime.journal import events as ev
from runtime.protocols.state.state import DebateState
from runtime.values.setup import LEAD


def mailbox(events: Sequence[ev.Event], seat: str) -> list[ev.Message]:
    """What was delivered to the seat's present actor, and what it wrote, by the last event."""
    require_readable(events)
    state = DebateState(events)
    held = state.mail.get(seat, [])
    if seat == LEAD:  # Besides what it holds as a speaker, it gets every report.
        sent = (e for e in events if isinstance(e, ev.Message) and e.take == state.step.take)
        held += (m for m in sent if m.kind == "turn" and m.recipient == LEAD and m.sender != LEAD)
    return sorted(held, key=lambda message: message.seq)


def handed(message: ev.Message, width: int, *, full: bool) -> Iterator[str]:
    """The material that came with a cue, an item to a line."""
    for item in message.items:
        origin = "" if item.author in ("", LEAD) else f" by {item.author}"
        head = f"{'':>17}+ {item.kind} {one_line(item.name or item.id, 60)}{origin}"
        if full:
            yield head
            yield from (f"{'':>19}| {row}".rstrip() for row in item.text.splitlines())
        else:
            size = counted(len(item.text), "character")
            yield f"{head}, {size}: {one_line(item.text, max(width - len(head + size) - 4, 30))}"
