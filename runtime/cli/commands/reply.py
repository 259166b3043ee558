"""`reply`: a worker's answer to one of the host's requests."""

import os
import sys

import click

from runtime.cli.commands.task import json_option, show, timeout_option
from runtime.cli.format.tasks import why_stopped
from runtime.cli.host_run import HostRun
from runtime.cli.run_argument import located
from runtime.cli.terminal import say, tell, typed


@click.command()
@click.argument("folder", metavar="RUN")
@click.argument("id")
@click.option("--wait", is_flag=True, help="Then wait for this worker's next request.")
@timeout_option
@json_option
def command(folder: str, id: str, wait: bool, timeout: float, as_json: bool) -> None:
    """Hand in the reply to the request ID on standard input, and advance the run.

    Many workers may reply at once. A wrong id or a second reply is refused, and changes nothing.
    """
    run = HostRun(located(folder))
    run.requests.named(id)
    if sys.stdin.isatty():
        tell("Type or paste the reply, then press Ctrl-D on a line of its own.")
    run.record(id, typed(os.fsdecode(sys.stdin.buffer.read())))
    status = tell if as_json else say
    status(f"Recorded {id}.")
    sys.stdout.flush()
    run.advance()
    if wait:
        show(run, None, id, timeout, 1, as_json)
    elif stopped := why_stopped(run):
        status(stopped)
