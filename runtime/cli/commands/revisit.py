"""`revisit`: one more round, on something new."""

from pathlib import Path
from typing import Any

import click

from runtime.api.handles import Debate, Runtime
from runtime.cli import flags
from runtime.cli.run_argument import read_run, run_argument
from runtime.cli.session.resume_options import document_flag, follow_up, tell_lost_permissions
from runtime.cli.terminal import typed
from runtime.documents.git import Git
from runtime.journal.setups import Setups


@click.command()
@run_argument
@click.option("--note", metavar="TEXT", help="A new fact or an objection. Seats may dispute it.")
@document_flag
@click.option(
    "--diff",
    metavar="RANGE",
    help="For a protocol that reads a change: its new version. Default: a patch given with --doc; "
    "or, with no note either, this branch and uncommitted work.",
)
@click.option("--out", type=flags.PATH, metavar="DIR", help="The new folder. Default: beside RUN.")
@flags.model_flags
@flags.tool_flags
@flags.gate_flags
@flags.outcome_flags
@flags.log_flags
def command(**given: Any) -> None:
    """Reconvene the seats of RUN for one round, to weigh a note or a document against its verdict.

    The new memo opens with what changed and why, or that the decision stands. It is a run of its
    own, and RUN is never changed.
    """
    run, note = read_run(given), given["note"]

    async def begin(runtime: Runtime, **keywords: Any) -> Debate:
        debate = await runtime.revisit(run, note and typed(note), **keywords)
        setup = Setups(debate.history())[-1]
        if not given["root"] and any(tool.group == "files" for tool in setup.tools):
            # The change was read here. The line that resumes it, and a host's replies, need that.
            given["root"] = Git(Path.cwd()).top
        tell_lost_permissions(Setups(run.events)[-1], debate)
        return debate

    follow_up(given, begin)
