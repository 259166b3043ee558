"""`resume`: go on from where a run's journal ends."""

from typing import Any

import click

from runtime.api.handles import Debate, Runtime
from runtime.cli.host_flags import kept_flags
from runtime.cli.run_argument import folder_argument, read_run
from runtime.cli.session.resume_options import continuing_flags, go_on, tell_lost_permissions
from runtime.cli.terminal import tell
from runtime.journal.points import finished, run_id
from runtime.journal.setups import Setups
from runtime.values.gates import Answer


@click.command()
@folder_argument
@continuing_flags
def command(**given: Any) -> None:
    """Go on with a run that was paused, interrupted or failed. No recorded call is repeated.

    RUN is a run folder. Models and limits stay as they were unless a flag changes them. Commands,
    endpoints and folders must be permitted again, except for a run of your own with host seats.
    """
    events, _, folder, *_ = read_run(given)
    kept = kept_flags(folder, run_id(events)) if folder else None
    if kept and given["yes"]:
        kept.pop("gates", None)
    given |= {name: value for name, value in (kept or {}).items() if not given[name]}
    done = finished(events)

    async def begin(runtime: Runtime, answer: Answer | None, **keywords: Any) -> Debate:
        if done:
            tell("This run has finished. `fork` goes on from an earlier point of it.")
        debate = await runtime.resume(given["run"], answer, **keywords)
        tell_lost_permissions(Setups(events)[-1], debate)
        return debate

    go_on(given, events, begin, rehearse=not done)
