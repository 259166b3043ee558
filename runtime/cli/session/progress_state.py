"""Where a debate stands, folded from its events, and what each event is worth saying."""

from collections import defaultdict
from typing import NamedTuple

from runtime.cli.terminal import counted, dollars
from runtime.journal import events as ev
from runtime.models.dispatch.calls import Call
from runtime.protocols.language.schema import INTAKE, restore
from runtime.values.setup import EVERYONE, LEAD, Setup

_TAIL = 200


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
        self.phase = INTAKE.capitalize()
        self._turns, self._tokens = 0, 0
        self._cost: float | None = 0.0
        self._resting = dict.fromkeys((LEAD, *self._protocol.seats), "waiting")
        self._calls: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By seat and key: the end of each reply that is on its way."""

    @property
    def totals(self) -> str:
        cost = "cost unknown" if self._cost is None else dollars(self._cost)
        return f"{counted(self._turns, 'turn')}, {counted(self._tokens, 'token')}, {cost}"

    def seats(self) -> list[SeatState]:
        states = []
        for seat, resting in self._resting.items():
            tails = self._calls[seat].values()
            tail = next(filter(None, tails), "")
            state = "writing" if tail else "thinking" if tails else resting
            state += f" ({len(tails)})" * (len(tails) > 1)
            states.append(SeatState(self._protocol.title(seat), state, bool(tails), tail))
        return states

    def stream(self, call: Call, piece: str | None) -> None:
        calls = self._calls[call.seat]
        calls[call.key] = "" if piece is None else (calls.get(call.key, "") + piece)[-_TAIL:]

    def read(self, event: ev.Event) -> ProgressLine | None:
        self._count(event)
        title = self._protocol.title
        match event:
            case ev.PhaseStarted(skipped=True):
                return ProgressLine(f"{self.phase}: skipped", style="dim")
            case ev.PhaseStarted():
                return ProgressLine(self.phase, style="bold")
            case ev.Message(kind="turn"):
                direct = event.recipient not in (LEAD, EVERYONE)
                to = f" -> {title(event.recipient)}" * direct
                return ProgressLine(f"  {title(event.sender)}{to}:", event.text, "magenta" * direct)
            case ev.Message(kind="redo"):
                _, _, problems = event.text.partition(": ")
                return ProgressLine(
                    f"  {title(event.recipient)} must redo a turn:", problems, "yellow"
                )
            case ev.ModelCall(purpose="screen" | "cases" | "digest" | "audit"):
                return ProgressLine(f"  {title(event.seat)}: {event.purpose} done", style="dim")
            case ev.ToolCall():
                arguments = " ".join(map(str, event.arguments.values()))
                return ProgressLine(f"  {title(event.seat)} used {event.tool}:", arguments, "dim")
            case ev.CallFailed(retry_in=float(wait)):
                head = f"  {title(event.seat)} tries again in {wait:.1f} s:"
                return ProgressLine(head, event.error, "yellow")
            case ev.SeatDropped():
                return ProgressLine(
                    f"  {title(event.seat)} leaves the debate:", event.reason, "yellow"
                )
            case ev.GateAnswered(automatic=True):
                return ProgressLine(f"  Gate {event.key}: took the default", style="dim")
        return None

    def _count(self, event: ev.Event) -> None:
        match event:
            case ev.RunResumed():
                self._calls.clear()
            case ev.PhaseStarted():
                titles = (p.title for p in self._protocol.phases if p.id == event.phase)
                self.phase = next(titles, event.phase.capitalize())
                self.phase += f", round {event.round}" * (event.round > 1)
                self.phase += ", again" * (event.take > 1)
                self._resting |= {s: "waiting" for s, was in self._resting.items() if was != "out"}
            case ev.CallReserved():
                self._resting[event.seat] = "waiting"
                self._calls[event.seat][event.key] = ""
            case ev.ModelCall() | ev.CallFailed():
                self._calls[event.seat].pop(event.key, None)
                if isinstance(event, ev.ModelCall):
                    self._tokens += event.usage.total
                else:
                    self._resting[event.seat] = "failed" if event.retry_in is None else "retrying"
                if self._cost is not None:
                    self._cost = None if event.cost is None else self._cost + event.cost
            case ev.Message(kind="turn"):
                self._turns += event.sender != LEAD
                self._resting[event.sender] = "done"
            case ev.SeatDropped():
                self._resting[event.seat] = "out"
