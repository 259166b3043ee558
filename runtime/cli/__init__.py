"""The command line. Each command is `command` in `commands/NAME.py`, imported when used."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from runtime import __version__
from runtime.cli.terminal import complain, drop_stdout, program, settle_streams, tell
from runtime.values.errors import InputError, MootError

COMMANDS = {
    "run": "Hold a debate. The word `run` may be left out.",
    "resume": "Go on with a run that was paused, interrupted or failed.",
    "ask": "Put a question to the record of a finished debate.",
    "revisit": "Reconvene a finished debate on a new fact, document or objection.",
    "runs": "List and search your debates.",
    "task": "Show the open requests of a run whose seats the host plays.",
    "reply": "Hand in the reply to one of those requests.",
    "replay": "Run a debate again from its journal, calling no model.",
    "inspect": "Show a run's messages, calls, gates and costs.",
    "fork": "Go on from an earlier point of a run, with something changed.",
    "diff": "Compare two runs.",
    "accept": "Keep a run's decision in a repository.",
    "view": "Open a run in the browser.",
    "list": "List the bundled protocols, their modes and their sizes.",
    "check": "Validate a protocol and show its plan.",
    "new": "Copy a protocol to edit.",
    "doctor": "Say which models can be used here, and how to add one.",
    "serve": "Serve debates over HTTP.",
    "mcp": "Serve debates to agents over MCP.",
    "worker": "Run a cluster's debates.",
    "eval": "Compare a protocol with one call, on your own questions.",
}

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_BROKEN_PIPE = 141


class _Commands(click.Group):
    """Takes a first word that is not a command as the protocol to run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        found: click.Command = import_module(f"{__name__}.commands.{cmd_name}").command
        return found

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*COMMANDS, "--version", *ctx.help_option_names):
            args = ["run", *args]
        return super().parse_args(ctx, args or ["--help"])

    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_usage(ctx.command_path, "PROTOCOL [OPTIONS]")
        formatter.write_usage(ctx.command_path, "COMMAND [ARGS]...", prefix="   or: ")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*COMMANDS.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="Moot %(version)s")
def moot() -> None:
    """Structured debates between language models.

    PROTOCOL is a TOML file or a bundled name; see `list`. With no --question, it debates its own
    example. `run --help` shows a debate's options.
    """


def main(args: Sequence[str] | None = None) -> NoReturn:
    settle_streams()
    atexit.register(gc.freeze)  # Collecting an SDK's objects would only delay the exit.
    try:
        code = _exit_code(sys.argv[1:] if args is None else args)
        sys.stdout.flush()
    except OSError as error:
        code = _BROKEN_PIPE if isinstance(error, BrokenPipeError) else FAILED
        if code == FAILED:
            complain(f"{error.filename or 'Input or output failed'}: {error.strerror or error}.")
        drop_stdout()
    sys.exit(code)


def _exit_code(args: Sequence[str]) -> int:
    try:
        with moot.make_context(program(), [*args], obj=tuple(args)) as context:
            code = moot.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except SystemExit as done:
        if not isinstance(done.code, int | None):
            raise
        return done.code or 0
    except click.ClickException as error:
        complain(error.format_message())
        if isinstance(error, click.UsageError) and error.ctx:
            tell(f"See `{error.ctx.command_path} --help`.")
        return error.exit_code
    except MootError as error:
        complain(str(error))
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except (KeyboardInterrupt, click.Abort, BaseExceptionGroup) as error:
        # A nursery wraps an interrupt in a group.
        if isinstance(error, BaseExceptionGroup) and not error.subgroup(KeyboardInterrupt):
            raise
        tell("\nInterrupted.")
        return INTERRUPTED
    return code if isinstance(code, int) else 0
