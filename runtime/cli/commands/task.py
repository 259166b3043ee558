"""`task`: the requests that wait for the host's workers."""

import click

from runtime.cli.format import tasks
from runtime.cli.host_run import HostRun
from runtime.cli.run_argument import located
from runtime.cli.terminal import say, say_encoded, tell
from runtime.engine.host_seats import has_left
from runtime.journal.setups import Setups
from runtime.text.names import pick

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=100,
    metavar="SECONDS",
    help="The longest that --wait waits. Default: 100, since hosts end a command at two minutes.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="One request a line, as JSON.")


@click.command()
@click.argument("folder", metavar="RUN")
@click.option("--seat", metavar="NAME", help="Print this seat's requests, for its worker.")
@click.option("--after", metavar="ID", help="The last request that this worker has had.")
@click.option("--wait", is_flag=True, help="Wait for a request, or until the run stops.")
@timeout_option
@click.option("--page", type=int, default=1, metavar="N", help="Which page of a long prompt.")
@json_option
def command(
    folder: str,
    seat: str | None,
    after: str | None,
    wait: bool,
    timeout: float,
    page: int,
    as_json: bool,
) -> None:
    """Show the open requests of a run whose seats the host plays (--model host).

    Alone, it lists the seats that need a worker. With --seat it prints the whole prompt, and with
    --after only what is new since that request.
    """
    show(HostRun(located(folder)), seat, after, timeout if wait else 0, page, as_json)


def show(
    run: HostRun, seat: str | None, after: str | None, seconds: float, page: int, as_json: bool
) -> None:
    seat = pick(seat, Setups(run.events)[-1].models, "seat") if seat else ""
    seat, had = run.requests.worker(seat, after or "")
    for requests in run.watch(seconds):
        wanted = [each for each in requests.open if seat in ("", each.seat)]
        if wanted or tasks.why_stopped(run) or (seat and has_left(run.events, seat)):
            break
    if as_json and wanted:
        for request in wanted:
            say_encoded(tasks.as_json(run, request, had))
    elif seat:
        offer = run.requests.offer(seat, had)
        (tell if as_json else say)(tasks.for_worker(run, seat, offer, had, page))
    else:
        (tell if as_json else say)(tasks.overview(run))
