"""Where a run's time and money went."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import fsum
from typing import Literal, get_args

from msgspec import Struct

from runtime.cli.terminal import one_line
from runtime.journal import events as ev
from runtime.protocols.results.record import spend

By = Literal["phase", "seat", "purpose", "origin", "run"]

_WAITS = (ev.RunResumed, ev.GateAnswered)
"""The time before one of these is the user's."""


class CostRow(Struct):
    by: By
    name: str
    calls: int
    failed: int
    """Attempts that got no reply."""
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    cost: float | None
    call_seconds: float
    """Summed over calls, which may overlap."""
    seconds: float | None
    """On the clock, without pauses and gates."""
    total_input_tokens: int
    unsettled: float


def costs(events: Sequence[ev.Event]) -> list[CostRow]:
    """By phase, seat and purpose, for a fork what it reused and paid for, and last the total."""
    groups: dict[By, dict[str, list[ev.Event]]] = {by: defaultdict(list) for by in get_args(By)}
    forked = max((e.seq for e in events if isinstance(e, ev.RunResumed) and e.fork_id), default=0)
    groups["run"]["total"], phase = list(events[1:]), ""
    purposes = {e.key: e.purpose for e in events if isinstance(e, ev.ModelCall)}
    for event in events[1:]:
        if phase:
            groups["phase"][phase].append(event)
        if forked:
            groups["origin"]["reused" if event.seq <= forked else "new"].append(event)
        if isinstance(event, ev.PhaseStarted):
            phase = event.phase
        elif isinstance(event, ev.ModelCall | ev.CallFailed | ev.CallReserved):
            groups["seat"][event.seat].append(event)
            # A failed attempt has the purpose of the call that was answered in the end.
            purpose = purposes.get(event.key, "unanswered")
            groups["purpose"]["moderation" if purpose == "review" else purpose].append(event)
    groups["seat"] = dict(sorted(groups["seat"].items()))
    gaps = {b.seq: max(b.at - a.at, 0.0) for a, b in pairwise(events) if not isinstance(b, _WAITS)}
    return [_row(by, name, own, gaps) for by in groups for name, own in groups[by].items()]


def _row(by: By, name: str, events: Sequence[ev.Event], gaps: Mapping[int, float]) -> CostRow:
    attempts = [event for event in events if isinstance(event, ev.ModelCall | ev.CallFailed)]
    used = spend(events)
    calls = sum(used.calls.values())
    tokens = used.input_tokens, used.cache_read_tokens, used.cache_write_tokens, used.output_tokens
    in_calls = round(fsum(attempt.seconds for attempt in attempts), 3)
    overlaps = by in ("seat", "purpose")
    on_clock = None if overlaps else round(fsum(gaps.get(e.seq, 0) for e in events), 3)
    failed, added = len(attempts) - calls, (used.total_input_tokens, used.unsettled)
    return CostRow(by, name, calls, failed, *tokens, used.cost, in_calls, on_clock, *added)


def table(rows: Sequence[CostRow]) -> Iterator[str]:
    width = min(max(len(row.name) for row in rows), 40) + 2
    unsettled = any(row.unsettled for row in rows)
    money = ("cost", "unsettled") if unsettled else ("cost",)
    titles = ("calls", "failed", "in", "read", "written", "out", *money, "in calls", "on clock")

    def ruled(name: str, cells: Sequence[str]) -> str:
        return (one_line(name, 40).ljust(width) + "".join(c.rjust(10) for c in cells)).rstrip()

    for before, row in zip((None, *rows), rows, strict=False):
        if before and before.by != row.by:
            yield ""
        if row.by != "run" and (not before or before.by != row.by):
            yield ruled(row.by, titles)
        sent = (row.total_input_tokens, row.cache_read_tokens, row.cache_write_tokens)
        counts = (row.calls, row.failed, *sent, row.output_tokens)
        amounts = (row.cost, row.unsettled) if unsettled else (row.cost,)
        cost = ("unknown" if amount is None else f"${amount:.4f}" for amount in amounts)
        times = ("" if s is None else f"{s:.1f} s" for s in (row.call_seconds, row.seconds))
        yield ruled(row.name, (*(f"{count:,}" for count in counts), *cost, *times))
    yield ""
    yield '"in" is all input. Of it, "read" came from the prompt cache and "written" went into it.'
