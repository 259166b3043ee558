"""What a run comes to: the content of `result.json`."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from runtime.values.gates import Gate
from runtime.values.parent import Parent

FORMAT = 1

Status = Literal["complete", "degraded", "paused", "declined", "failed", "cancelled"]
LiveStatus = Literal["queued", "running"]

FINAL: tuple[Status, ...] = ("complete", "degraded", "declined")
"""A run with one of these has nothing left to resume."""

FIRST_HAND = ("document", "tool", "question", "constraint", "case", "note")
"""The kinds of source that are the user's material, and not what a seat wrote."""


class Dissent(Struct, frozen=True):
    seat: str
    reason: str


class Verdict(Struct, frozen=True):
    """The decision, in the same form for every protocol. `detail` has the protocol's own fields."""

    answer: str
    confidence: str | None = None
    dissent: tuple[Dissent, ...] = ()
    would_change_if: str | None = None
    detail: dict[str, Any] = {}
    agreement: tuple[str, ...] = ()
    """The seats whose last typed position is the verdict's."""
    fails: bool = False
    """The protocol's `verdict.fails` holds, so the command line exits with 5."""


class Flag(Struct, frozen=True):
    """Something to know before trusting the verdict. An `alert` stands above the answer."""

    kind: str
    text: str
    phase: str = ""
    seat: str = ""
    turn: str = ""
    alert: bool = False


class Evidence(Struct, frozen=True):
    """A quotation in a turn, and where code found it among what its author could see."""

    turn: str
    seat: str
    quote: str
    verified: bool
    source: str = ""
    place: str = ""
    attributed_to: str = ""
    kind: str = ""
    """What the source is: one of `FIRST_HAND`, a `turn`, or a `digest`."""
    item: str = ""
    """The source's id: `document/NAME`, or the key of a turn or of a tool call."""
    start: int = 0
    end: int = 0
    """The passage is `text[start:end]` of that source, in code points. 0 if not recorded."""

    @property
    def first_hand(self) -> bool:
        return self.kind in FIRST_HAND


class Figure(Struct, frozen=True, omit_defaults=True):
    """A number in a turn, and where it came from. Only the fields of its origin are set."""

    text: str
    origin: Literal["source", "calculation", "estimate", "target", "untraced"]
    turn: str = ""
    phase: str = ""
    context: str = ""
    """The sentence that it stands in."""
    estimated: bool = False
    """It is an estimate, or was calculated from one."""
    source: str = ""
    place: str = ""
    formula: str = ""
    name: str = ""
    """An estimate or a target, in its author's words."""
    basis: str = ""
    check: str = ""
    problem: str = ""
    """Why it is untraced."""


class Move(Struct, frozen=True):
    """A seat changed its typed position. `evidence` is what it newly brought, if anything."""

    seat: str
    turn: str
    phase: str
    round: int
    before: str
    after: str
    evidence: str = ""


class Audit(Struct, frozen=True):
    """The verdict, against a second one given with the order reversed and the names hidden."""

    first: str
    second: str
    order_sensitive: bool


class CapReading(Struct, frozen=True):
    """How the protocol's record file stands against one of its caps."""

    name: str
    value: int
    limit: int
    within: bool
    advice: str = ""


class SeatSummary(Struct, frozen=True):
    """`began` and `ended` are its first and last positions, where the protocol types them."""

    name: str
    title: str
    role: str
    model: str
    agent: str
    """A short name for the model, distinct among the seats."""
    dropped: str = ""
    """Why it left the debate."""
    began: str = ""
    ended: str = ""


class Spend(Struct, frozen=True):
    """What providers reported. Money is in US dollars.

    `total_input_tokens` has three parts: `input_tokens`, and the two cache counters.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = 0.0
    """None when a model's price is unknown."""
    cache_savings: float = 0.0
    calls: dict[str, int] = {}
    """Model calls by purpose: `turn`, `redo`, `screen`, `cases`, `digest`, `review`, `audit`."""
    unsettled: float = 0.0
    """On top of `cost`: the most that attempts which reported no usage can have cost."""
    total_input_tokens: int = 0

    def __post_init__(self) -> None:
        # Worked out here, so that it also holds for a result that was saved without it.
        cached = self.cache_read_tokens + self.cache_write_tokens
        force_setattr(self, "total_input_tokens", self.input_tokens + cached)

    @property
    def tokens(self) -> int:
        return self.total_input_tokens + self.output_tokens


class Result(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: str
    protocol: str
    mode: str = ""
    question: str
    status: Status | LiveStatus
    cause: str = ""
    """Why it stopped short, in one word for programs."""
    reason: str = ""
    """The same, for people."""
    verdict: Verdict | None = None
    flags: tuple[Flag, ...] = ()
    gate: Gate | None = None
    """The gate that waits for an answer."""
    usage: Spend = Spend()
    seats: tuple[SeatSummary, ...] = ()
    rounds: int = 0
    turns: int = 0
    extra_turns: int = 0
    """Those around the debate, such as a first answer and a check of the draft."""
    audit: Audit | None = None
    movement: tuple[Move, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    caps: tuple[CapReading, ...] = ()
    files: tuple[str, ...] = ()
    """The workspace's paths, relative to the run folder."""
    summary: str = ""
    """The file to read first."""
    metadata: dict[str, str] = {}
    """The labels that the run was started with."""
    printed: str = ""
    """The file that the command line shows."""
    figures: tuple[Figure, ...] = ()
    """Those of the verdict's turns and of any later ones, where the protocol has them checked."""
    parent: Parent | None = None
    """Set for a fork, a question and a revisit."""
