"""`ask`: a question about a finished debate."""

from typing import Any

import click

from runtime.api.handles import Debate, Runtime
from runtime.cli import flags
from runtime.cli.run_argument import read_run, run_argument
from runtime.cli.session.resume_options import follow_up
from runtime.cli.terminal import typed


@click.command()
@run_argument
@click.argument("asked", metavar="QUESTION")
@click.option("--seat", metavar="NAME", help="Ask this seat, which knows only what reached it.")
@click.option(
    "--model",
    metavar="SPEC",
    help=f"The model that answers: {flags.SPECS}. Default: the run's own.",
)
@click.option(
    "--allow-model",
    "allow_models",
    metavar="SPEC",
    multiple=True,
    help="Let the journal name this command, endpoint or model file.",
)
@click.option("--budget", type=float, metavar="USD", help="The cap. Default: the run's own.")
@click.option("--settings", type=flags.PATH, metavar="FILE", help="The settings file to use.")
@click.option("--out", type=flags.PATH, metavar="DIR", help="The new folder. Default: beside RUN.")
@click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
@flags.log_flags
def command(**given: Any) -> None:
    """Answer QUESTION from the record of RUN, in one call and with checked citations.

    It says so when the record has no answer. Later questions see the earlier ones. The answer is a
    run of its own, and RUN is never changed.
    """
    run = read_run(given)

    async def begin(runtime: Runtime, **keywords: Any) -> Debate:
        return await runtime.ask(run, typed(given["asked"]), seat=given["seat"], **keywords)

    follow_up(given, begin)
