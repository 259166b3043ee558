"""`inspect`. It imports neither trio, rich nor a provider, so that it starts at once."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click
from msgspec.structs import asdict

from runtime.cli.flags import Given
from runtime.cli.format import costs, timeline
from runtime.cli.format.exchanges import call_text
from runtime.cli.run_argument import follow_run, read_run, run_argument
from runtime.cli.terminal import counted, say, say_encoded, tell
from runtime.journal import events as ev
from runtime.journal.host_pauses import HostPauses
from runtime.journal.points import steps_named, through
from runtime.journal.setups import Setups
from runtime.values.errors import InputError

_VIEWS = ("call", "mailbox", "costs")
_FILTERS = ("seat", "phase", "type", "flag", "follow")


@click.command()
@run_argument
@click.option("--seat", multiple=True, metavar="NAME", help="Only what involves this seat.")
@click.option("--phase", multiple=True, metavar="PHASE", help="Only this phase, or PHASE/ROUND.")
@click.option(
    "--type",
    multiple=True,
    metavar="TYPE",
    type=click.Choice(timeline.TYPES, case_sensitive=False),
    help="Only events of this type, such as message, model_call or gate.",
)
@click.option(
    "--flag",
    multiple=True,
    is_flag=False,
    flag_value="any",
    metavar="[KIND]",
    help="Only flags, or those of one kind, and the turns that they are about.",
)
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the run ends or pauses.")
@click.option("--call", metavar="KEY|SEQ", help="Show one model call's request and reply.")
@click.option("--mailbox", metavar="SEAT", help="Show what the actor in a seat held.")
@click.option("--costs", is_flag=True, help="Show time and cost by phase and by seat.")
@click.option("--at", metavar="PHASE|SEQ", help="Show the run as it stood after this point.")
@click.option("--full", is_flag=True, help="Show whole texts.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def command(**given: Any) -> None:
    """Show a run's timeline, one of its calls, a seat's mailbox, or its costs.

    RUN is a run folder. Filters can be repeated and combined.
    """
    _require_one_view(given)
    if given["follow"]:
        event_filter, began = _event_filter(given, None), 0.0
        for batch in follow_run(given):
            began = began or batch[0].at
            _print(given, event_filter.sift(batch), began)
            sys.stdout.flush()
        return
    events = read_run(given).events
    if given["at"] is not None:
        events = events[: through(events, given["at"])]
    if given["call"] is not None:
        call = _call(events, given["call"])
        if given["as_json"]:
            say_encoded(timeline.json_line(call, full=True))
        else:
            say(call_text(call))
    elif given["mailbox"] is not None:
        _print_mailbox(given, events)
    elif given["costs"]:
        rows = costs.costs(events)
        lines = (json.dumps(asdict(row)) for row in rows) if given["as_json"] else costs.table(rows)
        say("\n".join(lines))
    elif not _print(given, _event_filter(given, events).sift(events), events[0].at):
        tell("No event matches.")


def _require_one_view(given: Given) -> None:
    views, filters = ([n for n in names if given[n]] for names in (_VIEWS, _FILTERS))
    if views and len(clash := views + filters) > 1:
        raise click.UsageError(f"--{clash[0]} does not go with --{clash[1]}. Give only one.")
    if given["follow"] and given["at"]:
        raise click.UsageError("--follow does not go with --at. Give only one.")


def _event_filter(given: Given, events: Sequence[ev.Event] | None) -> timeline.EventFilter:
    """Names are checked against `events`. A run that is being followed may yet come to them."""
    seats, phases = given["seat"], given["phase"]
    if events:
        seats = [_seat(events, name) for name in seats]
        for name in phases:
            steps_named(events, name)
    seats, phases = ([name.lower() for name in names] for names in (seats, phases))
    return timeline.EventFilter(seats, phases, given["type"], given["flag"])


def _seat(events: Sequence[ev.Event], name: str) -> str:
    seats = {seat.casefold(): seat for setup in Setups(events) for seat in setup.models}
    if name.casefold() not in seats:
        raise InputError(f'The run has no seat "{name[:80]}". It has: {", ".join(seats.values())}.')
    return seats[name.casefold()]


def _print(given: Given, events: Iterable[ev.Event], began: float) -> int:
    """Returns how many were printed."""
    printed, width = 0, shutil.get_terminal_size((160, 24)).columns
    pauses = HostPauses()
    for event in events:
        if given["as_json"]:
            say_encoded(timeline.json_line(event, full=given["full"]))
        elif given["type"] or not (pauses.hides(event) or timeline.routine(event)):
            say(timeline.line(event, began, width, full=given["full"]))
        else:
            continue
        printed += 1
    return printed


def _call(events: Sequence[ev.Event], name: str) -> ev.ModelCall:
    """By its key or number, or by the number of a turn, which gives the turn's first call."""
    calls = {event.key: event for event in events if isinstance(event, ev.ModelCall)}
    keyed = (e for e in events if isinstance(e, ev.Keyed) and str(e.seq) == name)
    if call := calls.get(next((event.key for event in keyed), name)):
        return call
    near = [key for key in calls if name in key][:10]
    advice = f"These have it in their key: {', '.join(near)}." if near else ""
    raise InputError(
        f'The run has no model call "{name[:80]}". {advice or "`--type model_call` lists them."}'
    )


def _print_mailbox(given: Given, events: Sequence[ev.Event]) -> None:
    from runtime.cli.format.mailboxes import handed, mailbox

    seat, width = _seat(events, given["mailbox"]), shutil.get_terminal_size((160, 24)).columns
    held = mailbox(events, seat)
    tell(f"After event {len(events)}, {seat} held {counted(len(held), 'message')}.")
    for message in held:
        if given["as_json"]:
            say_encoded(timeline.json_line(message, full=True))
        else:
            first = timeline.line(message, events[0].at, width, full=given["full"])
            say("\n".join((first, *handed(message, width, full=given["full"]))))
