"""Flags that several commands share, and what they become.

A command takes them as `**given`. A flag's name there is its option's name.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from runtime.cli.terminal import typed

if TYPE_CHECKING:
    from runtime.engine.options import Options
    from runtime.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
Given = Mapping[str, Any]

PATH = click.Path(path_type=Path, readable=False)
"""Whoever opens the path says what is wrong with it."""

SPECS = (
    "anthropic:MODEL, openai:MODEL[@URL], local[:REPO_OR_GGUF], claude-code[:MODEL], "
    "codex[:MODEL], host, command:NAME or another that `doctor` lists"
)


def together(*flags: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for flag in reversed(flags):
            function = flag(function)
        return function

    return decorate


def pairs(flag: str, name: str, form: str, help: str) -> Callable[[F], F]:
    """A repeatable `NAME=VALUE` flag, given to the command as a dict."""

    def split(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
        parts = [value.partition("=") for value in values]
        for key, equals, value in parts:
            if not (key.strip() and equals):
                raise click.BadParameter(f'write {form}, not "{key}{equals}{value}".')
        return {key.strip(): value.strip() for key, _, value in parts}

    return click.option(flag, name, metavar=form, multiple=True, callback=split, help=help)


def switch(name: str, help: str) -> Callable[[F], F]:
    """`--NAME` and `--no-NAME`. With neither, the choice is left to the run."""
    return click.option(f"--{name}/--no-{name}", default=None, help=help)


grace_flag = click.option(
    "--grace",
    type=click.FloatRange(0, 3600),
    default=10,
    metavar="SECONDS",
    help="How long calls in flight may take to finish after SIGTERM. Default: 10.",
)

model_flags = together(
    click.option(
        "--model",
        metavar="SPEC",
        help=f"The model of every seat and of the lead: {SPECS}.",
    ),
    click.option("--lead-model", metavar="SPEC", help="The model of the lead and the synthesizer."),
    pairs("--seat", "seats", "NAME=SPEC", "One seat's model."),
    pairs("--fallback", "fallbacks", "SEAT=SPEC", "Takes over if the seat's model stays down."),
    click.option(
        "--allow-model",
        "allow_models",
        metavar="SPEC",
        multiple=True,
        help="Let a protocol file or a journal name this command, endpoint or model file.",
    ),
    click.option(
        "--max-redos",
        type=int,
        metavar="N",
        help="How often a turn that breaks a rule goes back. Default: 1, or 0 for small models.",
    ),
    click.option(
        "--moderate/--no-moderate",
        "--review/--no-review",
        "review",
        default=None,
        help="Have the lead send back turns with clear faults. Default: as the protocol says.",
    ),
    switch("screen", "Have the lead screen the question. Default: on, but for a small model."),
    click.option("--budget", type=float, metavar="USD", help="The cap on a debate. Default: 10."),
    click.option(
        "--deadline",
        type=float,
        metavar="SECONDS",
        help="Pause after this long, once the calls in flight are recorded.",
    ),
    click.option("--settings", type=PATH, metavar="FILE", help="The settings file to use."),
)

tool_flags = together(
    click.option("--root", type=PATH, metavar="DIR", help="A folder that seats may read."),
    pairs("--allow-check", "allow_checks", "NAME=COMMAND", "A command that seats may run."),
    click.option(
        "--allow-scripts",
        metavar="COMMAND",
        help="A command, best a sandbox, that runs a seat's script from standard input.",
    ),
    click.option("--web-search", is_flag=True, help="Let seats use Claude's web search."),
)

gate_flags = together(
    click.option(
        "--gates",
        type=click.Choice(["ask", "auto", "pause"], case_sensitive=False),
        help="Ask at each gate, take its default, or pause. Default: ask on a terminal.",
    ),
    click.option("--yes", "-y", is_flag=True, help="The same as --gates auto."),
)

outcome_flags = together(
    click.option("--repo", type=PATH, metavar="DIR", help="The repository that gets the exports."),
    click.option("--commit", is_flag=True, help="Commit the exported files."),
    click.option("--strict", is_flag=True, help="Fail on what would otherwise be a warning."),
    click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output."),
)

log_flags = together(
    click.option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        help="Log to standard error, from this level up.",
    ),
    click.option("--log-json", is_flag=True, help="Log one JSON object a line."),
)

mode_flags = together(
    click.option("--mode", metavar="NAME", help="One of the protocol's modes; --NAME also works."),
    pairs("--set", "parameters", "PARAMETER=VALUE", "Change a parameter of the protocol."),
)


def options_from(given: Given) -> "Options":
    from runtime.engine.options import Options

    options = Options.among(given)
    if given.get("yes"):
        if options.tuning.gates not in (None, "auto"):
            raise click.UsageError(f"--yes contradicts --gates {given['gates']}. Give only one.")
        options = options.but(gates="auto")
    brief = options.brief
    return options.but(
        question=typed(brief.question),
        cases=tuple(map(typed, given.get("cases", ()))),
        constraints=tuple(map(typed, brief.constraints)),
    )


def settings_from(given: Given) -> "Settings":
    from runtime.settings import load_settings

    return load_settings(given.get("settings"))


def configure_logs(given: Given) -> None:
    """Without either flag, only Moot's own faults are logged."""
    from runtime.cli.logs import log_to_stderr

    as_json = bool(given.get("log_json"))
    log_to_stderr(given.get("log_level") or ("info" if as_json else "error"), as_json)
