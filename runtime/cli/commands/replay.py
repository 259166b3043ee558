"""`replay`: run the actors again on a journal, and rebuild its workspace."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import trio

from runtime.cli import FAILED
from runtime.cli.flags import PATH, Given, configure_logs, log_flags
from runtime.cli.format import timeline
from runtime.cli.format.replay_findings import findings, request_diff
from runtime.cli.run_argument import folder_of, read_run, run_argument
from runtime.cli.terminal import complain, counted, say, shown, tell
from runtime.engine.manager import require_unused
from runtime.engine.replay import Replay, altered, copy_journal, rebuild, replay
from runtime.engine.revisions import installed, protocol_of, revise
from runtime.journal import events as ev
from runtime.journal.points import conclusion, through
from runtime.journal.setups import Setups
from runtime.protocols.language.schema import Protocol
from runtime.system.writing import write_whole
from runtime.values.errors import InputError
from runtime.values.setup import Setup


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
    events, lines, _ = read_run(given, protocols=True)
    kept = len(events) if given["until"] is None else through(events, given["until"])
    whole, events, setups = kept == len(events), events[:kept], Setups(events[:kept])
    if out := given["out"]:
        require_unused(out)
    revised, cause = _revised(given, setups)
    own = trio.run(replay, events)
    passes = [(own, "this release")]
    if revised:
        passes.append((trio.run(replay, events, revised), cause))
    if given["step"] or given["until"] is not None:
        _walk(events, own, passes[-1][0], pausing=given["step"])
    calls = sum(isinstance(event, ev.ModelCall) for event in own.recalled)
    say(f"Replayed {counted(calls, 'model call')} from the journal.")
    differing = next((each for each in passes if not each[0].faithful), None)
    say("\n".join(findings(*differing)) if differing else "Every request is as it was recorded.")

    files, same = rebuild(events).files, True
    if out:
        trio.run(copy_journal, lines[:kept], out)
        for path, content in files.items():
            write_whole(out, path, content)
        state = "" if conclusion(events) else ", marked incomplete"
        say(f"Wrote the journal and {counted(len(files), 'file')} to {shown(out)}{state}.")
    elif whole and conclusion(events) and (folder := folder_of(given)):
        same = _verify(folder, files)
    else:
        say("There is no workspace to compare with. Add --out DIR to write one.")
    if given["strict"] and (differing or not same):
        complain("The replay differs from the run, and --strict makes that a failure.")
        return FAILED
    return 0


def _revised(given: Given, setups: Sequence[Setup]) -> tuple[Protocol | None, str]:
    """The protocol to try besides the journal's own, if there is one, and its description."""
    setup = setups[-1]
    if file := given["protocol"]:
        return revise(setup, file).protocol, f"the prompts of {file}"
    # A fork that changed its protocol cannot have followed the installed one throughout.
    if len({each.protocol for each in setups}) > 1 or not (path := installed(setup)):
        return None, ""
    try:
        current = revise(setup, path).protocol
    except InputError as error:
        tell(f"The installed protocol was not compared, since it cannot hold this run. {error}")
        return None, ""
    changed = current != protocol_of(setup)
    return current if changed else None, f"the current prompts of {current.name}"


def _walk(events: Sequence[ev.Event], own: Replay, last: Replay, *, pausing: bool) -> None:
    """Show what the actors came to, with each request that differs in its place."""
    differing = {mismatch.recorded.seq: mismatch for mismatch in last.mismatches}
    width = shutil.get_terminal_size((160, 24)).columns
    if pausing:
        tell("Enter shows the next event; c, then Enter, shows the rest.")
    for event in (events[each.seq - 1] for each in own.recalled):
        if timeline.routine(event):
            continue
        say(timeline.line(event, events[0].at, width, full=pausing))
        if event.seq in differing:
            say(request_diff(differing[event.seq]) if pausing else f"{'':>17}(would differ)")
        if pausing:
            sys.stdout.flush()
            pausing = sys.stdin.buffer.readline() in (b"\n", b"\r\n")


def _verify(folder: Path, files: Mapping[str, bytes]) -> bool:
    """Whether every file that the folder holds is as the journal gives it."""
    missing, changed = altered(folder, files)
    for path in missing:
        write_whole(folder, path, files[path])
    same = len(files) - len(missing) - len(changed)
    say(f"{same} of {counted(len(files), 'file')} in {shown(folder)} match byte for byte.")
    if missing:
        say(f"Put back, since they were missing: {', '.join(missing)}.")
    if changed:
        say(f"Different, and left alone: {', '.join(changed)}. --out DIR writes the rebuilt ones.")
    return not changed
