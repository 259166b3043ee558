"""`accept RUN`: keep a run's decision in a repository."""

from pathlib import Path

import click

from runtime.cli.run_argument import folder_argument
from runtime.cli.terminal import say
from runtime.journal.reading import read_journal, run_folder
from runtime.protocols.results.record import Record
from runtime.workspace.repository.accept import RECORDS, accept, default_repository


@click.command("accept")
@folder_argument
@click.option(
    "--repo",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    help="The repository. Default: the current folder. For a protocol's own list: the one that "
    "the run was exported to, or else the run folder.",
)
@click.option(
    "--into",
    metavar="DIR",
    help=f"Write the memo to this folder of the repository. Default: {RECORDS}.",
)
@click.option("--commit", is_flag=True, help="Make one commit of it, and of nothing else.")
def command(run: str, repo: Path | None, into: str | None, commit: bool) -> None:
    """Keep the memo of RUN in a repository, as a decision record.

    A protocol that keeps its own list of decisions adds an entry there instead, unless you give
    --into. Accepting a run again changes nothing.
    """
    record, folder = Record(read_journal(Path(run)).events), run_folder(Path(run))
    repo = repo or default_repository(record, folder, into, commit=commit)
    path, new, committed = accept(record, repo, into, commit=commit)
    say(f"Added the decision to {path}." if new else f"{path} already has this decision.")
    if committed:
        say("Committed it.")
