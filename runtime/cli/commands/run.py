"""The command that holds a debate."""

from typing import Any

import click

from runtime.cli import flags
from runtime.cli.modes import WITH_MODES, protocol_among
from runtime.values.checked import SEVERITIES


@click.command("run", context_settings=WITH_MODES)
@click.argument("words", nargs=-1, metavar="PROTOCOL")
@click.option("--question", metavar="TEXT", help="What to debate.")
@click.option(
    "--doc",
    "documents",
    metavar="PATH",
    multiple=True,
    help="A file or folder for the seats to read, or - for standard input. "
    "Text, HTML, PDF, DOCX, XLSX, PPTX, EML, MHTML or IPYNB.",
)
@click.option(
    "--case",
    "cases",
    metavar='"NAME: TEXT"',
    multiple=True,
    help="A situation that every position must work through.",
)
@click.option("--constraint", "constraints", metavar="TEXT", multiple=True, help="What is fixed.")
@click.option("--brief", type=flags.PATH, metavar="FILE", help="The four above, as a TOML file.")
@click.option(
    "--diff",
    default="",
    metavar="RANGE",
    help="For a protocol that reads a change: a git range, or `staged`. Default: a patch given "
    "with --doc, or else this branch and uncommitted work.",
)
@click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES, case_sensitive=False),
    help="Exit with 5 if a finding this grave stands. The same as --set fail_on=...",
)
@flags.mode_flags
@flags.model_flags
@flags.switch("audit", "Judge again, with the order reversed and the names hidden.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="Fixes the shuffles.")
@flags.pairs("--metadata", "metadata", "KEY=VALUE", "A label of your own, kept in the result.")
@flags.gate_flags
@flags.tool_flags
@click.option("--out", type=flags.PATH, metavar="DIR", help="The run folder: new, or empty.")
@click.option("--dry-run", is_flag=True, help="Show the turns, tokens and cost, and call no model.")
@flags.outcome_flags
@flags.log_flags
def command(words: tuple[str, ...], **given: Any) -> None:
    """Hold a debate.

    PROTOCOL is a TOML file or a bundled name. With no question, it debates its own example.
    --doc, --case, --constraint and the options of the form NAME=VALUE may be repeated.
    A protocol's list parameter has a flag of its own: --option A --option B sets `options`.
    """
    protocol, given["mode"], given["parameters"] = protocol_among(
        words, given["mode"], given["parameters"]
    )
    if given["question"] is not None and not given["question"].strip():
        raise click.UsageError("--question is empty. Leave it out to debate the example.")
    if given["fail_on"]:
        given["parameters"]["fail_on"] = given["fail_on"]
    if given["dry_run"]:
        from runtime.cli.session.dry_run import dry_run

        dry_run(protocol, given)
    else:
        from runtime.cli.session.debate import run_session
        from runtime.cli.session.preflight import Preflight

        run_session(given, Preflight(protocol, given).begin)
