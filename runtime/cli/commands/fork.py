"""`fork`: a new run that reuses the start of another."""

from typing import Any

import click

from runtime.api.handles import Debate, Runtime
from runtime.cli.flags import PATH, Given, pairs
from runtime.cli.run_argument import read_run, run_argument
from runtime.cli.session.resume_options import (
    continuing_flags,
    document_flag,
    go_on,
    tell_lost_permissions,
)
from runtime.cli.terminal import counted, dollars, tell
from runtime.engine.fork import Cut, cut
from runtime.engine.revisions import revise
from runtime.protocols.results.record import spend
from runtime.values.gates import Answer


@click.command()
@run_argument
@click.option("--at", metavar="PHASE", help="The first phase to run again, or PHASE/ROUND.")
@click.option("--salvage", is_flag=True, help="Use a damaged journal up to its last good event.")
@click.option("--constraint", "constraints", multiple=True, metavar="TEXT", help="Add this one.")
@document_flag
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
    run = read_run(given, salvage=given["salvage"])
    kept = cut(run, given["at"], at_gate=given["answer"] is not None)

    async def begin(runtime: Runtime, answer: Answer | None, **keywords: Any) -> Debate:
        _tell_kept_parameters(given, kept)
        keywords |= {"protocol": given["protocol"] or None, "salvage": given["salvage"]}
        debate = await runtime.fork(run, given["at"], answer, **keywords)
        tell(_reused(kept))
        tell_lost_permissions(kept.setup, debate)
        return debate

    go_on(given, kept.events, begin)


def _tell_kept_parameters(given: Given, kept: Cut) -> None:
    if given["protocol"] or given["parameters"]:
        protocol, _, names = revise(kept.setup, given["protocol"], given["parameters"])
        if values := ", ".join(f"{name}={protocol.params[name]}" for name in names):
            tell(f"Kept the run's {values}, where the file says otherwise. --set changes that.")


def _reused(kept: Cut) -> str:
    spent = spend(kept.events)
    worth = f" ({dollars(spent.cost)} when they were made)" if spent.cost else ""
    return (
        f"Forked at {kept.phase}. Reusing {counted(sum(spent.calls.values()), 'model call')} for "
        f"free{worth}. The new run's totals and budget count them."
    )
