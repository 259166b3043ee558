"""`fork`: a new run that reuses the start of another."""

from pathlib import Path
from typing import Any

import click

from runtime.cli.flags import PATH, Given, pairs
from runtime.cli.run_argument import folder_of, read_run, run_argument
from runtime.cli.session.debate import run_session
from runtime.cli.session.resume_options import (
    answering,
    answers_from,
    continuing_flags,
    rehearse,
    tell_lost_permissions,
)
from runtime.cli.terminal import counted, dollars, tell
from runtime.engine.fork import Cut, cut, fork
from runtime.engine.manager import WORKSPACES, Hooks, Manager, Running
from runtime.engine.options import Options
from runtime.engine.revisions import Revision, installed, revise
from runtime.protocols.results.record import spend
from runtime.values.errors import InputError


@click.command()
@run_argument
@click.option("--at", metavar="PHASE", help="The first phase to run again, or PHASE/ROUND.")
@click.option("--salvage", is_flag=True, help="Use a damaged journal up to its last good event.")
@click.option("--constraint", "constraints", multiple=True, metavar="TEXT", help="Add this one.")
@click.option("--protocol", metavar="FILE", help="The protocol to follow after the cut.")
@pairs("--set", "parameters", "PARAMETER=VALUE", "Change a parameter after the cut.")
@click.option("--out", type=PATH, metavar="DIR", help="The new run folder. Default: beside RUN.")
@continuing_flags
def command(**given: Any) -> None:
    """Start a new run from a point of RUN. Everything before that point is reused for free.

    With --answer, the cut is at that phase's gate, so that its proposal is reused too. RUN itself
    is never changed.
    """
    if given["at"] is None and not given["salvage"]:
        raise click.UsageError("Say where to fork with --at PHASE. `inspect RUN` shows the phases.")
    run = read_run(given, protocols=True, salvage=given["salvage"])
    kept = cut(run, given["at"], at_gate=given["answer"] is not None)
    answers, revision = answers_from(given, kept.events), _revision(given, kept)
    folder = folder_of(given)
    home = folder.resolve().parent if folder else Path.cwd() / WORKSPACES

    async def begin(manager: Manager, options: Options, hooks: Hooks) -> Running:
        await rehearse(given, kept.events)
        hooks = answering(hooks, answers)
        running = await fork(manager, kept, options, hooks, home=home, revision=revision)
        tell(_reused(kept))
        tell_lost_permissions(kept.setup, running)
        return running

    run_session(given, begin)


def _revision(given: Given, kept: Cut) -> Revision | None:
    if not (given["protocol"] or given["parameters"]):
        return None
    if not (file := given["protocol"] or installed(kept.setup)):
        raise InputError(
            "--set needs the protocol's file, which a run does not keep. Add --protocol."
        )
    revision = revise(kept.setup, file, given["parameters"])
    if names := revision.kept:
        values = ", ".join(f"{name}={revision.protocol.params[name]}" for name in names)
        tell(f"Kept the run's {values}, where the file says otherwise. --set changes that.")
    return revision


def _reused(kept: Cut) -> str:
    spent = spend(kept.events)
    worth = f" ({dollars(spent.cost)} when they were made)" if spent.cost else ""
    return (
        f"Forked at {kept.phase}. Reusing {counted(sum(spent.calls.values()), 'model call')} for "
        f"free{worth}. The new run's totals and budget count them."
    )
