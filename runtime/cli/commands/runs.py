"""`runs`: the user's debates, wherever their folders are."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click
import msgspec
from msgspec import Struct

from runtime.cli.terminal import counted, dollars, one_line, say, say_json, shown, tell, typed
from runtime.engine.run_index import Known, forget, known_runs
from runtime.engine.saved import read_result
from runtime.values.errors import MootError
from runtime.values.parent import Parent

_WIDTH = 200


class Row(Struct, frozen=True):
    """`cost` leaves out what a fork reused. `status` may also be `missing` or `damaged`."""

    id: str
    date: str
    folder: str
    question: str
    status: str
    protocol: str = ""
    decision: str | None = None
    cost: float | None = None
    parent: Parent | None = None


@click.command()
@click.argument("words", nargs=-1)
@click.option(
    "--in",
    "homes",
    multiple=True,
    metavar="DIR",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    help="Add the run folders in this one, such as those that were moved.",
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Default: 20; all for --json.")
@click.option("--prune", is_flag=True, help="Forget the runs whose folders are gone.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON, uncut.")
def command(
    words: tuple[str, ...], homes: tuple[Path, ...], limit: int | None, prune: bool, as_json: bool
) -> None:
    """List your debates, newest first. With WORDS, list those that have them all.

    The search covers the question, the decision, the protocol, the status, the date and the ids.
    Wherever a command takes RUN, you can write `last`, the start of an id, or its last part.
    """
    runs = known_runs(*homes)
    if prune:
        gone = [run for run in runs if not run.present]
        for run in gone:
            forget(run)
        tell(f"Forgot {counted(len(gone), 'run')}.")
        runs = [run for run in runs if run not in gone]
    wanted = typed(" ".join(words)).casefold().split()
    found = (row for row in map(_row, runs) if all(word in _searched(row) for word in wanted))
    rows = list(islice(found, limit or (None if as_json else 20)))
    if as_json:
        say_json(rows)
    elif rows:
        say("\n\n".join("\n".join(_lines(row)) for row in rows))
        if next(found, None):
            tell("\nThere are more. --limit N shows them.")
    else:
        tell("No run matches." if runs else "No run is known yet. --in DIR adds those in a folder.")


def _row(run: Known) -> Row:
    row = Row(run.id, run.date, str(run.folder), run.question, "missing")
    if not run.present:
        return row
    try:
        result = read_result(run.folder)
    except MootError:
        return msgspec.structs.replace(row, status="damaged")
    cost, parent = result.usage.cost, result.parent
    if cost is not None and parent:
        cost = round(cost - (parent.reused_cost or 0), 6)
    decision = result.verdict.answer if result.verdict else None
    where = (result.id, run.date, row.folder)
    return Row(*where, result.question, result.status, result.protocol, decision, cost, parent)


def _searched(row: Row) -> str:
    parts = (row.id, row.date, row.question, row.status, row.protocol, row.decision, row.parent)
    return " ".join(str(part) for part in parts if part).casefold()


def _lines(row: Row) -> Iterator[str]:
    cost = "" if row.cost is None else dollars(row.cost)
    yield "  ".join(filter(None, (row.id, row.date[:10], row.protocol, row.status, cost)))
    yield f"  Question  {one_line(row.question, _WIDTH)}"
    if row.decision:
        label = "Answer" if row.parent and row.parent.kind == "ask" else "Decision"
        yield f"  {label:<10}{one_line(row.decision, _WIDTH)}"
    if row.parent:
        yield f"  Parent    {row.parent}"
    yield f"  Folder    {shown(Path(row.folder))}"
