"""The events of a journal. Their stored form is a promise: see docs/reference/journal.md.

A server holds hundreds of thousands of these values, and none is part of a cycle. `gc=False` keeps
them out of the collector's pauses.
"""

from typing import Any, Literal

from msgspec import Struct

from runtime.values.brief import Brief
from runtime.values.calls import Reply, Request, ToolResult, Usage
from runtime.values.gates import Answer, Gate
from runtime.values.result import Figure, Status
from runtime.values.setup import Setup
from runtime.values.text import EMPTY, Text

FORMAT = 2

Purpose = Literal["turn", "redo", "screen", "cases", "digest", "review", "audit"]
"""Why a model was called. Only `turn` is the protocol's own."""

ItemKind = Literal["question", "constraint", "document", "digest", "case", "note", "turn"]


class Item(Struct, frozen=True, omit_defaults=True, gc=False):
    """One piece of material that a seat can be shown."""

    id: str
    kind: ItemKind
    text: Text
    name: str = ""
    phase: str = ""
    round: int = 1
    author: str = ""
    recipient: str = ""
    """Set when the item is meant for one seat."""
    marks: Text = EMPTY
    """What code found in a turn: its flags, and which quotes verified. Judges see it."""


class Quote(Struct, frozen=True, omit_defaults=True, gc=False):
    """A line of the evidence ledger. A quote without a `source` was not found."""

    text: str
    source: str = ""
    kind: str = ""
    """The kind of item that the source is, or `tool`."""
    place: str = ""
    attributed_to: str = ""
    """The seat that is said to have written it; only that seat's turns count as a source."""
    item: str = ""
    """The source's id: `document/NAME`, or the key of a turn or of a tool call."""
    start: int = 0
    end: int = 0
    """The passage is `text[start:end]` of that source, in code points. 0 if not recorded."""


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type", gc=False):
    """What every event has. The journal sets both fields."""

    seq: int = 0
    at: float = 0.0
    """Seconds since the Unix epoch."""


class Keyed(Entry, frozen=True, kw_only=True):
    """An event that happens once in a run, however often the actors run again."""

    key: str


class RunStarted(Entry, frozen=True, kw_only=True, tag="run_started"):
    format: int
    id: str
    version: str
    setup: Setup


class RunResumed(Entry, frozen=True, kw_only=True, tag="run_resumed"):
    """The run goes on, with a setup that applies to whatever is not recorded yet."""

    setup: Setup
    fork_id: str = ""
    """The run's new id, when this journal began as a copy of another."""


class PhaseStarted(Keyed, frozen=True, kw_only=True, tag="phase_started"):
    phase: str
    round: int = 1
    take: int = 1
    """2 after the debate was scrapped and restarted."""
    setup: int = 0
    """Which setup the phase runs under: 0 for the first, then one more for each resume."""
    skipped: bool = False


class Message(Keyed, frozen=True, kw_only=True, tag="message"):
    """A cue from the lead, a draft sent back (`redo`), an accepted turn, or an audit's answer."""

    kind: Literal["cue", "redo", "turn", "audit"]
    phase: str
    round: int = 1
    take: int = 1
    sender: str
    recipient: str
    text: Text
    fields: dict[str, Any] = {}
    """A typed turn's validated output."""
    items: tuple[Item, ...] = ()
    """The material that a cue hands over."""
    quotes: tuple[Quote, ...] = ()
    problems: tuple[str, ...] = ()
    """The rules that a turn still breaks."""
    tools: tuple[str, ...] = ()
    """What its author did with tools, in words."""
    figures: tuple[Figure, ...] = ()


class Briefed(Keyed, frozen=True, kw_only=True, tag="briefed"):
    """The brief as intake left it, with the user's edits and the drafted cases."""

    brief: Brief


class Listed(Keyed, frozen=True, kw_only=True, tag="listed"):
    """A phase's items after its gate. A pruned item's `marks` holds the user's reason."""

    phase: str
    items: tuple[Item, ...]
    pruned: tuple[Item, ...] = ()


class CallReserved(Entry, frozen=True, kw_only=True, tag="call_reserved"):
    """An attempt is about to be sent. Its worst case stays charged until it is settled.

    `key` is the call's; the next `call_failed` or `model_call` with that key settles it.
    """

    key: str
    phase: str
    seat: str
    model: str
    cost: float | None = None
    tokens: int = 0


class CallFailed(Entry, frozen=True, kw_only=True, tag="call_failed"):
    """An attempt ended without a reply. `cost` and `tokens` are what stays charged for it."""

    key: str
    phase: str
    seat: str
    model: str
    error: str
    seconds: float = 0.0
    cost: float = 0.0
    tokens: int = 0
    retry_in: float | None = None
    usage: Usage = Usage()
    """What the provider reported. Without it, the charge is an upper bound."""

    @property
    def unsettled(self) -> float:
        return 0.0 if self.usage.total else self.cost


class ModelCall(Keyed, frozen=True, kw_only=True, tag="model_call"):
    """A call that was answered. It is never made again."""

    phase: str
    seat: str
    purpose: Purpose
    model: str
    request: Request
    digest: str
    reply: Reply
    seconds: float = 0.0
    cost: float | None = None
    """In US dollars: the worst case if nothing was reported. None when the price is unknown."""
    saved: float = 0.0
    """What the prompt cache took off the cost."""

    @property
    def usage(self) -> Usage:
        return self.reply.usage or Usage()

    @property
    def unsettled(self) -> float:
        reported = self.reply.usage is not None or self.reply.cost is not None
        return 0.0 if reported else self.cost or 0.0


class CallParked(Keyed, frozen=True, kw_only=True, tag="call_parked"):
    """A call waits for a worker of the host, who knows it by `key`.

    `call` is the key of the `model_call` that will answer it.
    """

    call: str
    phase: str
    seat: str
    purpose: Purpose
    model: str
    request: Request
    memory: str = ""
    """Only a worker whose requests all had the same may take it. Empty if any of the seat's may."""
    reads_files: bool = False


class ToolCall(Keyed, frozen=True, kw_only=True, tag="tool_call"):
    phase: str
    seat: str
    tool: str
    arguments: dict[str, Any]
    result: ToolResult
    seconds: float = 0.0


class Checked(Keyed, frozen=True, kw_only=True, tag="checked"):
    """What the checks and the lead's moderation found wrong with a draft."""

    phase: str
    seat: str
    problems: tuple[str, ...] = ()


class GateOpened(Keyed, frozen=True, kw_only=True, tag="gate_opened"):
    phase: str
    gate: Gate


class GateAnswered(Keyed, frozen=True, kw_only=True, tag="gate"):
    phase: str
    answer: Answer
    automatic: bool = False


class Decided(Keyed, frozen=True, kw_only=True, tag="decided"):
    """A choice made by code that must hold on every later pass, such as a digest plan."""

    value: Any
    """Plain JSON, without `Text`."""


class Flagged(Keyed, frozen=True, kw_only=True, tag="flag"):
    """Something that the reader should know before trusting the verdict."""

    kind: str
    text: str
    phase: str = ""
    seat: str = ""
    turn: str = ""
    """The key of the turn that it is about."""


class SeatDropped(Keyed, frozen=True, kw_only=True, tag="seat_dropped"):
    phase: str
    seat: str
    reason: str


class ActorStarted(Entry, frozen=True, kw_only=True, tag="actor_started"):
    actor: str
    restarts: int = 0


class ActorStopped(Entry, frozen=True, kw_only=True, tag="actor_stopped"):
    actor: str
    reason: str


class Undelivered(Entry, frozen=True, kw_only=True, tag="dead_letter"):
    recipient: str
    reason: str
    about: str
    """The key of the message."""


class Concluded(Entry, frozen=True, kw_only=True, tag="concluded"):
    """The debate stopped, for good or for now. The workspace shows the journal up to here."""

    status: Status
    cause: str = ""
    """One word for programs, such as `gate` or `budget`."""
    reason: str = ""


class FileWritten(Entry, frozen=True, kw_only=True, tag="file_written"):
    path: str
    size: int


class RunClosed(Entry, frozen=True, kw_only=True, tag="run_closed"):
    """The workspace is written and every actor has stopped."""


Event = (
    RunStarted
    | RunResumed
    | PhaseStarted
    | Message
    | Briefed
    | Listed
    | CallReserved
    | CallFailed
    | CallParked
    | ModelCall
    | ToolCall
    | Checked
    | GateOpened
    | GateAnswered
    | Decided
    | Flagged
    | SeatDropped
    | ActorStarted
    | ActorStopped
    | Undelivered
    | Concluded
    | FileWritten
    | RunClosed
)
