"""Where a run's time and money went."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from runtime.cli.terminal import one_line
from runtime.journal import events as ev

By = Literal["phase", "seat", "origin", "run"]

_WAITS = (ev.RunResumed, ev.GateAnswered)
"""The time before one of these is the user's."""


class CostRow(Struct):
    by: By = "run"
    name: str = "total"
    calls: int = 0
    failed: int = 0
    """Attempts that got no reply."""
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    call_seconds: float = 0.0
    """Summed over calls, which may overlap."""
    seconds: float | None = None
    """On the clock, without pauses and gates."""

    def add(self, call: ev.ModelCall | ev.CallFailed) -> None:
        self.call_seconds = round(self.call_seconds + call.seconds, 3)
        unknown = self.cost is None or call.cost is None
        self.cost = None if unknown else round((self.cost or 0.0) + (call.cost or 0.0), 6)
        if isinstance(call, ev.CallFailed):
            self.failed += 1
            return
        self.calls += 1
        self.input_tokens += call.usage.input
        self.cache_read_tokens += call.usage.cache_read
        self.cache_write_tokens += call.usage.cache_write
        self.output_tokens += call.usage.output


def costs(events: Sequence[ev.Event]) -> list[CostRow]:
    """By phase, by seat, for a fork what it reused and what it paid for, and last the total."""
    groups: dict[By, dict[str, CostRow]] = {
        by: defaultdict(CostRow) for by in ("phase", "seat", "origin")
    }
    forked = max((e.seq for e in events if isinstance(e, ev.RunResumed) and e.fork_id), default=0)
    total, phase = CostRow(), ""
    for before, event in pairwise(events):
        timed = [total, *([groups["phase"][phase]] if phase else [])]
        if forked:
            timed.append(groups["origin"]["reused" if event.seq <= forked else "new"])
        for row in () if isinstance(event, _WAITS) else timed:
            row.seconds = round((row.seconds or 0.0) + max(event.at - before.at, 0.0), 3)
        if isinstance(event, ev.PhaseStarted):
            phase = event.phase
        elif isinstance(event, ev.ModelCall | ev.CallFailed):
            for row in (*timed, groups["seat"][event.seat]):
                row.add(event)
    for by, rows in groups.items():
        for name, row in rows.items():
            row.by, row.name = by, name
    seats = sorted(groups["seat"].values(), key=lambda row: row.name)
    return [*groups["phase"].values(), *seats, *groups["origin"].values(), total]


def table(rows: Sequence[CostRow]) -> Iterator[str]:
    width = min(max(len(row.name) for row in rows), 40) + 2
    titles = ("calls", "failed", "in", "cached", "out", "cost", "in calls", "on clock")

    def ruled(name: str, cells: Sequence[str]) -> str:
        return (one_line(name, 40).ljust(width) + "".join(c.rjust(10) for c in cells)).rstrip()

    for before, row in zip((None, *rows), rows, strict=False):
        if before and before.by != row.by:
            yield ""
        if row.by != "run" and (not before or before.by != row.by):
            yield ruled(row.by, titles)
        sent = row.input_tokens + row.cache_write_tokens
        counts = (row.calls, row.failed, sent, row.cache_read_tokens, row.output_tokens)
        cost = "unknown" if row.cost is None else f"${row.cost:.4f}"
        times = ("" if s is None else f"{s:.1f} s" for s in (row.call_seconds, row.seconds))
        yield ruled(row.name, (*(f"{count:,}" for count in counts), cost, *times))
