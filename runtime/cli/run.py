"""Hold a debate."""
import sys

import click

from runtime.cli import flags


@click.command("run")
@click.argument("protocol")
@click.option("--question")
@click.option("--doc", "documents", multiple=True)
@click.option("--case", "cases", multiple=True)
@click.option("--constraint", "constraints", multiple=True)
@click.option("--brief", type=flags.PATH)
@click.option("--out", type=flags.PATH)
@flags.switch("audit", "")
@flags.mode_flags
@flags.model_flags
@flags.gate_flags
@flags.tool_flags
@flags.outcome_flags
@flags.log_flags
def command(protocol, **given):
    from runtime.cli.driving import drive

    async def begin(manager, options, hooks):
        inputs = await manager.read(protocol, options, stdin=sys.stdin.buffer)
        setup = await manager.prepare(inputs, options, lambda: "local")
        return await manager.start(inputs, setup, options, given["out"], hooks)

    drive(given, begin)
