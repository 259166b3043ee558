"""The command that takes a run up again."""

import math
from collections.abc import Iterator
from pathlib import Path

import click

from runtime.cli.flags import Given
from runtime.cli.terminal import command_line, program, shown
from runtime.engine.estimate import estimate
from runtime.engine.options import Output, Permissions
from runtime.models.pool import Models
from runtime.models.spec import is_plain
from runtime.values.setup import Setup

_INTERFACE = ("settings", "gates", "yes", "strict", "as_json")
_REPEATED = {*Permissions.__struct_fields__, *Output.__struct_fields__, *_INTERFACE} - {"out"}


def resume_line(folder: Path, setup: Setup, cause: str, given: Given, models: Models) -> str:
    path = shown(folder)
    words = ["resume", f"./{path}" if path.startswith("-") else path, *_repeated(setup, given)]
    if cause == "gate":
        words += ["--answer", "{}"]
    elif cause == "budget":
        _, most = estimate(setup, models).cost or (0, 0)
        words += ["--budget", str(math.ceil(setup.budget + max(setup.budget, most, 1)))]
    return f"{program()} {command_line(words)}"


def _repeated(setup: Setup, given: Given) -> Iterator[str]:
    """The permissions that a journal cannot carry, and how the user chose to be asked and told."""
    specs = (*setup.models.values(), *setup.agents.values(), *setup.fallbacks.values())
    values = {**given, "allow_models": [s for s in dict.fromkeys(specs) if not is_plain(s)]}
    for flag in click.get_current_context().command.params:
        if flag.name not in _REPEATED:
            continue
        match values[flag.name]:
            case True:
                yield flag.opts[0]
            case dict(pairs):
                for name, value in pairs.items():
                    yield from (flag.opts[0], f"{name}={value}")
            case list(several):
                for value in several:
                    yield from (flag.opts[0], value)
            case value if value:
                yield from (flag.opts[0], str(value))
