"""A journal's events one to a line, for people and for programs."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any, assert_never, get_args

from msgspec.structs import asdict

from runtime.cli.format.exchanges import cost_text
from runtime.cli.terminal import counted, one_line
from runtime.journal import events as ev
from runtime.journal.codec import plain
from runtime.journal.points import names_of
from runtime.values.brief import Brief
from runtime.values.setup import Setup

TYPES = tuple(str(kind.__struct_config__.tag) for kind in get_args(ev.Event))

_WHO = ("seat", "sender", "recipient", "actor")


def type_of(event: ev.Event) -> str:
    return str(event.__struct_config__.tag)


class EventFilter:
    """Picks events from a journal that it is given in order.

    Names are in lower case, and an empty filter passes everything.
    """

    def __init__(
        self,
        seats: Collection[str] = (),
        phases: Collection[str] = (),
        types: Collection[str] = (),
        flags: Collection[str] = (),
    ) -> None:
        self._seats, self._phases, self._types, self._flags = seats, phases, types, flags
        self._step: ev.PhaseStarted | None = None
        self._debating = True
        self._flagged: set[str] = set()

    def sift(self, events: Iterable[ev.Event]) -> Iterator[ev.Event]:
        for event in events:
            if isinstance(event, ev.PhaseStarted):
                self._step = event
            elif isinstance(event, ev.Concluded | ev.RunResumed):
                self._debating = isinstance(event, ev.RunResumed)
            flagged = self._bears_flag(event)
            if (
                (flagged or not self._flags)
                and (not self._types or type_of(event) in self._types)
                and (
                    not self._seats
                    or any(getattr(event, w, "").lower() in self._seats for w in _WHO)
                )
                and (not self._phases or self._in_phase(event))
            ):
                yield event

    def _bears_flag(self, event: ev.Event) -> bool:
        """A flag of a wanted kind, or the turn that it is about, which follows it."""
        if isinstance(event, ev.Flagged) and (event.kind in self._flags or "any" in self._flags):
            self._flagged.add(event.turn)
            return True
        return isinstance(event, ev.Message) and event.key in self._flagged

    def _in_phase(self, event: ev.Event) -> bool:
        step = self._step
        if step is None or not self._debating:
            return False
        return any(name in self._phases for name in names_of(step))


def routine(event: ev.Event) -> bool:
    """Whether a person would rather not see it unasked."""
    passed = isinstance(event, ev.Checked) and not event.problems
    return passed or isinstance(event, ev.CallReserved | ev.Decided)


def line(event: ev.Event, began: float, width: int, *, full: bool = False) -> str:
    """With `full`, the event's whole text follows, indented."""
    head, body = _told(event)
    start = f"{event.seq:>5} {event.at - began:>7.1f}s  {type_of(event):<13}  {one_line(head, 300)}"
    if not body:
        return start.rstrip()
    if full:
        return "\n".join((start, *(f"{'':>17}| {row}".rstrip() for row in body.splitlines())))
    return f"{start}: {one_line(body, max(width - len(start) - 2, 40))}"


def _told(e: ev.Event) -> tuple[str, str]:
    """What happened, and the text that goes with it."""
    match e:
        case ev.RunStarted():
            return e.id, e.setup.brief.question
        case ev.RunResumed():
            models = ", ".join(dict.fromkeys(e.setup.models.values()))
            return f"forked as {e.fork_id}, on {models}" if e.fork_id else f"on {models}", ""
        case ev.PhaseStarted():
            round = f", round {e.round}" if e.round > 1 else ""
            take = f", take {e.take}" if e.take > 1 else ""
            return e.phase + round + take + (" (skipped)" if e.skipped else ""), ""
        case ev.Message():
            handed = f" with {counted(len(e.items), 'item')}" if e.items else ""
            flagged = " (flagged)" if e.problems else ""
            return f"{e.sender} -> {e.recipient}, {e.kind}{handed}{flagged}", e.text
        case ev.Briefed():
            brief = e.brief
            sizes = counted(len(brief.documents), "document"), counted(len(brief.cases), "case")
            return ", ".join(sizes), brief.question
        case ev.Listed():
            kept = "\n".join(f"{item.name}: {item.text}" for item in e.items)
            return f"{len(e.items)} kept, {len(e.pruned)} pruned", kept
        case ev.CallReserved():
            return f"{e.key} on {e.model}", ""
        case ev.CallParked():
            return f"{e.call} waits for the host, as {e.key}", ""
        case ev.CallFailed():
            retry = "" if e.retry_in is None else f", again in {e.retry_in:.1f} s"
            return f"{e.key} on {e.model}{retry}", e.error
        case ev.ModelCall():
            cost = "" if e.cost is None else f", {cost_text(e)}"
            stop = f", stop: {e.reply.stop}" if e.reply.stop != "end" else ""
            return f"{e.key} on {e.model}, {e.seconds:.1f} s{cost}{stop}", ""
        case ev.ToolCall():
            arguments = one_line(json.dumps(e.arguments, ensure_ascii=False), 60)
            failed = " (failed)" if e.result.failed else ""
            return f"{e.seat} used {e.tool} {arguments}{failed}", e.result.text
        case ev.Checked():
            return e.key if e.problems else f"{e.key} passed", "\n".join(e.problems)
        case ev.GateOpened():
            return f"{e.key} ({e.gate.kind})", e.gate.question
        case ev.GateAnswered():
            answer = plain(e.answer)
            said = json.dumps(answer, ensure_ascii=False) if answer else "as proposed"
            return f"{e.key}, answered {'automatically' if e.automatic else 'by the user'}", said
        case ev.Decided():
            return e.key, json.dumps(e.value, ensure_ascii=False)
        case ev.Flagged():
            return e.kind, e.text
        case ev.SeatDropped():
            return e.seat, e.reason
        case ev.ActorStarted():
            return f"{e.actor}, restart {e.restarts}" if e.restarts else e.actor, ""
        case ev.ActorStopped():
            return e.actor, e.reason
        case ev.Undelivered():
            return f"{e.about} for {e.recipient}", e.reason
        case ev.Concluded():
            return f"{e.status} ({e.cause})" if e.cause else e.status, e.reason
        case ev.FileWritten():
            return f"{e.path}, {counted(e.size, 'byte')}", ""
        case ev.RunClosed():
            return "", ""
    assert_never(e)


def json_line(event: ev.Event, *, full: bool = False) -> str:
    """Every field, with texts written out. Only with `full` is material repeated."""
    fields: dict[str, Any] = {"seq": event.seq, "type": type_of(event), **asdict(event)}
    if isinstance(event, ev.ModelCall):
        fields |= {"usage": asdict(event.usage), "text": event.reply.text}
    if not full:
        fields = {name: _short(value) for name, value in fields.items()}
        match event:
            case ev.ModelCall():
                del fields["request"]
            case ev.Message():
                fields["items"] = [item.id for item in event.items]
    # ASCII reads the same under every locale, and cannot command a terminal.
    return json.dumps(plain(fields)).replace("\x7f", "\\u007f")


def _short(value: object) -> object:
    if isinstance(value, Brief):
        return asdict(value) | {"documents": [document.name for document in value.documents]}
    if isinstance(value, Setup):
        rest = {k: v for k, v in asdict(value).items() if k not in ("protocol", "profiles")}
        return rest | {"brief": _short(value.brief), "tools": [t.name for t in value.tools]}
    return value
