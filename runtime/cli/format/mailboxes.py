"""What the actor in a seat held at one point of a run."""

from collections.abc import Iterator, Sequence

from runtime.cli.terminal import counted, one_line
from runtime.engine.revisions import protocol_of
from runtime.journal import events as ev
from runtime.journal.setups import Setups
from runtime.values.setup import EVERYONE, LEAD


def mailbox(events: Sequence[ev.Event], seat: str) -> list[ev.Message]:
    """What was delivered to the seat's present actor, and what it wrote, by the last event."""
    setups, take = Setups(events), 1
    addresses = {seat, EVERYONE} if protocol_of(setups[-1]).debates(seat) else {seat}
    held: list[ev.Message] = []
    for event in events:
        match event:
            case ev.SeatDropped() if event.seat == seat:
                break
            case ev.PhaseStarted():
                phases = protocol_of(setups.at(event.seq)).phases
                fresh = any(p.id == event.phase and p.fresh and seat in p.speakers for p in phases)
                if event.take > take or (fresh and not event.skipped):
                    held = []
                take = event.take
            case ev.Message(kind="turn") if event.recipient in addresses or event.sender == seat:
                held.append(event)
            case ev.Message(kind="cue" | "redo") if event.recipient == seat:
                held.append(event)
    return held


def handed(message: ev.Message, width: int, *, full: bool) -> Iterator[str]:
    """The material that came with a cue, an item to a line."""
    for item in message.items:
        origin = f" by {item.author}" * (item.author not in ("", LEAD))
        head = f"{'':>17}+ {item.kind} {one_line(item.name or item.id, 60)}{origin}"
        if full:
            yield head
            yield from (f"{'':>19}| {row}".rstrip() for row in item.text.splitlines())
        else:
            size = counted(len(item.text), "character")
            yield f"{head}, {size}: {one_line(item.text, max(width - len(head + size) - 4, 30))}"
