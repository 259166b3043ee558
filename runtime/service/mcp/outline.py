"""What an agent is told of a debate: enough to act on, and none of the transcript."""

from urllib.parse import quote

from msgspec import Struct

from runtime.values.gates import Gate, GateItem, GateKind, Offer
from runtime.values.result import LiveStatus, Result, Status, Verdict

ADDRESS = "moot://debates/"
MAX_FLAGS = 8
"""Beyond the alerts, which are all shown."""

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
_ANSWER = "Call answer_gate. Ask your user first if the choice is theirs."
_CONSENT = "This gate asks for your user's consent. Ask them, then call answer_gate."


class Question(Struct, frozen=True, omit_defaults=True):
    """An open gate. The turns behind it are in the workspace's result.json."""

    id: str
    kind: GateKind
    question: str
    items: tuple[GateItem, ...] = ()
    warning: str = ""
    offers: tuple[Offer, ...] = ()
    keep: int = 0
    consent: bool = False


class Quotes(Struct, frozen=True):
    """How many of the debaters' quotations code found in their sources, and did not find."""

    verified: int
    unverified: int
    from_material: int
    """Those verified in the user's material. The other verified ones are seats quoting seats."""


class Workspace(Struct, frozen=True):
    """Each of `files` is a resource, at `uri` followed by its path. Read `summary` first."""

    uri: str
    summary: str
    files: tuple[str, ...]


class Outline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where a debate stands. `next` says what to do now. `cost` is in US dollars, if known."""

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
    workspace: Workspace | None = None


def outline(result: Result) -> Outline:
    # A run that waits at a gate is flagged as incomplete, which the gate itself says better.
    shown = [flag for flag in result.flags if not (result.gate and flag.kind == "incomplete")]
    lesser = list(dict.fromkeys(flag.text for flag in shown if not flag.alert))
    verified = sum(line.verified for line in result.evidence)
    first_hand = sum(line.first_hand for line in result.evidence)
    quotes = Quotes(verified, len(result.evidence) - verified, first_hand)
    gate, cost = result.gate, result.usage.cost
    workspace = Workspace(address(result.id), result.summary, result.files)
    return Outline(
        id=result.id,
        protocol=result.protocol,
        status=result.status,
        next=(_CONSENT if gate.consent else _ANSWER) if gate else _NEXT[result.status],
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
        workspace=workspace if result.files else None,
    )


def address(id: str, path: str = "") -> str:
    return f"{ADDRESS}{id}/{quote(path)}"


def _question(gate: Gate) -> Question:
    return Question(**{name: getattr(gate, name) for name in Question.__struct_fields__})
