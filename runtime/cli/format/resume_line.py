"""The command that takes a run up again."""

import math
from collections.abc import Iterator
from pathlib import Path

from runtime.cli.flags import Given
from runtime.cli.terminal import command_line, program, shown
from runtime.engine.estimate import estimate
from runtime.models.pool import Models
from runtime.models.spec import is_plain
from runtime.values.setup import Setup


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
    for spec in dict.fromkeys(specs):
        if not is_plain(spec):
            yield from ("--allow-model", spec)
    for name, command in (given.get("allow_checks") or {}).items():
        yield from ("--allow-check", f"{name}={command}")
    for name in ("root", "settings", "repo", "gates"):
        if given.get(name):
            yield from (f"--{name}", str(given[name]))
    for name in ("web_search", "commit", "strict", "yes", "as_json"):
        if given.get(name):
            yield f"--{name.removeprefix('as_').replace('_', '-')}"
