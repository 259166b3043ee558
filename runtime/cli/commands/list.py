"""The command that lists the bundled protocols."""

import shutil
import textwrap

import click

from runtime.cli.modes import describe, size
from runtime.cli.terminal import say, say_json
from runtime.protocols.language.loading import bundled, preview
from runtime.protocols.language.schema import Protocol
from runtime.protocols.state.routing import count_turns


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array, with the parameters.")
def command(as_json: bool) -> None:
    """List the bundled protocols, their modes and their sizes."""
    defaults = [preview(name) for name in bundled()]
    if as_json:
        say_json([_entry(default) for default in defaults])
        return
    width = min(shutil.get_terminal_size().columns, 100)
    for default in defaults:
        say(default.name if default.modes else f"{default.name}: {size(default)}")
        say(textwrap.fill(default.summary, width, initial_indent="  ", subsequent_indent="  "))
        for each in _modes(default):
            line = f"--{describe(each)}" + (" (default)" if each is default else "")
            say(textwrap.fill(line, width, initial_indent="    ", subsequent_indent="      "))
        say()
    say("`check NAME` shows one's plan and parameters. `new MINE --from NAME` copies it.")


def _modes(default: Protocol) -> list[Protocol]:
    return [
        default if mode == default.mode else preview(default.name, mode) for mode in default.modes
    ]


def _entry(default: Protocol) -> dict[str, object]:
    def sized(name: str, summary: str, protocol: Protocol) -> dict[str, object]:
        seats, turns = list(protocol.seats), count_turns(protocol)
        return {"name": name, "summary": summary, "seats": seats, "turns": turns}

    return sized(default.name, default.summary, default) | {
        "mode": default.mode,
        "modes": [sized(m.mode, m.modes[m.mode].summary, m) for m in _modes(default)],
        "parameters": default.parameters,
    }
