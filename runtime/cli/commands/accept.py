"""`accept RUN`: add a verdict to the repository's list of decisions."""

from pathlib import Path

import click

from runtime.cli.run_argument import folder_argument
from runtime.cli.terminal import say
from runtime.journal.reading import read_journal, run_folder
from runtime.protocols.results.record import Record
from runtime.workspace.repository.accept import accept
from runtime.workspace.repository.export import exported_to


@click.command("accept")
@folder_argument
@click.option(
    "--repo",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    help="The repository. By default the one that the run was exported to, or else the run folder.",
)
def command(run: str, repo: Path | None) -> None:
    """Add a run's verdict to the repository's list of decisions."""
    record, folder = Record(read_journal(Path(run)).events), run_folder(Path(run))
    path, new = accept(record, repo or exported_to(record, folder) or folder)
    say(f"Added the decision to {path}." if new else f"{path} already has this decision.")
