"""The protocol language. docs/reference/protocol-language.md explains each key.

Journals store these structs without their defaults, so a default can never change.
"""

from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from runtime.values.calls import Effort
from runtime.values.gates import GateKind
from runtime.values.setup import EVERYONE, LEAD, SYNTHESIZER
from runtime.values.text import Text

FORMAT = 1

MAX_SEATS = 32
MAX_PHASES = 64
MAX_TURNS = 2000

INTAKE = "intake"
"""The phase in which the lead readies the brief. Every protocol has it, and none declares it."""

DOCUMENTS = "documents"
"""Stands for the brief's documents in `sees` and `each_of`."""

CHECKS = "checks"
"""Stands in `sees` for the results of the checks that the user allowed."""

ITEMS = "items:"
"""Begins the `each` of a field that answers every item of a phase."""

NEVER = "false"
"""The `when` of a phase that a parameter has switched off."""

TOOL_GROUPS = ("documents", "files", "checks", "scripts", "web", "custom")
CUSTOM = "custom:"
"""Begins the name of a check or tool group that a Python program plugs in."""

Count = Annotated[int, Meta(ge=0, le=100_000)]
Range = tuple[Count, Count]
Value = bool | int | str | tuple[str, ...]


class Table(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A table in a protocol file."""


class Parameter(Table, frozen=True):
    """A value that `--set` can change. `"$name"` stands for it anywhere in the file."""

    default: Value
    help: str = ""
    min: int | None = None
    max: int | None = None


class Mode(Table, frozen=True):
    """A named variation of the file."""

    summary: str = ""
    drop_seats: tuple[str, ...] = ()
    drop_phases: tuple[str, ...] = ()
    set: dict[str, Value] = {}
    phases: dict[str, dict[str, Any]] = {}


class ChangeRule(Table, frozen=True):
    """The brief is a change to code, whose diff becomes documents."""

    part_tokens: Annotated[int, Meta(ge=100)] = 16_000
    generated: tuple[str, ...] = ()


class Intake(Table, frozen=True):
    """What a brief must hold before the debate starts."""

    documents: Count = 0
    cases: Annotated[int, Meta(ge=0, le=20)] = 0
    one_sentence: bool = False
    screen: str = ""
    offer_document: bool = False
    question: str = ""
    change: ChangeRule | None = None


class Seat(Table, frozen=True):
    """A place in the debate, which one actor at a time holds."""

    title: str = ""
    role: Literal["debater", "judge"] = "debater"
    brief: str = ""
    model: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    count: Annotated[int, Meta(ge=1)] = 1
    each: tuple[str, ...] = ()
    each_of: str = ""
    documents: tuple[str, ...] | None = None
    subject: str = ""
    item: Count = 0

    @property
    def for_documents(self) -> bool:
        """Whether there is one such seat for each document."""
        return self.each_of.partition(":")[0] == DOCUMENTS


class Casting(Table, frozen=True):
    """Debaters run on different models, which the lead assigns by their strengths."""

    strengths: dict[str, str] = {}
    warn: bool = True


class Field(Table, frozen=True):
    """One field of a typed reply."""

    help: str = ""
    type: Literal[
        "text", "bool", "int", "number", "seat", "agent", "quote", "location", "proof"
    ] = "text"
    options: tuple[str, ...] = ()
    fields: dict[str, "Field"] = {}
    many: Range | None = field(default=None, name="list")
    each: str | None = None
    optional: bool = False
    min: float | None = None
    max: float | None = None
    words: Range | None = None
    sentences: Range | None = None

    @property
    def answers(self) -> str:
        """The phase whose items it has an entry for, if any."""
        return self.each.removeprefix(ITEMS) if self.each and self.each.startswith(ITEMS) else ""

    from_seat: Literal["title", "brief"] | None = None
    weight: int = 0


class Requirement(Table, frozen=True):
    """A condition on a turn, and what its author is told when it does not hold."""

    that: str
    otherwise: str


class Items(Table, frozen=True):
    """Splits one output field into items, which gates and later phases take one by one."""

    source: str = field(name="from")
    label: str = ""
    text: str = ""
    cast: bool = False
    keep: str = ""


class GateRule(Table, frozen=True):
    """A question for the user at the end of a phase."""

    kind: GateKind
    question: str
    when: str = ""
    warning: str = ""
    redo: bool = False
    drop_seats: bool = False
    keep: Count = 1
    consent: bool = False
    asks: str = ""


class Phase(Table, frozen=True):
    """Who speaks, to whom, with what in view, under which rules."""

    id: str
    like: str = ""
    title: str = ""
    speakers: tuple[str, ...] = ()
    to: str = LEAD
    order: Literal["parallel", "sequential"] = "parallel"
    sees: tuple[str, ...] = ()
    fresh: bool = False
    joint: bool = False
    extra: bool = False
    anonymous: bool = False
    shuffle: bool = False
    prompt: str = ""
    effort: Effort = "medium"
    words: Range | None = None
    sections: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    require: tuple[Requirement, ...] = ()
    review: str = ""
    output: dict[str, Field] = {}
    memo: Literal["", "new", "revised"] = ""
    scores: str = ""
    render: str = ""
    items: Items | None = None
    gate: GateRule | None = None
    when: str = ""
    rounds: Annotated[int, Meta(ge=1, le=MAX_TURNS)] | None = None
    until: str = ""
    repeat_from: str = ""
    restart_if: str = ""
    restart_from: str = ""

    @property
    def direct(self) -> bool:
        """Whether its turns are DMs."""
        return self.to not in (LEAD, EVERYONE)


class VerdictRule(Table, frozen=True):
    """Where the verdict comes from. An expression defaults to the field of the same name."""

    source: tuple[str, ...] = field(name="from")
    draft: str = ""
    tally: bool = False
    audit: bool = False
    answer: str = ""
    confidence: str = ""
    dissent: str = ""
    would_change_if: str = ""
    reason: str = ""
    compare: str = ""
    position: str = ""
    fails: str = ""
    detail: dict[str, str] = {}
    """Further entries of `verdict.detail`, beside the turn's fields."""


class FindingsRule(Table, frozen=True):
    """The phases whose items raise findings, answer them and rule on them."""

    source: str = field(name="from")
    answers: str = ""
    rulings: str = ""
    fail_on: Literal["never", "critical", "high", "medium", "low"] = "never"


class MemoRule(Table, frozen=True):
    """An expression for each part of the memo. It defaults to the verdict's field of that name."""

    answer: str = ""
    confidence: str = ""
    rests_on: str = ""
    reasons: str = ""
    for_cases: str = ""
    actions: str = ""
    costs: str = ""
    cost_unit: str = ""
    cost_limit: str = ""
    cost_note: str = ""
    against: str = ""
    unknowns: str = ""
    would_change_if: str = ""
    changed: str = ""
    update: str = ""


class Movement(Table, frozen=True):
    """Which fields say where a seat stands."""

    position: str = ""
    evidence: str = ""
    summary: str = ""
    begins_at_own: bool = False


class File(Table, frozen=True):
    """A workspace file, or one for each value of `each`."""

    path: str
    template: str
    each: str = ""
    when: str = ""
    summary: bool = False
    print: bool = False
    export: bool = False


class Cap(Table, frozen=True):
    """A limit on the record file, measured on its text."""

    name: str
    limit: Count
    measure: Literal["words", "count", "bytes"]
    sections: str = ""
    advice: str = ""
    parameter: str = ""
    opt_in: str = ""


class Accept(Table, frozen=True):
    """The entry that accepting the verdict adds to a list in a YAML file."""

    file: str
    under: str
    entry: dict[str, str]


class Repository(Table, frozen=True):
    """How a debate is kept with the code. `record` is the path of its main exported file."""

    record: str
    plan: str = ""
    caps: tuple[Cap, ...] = ()
    accept: Accept | None = None


class Protocol(Table, frozen=True, kw_only=True):
    """A protocol file. Once resolved, it has one mode, plain values and named speakers."""

    format: int = FORMAT
    name: str = ""
    summary: str = ""
    example: str = ""
    rules: str = ""
    mode: str = ""
    ask_mode: bool = False
    share_cache: bool = False
    review: bool = True
    modes: dict[str, Mode] = {}
    parameters: dict[str, Parameter] = {}
    intake: Intake = Intake()
    seats: dict[str, Seat]
    casting: Casting | None = None
    phases: tuple[Phase, ...]
    verdict: VerdictRule
    findings: FindingsRule | None = None
    memo: MemoRule = MemoRule()
    movement: Movement = Movement()
    files: tuple[File, ...] = ()
    repository: Repository | None = None
    revisit: dict[str, Any] = {}

    @property
    def params(self) -> dict[str, Value]:
        return {name: parameter.default for name, parameter in self.parameters.items()}

    @property
    def debaters(self) -> tuple[str, ...]:
        return tuple(name for name, seat in self.seats.items() if seat.role == "debater")

    @property
    def subjects(self) -> dict[str, str]:
        """The item that each seat stands for, if any."""
        return {name: seat.subject for name, seat in self.seats.items() if seat.subject}

    @property
    def phase_ids(self) -> tuple[str, ...]:
        """Including those that the mode leaves out, which templates may still ask about."""
        dropped = self.modes[self.mode].drop_phases if self.mode else ()
        return (*(phase.id for phase in self.phases), *dropped)

    def debates(self, name: str) -> bool:
        return name in self.seats and self.seats[name].role == "debater"

    def gives(self, name: str, document: str) -> bool:
        """Whether a speaker may have the document at all: in its prompt, or through a tool."""
        patterns = self.seats[name].documents if name in self.seats else None
        return patterns is None or any(fnmatchcase(document, each) for each in patterns)

    def is_extra(self, phase_id: str) -> bool:
        return any(phase.extra for phase in self.phases if phase.id == phase_id)

    def index(self, phase_id: str) -> int:
        return self.phase_ids.index(phase_id)

    def title(self, name: str) -> str:
        """How readers know a seat, the lead or the synthesizer."""
        if name in self.seats:
            return self.seats[name].title
        return {LEAD: "Team lead", SYNTHESIZER: "Synthesizer"}.get(name, name)

    def stored(self) -> Text:
        return Text(msgspec.json.encode(self).decode())


@lru_cache(maxsize=32)
def restore(stored: Text) -> Protocol:
    """The inverse of `Protocol.stored`."""
    return msgspec.json.decode(stored.encode(), type=Protocol)
