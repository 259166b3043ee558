"""`diff`: where two runs part, and how their verdicts differ."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import trio

from runtime.api.library import open_runtime
from runtime.cli.format.exchanges import unified
from runtime.cli.run_argument import located, read_run, store_option
from runtime.cli.terminal import one_line, say, say_json
from runtime.engine.compare import BLANK, Change, Comparison, Moment
from runtime.engine.saved import SavedRun
from runtime.journal.reading import JOURNAL
from runtime.settings import Settings

_WIDTH = 300


@click.command()
@click.argument("a")
@click.argument("b")
@store_option
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON, uncut.")
def command(a: str, b: str, store: str | None, as_json: bool) -> None:
    """Compare two runs: their inputs, the first turn or gate that differs, and their verdicts.

    With --store, whichever is not a run folder is an id.
    """

    def read(run: str) -> SavedRun:
        local = Path(run).name == JOURNAL or (Path(run) / JOURNAL).is_file()
        within = None if local else store
        return read_run({"run": located(run, within), "store": within})

    async def diff(first: SavedRun, second: SavedRun) -> Comparison:
        async with open_runtime(settings=Settings()) as runtime:
            return await runtime.diff(first, second)

    comparison = trio.run(diff, read(a), read(b))
    if as_json:
        say_json(comparison)
    else:
        say("\n".join((f"A: {a} ({comparison.a})", f"B: {b} ({comparison.b})", *_told(comparison))))


def _told(comparison: Comparison) -> Iterator[str]:
    for run, parent in zip("AB", comparison.parents, strict=True):
        if parent:
            yield f"{run}: {parent}."
    yield from _changes("inputs", comparison.inputs)
    yield ""
    shared = f"{comparison.shared:,} turns and gate answers"
    if parting := comparison.parting:
        yield f"They share the first {shared}, and then part."
        a, b = parting.a, parting.b
        yield unified(a.text if a else "", b.text if b else "", (_place("A", a), _place("B", b)))
    else:
        yield f"They share all {shared}."
    yield from _changes("verdicts", comparison.outcome)
    yield from (f"\nWarning for {warning}" for warning in comparison.warnings)


def _place(run: str, moment: Moment | None) -> str:
    if moment is None:
        return f"{run} has no more"
    kind = "gate" if moment.type == "gate" else "turn"
    return f"{run}: the {kind} {moment.key} (event {moment.seq})"


def _changes(subject: str, changes: Sequence[Change]) -> Iterator[str]:
    yield ""
    yield f"The {subject} differ." if changes else f"The {subject} are the same."
    for change in changes:
        yield f"  {one_line(change.name, _WIDTH)}"
        for run, value in (("A", change.a), ("B", change.b)):
            yield f"    {run}: {one_line(_worded(value), _WIDTH)}"


def _worded(value: Any) -> str:
    if value in BLANK:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
