"""What each seat is doing, and what each event is worth saying."""

import re
from collections import defaultdict
from typing import NamedTuple

from runtime.cli.terminal import counted, dollars
from runtime.journal import events as ev
from runtime.models.dispatch.calls import Call
from runtime.protocols.language.schema import restore
from runtime.protocols.results.record import spend
from runtime.protocols.state.state import DebateState
from runtime.values.setup import EVERYONE, LEAD, Setup

_TAIL = 200
_READ = 2000
_SENTENCE = 5
"""Words. A shorter line is more likely a label or an option."""

_MARKUP = re.compile(r"^#.*|^[\s>]*(?:[-*+] |\d+\. )?(?:\*\*[^*]+[:.]\*\*)?|\*\*|`")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?=[A-Z])")
_DONE = {
    "screen": "screened the question.",
    "cases": "drafted the reference cases.",
    "digest": "summarized a long document.",
    "audit": "judged again, with the order reversed and the names hidden.",
}


class ProgressLine(NamedTuple):
    """`head` is shown whole, and as much of `excerpt` as fits."""

    head: str
    excerpt: str = ""
    style: str = ""


class SeatState(NamedTuple):
    title: str
    state: str
    busy: bool
    tail: str
    """The end of what it is writing."""


class ProgressState:
    def __init__(self, setup: Setup) -> None:
        self._protocol = restore(setup.protocol)
        self._debate = DebateState()
        self._resting = dict.fromkeys((LEAD, *self._protocol.seats), "waiting")
        self._calls: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By seat and key: the end of each reply that is on its way."""

    @property
    def phase(self) -> str:
        step = self._debate.step
        round = f", round {step.round}" if step.round > 1 else ""
        again = ", again" if step.take > 1 else ""
        return f"{step.phase.title or step.phase.id.capitalize()}{round}{again}"

    @property
    def totals(self) -> str:
        used = spend(self._debate.calls)
        tokens = used.tokens
        cost = "cost unknown" if used.cost is None else dollars(used.cost)
        if used.unsettled:
            cost += f" (and up to {dollars(used.unsettled)} unsettled)"
        return f"{counted(self._debate.turns_taken, 'turn')}, {counted(tokens, 'token')}, {cost}"

    def seats(self) -> list[SeatState]:
        states = []
        for seat, resting in self._resting.items():
            tails = self._calls[seat].values()
            tail = next(filter(None, tails), "")
            idle = "out" if seat in self._debate.gone else resting
            state = "writing" if tail else "thinking" if tails else idle
            state += f" ({len(tails)})" if len(tails) > 1 else ""
            states.append(SeatState(self._protocol.title(seat), state, bool(tails), tail))
        return states

    def stream(self, call: Call, piece: str | None) -> None:
        calls = self._calls[call.seat]
        calls[call.key] = "" if piece is None else (calls.get(call.key, "") + piece)[-_TAIL:]

    def read(self, event: ev.Event) -> ProgressLine | None:
        self._debate.apply(event)
        if isinstance(event, ev.PhaseStarted):  # The last phase may have made seats.
            self._protocol = self._debate.protocol
        self._track(event)
        match event:
            case ev.PhaseStarted(skipped=True):
                return ProgressLine(f"{self.phase}: skipped", style="dim")
            case ev.PhaseStarted():
                return ProgressLine(self.phase, style="bold")
            case ev.Message(kind="turn"):
                return self._turn(event)
            case ev.Message(kind="redo"):
                _, _, problem = event.text.partition("\n")[0].partition(": ")
                return self._line(event.recipient, "must write a turn again:", problem, "yellow")
            case ev.ModelCall() if event.purpose in _DONE:
                return self._line(event.seat, _DONE[event.purpose])
            case ev.ToolCall():
                arguments = " ".join(map(str, event.arguments.values()))
                return self._line(event.seat, f"used {event.tool}:", arguments)
            case ev.CallFailed(retry_in=float(wait)):
                return self._line(
                    event.seat, f"tries again in {wait:.1f} s:", event.error, "yellow"
                )
            case ev.SeatDropped():
                return self._line(event.seat, "leaves the debate:", event.reason, "yellow")
            case ev.GateAnswered(automatic=True):
                return ProgressLine("  The debate goes on as proposed.", style="dim")
        return None

    def _line(self, seat: str, did: str, excerpt: str = "", style: str = "dim") -> ProgressLine:
        return ProgressLine(f"  {self._protocol.title(seat)} {did}", excerpt, style)

    def _turn(self, turn: ev.Message) -> ProgressLine:
        direct = turn.recipient not in (LEAD, EVERYONE)
        did = f"wrote to {self._protocol.title(turn.recipient)}" if direct else "wrote"
        style = "magenta" if direct else ""
        if opening := _opening(turn.text):
            return self._line(turn.sender, f"{did}:", opening, style)
        return self._line(turn.sender, f"{did} a turn.", style=style)

    def _track(self, event: ev.Event) -> None:
        match event:
            case ev.RunResumed():
                self._calls.clear()
            case ev.PhaseStarted():
                self._resting = dict.fromkeys((LEAD, *self._protocol.seats), "waiting")
            case ev.CallReserved():
                self._resting[event.seat] = "waiting"
                self._calls[event.seat][event.key] = ""
            case ev.ModelCall() | ev.CallFailed():
                self._calls[event.seat].pop(event.key, None)
                if isinstance(event, ev.CallFailed):
                    self._resting[event.seat] = "failed" if event.retry_in is None else "retrying"
            case ev.Message(kind="turn"):
                self._resting[event.sender] = "done"


def _opening(markdown: str) -> str:
    """The first sentence of a text, without headings, the labels of fields, or emphasis."""
    lines = (_MARKUP.sub("", line).strip() for line in markdown[:_READ].splitlines())
    prose = [line for line in lines if line]
    first = next((line for line in prose if len(line.split()) >= _SENTENCE), "".join(prose[:1]))
    return _SENTENCE_END.split(first)[0]
