"""What the host's workers are told: their requests, how to reply, and when to stop."""

import json
from collections import defaultdict
from collections.abc import Sequence

from runtime.cli.host_run import HostRun
from runtime.cli.terminal import command_line, counted, program, shown
from runtime.engine.host_seats import has_left, readable_root
from runtime.journal.events import CallParked
from runtime.models.host.prompts import page, prompt
from runtime.models.host.requests import Offer


def _command(run: HostRun, name: str, *words: str) -> str:
    path = str(run.folder.absolute())  # A worker's shell may start in another folder.
    return f"{program()} {command_line([name, path, *words])}"


def _task(run: HostRun, seat: str, after: CallParked | None, *words: str) -> str:
    return _command(run, "task", "--seat", seat, *(("--after", after.key) if after else ()), *words)


def _hand_in(run: HostRun, requests: Sequence[CallParked]) -> str:
    *others, last = requests
    commands = [_command(run, "reply", each.key) for each in others]
    commands.append(_command(run, "reply", last.key, "--wait"))
    what = f"a reply to each of the {len(requests)} requests" if others else "your reply"
    return "\n".join(
        [
            f"=== Hand in {what} on standard input. --wait then prints your next request. ===",
            *(f"{command} <<'END_OF_REPLY'\n...\nEND_OF_REPLY" for command in commands),
        ]
    )


def as_json(run: HostRun, request: CallParked, after: CallParked | None) -> str:
    """One line, whose prompt does not lean on any other line."""
    fresh = run.requests.needs_fresh_worker(request, after)
    text = prompt(
        [request], None if fresh else after, readable_root(run.events, run.flags.get("root"))
    )
    line = {
        "id": request.key,
        "seat": request.seat,
        "phase": request.phase,
        "purpose": request.purpose,
        "fresh": fresh,
        "prompt": f"{text}\n\n{_hand_in(run, [request])}",
    }
    schema = request.request.json_schema
    return json.dumps(line | {"schema": schema} if schema else line)


def for_worker(run: HostRun, seat: str, offer: Offer, after: CallParked | None, number: int) -> str:
    """A page of the worker's requests, or why it has none."""
    if offer.taken:
        text, pages = page(
            prompt(offer.taken, after, readable_root(run.events, run.flags.get("root"))), number
        )
        if number == pages:
            return f"{text}\n\n{_hand_in(run, offer.taken)}"
        rest = (_task(run, seat, after, "--page", str(n)) for n in range(number + 1, pages + 1))
        heading = f"=== That was page {number} of {pages}. Read the rest before you reply: ==="
        return "\n".join([text, heading, *rest])
    if offer.withheld:
        return (
            f"FRESH WORKER: the next request of {seat} must not see what you remember. Stop, and "
            f"report that a new worker must run:\n{_task(run, seat, None, '--wait')}"
        )
    again = _task(run, seat, after, "--wait")
    if stopped := why_stopped(run):
        paused = run.requests.end and run.requests.end.status == "paused"
        later = f" If you are asked to go on later, run:\n{again}" if paused else ""
        return f"{stopped}\nStop, and report that.{later}"
    if has_left(run.events, seat):
        return f"DONE: {seat} has nothing more to do. Stop, and report that."
    others = ", ".join(dict.fromkeys(each.seat for each in run.requests.open)) or "its models"
    return f"WAITING: nothing for {seat} yet. The run waits for {others}. To wait on:\n{again}"


def overview(run: HostRun) -> str:
    """Who is needed, with none of the debate's text."""
    if not run.requests.open:
        return why_stopped(run) or "WAITING: no request is open yet. The run waits for its models."
    by_seat = defaultdict(list)
    for request in run.requests.open:
        by_seat[request.seat].append(request)
    lines = []
    for seat, requests in by_seat.items():
        fresh = any(run.requests.needs_fresh_worker(each, None) for each in requests)
        lines += [
            f"{seat}: {counted(len(requests), 'request')} in {requests[0].phase}, for "
            f"{'a fresh worker' if fresh else 'its worker so far, or a new one'} "
            f"({', '.join(each.key for each in requests)})",
            f"  {_task(run, seat, None, '--wait')}",
        ]
    return "\n".join(lines)


def why_stopped(run: HostRun) -> str:
    """Empty while replies or models can still bring new requests."""
    end = run.requests.end
    if not (end and run.requests.settled) or run.requests.open:
        return ""
    if end.cause == "gate":
        return f"GATE: {end.reason}\nTo see it: {_command(run, 'resume')}"
    if end.status in ("complete", "degraded"):
        return f"DONE: the debate is {end.status}. See {shown(run.folder / 'result.json')}."
    return f"STOPPED: the debate is {end.status}. {end.reason}"
