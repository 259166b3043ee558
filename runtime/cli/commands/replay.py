"""`replay`: run the actors again on a journal, and rebuild its workspace."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import trio

from runtime.api.library import open_runtime
from runtime.cli import FAILED
from runtime.cli.flags import PATH, Given, configure_logs, log_flags
from runtime.cli.format import timeline
from runtime.cli.format.replay_findings import findings, request_diff
from runtime.cli.run_argument import read_run, run_argument
from runtime.cli.terminal import complain, counted, say, shown, tell
from runtime.engine.replay import Replay
from runtime.engine.saved import SavedRun, read_saved
from runtime.journal import events as ev
from runtime.journal.points import conclusion
from runtime.settings import Settings
from runtime.system.writing import write_whole


@click.command()
@run_argument
@click.option("--out", type=PATH, metavar="DIR", help="Write the journal and workspace here.")
@click.option("--protocol", metavar="FILE", help="Show what this file's prompts would change.")
@click.option("--step", is_flag=True, help="Show each event in turn, waiting for Enter.")
@click.option("--until", metavar="PHASE|SEQ", help="Stop after this phase or event.")
@click.option("--strict", is_flag=True, help="Fail if a request or a file differs.")
@log_flags
def command(**given: Any) -> int:
    """Run a debate again from its journal, with no model, network, tool or original file.

    Without --out, the rebuilt workspace is compared with the run's own. Missing files are put
    back, and edited ones are left alone.
    """
    configure_logs(given)
    run, out = read_run(given), given["out"]
    replayed = trio.run(_replay, run, given)
    for notice in replayed.notices:
        tell(notice)
    if given["step"] or given["until"] is not None:
        _walk(run.events, replayed, pausing=given["step"])
    say(f"Replayed {counted(replayed.calls, 'model call')} from the journal.")
    say("\n".join(findings(replayed)) or "Every request is as it was recorded.")
    if out:
        state = "" if conclusion(read_saved(out).events) else ", marked incomplete"
        say(f"Wrote the journal and {counted(len(replayed.files), 'file')} to {shown(out)}{state}.")
    elif run.folder and (replayed.matching or replayed.missing or replayed.edited):
        _restore(run.folder, replayed)
    else:
        say("There is no workspace to compare with. Add --out DIR to write one.")
    if given["strict"] and (replayed.edited or not replayed.faithful):
        complain("The replay differs from the run, and --strict makes that a failure.")
        return FAILED
    return 0


async def _replay(run: SavedRun, given: Given) -> Replay:
    # A replay calls no model, so the user's settings are not even read.
    async with open_runtime(settings=Settings()) as runtime:
        protocol = given["protocol"] or None
        return await runtime.replay(run, protocol=protocol, until=given["until"], out=given["out"])


def _walk(events: Sequence[ev.Event], replayed: Replay, *, pausing: bool) -> None:
    """Show what the actors came to, with each request that differs in its place."""
    differing = {mismatch.recorded.seq: mismatch for mismatch in replayed.mismatches}
    width = shutil.get_terminal_size((160, 24)).columns
    if pausing:
        tell("Enter shows the next event; c, then Enter, shows the rest.")
    for event in (events[each.seq - 1] for each in replayed.recalled):
        if timeline.routine(event):
            continue
        say(timeline.line(event, events[0].at, width, full=pausing))
        if event.seq in differing:
            say(request_diff(differing[event.seq]) if pausing else f"{'':>17}(would differ)")
        if pausing:
            sys.stdout.flush()
            pausing = sys.stdin.buffer.readline() in (b"\n", b"\r\n")


def _restore(folder: Path, replayed: Replay) -> None:
    """Put back the files that are missing, and say how the others compare."""
    for path in replayed.missing:
        write_whole(folder, path, replayed.files[path])
    share = f"{len(replayed.matching)} of {counted(len(replayed.files), 'file')}"
    say(f"{share} in {shown(folder)} match byte for byte.")
    if missing := ", ".join(replayed.missing):
        say(f"Put back, since they were missing: {missing}.")
    if edited := ", ".join(replayed.edited):
        say(f"Different, and left alone: {edited}. --out DIR writes the rebuilt ones.")
