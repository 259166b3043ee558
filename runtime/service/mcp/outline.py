"""What an agent is told of a debate: enough to act on, and none of the transcript."""

from pathlib import Path
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import asdict, replace

from runtime.values.gates import Gate, GateItem
from runtime.values.parent import Parent
from runtime.values.result import LiveStatus, Result, Status, Verdict
from runtime.values.text import Text

ADDRESS = "moot://debates/"
MAX_FLAGS = 8
"""Beyond the alerts, which are all shown."""
GATE_TURNS = 16_000
"""Characters that the turns behind a gate share. Hosts cut a long reply."""

_WAIT = "Call wait_for_debate."
_NEXT: dict[Status | LiveStatus, str] = {
    "queued": _WAIT,
    "running": _WAIT,
    "complete": "Report the verdict, with its dissent and any alerts.",
    "degraded": "Report the verdict, and say what the alerts tell you is missing from it.",
    "paused": "Once the cause is dealt with, call resume_debate. It takes a higher budget.",
    "declined": "Read the reason. To try again, start a new debate with a better brief.",
    "failed": "Call resume_debate to try again from where it failed.",
    "cancelled": "Nothing more happens unless you call resume_debate.",
}
_ANSWER = "Put the gate to your user, unless they left it to you. Then call answer_gate."
_CONSENT = "This gate asks for your user's consent. Ask them, then call answer_gate."
_HOST = "Call get_task, and give each seat that it lists a worker of its own."
_CUT = " [Cut here. The rest is under `gate` in result.json.]"


class Question(Gate, frozen=True, omit_defaults=True):
    """An open gate, with the turns behind it. `default` is what the protocol would answer."""


class Quotes(Struct, frozen=True):
    """How many of the debaters' quotations code found in their sources, and did not find."""

    verified: int
    unverified: int
    from_material: int
    """Those verified in the user's material. The other verified ones are seats quoting seats."""


class Workspace(Struct, frozen=True, omit_defaults=True):
    """Each of `files` is a resource, at `uri` followed by its path. Read `summary` first."""

    uri: str
    summary: str
    files: tuple[str, ...]
    folder: str = ""
    """Where the same files are on disk, for a client on the server's machine."""


class Outline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where a debate stands. `next` says what to do now. `cost` is in US dollars, if known.

    Attempts that reported no usage may have cost up to `unsettled` more.
    """

    id: str
    protocol: str
    status: Status | LiveStatus
    next: str
    cause: str = ""
    reason: str = ""
    gate: Question | None = None
    alerts: tuple[str, ...] = ()
    verdict: Verdict | None = None
    flags: tuple[str, ...] = ()
    more_flags: int = 0
    quotes: Quotes | None = None
    turns: int
    tokens: int
    cost: float | None
    unsettled: float = 0.0
    workspace: Workspace | None = None
    parent: Parent | None = None


def outline(result: Result, store: Path | None = None) -> Outline:
    # A run that waits for the caller is flagged as incomplete, which `next` says better.
    waiting = result.gate or result.cause == "host"
    shown = [flag for flag in result.flags if not (waiting and flag.kind == "incomplete")]
    lesser = list(dict.fromkeys(flag.text for flag in shown if not flag.alert))
    verified = sum(line.verified for line in result.evidence)
    first_hand = sum(line.first_hand for line in result.evidence)
    quotes = Quotes(verified, len(result.evidence) - verified, first_hand)
    gate, cost = result.gate, result.usage.cost
    folder = str(store / result.id) if store else ""
    workspace = Workspace(address(result.id), result.summary, result.files, folder)
    return Outline(
        id=result.id,
        protocol=result.protocol,
        status=result.status,
        next=_next(result),
        cause=result.cause,
        reason="" if gate else result.reason,
        gate=_question(gate) if gate else None,
        alerts=tuple(flag.text for flag in shown if flag.alert),
        verdict=result.verdict,
        flags=tuple(lesser[:MAX_FLAGS]),
        more_flags=len(lesser[MAX_FLAGS:]),
        quotes=quotes if result.evidence else None,
        turns=result.turns,
        tokens=result.usage.tokens,
        cost=None if cost is None else round(cost, 4),
        unsettled=round(result.usage.unsettled, 4),
        workspace=workspace if result.files else None,
        parent=result.parent,
    )


def address(id: str, path: str = "") -> str:
    return f"{ADDRESS}{id}/{quote(path)}"


def _next(result: Result) -> str:
    if result.gate:
        return _CONSENT if result.gate.consent else _ANSWER
    return _HOST if result.cause == "host" else _NEXT[result.status]


def _question(gate: Gate) -> Question:
    turns = tuple(_shortened(turn, GATE_TURNS // len(gate.turns)) for turn in gate.turns)
    return Question(**asdict(replace(gate, turns=turns)))


def _shortened(turn: GateItem, most: int) -> GateItem:
    return turn if len(turn.text) <= most else replace(turn, text=Text(turn.text[:most] + _CUT))
