"""`resume`: go on from where a run's journal ends."""

from pathlib import Path
from typing import Any

import click

from runtime.cli.run_argument import read_run
from runtime.cli.session.debate import run_session
from runtime.cli.session.resume_options import (
    answering,
    answers_from,
    continuing_flags,
    rehearse,
    tell_lost_permissions,
)
from runtime.cli.terminal import tell
from runtime.engine.manager import Hooks, Manager, Running
from runtime.engine.options import Options
from runtime.engine.revisions import protocol_of
from runtime.journal.points import finished
from runtime.journal.setups import Setups
from runtime.workspace.repository.export import require_exportable


@click.command()
@click.argument("run")
@continuing_flags
def command(**given: Any) -> None:
    """Go on with a run that was paused, interrupted or failed. No recorded call is repeated.

    RUN is a run folder. Models and limits stay as they were unless a flag changes them. Commands,
    endpoints and folders must be granted again.
    """
    events = read_run(given, protocols=True).events
    answers, setup = answers_from(given, events), Setups(events)[-1]
    require_exportable(protocol_of(setup), given["repo"], commit=given["commit"])

    async def begin(manager: Manager, options: Options, hooks: Hooks) -> Running:
        if finished(events):
            tell("This run has finished. `fork` goes on from an earlier point of it.")
        else:
            await rehearse(given, events)
        running = await manager.resume(Path(given["run"]), options, answering(hooks, answers))
        tell_lost_permissions(setup, running)
        return running

    run_session(given, begin)
