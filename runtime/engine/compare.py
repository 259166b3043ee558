"""Two runs side by side: what they were given, where they part, and what they came to."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any, Literal

import msgspec
from msgspec import Struct

from runtime.journal import events as ev
from runtime.protocols.results.lineage import UNSEEN
from runtime.protocols.results.record import Record
from runtime.values.parent import Parent
from runtime.values.text import Text

BLANK: tuple[object, ...] = (None, "", (), [])
"""The ways to have no value. One is no change from another."""


class Change(Struct, frozen=True):
    """A value in each run. It is None where a run has none."""

    name: str
    a: Any
    b: Any


class Moment(Struct, frozen=True):
    """An accepted turn or a gate's answer."""

    seq: int
    type: Literal["message", "gate"]
    key: str
    phase: str
    text: str


class Parting(Struct, frozen=True):
    """The first moment that differs. It is None for a run that has no more."""

    a: Moment | None
    b: Moment | None


class Comparison(Struct, frozen=True):
    a: str
    b: str
    """The runs' ids."""
    inputs: tuple[Change, ...]
    shared: int
    """How many moments are the same before they part."""
    parting: Parting | None
    outcome: tuple[Change, ...]
    parents: tuple[Parent | None, Parent | None] = (None, None)
    warnings: tuple[str, ...] = ()
    """Why like verdicts may not mean that the difference in the inputs was harmless."""


def compare(a: Record, b: Record) -> Comparison:
    """Times, costs and the order in which parallel calls finished make no difference."""
    shared, parting = 0, None
    for ours, theirs in zip_longest(_moments(a), _moments(b)):
        if not (ours and theirs and (ours.key, ours.text) == (theirs.key, theirs.text)):
            parting = Parting(ours, theirs)
            break
        shared += 1
    inputs, outcome = _changes(_inputs(a), _inputs(b)), _changes(_outcome(a), _outcome(b))
    flags = ((name, flag) for name, run in (("A", a), ("B", b)) for flag in run.result.flags)
    warnings = tuple(f"{name}: {flag.text}" for name, flag in flags if flag.kind == UNSEEN)
    parents = a.result.parent, b.result.parent
    return Comparison(a.id, b.id, inputs, shared, parting, outcome, parents, warnings)


def _moments(record: Record) -> list[Moment]:
    """In protocol order: step by step, with a step's turns before its gate."""
    turns = (*record.state.scrapped, *record.state.transcript)
    rank = {turn.key: index for index, turn in enumerate(turns)}
    placed: list[tuple[tuple[int, int, int], Moment]] = []
    step = 0
    for e in record.events:
        if isinstance(e, ev.PhaseStarted):
            step = e.seq
        elif isinstance(e, ev.Message) and e.kind == "turn":
            turn = Moment(e.seq, "message", e.key, e.phase, str(e.text))
            placed.append(((step, 0, rank.get(e.key, 0)), turn))
        elif isinstance(e, ev.GateAnswered):
            answer = msgspec.json.encode(e.answer, order="sorted").decode()
            placed.append(((step, 1, e.seq), Moment(e.seq, "gate", e.key, e.phase, answer)))
    return [moment for _, moment in sorted(placed, key=lambda each: each[0])]


def _inputs(record: Record) -> dict[str, Any]:
    setup, brief, protocol = record.setup, record.brief, record.protocol
    options = ("without", "screen", "review", "audit", "max_redos", "budget", "web_search")
    return {
        "question": brief.question,
        "constraints": brief.constraints,
        **{f"case {case.name}": case.text for case in brief.cases},
        **{f"document {each.name}": _fingerprint(each.text) for each in brief.documents},
        "protocol": f"{protocol.name} {setup.protocol.digest.hex()[:8]}",
        "mode": protocol.mode,
        **{f"parameter {name}": value for name, value in protocol.params.items()},
        **{f"model of {seat.name}": seat.model for seat in record.result.seats},
        "tools": tuple(tool.name for tool in setup.tools),
        **{name: getattr(setup, name) for name in options},
    }


def _fingerprint(text: Text) -> str:
    return f"{len(text):,} characters, {text.digest.hex()[:8]}"


def _outcome(record: Record) -> dict[str, Any]:
    result = record.result
    verdict = msgspec.to_builtins(result.verdict, enc_hook=str) or {}
    detail = {f"detail.{name}": value for name, value in verdict.pop("detail", {}).items()}
    flags = sorted({flag.kind for flag in result.flags})
    return {"status": result.status, **verdict, **detail, "flags": flags}


def _changes(a: Mapping[str, Any], b: Mapping[str, Any]) -> tuple[Change, ...]:
    changes = (Change(name, a.get(name), b.get(name)) for name in {**a, **b})
    return tuple(c for c in changes if c.a != c.b and not (c.a in BLANK and c.b in BLANK))
