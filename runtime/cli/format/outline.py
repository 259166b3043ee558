"""A protocol's plan, in words or as a Mermaid flowchart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from runtime.cli.modes import describe
from runtime.cli.terminal import counted, one_line
from runtime.protocols.language.instructions import unfilled
from runtime.protocols.language.schema import NEVER, Phase, Protocol, Value
from runtime.protocols.state.routing import Route, count_turns, planned
from runtime.values.setup import LEAD


def outline(protocol: Protocol, modes: Sequence[Protocol]) -> Iterator[str]:
    yield f"{protocol.name} is valid. {protocol.summary}".strip()
    yield from (f"Warning: {warning}" for warning in unfilled(protocol))
    if protocol.modes:
        yield "\nModes"
        yield from (f"  {describe(each)}" for each in modes)
    if protocol.parameters:
        yield "\nParameters"
        for name, parameter in protocol.parameters.items():
            yield f"  {name}={_spelled(parameter.default)}  {parameter.help}".rstrip()
    yield "\nSeats"
    for role in ("debater", "judge"):
        if seats := [name for name, seat in protocol.seats.items() if seat.role == role]:
            yield f"  {role}s: {', '.join(seats)}"
    yield f"\nPhases of the mode {protocol.mode}" if protocol.mode else "\nPhases"
    for number, (phase, routes, turns) in enumerate(_phases(protocol), 1):
        yield f"  {number}. {phase.id}{_size(phase, turns)}"
        if phase.when != NEVER:
            yield from (f"       {line}" for line in (*_sends(routes), *_details(protocol, phase)))
    how = "a tally of" if protocol.verdict.tally else "from"
    yield f"\nVerdict: {how} {' or '.join(protocol.verdict.source)}"
    if protocol.files:
        yield f"Files: {', '.join(file.path for file in protocol.files)}"
    yield f"Turns: up to {count_turns(protocol)}, not counting the lead's"


def _phases(protocol: Protocol) -> list[tuple[Phase, list[Route], int]]:
    """Each phase, with the routes of one round and the turns of all."""
    first: dict[str, list[Route]] = {phase.id: [] for phase in protocol.phases}
    turns: Counter[str] = Counter()
    for step, routes in planned(protocol):
        first[step.phase.id] = first[step.phase.id] or routes
        turns[step.phase.id] += len(routes)
    return [(phase, first[phase.id], turns[phase.id]) for phase in protocol.phases]


def _size(phase: Phase, turns: int) -> str:
    """What follows the phase's name."""
    if not turns:
        return ": switched off" if phase.when == NEVER else ""
    order = ", at once" if phase.order == "parallel" else ", one after another"
    return f": {counted(turns, 'turn')}{order if len(phase.speakers) > 1 else ''}"


def _sends(routes: Sequence[Route]) -> Iterator[str]:
    """Authors with the same recipients share a line."""
    recipients, authors = defaultdict(list), defaultdict(list)
    for author, recipient in routes:
        recipients[author].append(recipient)
    for author, theirs in recipients.items():
        authors[", ".join(theirs)].append(author)
    for to, names in authors.items():
        yield "the lead works alone" if names == [to] == [LEAD] else f"{', '.join(names)} -> {to}"


def _details(protocol: Protocol, phase: Phase) -> Iterator[str]:
    if phase.speakers:
        seen = ["the question", *(_seen(protocol, phase, entry) for entry in phase.sees)]
        manner = ("; anonymous" if phase.anonymous else "") + (
            "; shuffled" if phase.shuffle else ""
        )
        yield f"sees: {', '.join(seen)}{manner}"
        yield from _memory(protocol, phase)
    if phase.when:
        yield f"only if: {one_line(phase.when, 100)}"
    if phase.rounds:
        until = f", until {one_line(phase.until, 100)}" if phase.until else ""
        start = f" from {phase.repeat_from}" if phase.repeat_from else ""
        yield f"repeats{start}: up to {counted(phase.rounds, 'round')}{until}"
    if phase.restart_if:
        yield f"restarts from {phase.restart_from} if: {one_line(phase.restart_if, 100)}"
    if gate := phase.gate:
        kind = f"{gate.kind}, needs consent" if gate.consent else gate.kind
        kind += f", only if {one_line(gate.when, 100)}" if gate.when else ""
        yield f"gate ({kind}): {one_line(gate.question, 160)}"


def _seen(protocol: Protocol, phase: Phase, entry: str) -> str:
    private = any(each.id == entry and each.direct for each in protocol.phases)
    return (
        f"{entry} (own DMs only)"
        if private and any(map(protocol.debates, phase.speakers))
        else entry
    )


def _memory(protocol: Protocol, phase: Phase) -> Iterator[str]:
    """An actor keeps what it was shown and what it wrote, until a fresh one takes the seat."""
    earlier = protocol.phases[: protocol.index(phase.id)]
    spoken = {seat for each in earlier if each.when != NEVER for seat in each.speakers}
    if phase.fresh:
        yield "fresh actors, who remember nothing"
    elif spoken & set(phase.speakers):
        yield "remembers: what it saw, wrote and was sent before"


def _spelled(value: Value) -> str:
    if isinstance(value, tuple):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def mermaid(protocol: Protocol) -> Iterator[str]:
    yield "flowchart TD"
    yield '  start(["brief"])'
    last = "start"
    for index, (phase, routes, turns) in enumerate(_phases(protocol)):
        sees = [f"sees: {', '.join(phase.sees)}"] if phase.sees else []
        yield f"  p{index}[{_label(phase.title + _size(phase, turns), *_sends(routes), *sees)}]"
        condition = f"|{_label(f'if {phase.when}')}|" if phase.when else ""
        yield f"  {last} -->{condition} p{index}"
        last = f"p{index}"
        if phase.gate:
            yield f"  {last} --> g{index}{{{{{_label(f'gate: {phase.gate.kind}')}}}}}"
            last = f"g{index}"
        if (phase.rounds or 1) > 1:
            start = protocol.index(phase.repeat_from or phase.id)
            yield f"  {last} -.->|{_label(f'up to {phase.rounds} rounds')}| p{start}"
        if phase.restart_if:
            start = protocol.index(phase.restart_from)
            yield f"  {last} -.->|{_label(f'restart if {phase.restart_if}')}| p{start}"
    yield f'  {last} --> verdict(["verdict"])'


def _label(*lines: str) -> str:
    """Whatever could be Mermaid's syntax, HTML or Markdown becomes a character code."""
    plain = (" ".join(line.replace(" -> ", " to ").split()) for line in lines)
    coded = (re.sub(r"[^\w ,.:-]", lambda found: f"#{ord(found[0])};", line) for line in plain)
    return f'"{"<br>".join(coded)}"'
