"""`view`: open any run's report in the browser."""

import tempfile
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from runtime.cli.run_argument import read_run, run_argument
from runtime.cli.terminal import say, tell
from runtime.engine.run_index import known_runs
from runtime.engine.saved import read_saved
from runtime.journal.events import Event
from runtime.journal.points import conclusion
from runtime.protocols.results.files import workspace
from runtime.protocols.results.record import Record
from runtime.system.writing import write_whole
from runtime.values.errors import InputError
from runtime.values.result import Result
from runtime.workspace.report import render_report, render_shared

_REPORT = "report.html"


@click.command("view")
@run_argument
@click.option("--out", type=Path, metavar="FILE.html", help="Write the report to this file.")
@click.option(
    "--share",
    is_flag=True,
    help="Keep the memo and the arguments. Leave out prompts, tool results and uncited text.",
)
@click.option("--no-open", is_flag=True, help="Only print the report's path.")
def command(out: Path | None, share: bool, no_open: bool, **given: Any) -> None:
    """Open a run's report in the browser, even if the run is unfinished or still going.

    The report is made afresh from the journal, and nothing in the run folder changes. A page
    for sharing is written to the current folder, unless --out names a file.
    """
    if out and (out.suffix.lower() not in (".html", ".htm") or out.is_dir()):
        raise InputError(f"--out names the file to write, such as {_REPORT}, and {out} is not one.")
    run = read_run(given, salvage=True)
    record = Record(_reported(run.events))
    result, files = workspace(record)
    damage = run.notice if run.damaged else ""
    if share:
        report = render_shared(record, result, damage=damage).encode()
        out = out or Path(f"moot-{Path(result.id).name}.html")
    else:
        asked = list(_asked(result.id))
        report = render_report(record, result, files, damage=damage, asked=asked).encode()
    path = (_written(out, report) if out else _kept(run.folder, report)).resolve()
    say(str(path))
    if not no_open and not webbrowser.open(path.as_uri()):
        tell("No browser could be started. Open that file in one yourself.")


def _reported(events: Sequence[Event]) -> Sequence[Event]:
    """A workspace shows its journal up to the conclusion, unless the run has gone on since."""
    end = conclusion(events)
    return events[: end.seq] if end else events


def _asked(id: str) -> Iterator[Result]:
    """The questions about this debate, oldest first."""
    for run in reversed(known_runs()):
        if run.about == id:
            with suppress(InputError):  # Its folder has gone, or is damaged.
                yield Record(read_saved(run.folder).events).result


def _written(path: Path, report: bytes) -> Path:
    write_whole(path.parent, path.name, report)
    return path


def _kept(folder: Path | None, report: bytes) -> Path:
    """The run's own report only if it is this very one: a run may come from anybody."""
    with suppress(OSError):
        if folder and (folder / _REPORT).read_bytes() == report:
            return folder / _REPORT
    return _written(Path(tempfile.mkdtemp(prefix="moot-")) / _REPORT, report)
